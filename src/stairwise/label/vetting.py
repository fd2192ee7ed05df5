"""Finding the tracks that are not of the object that they are named after.

A glint can pass for a laser's dot, and SAM can take a button with its housing. One such track would teach the
detector the mistake, but it shows in its colour, beside the other tracks of that name. A point that misses its
object lands on the table, which shows in its size.
"""

import numpy as np

from stairwise.data.boxes import is_seen
from stairwise.data.frames import Frames

_FEWEST = 3
_LEAST_DIFFERENCE, _TIMES_USUAL = 35, 3
_MIDDLE = 0.8
_BACKGROUND_AREA = 0.5


def colour_of(frames: Frames, frame: int, box: np.ndarray) -> np.ndarray:
    """The mean RGB of a box's middle."""
    image = next(frames.read(frame, frame + 1))
    corners, extent = box[:4].reshape(2, 2), np.array(image.shape[1::-1])
    middle = (corners.mean(0) + _MIDDLE * (corners - corners.mean(0))) * extent
    (left, top), (right, bottom) = np.floor(middle[0]).astype(int), np.ceil(middle[1]).astype(int)
    return image[top : max(bottom, top + 1), left : max(right, left + 1)].mean((0, 1))


def odd_ones(colours: np.ndarray) -> np.ndarray:
    """For (tracks, 3) colours, whether each is much further from the most typical one than is usual."""
    distances = np.linalg.norm(colours[:, None] - colours, axis=-1)
    away = distances[distances.sum(1).argmin()]
    return (away > max(_LEAST_DIFFERENCE, _TIMES_USUAL * np.median(away))) & (len(colours) >= _FEWEST)


def is_background(boxes: np.ndarray) -> bool:
    """Whether a track's box usually covers most of the picture. An object near a wrist camera does so only at times."""
    seen = boxes[is_seen(boxes)]
    return bool(len(seen) and np.median((seen[:, 2:4] - seen[:, :2]).prod(1)) > _BACKGROUND_AREA)
