"""Image augmentation: one affine warp and one colour matrix a view, with boxes moved to match."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from stairwise.data.boxes import is_known

_GREY = np.full((3, 3), 1 / 3)
_ROUND_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)


@dataclass(frozen=True)
class Augmentation:
    """Each number is the largest change, either way.

    Attributes:
        shift: as a share of the image.
        zoom: range of the share of the image's area that stays in view.
        aspect: stretch of width against height.
        hue: in turns.
        mixing: deviation of a random matrix added to the colour transform.
    """

    shift: float = 0.0
    zoom: tuple[float, float] = (1.0, 1.0)
    aspect: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    hue: float = 0.0
    mixing: float = 0.0

    def draw(self, rng: Generator, shape: tuple[int, ...]) -> "Changes":
        def around(limit: float, *extra: int) -> np.ndarray:
            return rng.uniform(-limit, limit, (*shape, *extra))

        stretch = 1 + around(self.aspect)
        scale = np.stack([stretch, 1 / stretch], -1) ** 0.5 / np.sqrt(rng.uniform(*self.zoom, (*shape, 1)))
        offset = around(self.shift, 2) + around(0.5, 2) * np.maximum(scale - 1, 0)
        angle = 2 * np.pi * around(self.hue, 1, 1)
        chroma = (np.eye(3) - _GREY) * np.cos(angle) + _ROUND_GREY * np.sin(angle)
        matrix = _GREY + chroma * (1 + around(self.saturation, 1, 1)) + rng.normal(0, self.mixing, (*shape, 3, 3))
        matrix *= 1 + around(self.contrast, 1, 1)
        level = 127.5 * (1 - matrix.sum(-1, keepdims=True)) + 255 * around(self.brightness, 1, 1)
        return Changes(scale, 0.5 - 0.5 * scale + offset, np.concatenate([matrix, level], -1).astype(np.float32))


@dataclass(frozen=True)
class Changes:
    """Drawn for (batch, cameras), and shared by a sample's history. A point p moves to scale * p + offset."""

    scale: np.ndarray
    offset: np.ndarray
    colour: np.ndarray

    def __getitem__(self, rows: slice) -> "Changes":
        return Changes(self.scale[rows], self.offset[rows], self.colour[rows])

    def images(self, images: np.ndarray) -> np.ndarray:
        """Change (batch, time, cameras, height, width, 3) uint8 images in place."""
        size = images.shape[-2], images.shape[-3]
        warps = np.zeros((*self.scale.shape, 3))
        warps[..., [0, 1], [0, 1]] = self.scale
        warps[..., 2] = self.offset * size + (self.scale - 1) / 2  # OpenCV puts pixel centres on whole numbers.
        for sample, time, camera in np.ndindex(images.shape[:3]):
            image = images[sample, time, camera]
            warped = cv2.warpAffine(image, warps[sample, camera], size, borderMode=cv2.BORDER_REPLICATE)
            cv2.transform(warped, self.colour[sample, camera], dst=image)
        return images

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Moved (batch, time, cameras, objects, 6) boxes. One whose centroid leaves the image becomes unseen."""
        scale, offset = (part[:, None, :, None, None] for part in (self.scale, self.offset))
        points = boxes.reshape(*boxes.shape[:-1], 3, 2) * scale + offset
        seen = (boxes[..., 2] > boxes[..., 0]) & (np.abs(points[..., 2, :] - 0.5) < 0.5).all(-1)
        moved = points.clip(0, 1).reshape(boxes.shape) * seen[..., None]
        return np.where(is_known(boxes)[..., None], moved, boxes).astype(np.float32)
