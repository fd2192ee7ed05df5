"""The one exception for mistakes that a user can fix, and helpers that word it."""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the fix; commands exit with status 2."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, cut short after `most`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + rest


def gist(error: BaseException) -> str:
    """Someone else's error, on one line."""
    return " ".join(str(error).split())[:300] or type(error).__name__


def choose(options: Mapping[str, T], name: str, what: str) -> T:
    """The option called `name`, or an error that lists the valid names."""
    if name not in options:
        raise InputError(f"Unknown {what} {name!r}. Choose from: {listing(options, 30)}.")
    return options[name]


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command if any of an extra's modules is missing."""
    if not all(find_spec(module) for module in modules):
        raise InputError(f"{purpose} needs the '{extra}' extra. In the Stairwise folder, run: pip install '.[{extra}]'")
