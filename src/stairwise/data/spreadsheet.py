"""Tables as people save them: CSV with any usual separator, or a workbook, with titles and blank rows."""

import csv
import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from stairwise.design.factors import Setup, loose
from stairwise.errors import InputError, gist, listing
from stairwise.files import read_bytes, write_text

MAX_MEGABYTES = 64
MAX_COLUMNS = 256
MAX_ROWS = 2**20
MAX_CELLS = 20_000_000
"""Blank ones included. Rows and cells, not bytes, are what fills the memory."""

_HEADER_WITHIN = 50
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MARKDOWN = re.compile(r"```\w*|[-:]{3,}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

_Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Row:
    """A row's cells by column name, in lower case with underscores. `place` names it in messages."""

    place: str
    cells: dict[str, str]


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


def read_tables(path: Path, is_header: Callable[[Collection[str]], bool], needs: str) -> list[Table]:
    """What lies under the first line that `is_header` accepts, in every sheet that has one.

    `needs` describes that line in an error.
    """
    tables = []
    widest: list[str] = []
    for sheet, lines in _readings(path):
        # With the wrong separator, quotes are out of place.
        with suppress(csv.Error):
            for number, cells in islice(lines, _HEADER_WITHIN):
                if is_header(header := [loose(cell) for cell in cells]):
                    place = f"{path}, sheet {sheet}" if sheet else str(path)
                    tables.append(_filled(Table(place, sheet, header), lines, number))
                    break
                widest = max(widest, [cell[:40] for cell in cells if cell], key=len)
        if tables and not sheet:
            break
    if not tables:
        found = f"It has {listing(map(repr, widest))}. Rename those, or add" if widest else "Add"
        raise InputError(f"{path}: found no table whose header has {needs}. {found} that row above the data.")
    return tables


def read_rows(path: Path, is_header: Callable[[Collection[str]], bool], needs: str) -> list[Row]:
    """The rows of all that `read_tables` finds."""
    return [row for table in read_tables(path, is_header, needs) for row in table.rows]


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
    if raw.startswith((_ZIP, _OLD_EXCEL)):
        yield from _sheets(path, raw)
        return
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise InputError(f'{path}: is not a workbook or Unicode text. Save it as "CSV UTF-8" or as .xlsx.') from None
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        yield "", ((reader.line_num, [_unquoted(cell.strip()) for cell in cells]) for cells in reader)


def _sheets(path: Path, raw: bytes) -> Iterator[tuple[str, _Lines]]:
    try:
        if raw.startswith(_ZIP) and sum(f.file_size for f in zipfile.ZipFile(io.BytesIO(raw)).filelist) > 2**29:
            raise zipfile.BadZipFile("it unpacks to over 512 MB")
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        for name in book.sheet_names:
            rows = _cells(book.get_sheet_by_name(name))
            yield name, ((number, [_as_typed(cell) for cell in row]) for number, row in enumerate(rows, 1))
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a workbook ({gist(error)}). Save it again, or as CSV.") from None


def _cells(sheet: CalamineSheet) -> Sequence[Sequence[object]]:
    """A cell that is merged down over several rows counts in each of them that holds anything else."""
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise ValueError(f"sheet {sheet.name} spans over {MAX_CELLS:,} cells: delete stray ones far from the table")
    rows = sheet.to_python(skip_empty_area=False)
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                if left < len(row) and row.count("") < len(row):
                    row[left] = rows[top][left]
    return rows


def _as_typed(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else _unquoted(str(cell).strip())


def _unquoted(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _filled(table: Table, lines: _Lines, number: int) -> Table:
    """The table with the lines after its header, which is line `number`."""
    header, named = table.header, [name for name in table.header if name]
    if len(named) > MAX_COLUMNS:
        raise InputError(f"{table.place}: has {len(named):,} columns, over the limit of {MAX_COLUMNS}. Delete some.")
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"{table.place}: has two columns called {twice[0]!r}. Rename or remove one.")
    blank, after_gap = [index for index, name in enumerate(header) if not name], False
    most = min(MAX_ROWS, MAX_CELLS // len(header))
    try:
        for number, cells in lines:
            place, given = f"{table.place}, line {number}", list(filter(None, cells))
            if all(map(_MARKDOWN.fullmatch, given)):
                after_gap = True
                continue
            if (after_gap or loose(given[0]) == named[0]) and _repeats_header(place, given, named):
                continue
            if any(cells[len(header) :]):
                raise InputError(f"{place}: has more cells than the header. Quote any text with a separator.")
            cells += [""] * (len(header) - len(cells))
            table.unheaded.update(filter(cells.__getitem__, blank))
            own, after_gap = {name: cell for name, cell in zip(header, cells, strict=False) if name}, False
            if any(own.values()):
                table.rows.append(Row(place, own))
            if len(table.rows) > most:
                raise InputError(f"{place}: is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Give fewer.")
    except csv.Error as error:
        raise InputError(f"{table.place}, line {number + 1}: cannot be read ({error}). Check its quotes.") from None
    return table


def _repeats_header(place: str, cells: list[str], header: list[str]) -> bool:
    """A row with most of its names, and no numbers, starts a table that would be misread."""
    names = [loose(cell) for cell in cells]
    alike = len(set(names) & set(header)) > max(len(names) / 2, 1)
    if alike and names != header and not any(name[:1].isdigit() for name in names):
        raise InputError(f"{place}: starts a table with other columns. Give it a sheet or a file of its own.")
    return names == header
