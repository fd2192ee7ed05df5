"""Reading a parquet file whose writer was killed before it wrote the footer.

`lerobot-record` keeps its data file open, so a crash leaves every episode's pages on disk with nothing that
says where they are. Each page has a header, though. Walking them gives what a footer needs. The footer is
made in memory, and the file is never changed. Field numbers are those of parquet.thrift.
"""

import io
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TMemoryBuffer

from stairwise.data.lerobot.arrow import to_arrow
from stairwise.data.lerobot.info import Feature, Info
from stairwise.errors import InputError

_MAGIC = b"PAR1"
_LARGEST_HEADER = 2**14
_DICTIONARY_PAGE = 2
_SCALARS = {
    TType.BOOL: "Bool",
    TType.BYTE: "Byte",
    TType.I16: "I16",
    TType.I32: "I32",
    TType.I64: "I64",
    TType.STRING: "Binary",
}

_Struct = dict[int, list[Any]]
"""A thrift struct: [type, value] by field number. A list's value is (item type, items)."""


@dataclass
class _Chunk:
    """One column's pages in one row group. `data` is where its first data page starts."""

    start: int
    end: int
    data: int | None = None
    values: int = 0


def with_footer(file: Path, info: Info) -> pa.BufferReader:
    """The file's whole row groups as valid parquet, given that its columns are those of `info`, in order."""
    content = file.read_bytes()
    example = pa.table({key: _example(f) for key, f in info.features.items() if f.dtype != "video"})
    sink = io.BytesIO()
    pq.write_table(example, sink, compression="snappy", write_statistics=False)
    written = sink.getvalue()
    size = int.from_bytes(written[-8:-4], "little")
    footer = _read_struct(written[-8 - size : -8])[0]
    template = footer[4][1][1][0]
    metadata = pq.read_metadata(sink).row_group(0)
    columns = [metadata.column(index) for index in range(metadata.num_columns)]
    per_row = [column.num_values for column in columns]
    booleans = takewhile(lambda column: column.physical_type == "BOOLEAN", columns[1:])
    groups, end = [], len(_MAGIC)
    for chunks in _row_groups(content, per_row, leading=1 + len(list(booleans))):
        groups.append(_row_group(template, chunks, chunks[0].values // per_row[0]))
        end = chunks[-1].end
    if not groups:
        raise InputError("is not readable parquet, and none of its rows can be rescued")
    footer[3][1], footer[4][1] = sum(group[3][1] for group in groups), (TType.STRUCT, groups)
    buffer = TMemoryBuffer()
    _write(TCompactProtocol(buffer), TType.STRUCT, footer)
    tail = buffer.getvalue()
    return pa.BufferReader(content[:end] + tail + len(tail).to_bytes(4, "little") + _MAGIC)


def _example(feature: Feature) -> pa.Array:
    """One row of a column, in the type that LeRobot gives it."""
    if feature.dtype == "image":
        return pa.array([{"bytes": b"", "path": ""}])
    if not (feature.is_readable and all(side > 0 for side in feature.shape) and math.prod(feature.shape) <= 2**24):
        column = f"a column of type {feature.dtype} and shape {feature.shape}"
        raise InputError(f"is not readable parquet, and {column} prevents its rescue")
    return (
        pa.array([""]) if feature.dtype == "string" else to_arrow(np.zeros((1, *(feature.shape or [1])), feature.dtype))
    )


def _row_groups(content: bytes, per_row: list[int], leading: int) -> Iterator[list[_Chunk]]:
    """Groups of one chunk a column, for as long as their pages add up.

    Each column's chunk opens with a dictionary page, but for booleans. So the pages before a group's second
    dictionary are those of its `leading` columns, which gives its number of rows and where each chunk ends.
    """
    pages = deque(_pages(content))
    while pages:
        opening = [pages[0], *takewhile(lambda page: page.data, islice(pages, 1, None))]
        rows = sum(page.values for page in opening) // sum(per_row[:leading])
        chunks = []
        for count in per_row:
            chunk = pages.popleft() if pages else _Chunk(0, 0)
            while pages and pages[0].data and chunk.values < rows * count:
                page = pages.popleft()
                chunk = _Chunk(chunk.start, page.end, chunk.data or page.data, chunk.values + page.values)
            if not rows or chunk.values != rows * count:
                return
            chunks.append(chunk)
        yield chunks


def _pages(content: bytes) -> Iterator[_Chunk]:
    """Each whole page, as a chunk of its own. A dictionary page has no data."""
    offset = len(_MAGIC)
    while content.startswith(_MAGIC):
        try:
            header, size = _read_struct(content[offset : offset + _LARGEST_HEADER])
            page = _Chunk(offset, offset + size + header[3][1])
            if header[1][1] != _DICTIONARY_PAGE:
                # The header of a version 1 or a version 2 data page. Both start with the number of values.
                page.data, page.values = offset, (header.get(5) or header[8])[1][1][1]
        except (TException, EOFError, KeyError, TypeError, ValueError, AssertionError, RecursionError):
            return
        if not offset < page.end <= len(content):
            return
        yield page
        offset = page.end


def _row_group(template: _Struct, chunks: list[_Chunk], rows: int) -> _Struct:
    columns = []
    for column, chunk in zip(template[1][1][1], chunks, strict=True):
        size = chunk.end - chunk.start
        places = {5: chunk.values, 6: size, 7: size, 9: chunk.data} | (
            {} if chunk.data == chunk.start else {11: chunk.start}
        )
        described = {number: column[3][1][number] for number in (1, 2, 3, 4)}
        described |= {number: [TType.I64, value] for number, value in places.items()}
        columns.append({2: [TType.I64, 0], 3: [TType.STRUCT, described]})
    return {
        1: [TType.LIST, (TType.STRUCT, columns)],
        2: [TType.I64, chunks[-1].end - chunks[0].start],
        3: [TType.I64, rows],
    }


def _read_struct(content: bytes) -> tuple[_Struct, int]:
    """The struct at the start of `content`, and its size in bytes."""
    buffer = TMemoryBuffer(content)
    return _read(TCompactProtocol(buffer), TType.STRUCT), buffer.cstringio_buf.tell()


def _read(protocol: Any, kind: int) -> Any:
    if kind == TType.LIST:
        item, count = protocol.readListBegin()
        items = [_read(protocol, item) for _ in range(count)]
        protocol.readListEnd()
        return item, items
    if kind != TType.STRUCT:
        return getattr(protocol, f"read{_SCALARS[kind]}")()
    fields = {}
    protocol.readStructBegin()
    while (field := protocol.readFieldBegin())[1] != TType.STOP:
        fields[field[2]] = [field[1], _read(protocol, field[1])]
        protocol.readFieldEnd()
    protocol.readStructEnd()
    return fields


def _write(protocol: Any, kind: int, value: Any) -> None:
    if kind == TType.LIST:
        protocol.writeListBegin(value[0], len(value[1]))
        for item in value[1]:
            _write(protocol, value[0], item)
        protocol.writeListEnd()
    elif kind == TType.STRUCT:
        protocol.writeStructBegin("")
        for number, (inner, content) in sorted(value.items()):
            protocol.writeFieldBegin("", inner, number)
            _write(protocol, inner, content)
            protocol.writeFieldEnd()
        protocol.writeFieldStop()
        protocol.writeStructEnd()
    else:
        getattr(protocol, f"write{_SCALARS[kind]}")(value)
