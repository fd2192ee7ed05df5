"""The one exception for mistakes that a user can fix, and helpers that word it."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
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


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put a file's name before any error in what was read from it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command if any of an extra's modules is missing."""
    if not all(map(_is_installed, modules)):
        raise InputError(f"{purpose} needs the '{extra}' extra. To add it, run: {_install_command(extra)}")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # The package around it is missing too.
        return False


def _install_command(extra: str) -> str:
    """It lists the extra's packages, so that it works in any folder and never looks Stairwise up on PyPI."""
    from importlib.metadata import requires

    stated = (line.replace('"', "'").partition("; ") for line in requires("stairwise") or ())
    packages = " ".join(f'"{package}"' for package, _, marker in stated if marker == f"extra == '{extra}'")
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    # uv makes environments that have no pip.
    installer = f"{python} -m pip install" if _is_installed("pip") else f"uv pip install --python {python}"
    return f"{installer} {packages}"
