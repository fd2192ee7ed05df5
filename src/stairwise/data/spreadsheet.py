"""Tables as people save them: CSV with any usual separator, or a workbook, with titles and blank rows."""

import csv
import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from stairwise.design.factors import Setup, loose
from stairwise.errors import InputError
from stairwise.files import read_bytes, write_text

MAX_MEGABYTES = 64
MAX_COLUMNS = 256
_HEADER_WITHIN = 50
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

_Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """A row's cells by column name, in lower case with underscores. `place` names it in messages."""

    place: str
    cells: dict[str, str]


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


def read_rows(path: Path, is_header: Callable[[Collection[str]], bool], needs: str) -> list[Row]:
    """The rows under the first line that `is_header` accepts, from every sheet that has one.

    `needs` describes that line in an error.
    """
    tables = []
    for place, lines in _readings(path):
        try:
            headers = ([loose(cell) for cell in cells] for _, cells in islice(lines, _HEADER_WITHIN))
            if header := next(filter(is_header, headers), None):
                tables.append(list(_rows(place, header, lines)))
        except csv.Error:
            continue
        if tables and path.suffix.lower() not in _WORKBOOKS:
            break
    if tables:
        return [row for table in tables for row in table]
    raise InputError(f"{path}: found no table whose header has {needs}. Add that row above the data, and check quotes.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_rows` removes."""
    text = io.StringIO()
    lines = ([f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in [header, *rows])
    csv.writer(text, lineterminator="\n").writerows(lines)
    write_text(path, text.getvalue())


def _readings(path: Path) -> Iterator[tuple[str, _Lines]]:
    """Each way to read the file: a workbook's sheets, or the text split by each separator."""
    raw = read_bytes(path, MAX_MEGABYTES)
    try:
        if path.suffix.lower() in _WORKBOOKS:
            yield from _sheets(path, raw)
            return
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise InputError(f'{path}: is not Unicode text. Save it as "CSV UTF-8" or as .xlsx.') from None
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        yield str(path), ((reader.line_num, [_unquoted(cell.strip()) for cell in cells]) for cells in reader)


def _sheets(path: Path, raw: bytes) -> Iterator[tuple[str, _Lines]]:
    if raw.startswith(b"PK") and sum(f.file_size for f in zipfile.ZipFile(io.BytesIO(raw)).filelist) > 2**29:
        raise zipfile.BadZipFile("it unpacks to over 512 MB")
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        yield (
            f"{path}, sheet {name}",
            ((number, [_as_typed(cell) for cell in row]) for number, row in enumerate(rows, 1)),
        )


def _as_typed(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else _unquoted(str(cell).strip())


def _unquoted(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _rows(path: str, header: list[str], lines: _Lines) -> Iterator[Row]:
    named = [name for name in header if name]
    if len(named) > MAX_COLUMNS:
        raise InputError(f"{path}: has {len(named):,} columns, over the limit of {MAX_COLUMNS}.")
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"{path}: has two columns called {twice[0]!r}. Rename or remove one.")
    for number, cells in lines:
        if not any(cells) or (loose(cells[0]) == header[0] and [loose(cell) for cell in cells] == header):
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {number}: has more cells than the header. Quote any text with a separator.")
        cells += [""] * (len(header) - len(cells))
        yield Row(f"{path}, line {number}", {name: cell for name, cell in zip(header, cells, strict=False) if name})
