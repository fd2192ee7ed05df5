"""Boxes: six numbers an object, as fractions of the image's width and height. All zero means unseen."""

from collections.abc import Sequence

import numpy as np

FIELDS = ("left", "top", "right", "bottom", "x", "y")
"""The box's edges, then the centroid of the object's mask."""

UNKNOWN = -1.0
"""In all six fields: nobody has said whether the object is in view. A detector learns nothing from it."""


def is_seen(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2] > boxes[..., 0]


def is_known(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2] != UNKNOWN


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union. It is 0 if either box is unseen."""
    shared = (np.minimum(first[..., 2:4], second[..., 2:4]) - np.maximum(first[..., :2], second[..., :2])).clip(0)
    areas = sum((boxes[..., 2:4] - boxes[..., :2]).prod(-1) for boxes in (first, second))
    return shared.prod(-1) / np.maximum(areas - shared.prod(-1), 1e-12)


def column_names(objects: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{name}.{field}" for name in objects for field in FIELDS)


def object_names(columns: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.rpartition(".")[0] for name in columns[:: len(FIELDS)])


def boxes_of_masks(masks: np.ndarray) -> np.ndarray:
    """(objects, 6) float32 from (objects, height, width) masks."""
    boxes = np.zeros((len(masks), len(FIELDS)), np.float32)
    for axis, counts in enumerate((masks.sum(1), masks.sum(2))):
        size, filled = counts.shape[1], counts > 0
        boxes[:, axis] = filled.argmax(1) / size
        boxes[:, axis + 2] = 1 - filled[:, ::-1].argmax(1) / size
        boxes[:, axis + 4] = counts @ (np.arange(size) + 0.5) / np.maximum(counts.sum(1), 1) / size
    return boxes * np.reshape(masks.any((1, 2)), (-1, 1))


def boxes_by_name(column: np.ndarray | None, names: Sequence[str], objects: Sequence[str], frames: int) -> np.ndarray:
    """(frames, objects, 6) from a boxes column and its dimensions' names.

    Objects that the column does not name are unknown, since they may well be in view. With no column, all is zero.
    """
    boxes = np.full((frames, len(objects), len(FIELDS)), 0 if column is None else UNKNOWN, np.float32)
    for place, name in enumerate(object_names(names)):
        if column is not None and name in objects:
            boxes[:, objects.index(name)] = column.reshape(frames, -1, len(FIELDS))[:, place]
    return boxes
