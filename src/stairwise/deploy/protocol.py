"""openpi's messages: msgpack maps, in which an array is a map with byte keys. Nothing in one is ever run."""

import math
import re
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from stairwise.errors import InputError, gist
from stairwise.policy.description import Description

VERSION = 1
"""Of what Stairwise adds to the protocol. It is `stairwise` in a server's first message."""

ACTIONS, PROMPT, RESET, WHOLE = "actions", "prompt", "reset", "whole"
KEY_SCHEME = "Api-Key"

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 8
MAX_ITEMS = 20_000
MAX_LIST, MAX_KEYS = 4096, 1024
MAX_TEXT = 65_536

_DTYPE = re.compile(r"[<>|=]?[A-Za-z]{1,8}\d{0,5}")
_KINDS = "biufUS"
_MAX_AXES = 8


def pack(message: Mapping[str, Any]) -> bytes:
    return msgpack.packb(message, default=_pack_array)


def unpack(frame: bytes | str) -> dict[Any, Any]:
    """The map in a frame. Its arrays are read-only."""
    if isinstance(frame, str):
        raise InputError("A message must be a binary frame of msgpack, not text.")
    items = 0

    def counted(container: Any) -> Any:
        # One byte of msgpack can become a list of sixty, so the size of the frame does not bound the memory.
        nonlocal items
        if (items := items + len(container)) > MAX_ITEMS:
            raise InputError(f"A message may hold {MAX_ITEMS:,} items. Send images as arrays, not lists.")
        return _unpack_array(container) if isinstance(container, dict) else container

    limits = {"max_str_len": MAX_TEXT, "max_array_len": MAX_LIST, "max_map_len": MAX_KEYS, "max_ext_len": 0}
    try:
        message = msgpack.unpackb(frame, object_hook=counted, list_hook=counted, ext_hook=_no_extension, **limits)
    except InputError:
        raise
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise InputError(
            f"A message is not msgpack within the limits ({gist(error)}). "
            f"A list may hold {MAX_LIST:,} items, a map {MAX_KEYS:,} keys, and a text {MAX_TEXT >> 10} KB."
        ) from None
    if not isinstance(message, dict):
        raise InputError("A message must be a map from keys to arrays.")
    _check_depth(message, MAX_DEPTH)
    return message


def greeting(description: Description) -> dict[str, Any]:
    """A server's first message. The card may list more setups than a message has items, so it goes as JSON."""
    card = {"card": description.card.model_dump_json().encode()} if description.card else {}
    return {"stairwise": VERSION, **description.model_dump(exclude={"card"}), **card}


def _pack_array(value: object) -> dict[bytes, Any]:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in _KINDS:
        kind = getattr(value, "dtype", type(value).__name__)
        raise InputError(f"A message cannot carry {kind}. Use text, numbers, and arrays of real numbers.")
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}


def _unpack_array(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in fields and b"__npgeneric__" not in fields:
        return fields
    name, data, shape = fields.get(b"dtype"), fields.get(b"data"), fields.get(b"shape")
    dtype = np.dtype(name) if isinstance(name, str) and _DTYPE.fullmatch(name) else None
    if dtype is None or dtype.kind not in _KINDS or not dtype.itemsize:
        raise InputError("An array's dtype must be one of booleans, integers, floats or text.")
    if b"__npgeneric__" in fields:
        if not isinstance(data, int | float | str | bytes):
            raise InputError("A scalar's data must be a number or text.")
        return data
    if not (isinstance(shape, list) and len(shape) <= _MAX_AXES and all(type(n) is int and n >= 0 for n in shape)):
        raise InputError(f"An array's shape must be a list of up to {_MAX_AXES} whole numbers.")
    if not isinstance(data, bytes) or len(data) != math.prod(shape) * dtype.itemsize:
        raise InputError(f"An array's data is not the size that its shape {tuple(shape)} and dtype {dtype} make.")
    return np.frombuffer(data, dtype).reshape(shape)


def _no_extension(*_: object) -> None:
    raise InputError("A message cannot hold msgpack's extension types.")


def _check_depth(container: dict[Any, Any] | list[Any], left: int) -> None:
    if not left:
        raise InputError(f"A message may be nested {MAX_DEPTH} levels deep.")
    for item in container.values() if isinstance(container, dict) else container:
        if isinstance(item, dict | list):
            _check_depth(item, left - 1)
