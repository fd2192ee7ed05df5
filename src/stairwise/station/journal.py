"""A page's state, in a file that one station at a time replaces whole."""

import os
from pathlib import Path
from typing import Any, Generic, TypeVar

from stairwise.errors import InputError
from stairwise.files import write_text
from stairwise.jobs import claim
from stairwise.station.page import Tap
from stairwise.stored import Record, read_json

_REMEMBERED_TAPS = 16


class State(Record):
    """
    Attributes:
        made_for: a digest of the plan or the schedule.
        revision: counts the changes. A tap on a view of an earlier revision is refused.
        taps: the ids of the latest, so that one whose answer was lost is not done twice.
    """

    made_for: str
    revision: int = 0
    taps: tuple[str, ...] = ()


S = TypeVar("S", bound=State)


class Journal(Generic[S]):
    """`state` changes only once the disk has the change."""

    def __init__(self, path: Path, fresh: S, mismatch: str) -> None:
        """`mismatch` is the advice for a file that was made for another plan or schedule."""
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        refusal = f"{path}: another station is using it. Use that one, or stop it first."
        self._claim = claim(path.with_name(f".{path.name}.lock"), refusal)
        try:
            self.is_new = not path.exists()
            self.state = fresh if self.is_new else read_json(type(fresh), path)
            if self.state.made_for != fresh.made_for:
                raise InputError(f"{path}: {mismatch}")
        except BaseException:
            self.close()
            raise

    def has(self, tap: Tap) -> bool:
        return tap.id in self.state.taps

    def change(self, tap: Tap | None = None, **changes: Any) -> None:
        taps = (*self.state.taps, tap.id)[-_REMEMBERED_TAPS:] if tap else self.state.taps
        self.note(revision=self.state.revision + 1, taps=taps, **changes)

    def note(self, **changes: Any) -> None:
        """Store something that leaves the views as they are."""
        state = self.state.model_copy(update=changes)
        write_text(self.path, state.model_dump_json() + "\n")
        if os.name == "posix":  # A power cut could otherwise bring back the file that was replaced.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self.state = state

    def close(self) -> None:
        self._claim.release()
