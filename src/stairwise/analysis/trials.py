"""Trials: a table with one row an attempt, and the details that a report shows beside it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from stairwise.data.spreadsheet import Row, SetupSpelling, Spelling, read_rows, write_csv
from stairwise.design import Setup, Step
from stairwise.design.factors import TRIAL_COLUMN, loose
from stairwise.errors import InputError
from stairwise.files import write_text
from stairwise.stored import Record, read_json

MAX_POLICIES = 50

_YES = ("1", "1.0", "yes", "y", "true", "t", "success", "pass", "passed", "ok", "✓", "✔")
_NO = ("0", "0.0", "no", "n", "false", "f", "failure", "fail", "failed", "✗", "✘")


@dataclass(frozen=True, slots=True)
class Trial:
    """One attempt. Attempts with the same `trial` label and setup began from the same start."""

    policy: str
    success: bool
    setup: Setup = field(default_factory=dict)
    trial: str = ""
    stages: tuple[bool, ...] = ()
    seconds: float | None = None
    notes: str = ""


class Clip(Record):
    """A trial as an animated WebP picture, in base 64."""

    trial: str
    success: bool
    setup: dict[str, str]
    webp: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/=]*$")]


class Details(Record):
    """What is known of a policy beyond its trials.

    Attributes:
        weights: a digest that tells two policies of the same name apart.
        best_rewards: each trial's, in an environment that gives rewards.
    """

    weights: str = ""
    trained_on: tuple[Step, ...] = ()
    attention: dict[str, float] = {}  # noqa: RUF012
    clips: tuple[Clip, ...] = ()
    best_rewards: tuple[float, ...] = ()


class _DetailsFile(Record):
    version: Literal[1] = 1
    policies: dict[str, Details]


@dataclass(frozen=True)
class Results:
    trials: list[Trial]
    details: dict[str, Details] = field(default_factory=dict)


def details_path(table: Path) -> Path:
    return table.with_suffix(".details.json")


def save_results(results: Results, path: str | Path) -> None:
    """Write the trials as CSV, and any details beside it."""
    path, trials = Path(path), results.trials
    factors = list(dict.fromkeys(factor for trial in trials for factor in trial.setup))
    stages = max((len(trial.stages) for trial in trials), default=0)
    header = ["policy", "trial", "success", *(f"stage_{n + 1}" for n in range(stages)), "seconds", *factors, "notes"]
    rows = [
        [
            *(t.policy, t.trial, int(t.success)),
            *(int(t.stages[n]) if n < len(t.stages) else "" for n in range(stages)),
            *("" if t.seconds is None else round(t.seconds, 3), *(t.setup.get(f, "") for f in factors), t.notes),
        ]
        for t in trials
    ]
    write_text(details_path(path), _DetailsFile(policies=results.details).model_dump_json())
    write_csv(path, header, rows)


def load_results(paths: Iterable[str | Path]) -> Results:
    """The trials of several tables, with the details that lie beside them."""
    files = [Path(path) for path in paths]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A trials file is given twice, which would count its trials twice. Give each once.")
    details: dict[str, Details] = {}
    tables = [read_rows(f, lambda h: "policy" in h and "success" in h, "'policy' and 'success'") for f in files]
    for file in filter(Path.is_file, map(details_path, files)):
        for name, own in read_json(_DetailsFile, file).policies.items():
            if details.setdefault(name, own).weights != own.weights:
                raise InputError(f"{file}: another file has a different policy called {name!r}. Use eval --name.")
    reader = _Reader(details)
    trials = [reader.trial(row) for rows in tables for row in rows]
    policies = {trial.policy for trial in trials}
    if not trials:
        raise InputError(f"{files[0]}: has a header but no trials. Add a row for each attempt.")
    if len(policies) > MAX_POLICIES:
        raise InputError(f"The trials name {len(policies):,} policies; a report compares at most {MAX_POLICIES}.")
    return Results(trials, {name: own for name, own in details.items() if name in policies})


class _Reader:
    """Turns rows into trials, keeping one spelling of each name."""

    def __init__(self, details: dict[str, Details]) -> None:
        self._policies = Spelling(details)
        self._setups = SetupSpelling(step.values for own in details.values() for step in own.trained_on)

    def trial(self, row: Row) -> Trial:
        cells = row.cells
        if not cells["policy"]:
            raise InputError(f"{row.place}: names no policy. Fill it in, or delete the row.")
        stages = sorted((int(c[6:]), c) for c in cells if re.fullmatch(r"stage_\d+", c))
        return Trial(
            policy=self._policies(cells["policy"]),
            success=_yes_or_no(row, "success"),
            setup=self._setups({c: v for c, v in cells.items() if v and not TRIAL_COLUMN.fullmatch(c)}),
            trial=cells.get("trial", ""),
            stages=tuple(bool(cells[c]) and _yes_or_no(row, c) for _, c in stages),
            seconds=_seconds(row),
            notes=cells.get("notes", ""),
        )


def _yes_or_no(row: Row, column: str) -> bool:
    text = row.cells[column].casefold()
    if text not in _YES + _NO:
        raise InputError(f"{row.place}: {column} is {row.cells[column]!r}. Write 1 or 0, yes or no, or TRUE or FALSE.")
    return text in _YES


def _seconds(row: Row) -> float | None:
    text = loose(row.cells.get("seconds", ""))
    if text in ("", "-", "na", "n/a"):
        return None
    # "1,234" could be a thousand seconds or one.
    number = re.fullmatch(r"((?:\d{1,9}(?:\.\d*|,\d{1,2}|,\d{4,})?|\.\d+)(?:e[+-]?\d\d?)?)_?s?", text)
    if not number:
        raise InputError(f"{row.place}: seconds is {row.cells['seconds']!r}. Write a plain number, such as 12.5.")
    return float(number[1].replace(",", "."))
