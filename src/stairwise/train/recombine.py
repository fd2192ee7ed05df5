"""Detector augmentation that recombines objects and backgrounds.

A plan shows each look of an object with only a few tables and distractors. Taking parts from other
frames shows the detector the combinations that were never recorded.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from stairwise.train.augment import Augmentation

_TRANSPLANT, _RECOLOUR, _BLEND, _PASTE = 0.5, 0.3, 0.3, 0.7
"""How often a view gets each change."""

_PATCHES = 4
_BACKGROUND_COLOURS = Augmentation(brightness=0.2, contrast=0.3, saturation=0.4, hue=0.5, mixing=0.2)


@dataclass(frozen=True)
class Views:
    """(batch, cameras, height, width, 3) images with (batch, cameras, objects, 6) boxes."""

    images: np.ndarray
    boxes: np.ndarray

    def edges(self) -> np.ndarray:
        """Each box as left, top, right and bottom in whole pixels."""
        return (self.boxes[..., :4] * ([self.images.shape[-2], self.images.shape[-3]] * 2)).round().astype(int)

    def seen(self) -> list:
        """The edges of the objects that are seen, for each sample and camera."""
        return [[own[own[:, 2] > own[:, 0]].tolist() for own in sample] for sample in self.edges()]


def stand_apart(boxes: np.ndarray) -> np.ndarray:
    """(..., objects): whether each box is seen and overlaps no other."""
    left, top, right, bottom = np.moveaxis(boxes[..., None, :4], -1, 0)
    reaches = (right > left.swapaxes(-1, -2)) & (bottom > top.swapaxes(-1, -2))
    seen = boxes[..., 2] > boxes[..., 0]
    return seen & ((reaches & reaches.swapaxes(-1, -2) & seen[..., None, :]).sum(-1) == 1)


def transplant(views: Views, donors: Views, rng: Generator) -> None:
    """Give objects, in place, the look that they have in the donor frames."""
    chosen = (rng.random(views.boxes.shape[:-1]) < _TRANSPLANT) & stand_apart(views.boxes) & stand_apart(donors.boxes)
    edges, donor_edges = views.edges(), donors.edges()
    for sample, camera, item in np.argwhere(chosen).tolist():
        target = _crop(views.images[sample, camera], edges[sample][camera][item])
        source = _crop(donors.images[sample, camera], donor_edges[sample][camera][item])
        if min(*target.shape, *source.shape) >= 3:
            _copy_middle(cv2.resize(source, target.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT), target)


def scramble_background(views: Views, donors: Views, rng: Generator) -> None:
    """Change, in place, all that is outside the boxes: recolour it, blend a donor in, and paste bits of the donor."""
    shape, size = views.images.shape[:2], np.array(views.images.shape[3:1:-1])
    recolour, blend, paste = (rng.random(shape) < share for share in (_RECOLOUR, _BLEND, _PASTE))
    colours, weights = _BACKGROUND_COLOURS.draw(rng, shape).colour, rng.uniform(0.2, 1, shape)
    extents = (rng.uniform(0.12, 0.3, (*shape, _PATCHES, 2)) * size).astype(int)
    corners = (rng.random((2, *extents.shape)) * (size - extents)).astype(int)
    sources, targets = (np.concatenate([corner, corner + extents], -1).tolist() for corner in corners)
    edges, donor_edges = views.seen(), donors.seen()
    for i, camera in np.argwhere(recolour | blend | paste).tolist():
        image, donor = views.images[i, camera], donors.images[i, camera]
        changed = cv2.transform(image, colours[i, camera]) if recolour[i, camera] else image.copy()
        if blend[i, camera]:
            for box in donor_edges[i][camera]:  # The donor's own objects must not come along.
                _crop(donor, box)[:] = _crop(changed, box)
            changed = cv2.addWeighted(changed, 1 - weights[i, camera], donor, weights[i, camera], 0)
        for source, target in zip(sources[i][camera], targets[i][camera], strict=True) if paste[i, camera] else ():
            if not _overlaps(source, donor_edges[i][camera]):
                _crop(changed, target)[:] = _crop(donor, source)
        for box in edges[i][camera]:
            original = _crop(image, box)
            if min(original.shape[:2]) >= 3 and max(original.shape[:2]) <= size.max() // 9:
                _copy_middle(original, _crop(changed, box))
            else:
                _crop(changed, box)[:] = original
        image[:] = changed


def _crop(image: np.ndarray, box: list[int]) -> np.ndarray:
    return image[box[1] : box[3], box[0] : box[2]]


def _overlaps(box: list[int], others: list[list[int]]) -> bool:
    return any(o[0] < box[2] and box[0] < o[2] and o[1] < box[3] and box[1] < o[3] for o in others)


def _copy_middle(source: np.ndarray, target: np.ndarray) -> None:
    """Copy all but the corners, which are background and would give the change away."""
    np.copyto(target, source, where=_ellipse(*target.shape[:2]))


@cache
def _ellipse(height: int, width: int) -> np.ndarray:
    y, x = (np.linspace(-1, 1, 2 * n + 1)[1::2] ** 2 for n in (height, width))
    return (y[:, None] + x < 1.1)[..., None]
