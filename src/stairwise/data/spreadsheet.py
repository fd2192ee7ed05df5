"""Tables as people save them: CSV with any usual separator, or a workbook, with titles and blank rows."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from stairwise.data.workbook import is_workbook, read_sheets
from stairwise.design.factors import Setup, loose
from stairwise.errors import InputError, blaming, listing
from stairwise.files import read_bytes, write_text

MAX_MEGABYTES = 64
MAX_COLUMNS = 256
MAX_ROWS = 2**20
MAX_CELLS = 20_000_000
"""Blank ones included. Rows and cells, not bytes, are what fills the memory."""

NOTES = r"notes?|comments?|remarks?"
"""The names of a column of free text."""

_HEADER_WITHIN = 50
_NUMBER = re.compile(r"[^\w]*\d[\W\d]*")
_MARKDOWN = re.compile(r"```\w*|[-:]{3,}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

_IsHeader = Callable[[Collection[str]], bool]
_Lines = Iterator[tuple[int, list[str]]]


class NoTable(InputError):
    """No line of a file is the header that was looked for."""


@dataclass(frozen=True, slots=True)
class Row:
    """A row's cells by column name, in lower case with underscores.

    Attributes:
        place: names it in messages.
        after_gap: whether a blank line or a rule is above it.
    """

    place: str
    cells: dict[str, str]
    after_gap: bool = False


@dataclass(frozen=True)
class Table:
    """
    Attributes:
        sheet: its name in a workbook.
        unheaded: the columns, counted from 0, that hold something under no heading. The rows leave them out.
    """

    place: str
    sheet: str
    header: list[str]
    rows: list[Row] = field(default_factory=list)
    unheaded: set[int] = field(default_factory=set)


class Spelling:
    """Gives names that differ only in case or spacing the spelling that came first."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._first = {loose(name): name for name in known}

    def __call__(self, name: str) -> str:
        return self._first.setdefault(loose(name), name)


class SetupSpelling:
    """The same for the factors of setups, and for each factor's values."""

    def __init__(self, known: Iterable[Setup] = ()) -> None:
        self._factors = Spelling()
        self._values: dict[str, Spelling] = defaultdict(Spelling)
        for setup in known:
            self(setup)

    def __call__(self, setup: Setup) -> dict[str, str]:
        return {self._factors(factor): self._values[loose(factor)](value) for factor, value in setup.items()}


def read_tables(path: Path, is_header: _IsHeader, needs: str, *, numbered: bool = False) -> list[Table]:
    """What lies under the first line that `is_header` accepts, in every sheet that has one.

    Args:
        needs: describes that line in an error.
        numbered: every row holds a number, so a line of words with even one column's name starts another table.
    """
    tables = []
    widest: list[str] = []
    for sheet, lines in _readings(path):
        # With the wrong separator, quotes are out of place.
        with suppress(csv.Error):
            for number, cells in islice(lines, _HEADER_WITHIN):
                if is_header(header := [loose(cell) for cell in cells]):
                    place = f"{path}, sheet {sheet}" if sheet else str(path)
                    tables.append(_filled(Table(place, sheet, header), lines, number, is_header if numbered else None))
                    break
                widest = max(widest, [cell[:40] for cell in cells if cell], key=len)
        if tables and not sheet:
            break
    if not tables:
        found = f"It has {listing(map(repr, widest))}. Rename those, or add" if widest else "Add"
        raise NoTable(f"{path}: found no table whose header has {needs}. {found} that row above the data.")
    return tables


def read_rows(path: Path, is_header: _IsHeader, needs: str) -> list[Row]:
    """The rows of all that `read_tables` finds, for tables with a number in every row."""
    return [row for table in read_tables(path, is_header, needs, numbered=True) for row in table.rows]


def is_number(cell: str) -> bool:
    """Digits and no letters, as in 0.5, 80%, 4/5 or 0-9."""
    return cell.isdecimal() or bool(_NUMBER.fullmatch(cell))


def another_table(place: str) -> InputError:
    return InputError(f"{place}: starts a table with other columns. Give it a sheet or a file of its own.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_rows` removes."""
    text = io.StringIO()
    lines = ([f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in [header, *rows])
    csv.writer(text, lineterminator="\n").writerows(lines)
    write_text(path, text.getvalue())


def _readings(path: Path) -> Iterator[tuple[str, _Lines]]:
    """Each way to read the file: a workbook's sheets by name, or the text split by each separator."""
    raw = read_bytes(path, MAX_MEGABYTES)
    if not raw.strip():
        raise InputError(f"{path}: is empty. Save the table again.")
    # The name is no guide: programs export text as .xls, and people rename workbooks to .csv.
    if is_workbook(raw):
        with blaming(path):
            for name, rows in read_sheets(raw, MAX_CELLS):
                yield name, enumerate(map(_as_typed, rows), 1)
        return
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise InputError(f'{path}: is not a workbook or Unicode text. Save it as "CSV UTF-8" or as .xlsx.') from None
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        yield "", ((reader.line_num, _as_typed(cells)) for cells in reader)


def _as_typed(cells: list[str]) -> list[str]:
    return [cell and _unquoted(cell.strip()) for cell in cells]


def _unquoted(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _filled(table: Table, lines: _Lines, number: int, is_header: _IsHeader | None) -> Table:
    """The table with the lines after its header, which is line `number`. `is_header` is for numbered rows."""
    header, named = table.header, [name for name in table.header if name]
    if len(named) > MAX_COLUMNS:
        raise InputError(f"{table.place}: has {len(named):,} columns, over the limit of {MAX_COLUMNS}. Delete some.")
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"{table.place}: has two columns called {twice[0]!r}. Rename or remove one.")
    blank, after_gap = [index for index, name in enumerate(header) if not name], False
    headed = [(index, name) for index, name in enumerate(header) if name]
    most = min(MAX_ROWS, MAX_CELLS // len(header))
    try:
        for number, cells in lines:
            given = list(filter(None, cells))
            if all(map(_MARKDOWN.fullmatch, given)):
                after_gap = True
                continue
            place = f"{table.place}, line {number}"
            if (after_gap or loose(given[0]) == named[0]) and _repeats_header(place, cells, header):
                continue
            if is_header and len(given) > 1 and not any(map(is_number, given)):
                names = [loose(cell) for cell in given]
                if set(names) & set(named) or is_header(names):
                    raise another_table(place)
            if any(cells[len(header) :]):
                raise InputError(f"{place}: has more cells than the header. Quote any text with a separator.")
            cells += [""] * (len(header) - len(cells))
            table.unheaded.update(filter(cells.__getitem__, blank))
            own = {name: cells[index] for index, name in headed}
            if any(own.values()):
                table.rows.append(Row(place, own, after_gap))
            after_gap = False
            if len(table.rows) > most:
                raise InputError(f"{place}: is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Give fewer.")
    except csv.Error as error:
        raise InputError(f"{table.place}, line {number + 1}: cannot be read ({error}). Check its quotes.") from None
    return table


def _repeats_header(place: str, cells: list[str], header: list[str]) -> bool:
    """A row with most of its names, and no numbers, starts a table that would be misread unless each is in place."""
    names, named = ({index: loose(cell) for index, cell in enumerate(row) if cell} for row in (cells, header))
    alike = len({*names.values()} & {*named.values()}) > max(len(names) / 2, 1)
    if alike and names != named and not any(name[:1].isdigit() for name in names.values()):
        raise another_table(place)
    return names == named
