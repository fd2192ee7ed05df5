"""TFRecord files of `tf.train.Example` messages, read without TensorFlow."""

import struct
from functools import cache
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf import descriptor_pb2, message_factory, text_format
from google.protobuf.message import DecodeError

from stairwise.errors import InputError

_HEADER = struct.Struct("<QI")

# The wire layout of tf.train.Example. A protobuf map is a repeated (key, value) message.
_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Ints" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature"
  field { name: "bytes" number: 1 type_name: "Bytes" }
  field { name: "floats" number: 2 type_name: "Floats" }
  field { name: "ints" number: 3 type_name: "Ints" } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "feature" number: 2 type_name: "Feature" } }
message_type { name: "Features" field { name: "entries" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""


def record_offsets(file: Path) -> tuple[list[int], bool]:
    """Where each whole record starts, and whether they account for all of the file."""
    offsets, offset, size = [], 0, file.stat().st_size
    with file.open("rb", buffering=0) as stream:
        while len(header := stream.read(_HEADER.size)) == _HEADER.size:
            length, check = _HEADER.unpack(header)
            end = offset + _HEADER.size + length + 4
            if check != _checksum(header[:8]) or end > size:
                break
            offsets.append(offset)
            offset = stream.seek(end)
    return offsets, offset == size


def read_example(file: Path, offset: int) -> dict[str, Any]:
    """A record's features: each a sequence of bytes, floats or integers."""
    with file.open("rb") as stream:
        stream.seek(offset)
        record = stream.read(_HEADER.unpack(stream.read(_HEADER.size))[0])
        if int.from_bytes(stream.read(4), "little") != _checksum(record):
            raise InputError("has a damaged record: its checksum is wrong")
    try:
        entries = _example_type().FromString(record).features.entries
    except DecodeError:
        raise InputError("has a record that is not a tf.train.Example") from None
    return {e.key: e.feature.bytes.value or e.feature.floats.value or e.feature.ints.value for e in entries}


def _checksum(content: bytes) -> int:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(content)
    return int(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def _example_type() -> Any:
    return message_factory.GetMessages([text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())])["Example"]
