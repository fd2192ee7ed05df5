"""Trials: a table with one row an attempt, and the details that a report shows beside it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from stairwise.analysis.columns import COUNTING, NOTHING, Columns, answer, is_header, is_trial, seconds, yes_or_no
from stairwise.analysis.counts import grid_columns, holds_counts, read_counts
from stairwise.analysis.headings import second_header
from stairwise.analysis.totals import is_total, sums_up
from stairwise.data.spreadsheet import (
    NoTable,
    Row,
    SetupSpelling,
    Spelling,
    Table,
    another_table,
    read_tables,
    write_csv,
)
from stairwise.design import Setup, Step
from stairwise.design.factors import loose
from stairwise.errors import InputError, listing
from stairwise.files import write_text
from stairwise.stored import Record, read_json

MAX_POLICIES = 50
MAX_TRIALS = 1_000_000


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
    """`remarks` tell the user what was assumed or left out in reading the files."""

    trials: list[Trial]
    details: dict[str, Details] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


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


def load_results(paths: Iterable[str | Path], trained_on: Sequence[Step] = ()) -> Results:
    """The trials of several tables, of attempts or of counts, with the details that lie beside them.

    Args:
        trained_on: the demonstrations of each policy whose details do not give its own.
    """
    files = [Path(path) for path in paths]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A trials file is given twice, which would count its trials twice. Give each once.")
    details: dict[str, Details] = {}
    tables = [_tables(file) for file in files]
    for file in filter(Path.is_file, map(details_path, files)):
        for name, own in read_json(_DetailsFile, file).policies.items():
            if details.setdefault(name, own).weights != own.weights:
                raise InputError(f"{file}: another file has a different policy called {name!r}. Use eval --name.")
    reader = _Reader(details, trained_on)
    for file, sheets in zip(files, tables, strict=True):
        reader.read(file, sheets)
    policies = {trial.policy for trial in reader.trials}
    if not policies:
        raise InputError(f"{files[0]}: has a header but no trials. Add a row for each attempt.")
    if len(policies) > MAX_POLICIES:
        raise InputError(f"The trials name {len(policies):,} policies; a report compares at most {MAX_POLICIES}.")
    for name in policies if trained_on else ():
        own = details.get(name, Details())
        details[name] = own.model_copy(update={"trained_on": own.trained_on or tuple(trained_on)})
    return Results(reader.trials, {name: own for name, own in details.items() if name in policies}, reader.remarks)


def _tables(file: Path) -> list[Table]:
    """Those whose header says how trials went or, failing that, those with any header if they hold counts."""
    try:
        tables = read_tables(file, is_header, "'policy' and 'success', or 'trials' and 'successes'")
    except NoTable as error:
        try:
            tables = read_tables(file, lambda header: len(set(header) - {""}) > 1, "")
        except InputError:
            raise error from None
        if not grid_columns([row for table in tables for row in table.rows]):
            raise
        # A column without a heading is not read, and it may be the one that says which rows are totals.
        if any(not any(table.header[:column]) for table in tables for column in table.unheaded):
            raise InputError(f"{file}: the first column has no heading. Give it one, such as 'condition'.") from None
    for table in filter(is_trial, tables):
        raise InputError(f"{table.place}: has no column of outcomes. In a row above the trials, call it 'success'.")
    for row in filter(None, map(second_header, tables)):
        raise InputError(f"{another_table(row.place)} If it is a trial, write its outcome as 1 or 0.")
    return [table for table in tables if table.rows]


class _Reader:
    """Turns rows into trials, keeping one spelling of each name."""

    def __init__(self, details: dict[str, Details], trained_on: Sequence[Step]) -> None:
        self.trials: list[Trial] = []
        self.remarks: list[str] = []
        self._first: dict[tuple[str, str], str] = {}
        policies = Spelling(details)
        self._policy = cache(lambda name: self._unstopped("policy", policies(name))[1])
        steps = [step for own in details.values() for step in own.trained_on]
        setups = SetupSpelling(step.values for step in (*steps, *trained_on))
        self._value = cache(lambda factor, value: self._unstopped(*setups({factor: value}).popitem()))

    def read(self, file: Path, tables: list[Table]) -> None:
        layouts = [Columns.of(table.header) for table in tables]
        counted = [holds_counts(table.rows, columns) for table, columns in zip(tables, layouts, strict=True)]
        for table, columns, counts in zip(tables, layouts, counted, strict=True):
            place = table.place
            if counts and not all(counted):
                self.remarks.append(f"{place}: left out, as its counts may sum up the trials of the other sheets.")
                continue
            # A workbook without a column of policies often has a sheet for each.
            name = table.sheet if len(tables) > 1 else file.stem
            trials = list((self._counted if counts else self._listed)(table.rows, columns, name))
            self.trials += trials
            if len(self.trials) > MAX_TRIALS:
                raise _too_many(place)
            if "policy" not in columns.roles and {trial.policy for trial in trials} == {self._policy(name)}:
                self.remarks.append(f"{place}: has no column 'policy', so its trials count as one, called {name}.")
            self.remarks += _gaps(table, trials)

    def _listed(self, rows: Sequence[Row], columns: Columns, name: str) -> Iterator[Trial]:
        roles = columns.roles
        outcome = roles.get("success") or columns.stages[-1]
        factors = [*columns.others, *(roles[role] for role in COUNTING if role in roles)]
        for row in rows:
            cells, policy, label = row.cells, columns.text(row, "policy"), columns.text(row, "trial")
            closes = row is rows[-1] and (is_total(policy) or is_total(label))
            if closes or (answer(cells[outcome]) is None and any(map(sums_up, cells.values()))):
                self.remarks.append(f"{row.place}: left out as a total.")
                continue
            if "success" in roles or not any(cells[stage] for stage in columns.stages):
                success = yes_or_no(row, outcome)
            else:
                success = cells[outcome].lower() not in NOTHING and yes_or_no(row, outcome)
            stages = [None if cells[s].lower() in NOTHING else yes_or_no(row, s) for s in columns.stages]
            yield Trial(
                policy=self._named(row.place, policy if "policy" in roles else name),
                success=success,
                setup=dict([self._value(factor, cells[factor]) for factor in factors if cells[factor]]),
                trial=label,
                # People leave blank what goes without saying: a success's stages, and those after a failed one.
                stages=tuple(success if s is None else s for s in stages) if stages.count(None) < len(stages) else (),
                seconds=seconds(row, roles["seconds"]) if "seconds" in roles else None,
                notes=columns.text(row, "notes"),
            )

    def _counted(self, rows: Sequence[Row], columns: Columns, name: str) -> Iterator[Trial]:
        counts, remarks = read_counts(rows, columns)
        self.remarks += remarks
        if sum(count.trials for count in counts) > MAX_TRIALS:
            raise _too_many(max(counts, key=lambda count: count.trials).place)
        for count in counts:
            policy = self._named(count.place, count.labels.get("policy", name))
            setup = dict(self._value(f, value) for f, value in count.labels.items() if value and f != "policy")
            yield from [Trial(policy, True, setup)] * count.successes
            yield from [Trial(policy, False, setup)] * (count.trials - count.successes)

    def _unstopped(self, column: str, name: str) -> tuple[str, str]:
        """A full stop at the end, which phones add by themselves, does not make another name."""
        return column, self._first.setdefault((column, loose(name).removesuffix(".")), name)

    def _named(self, place: str, policy: str) -> str:
        if not policy:
            raise InputError(f"{place}: names no policy. Fill it in, or delete the row.")
        return self._policy(policy)


def _gaps(table: Table, trials: list[Trial]) -> Iterator[str]:
    """Remarks on blanks, which people often leave for "as above"."""
    if table.unheaded:
        numbers = listing(column + 1 for column in sorted(table.unheaded))
        yield f"{table.place}: left out what has no heading, in column {numbers}."
    given = Counter(factor for trial in trials for factor in trial.setup)
    if blanks := [f"{factor} in {len(trials) - count:,}" for factor, count in given.items() if count < len(trials)]:
        yield f"{table.place}: some trials leave a factor blank, and count for none of its values: {listing(blanks)}."


def _too_many(place: str) -> InputError:
    return InputError(f"{place}: brings the trials past the limit of {MAX_TRIALS:,}. Check the counts, or give fewer.")
