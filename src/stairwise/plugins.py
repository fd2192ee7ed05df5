"""Tables that other installed packages add to, through entry points."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

from stairwise.errors import InputError

T = TypeVar("T")


class Extensible(Mapping[str, T]):
    """Our own entries, then those of an entry point group. Every process finds them, workers included.

    An added entry is imported when it is first looked up, so its module may import the simulator, and a broken one
    stops only those who ask for it. It cannot replace one of our own.

    Args:
        kind: what an entry must be, in words, and `fits` the test of that.
    """

    def __init__(self, group: str, own: Mapping[str, T], kind: str, fits: Callable[[Any], bool]) -> None:
        self.own, self._group, self._kind, self._fits = own, group, kind, fits

    @cached_property
    def added(self) -> dict[str, EntryPoint]:
        return {point.name: point for point in entry_points(group=self._group) if point.name not in self.own}

    def __getitem__(self, name: str) -> T:
        if name in self.own:
            return self.own[name]
        point = self.added[name]
        where = f"The entry point {name} = {point.value!r} in {self._group}"
        try:
            entry: T = point.load()
        except Exception as error:  # Importing another package can raise anything.
            raise InputError(f"{where} cannot be loaded: {error!r}. Repair or reinstall its package.") from error
        if not self._fits(entry):
            raise InputError(f"{where} is not {self._kind}. Point it at one.")
        return entry

    def code_of(self, *names: str) -> list[str]:
        """For each of these entries that is an added one, a digest of its package's Python files."""
        return [_code(self.added[name].module.partition(".")[0]) for name in names if name in self.added]

    def __contains__(self, name: object) -> bool:
        return name in self.own or name in self.added

    def __iter__(self) -> Iterator[str]:
        return iter([*self.own, *self.added])

    def __len__(self) -> int:
        return len(self.own) + len(self.added)


@cache
def _code(package: str) -> str:
    module = import_module(package)
    files = sorted(file for folder in getattr(module, "__path__", ()) for file in Path(folder).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files or [Path(str(module.__file__))])).hexdigest()
