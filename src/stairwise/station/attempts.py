"""A session of trials as it is stored, and the table of trials that follows from it."""

import hashlib
import random
from itertools import count
from pathlib import Path
from string import ascii_uppercase
from typing import Literal

from stairwise.analysis.trials import Results, Trial, save_results
from stairwise.design.factors import loose
from stairwise.design.schedule import Schedule
from stairwise.station.journal import Journal, State
from stairwise.stored import Record


class Attempt(Record):
    """
    Attributes:
        start: its place in the schedule. So with `turn`, in that start's order of policies.
        began: the clock's time when it was last started.
        runs: how often it was started. Running one again is noted in the table.
        reached: how many stages it got through, once it is scored. With no stages, success is 1.
        remark: what ended it, unless the judge did.
    """

    start: int = 0
    turn: int = 0
    phase: Literal["ready", "running", "judging", "scored", "skipped"] = "ready"
    began: float = 0
    runs: int = 0
    seconds: float | None = None
    reached: int = 0
    remark: str = ""
    notes: str = ""


class Session(State):
    """
    Attributes:
        letters: each policy's code letter.
        past: attempts that were scored, and the first of each run of attempts that was skipped.
        now: its `start` is past the schedule's end when all are done.
        goals: by start, each camera's file in the folder of goal images.
        table: a digest of the table as it was last written, or nothing while it is being replaced.
    """

    version: Literal[1] = 1
    letters: dict[str, str]
    past: tuple[Attempt, ...] = ()
    now: Attempt = Attempt()
    goals: dict[int, dict[str, str]] = {}  # noqa: RUF012
    revealed: bool = False
    table: str = ""


def draw_letters(policies: tuple[str, ...]) -> dict[str, str]:
    """From no seed, so that nobody can work them out. A letter that is a policy's name is passed over."""
    letters = [letter for letter in ascii_uppercase if loose(letter) not in map(loose, policies)][: len(policies)]
    random.SystemRandom().shuffle(letters)
    return dict(zip(policies, letters, strict=True))


def as_trials(schedule: Schedule, attempts: tuple[Attempt, ...]) -> list[Trial]:
    trials = []
    for attempt in (attempt for attempt in attempts if attempt.phase == "scored"):
        start, stages = schedule.starts[attempt.start], len(schedule.stages)
        notes = attempt.notes, attempt.remark, f"Run {attempt.runs} times." * (attempt.runs > 1)
        trials.append(
            Trial(
                policy=start.order[attempt.turn],
                success=attempt.reached == max(stages, 1),
                setup=start.values,
                trial=str(attempt.start + 1),
                stages=tuple(stage < attempt.reached for stage in range(stages)),
                seconds=attempt.seconds,
                notes=" ".join(filter(None, notes)),
            )
        )
    return trials


def write_table(journal: Journal[Session], schedule: Schedule, path: Path) -> Path | None:
    """Bring the table up to date. If someone has edited it, their version is first moved to the path returned."""
    kept = None
    if journal.state.table and path.exists() and _digest(path) != journal.state.table:
        kept = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}.edited-{n}")).exists())
        path.rename(kept)
    journal.note(table="")
    try:
        save_results(Results(as_trials(schedule, journal.state.past)), path)
    finally:  # A spreadsheet program may hold the old table open, and edit it yet.
        if path.exists():
            journal.note(table=_digest(path))
    return kept


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
