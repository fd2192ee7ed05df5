"""Bright spots in a picture, and how much each looks like a laser's dot.

A small network reads the colours along twelve rays from a spot, each ray alike, so a dot looks the same to it
however it is turned. `python -m benchmarks.dot_training` makes its weights.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from stairwise.data.frames import resize

WEIGHTS = Path(__file__).with_name("spots.safetensors")
_MOST = 3000
_RADII = np.array([0, 0.8, 1.6, 2.4, 3.3, 4.5, 6, 8], np.float32)
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False, dtype=np.float32)
_OPPONENTS = np.array([[1, 1, 1], [6, -6, 0], [-3, -3, 6]], np.float32).T / 255
"""From RGB to brightness, red against green, and blue against yellow."""


def pyramid(image: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The image at full size, half size and so on, each with the number of times that it is smaller."""
    scale, largest = 1, max(2, max(image.shape[:2]) / 240)
    yield scale, image
    while (scale := 2 * scale) <= largest and min(image.shape[:2]) >= 32:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = resize(image[: 2 * height, : 2 * width], (height, width))
        yield scale, image


def bright_spots(image: np.ndarray) -> np.ndarray:
    """(spots, 2): x and y of the clearest local peaks."""
    own = cv2.max(cv2.extractChannel(image, 0), cv2.extractChannel(image, 1))
    # The other channels find the middle of a core in which the laser's own is saturated.
    light = cv2.addWeighted(own, 0.5, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 0.5, 0)
    rise = cv2.subtract(cv2.GaussianBlur(light, (3, 3), 0), cv2.blur(light, (9, 9)))
    peaks = np.flatnonzero((rise >= np.maximum(cv2.dilate(rise, np.ones((3, 3), np.uint8)), 5)) & (own >= 140))
    clearness = rise.ravel()[peaks].astype(int) + own.ravel()[peaks]
    peaks = peaks[np.argsort(-clearness, kind="stable")[:_MOST]]
    return np.stack(np.unravel_index(peaks, rise.shape)[::-1], 1).astype(np.float32)


def rays(image: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """(spots, 12, 27): the surroundings' colour, and how each ray differs from it at eight distances."""
    if not len(spots):
        return np.zeros((0, len(_ANGLES), 3 * len(_RADII) + 3), np.float32)
    x, y = (spots[:, [axis]] + np.outer(wave(_ANGLES), _RADII).ravel() for axis, wave in enumerate((np.cos, np.sin)))
    pixels = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    colours = (pixels.reshape(-1, 3) @ _OPPONENTS).reshape(len(spots), len(_ANGLES), len(_RADII), 3)
    around = np.median(colours[:, :, -2:-1], axis=1, keepdims=True)
    level = (around / 2 - np.array([0.75, 0, 0], np.float32)).repeat(len(_ANGLES), 1)
    return np.concatenate([level, colours - around], 2).reshape(len(spots), len(_ANGLES), -1)


def odds(seen: np.ndarray) -> np.ndarray:
    """(spots, 2): from `rays`, the log odds of a red dot and of a green one, each against no dot."""

    def layer(name: str, values: np.ndarray) -> np.ndarray:
        return values @ _weights()[f"{name}.weight"].T + _weights()[f"{name}.bias"]

    each = layer("ray2", layer("ray1", seen.reshape(-1, seen.shape[2])).clip(0))
    each = each.reshape(*seen.shape[:2], each.shape[1])
    return layer("out", layer("spot", np.concatenate([each.mean(1), each.max(1)], 1)).clip(0))


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)
