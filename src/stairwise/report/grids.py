"""Grids of one factor's values against another's, and the picture of a plan's coverage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from stairwise.design import Coverage, Setup
from stairwise.report.pages import render

MAX_FACTORS = 12
MAX_VALUES = 40
"""Pictures leave out the factors past these limits, and say so."""

_CELL = 22
_LABEL = 16
_FORBIDDEN = "×"


@dataclass(frozen=True)
class Cell:
    """`shade` runs from 0 to 1, or is None for a cell with no data. A `marked` cell is outlined."""

    row: int
    column: int
    shade: float | None
    hint: str
    text: str = ""
    marked: bool = False


@dataclass(frozen=True)
class Grid:
    down: str
    across: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Cell]

    cell = _CELL

    @staticmethod
    def label(value: str) -> str:
        return value if len(value) <= _LABEL else value[: _LABEL - 1] + "…"

    @property
    def left(self) -> int:
        return 30 + self._room(self.rows)

    @property
    def width(self) -> int:
        return self.left + max(_CELL * len(self.columns), 7 * len(self.across)) + 10

    @property
    def height(self) -> int:
        return 34 + _CELL * len(self.rows) + self._room(self.columns)

    def _room(self, values: Sequence[str]) -> int:
        return math.ceil(6.5 * max(len(self.label(value)) for value in values))


def drawable(factors: dict[str, list[str]]) -> dict[str, list[str]]:
    """The factors that fit in a picture."""
    return dict([item for item in factors.items() if len(item[1]) <= MAX_VALUES][:MAX_FACTORS])


def coverage_grids(coverage: Coverage) -> list[Grid]:
    """For each pair of factors, the demonstrations in each pair of values. A lone factor gets a single row."""
    factors = drawable({factor: list(counts) for factor, counts in coverage.values.items()})
    grids = []

    def cell(row: int, column: int, part: Setup, demos: int) -> Iterator[Cell]:
        name = " with ".join(part.values())
        if demos:
            yield Cell(row, column, 1, f"{name}: {demos}", str(demos))
        elif not coverage.possible(part):
            yield Cell(row, column, None, f"{name}: forbidden", _FORBIDDEN)

    for down, across in combinations(factors, 2):
        counts, places = coverage.pair(down, across), product(enumerate(factors[down]), enumerate(factors[across]))
        cells = [one for (i, a), (j, b) in places for one in cell(i, j, {down: a, across: b}, counts[a, b])]
        grids.append(Grid(down, across, factors[down], factors[across], cells))
    for factor, values in factors.items() if len(factors) == 1 else ():
        cells = [one for j, v in enumerate(values) for one in cell(0, j, {factor: v}, coverage.values[factor][v])]
        grids.append(Grid("", factor, [""], values, cells))
    return grids


def coverage_picture(coverage: Coverage, title: str) -> str:
    """The coverage grids as one SVG file."""
    grids = coverage_grids(coverage)
    shown, possible = coverage.pairs_shown()
    caption = f"Demonstrations for each pair of values. {shown:,} of {possible:,} pairs appear together."
    if any(cell.text == _FORBIDDEN for grid in grids for cell in grid.cells):
        caption += f" {_FORBIDDEN} is forbidden."
    if len(drawable({f: list(v) for f, v in coverage.values.items()})) < len(coverage.values):
        caption += f" Drawn: up to {MAX_FACTORS} factors of at most {MAX_VALUES} values."
    per_row = min(max(math.ceil(math.sqrt(1.5 * len(grids))), 1), max(len(grids), 1))
    width, height = (max((getattr(grid, side) for grid in grids), default=0) for side in ("width", "height"))
    return render(
        "coverage.svg", title=title, caption=caption, grids=grids, per_row=per_row, width=width, height=height
    )
