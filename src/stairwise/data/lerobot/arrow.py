"""Columns between NumPy and Arrow."""

import numpy as np
import pyarrow as pa


def to_numpy(column: pa.ChunkedArray) -> np.ndarray | None:
    """Numbers as (rows, ...) with at least two axes, text as (rows,), and anything else as None."""
    values = column.combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return (values.fill_null("") if values.null_count else values).to_numpy(zero_copy_only=False)
    shape = [len(values)]
    while hasattr(values, "value_lengths"):
        if not (length := _common_length(values)):
            return None
        shape.append(length)
        values = values.flatten()
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)):
        return None
    return values.to_numpy(zero_copy_only=False).reshape(shape if len(shape) > 1 else (shape[0], 1))


def _common_length(lists: pa.Array) -> int:
    """0 if any list is missing, or if they differ."""
    if lists.null_count or not len(lists):
        return 0
    if pa.types.is_fixed_size_list(lists.type):
        return int(lists.type.list_size)
    lengths = lists.value_lengths().to_numpy()
    return int(lengths[0]) if (lengths == lengths[0]).all() else 0


def to_arrow(array: np.ndarray) -> pa.Array:
    """As LeRobot stores them: one number as a scalar, a vector as a fixed-size list, more as nested lists."""
    if array.dtype == object:
        return pa.array(array, pa.string())
    values = pa.array(array.ravel())
    if array.ndim == 2:
        return values if array.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(values, array.shape[1])
    for size in array.shape[:0:-1]:
        values = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, size, dtype=np.int32), values)
    return values
