"""The columns of a trials table under the names that people give them, and their cells as people type them."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from stairwise.data.spreadsheet import NOTES, Row, Table
from stairwise.design.factors import loose
from stairwise.errors import InputError

_ROLES = {
    "policy": r"(policy|model|checkpoint|method)(_?name)?|policies",
    "success": r"(success(ful)?|succeeded|result|outcome|(success|pass)_?/_?fail(ure)?)_?\??(_?\(.*\))?",
    "trial": r"trial_?(#|id|no\.?|nr\.?|number)",
    "seconds": r"(time|duration)_?(\(?(s|secs?|seconds)\)?|\[s\])|duration|secs?",
    "notes": NOTES,
    "trials": r"(#_?|n_|num_|number_of_|total_)?(trials|attempts|episodes|rollouts|runs)|n|total",
    "successes": r"(#_?|n_|num_|number_of_)(success|successes)|successes|success_count|wins|passes",
    "failures": r"(#_?|n_|num_|number_of_)?(failures|fails)",
    "rate": r"(success_?)?(rate|percent(age)?|%)(_?\(?%\)?)?|success_?\(%\)|%_?success|accuracy",
}
_STAGE = re.compile(r"stage[_-]?(\d{1,4})([_:(].*)?")
# A spreadsheet saves its TRUE and FALSE in its own language.
_YES = "1 1.0 1,0 1.00 yes y true t success succeeded s pass passed ok ✓ ✔ ✅ ☑ wahr vrai verdadero verdadeiro vero"
_NO = "0 0.0 0,0 0.00 no n false f failure fail failed ✗ ✘ ❌ falsch faux falso"
_ANSWERS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
COUNTING = ("trials", "successes", "failures", "rate")
_FRACTION = re.compile(r"(\d{1,9})_?(?:/|⁄|of|out_of)_?(\d{1,9})(?:_?\(.*%\))?")
DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?-[a-z]{3}|[a-z]{3}-\d\d?", re.IGNORECASE)
NOTHING = ("", "-", "–", "—", "na", "n/a", "nan")


@dataclass(frozen=True)
class Columns:
    """
    Attributes:
        roles: the column that holds `policy`, `success`, `trials` and so on. Another name for one of them only counts
            if the table lacks the plain name.
        others: the rest, which are factors.
    """

    roles: dict[str, str]
    stages: list[str]
    others: list[str]

    @classmethod
    def of(cls, header: Collection[str]) -> "Columns":
        roles = {role: role for role in _ROLES if role in header}
        for role, pattern in reversed(_ROLES.items()):
            for name in header:
                if name not in roles.values() and re.fullmatch(pattern, name):
                    roles.setdefault(role, name)
        if "success" in roles and "trial" in roles:
            roles = {role: name for role, name in roles.items() if role not in COUNTING}
        numbers = {name: int(stage[1]) for name in header if (stage := _STAGE.fullmatch(name))}
        stages = sorted(numbers, key=numbers.__getitem__)
        others = [name for name in header if name and name not in (*roles.values(), *stages)]
        return cls(roles, stages, [name for name in others if not re.fullmatch(_ROLES["notes"], name)])

    @property
    def counted(self) -> bool:
        """Whether a row holds the counts of many trials."""
        given = self.roles.keys() & COUNTING
        return len(given) > 1 and given not in ({"rate", "successes"}, {"rate", "failures"})

    def text(self, row: Row, role: str) -> str:
        return row.cells[self.roles[role]] if role in self.roles else ""


def is_header(header: Collection[str]) -> bool:
    """A lone cell such as "Result" is a title."""
    columns = Columns.of(header)
    return len(set(header) - {""}) > 1 and ("success" in columns.roles or columns.counted or bool(columns.stages))


def names_a_role(name: str) -> bool:
    """Whether a word is a name for a column that is no factor. Those for `trials` also label totals, or say no."""
    return any(re.fullmatch(p, name) for role, p in _ROLES.items() if role != "trials") or bool(_STAGE.fullmatch(name))


def is_trial(table: Table) -> bool:
    """Whether what was taken for the header is a row such as "act, wood, success", like those below it."""
    columns = Columns.of(table.header)
    if columns.roles.keys() != {"success"} or not answer(columns.roles["success"]):
        return False
    rows = [{name: loose(cell) for name, cell in row.cells.items()} for row in table.rows[:50]]
    worded = all(row[columns.roles["success"]].startswith(("succe", "fail")) for row in rows)
    return worded and any(row[name] == name for row in rows for name in columns.others)


def answer(text: str) -> bool | None:
    """Yes, no, or None for anything else."""
    return _ANSWERS[text] if text in _ANSWERS else _ANSWERS.get(loose(text).rstrip("\ufe0f.!"))


def yes_or_no(row: Row, column: str) -> bool:
    text = row.cells[column]
    if (given := answer(text)) is None:
        fix = "Write 1 or 0, yes or no, or TRUE or FALSE" + ("" if text else ", or delete a trial that was not run")
        raise bad_cell(row, column, fix)
    return given


def fraction(text: str) -> tuple[int, int] | None:
    """The numbers of "4/5" or "4 of 5"."""
    parts = _FRACTION.fullmatch(loose(text))
    return (int(parts[1]), int(parts[2])) if parts else None


def seconds(row: Row, column: str) -> float | None:
    text = loose(row.cells[column])
    if text in NOTHING:
        return None
    # "1,234" could be a thousand seconds or one.
    number = re.fullmatch(r"((?:\d{1,9}(?:\.\d*|,\d{1,2}|,\d{4,})?|\.\d+)(?:e[+-]?\d\d?)?)_?(?:s|secs?|seconds)?", text)
    if number:
        return float(number[1].replace(",", "."))
    # A stopwatch's minutes and seconds. Three parts are refused, since spreadsheets turn 1:05 into 01:05:00.
    if clock := re.fullmatch(r"(\d\d?):([0-5]\d(?:\.\d+)?)", text):
        return 60 * int(clock[1]) + float(clock[2])
    raise bad_cell(row, column, "Write a plain number, such as 12.5")


def bad_cell(row: Row, column: str, fix: str) -> InputError:
    text = row.cells[column]
    if DATE.fullmatch(text):
        fix = "A spreadsheet turns 4/5 into a date. Write 4 of 5, or use columns 'successes' and 'trials'"
    return InputError(f"{row.place}: {column} is {text[:80]!r}. {fix}.")
