"""A workbook's sheets as rows of text, read in a process of its own with capped memory.

calamine lays out every cell between a sheet's corners before it says how many there are, and aborts if it cannot.
One stray cell can ask for 3.2 GB.
"""

import csv
import io
import pickle
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from stairwise.errors import InputError, gist

MAX_UNPACKED_MEGABYTES = 512

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CELL_BYTES = 32
"""What calamine takes for a cell, blank or not."""


def is_workbook(raw: bytes) -> bool:
    return raw.startswith((_ZIP, _OLD_EXCEL))


def read_sheets(raw: bytes, most_cells: int) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Each sheet's name and rows, from its first row and column."""
    reading = subprocess.run([sys.executable, "-P", "-m", __name__, str(most_cells)], input=raw, capture_output=True)
    if b"memory allocation" in reading.stderr:
        raise InputError(f"needs more memory than its size explains. {_stray(most_cells)}")
    if reading.returncode:
        raise _unreadable("it is damaged")
    sheets = pickle.loads(reading.stdout)
    if isinstance(sheets, InputError):
        raise sheets
    for name, text in sheets.items():
        yield name, csv.reader(io.TextIOWrapper(io.BytesIO(text), "utf-8", newline=""))


def _stray(most_cells: int) -> str:
    return f"A sheet may span {most_cells:,} cells: delete stray ones far from the table, which Ctrl+End finds."


def _unreadable(cause: str) -> InputError:
    return InputError(f"cannot be read as a workbook ({cause}). Save it again, or as CSV.")


def _sheets_as_csv(raw: bytes, most_cells: int) -> dict[str, bytes]:
    size = sum(f.file_size for f in zipfile.ZipFile(io.BytesIO(raw)).filelist) if raw.startswith(_ZIP) else len(raw)
    if size > MAX_UNPACKED_MEGABYTES * 2**20:
        raise InputError(f"unpacks to over the limit of {MAX_UNPACKED_MEGABYTES} MB. Save its table as CSV.")
    # Room for Python, for the blanks of the largest sheet allowed, and for what the file really holds.
    _cap_memory(2**26 + _CELL_BYTES * most_cells + 8 * size)
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    return {name: _as_csv(book.get_sheet_by_name(name), most_cells) for name in book.sheet_names}


def _cap_memory(most: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # The user's own cap is lower.
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def _as_csv(sheet: CalamineSheet, most_cells: int) -> bytes:
    if not (sheet.start and sheet.end):
        return b""
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > most_cells:
        raise InputError(f"sheet {sheet.name} reaches row {sheet.end[0] + 1:,}. {_stray(most_cells)}")
    content = io.BytesIO()
    with io.TextIOWrapper(content, "utf-8", newline="") as text:
        rows = _rows(sheet, margin=sheet.start[1])
        csv.writer(text).writerows([int(c) if type(c) is float and c.is_integer() else c for c in row] for row in rows)
        text.flush()
        return content.getvalue()


def _rows(sheet: CalamineSheet, margin: int) -> Iterator[list[Any]]:
    """A cell that is merged down over several rows counts in each of them that holds anything else."""
    merges = defaultdict(list)
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            merges[top].append((left, bottom))
    above: dict[int, tuple[int, Any]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        if cells.count("") == len(cells):
            yield []
            continue
        row = [""] * margin + cells
        for left, (bottom, value) in above.items():
            if number <= bottom:
                row[left] = value
        above |= {left: (bottom, row[left]) for left, bottom in merges.get(number, ()) if left < len(row)}
        yield row


def _result(raw: bytes, most_cells: int) -> dict[str, bytes] | InputError:
    try:
        return _sheets_as_csv(raw, most_cells)
    except InputError as error:
        return error
    except Exception as error:
        if isinstance(error, MemoryError) or str(error).startswith("Cell limit exceeded"):
            return InputError(f"has too large a sheet. {_stray(most_cells)}")
        return _unreadable(gist(error))


if __name__ == "__main__":
    pickle.dump(_result(sys.stdin.buffer.read(), int(sys.argv[1])), sys.stdout.buffer)
