"""Reading the runs for a scaling law from a user's table."""

import re
from dataclasses import dataclass
from pathlib import Path

from stairwise.analysis.columns import NOTHING, bad_cell, fraction
from stairwise.analysis.scaling import Law, check_maximum, check_run, fit_law
from stairwise.data.spreadsheet import Row, read_rows
from stairwise.design.factors import loose
from stairwise.errors import InputError, blaming

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?)_?(%?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


@dataclass(frozen=True)
class Table:
    """A file's runs. `skipped` counts the rows with an x but no score."""

    path: Path
    x: list[float]
    scores: list[float]
    maximum: float
    skipped: int

    def fit(self, target: str | None = None, seed: int = 0) -> Law:
        """`target` is a score, or a share of the maximum such as "90%"."""
        goal = None
        if target is not None:
            if not (parts := _NUMBER.fullmatch(loose(target))):
                raise InputError(f"--target is {target!r}. Give a score, or a share of the maximum such as 90%.")
            goal = float(parts[1].replace(",", ".")) * (self.maximum / 100 if parts[2] else 1)
        with blaming(self.path):
            return fit_law(self.x, self.scores, self.maximum, target=goal, seed=seed)


def read_table(path: Path, x: str, score: str, maximum: float | None = None) -> Table:
    """Two columns of a CSV file or workbook. With no `maximum`, scores must be within 0 to 1, or be percentages."""
    needs = f"the columns {x!r} and {score!r}"
    x, score = loose(x), loose(score)
    if x == score or not (x and score):
        raise InputError(f"{path}: --x and --score must name two different columns.")
    if maximum is not None:
        check_maximum(maximum)
    everything = read_rows(path, lambda header: x in header and score in header, needs)
    rows = [row for row in everything if loose(row.cells[score]) not in NOTHING]
    # Among counts such as 250 and 500, 1.000 may be a thousand.
    marks = "," if all("." in row.cells[x] for row in rows) else ",."
    xs = [_number(row, x, marks) for row in rows]
    scores, maximum = _scores(rows, score, maximum)
    for row, at, value in zip(rows, xs, scores, strict=True):
        check_run(row.place, x, at, score, value, maximum)
    numbered = sum(bool(_NUMBER.fullmatch(loose(row.cells[x]))) for row in everything)
    return Table(path, xs, scores, maximum, numbered - len(rows))


def _scores(rows: list[Row], column: str, maximum: float | None) -> tuple[list[float], float]:
    """The scores and their maximum."""
    shares = [fraction(row.cells[column]) for row in rows]
    if all(share and share[1] for share in shares):
        return [share[0] / share[1] * (maximum or 1) for share in shares if share], maximum or 1.0
    scores = [_number(row, column, "," if (maximum or 0) >= 1000 else "") for row in rows]
    bare = [row for row in rows if not loose(row.cells[column]).endswith("%")]
    if not bare:
        return [score / 100 for score in scores] if maximum and maximum <= 1 else scores, maximum or 100.0
    if len(bare) < len(rows):
        raise bad_cell(bare[0], column, "Other scores have a % sign. Write them all in one way")
    if maximum or max(scores) <= 1:
        return scores, maximum or 1.0
    if "%" in column:
        return scores, 100.0
    raise bad_cell(
        rows[scores.index(max(scores))], column, "Give the best possible score with --max, such as --max 100"
    )


def _number(row: Row, column: str, thousands_marks: str) -> float:
    """A comma is a decimal point, unless it is one of the marks that might as well group thousands."""
    text = loose(row.cells[column]).replace("−", "-")
    if not (parts := _NUMBER.fullmatch(text)):
        raise bad_cell(row, column, "Write a plain number, or remove the row")
    if (grouped := _THOUSANDS.fullmatch(text)) and grouped[1] in thousands_marks:
        whole, part = text.split(grouped[1])
        raise bad_cell(row, column, f"That can be read in two ways. Write {whole}{part} or {whole}.{part}0")
    return float(parts[1].replace(",", "."))
