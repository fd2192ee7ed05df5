"""Procedural wood, marble, cloth and tile. A kind and a number always give the same picture."""

import colorsys
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

SIZE = 512
_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32) / SIZE


@lru_cache(maxsize=64)
def texture(kind: str, number: int, size: int = SIZE) -> np.ndarray:
    """An RGB picture, (size, size, 3) uint8. A smaller one is a close-up, as suits a small object."""
    picture = KINDS[kind](np.random.default_rng([list(KINDS).index(kind), number]))
    if size < SIZE:
        picture = cv2.resize(picture[: SIZE // 3, : SIZE // 3], (size, size), interpolation=cv2.INTER_AREA)
    return (picture.clip(0, 1) * 255).astype(np.uint8)


def wood(rng: Generator) -> np.ndarray:
    light = colour(rng, hue=(0.03, 0.11), saturation=(0.3, 0.7), value=(0.45, 0.92))
    planks = int(rng.integers(4, 9))
    plank = (_X * planks).astype(int)
    rings = _X * rng.uniform(25, 45) + 2.2 * _noise(rng, 3, 8) + rng.uniform(0, 9, planks)[plank] * (1 + _Y / 4)
    grain = 0.55 * (rings % 1) ** 2 + 0.25 * _noise(rng, 12, 220) + rng.uniform(0, 0.35, planks)[plank]
    seam = (_X * planks) % 1 < planks / SIZE * 1.5
    return _blend(light, light * np.array([0.6, 0.5, 0.42], np.float32), np.where(seam, 1.4, grain))


def marble(rng: Generator) -> np.ndarray:
    dark = rng.random() < 0.35
    stone = colour(rng, saturation=(0.02, 0.45 if dark else 0.2), value=(0.2, 0.45) if dark else (0.82, 0.97))
    vein = colour(rng, saturation=(0.05, 0.35), value=(0.75, 0.95) if dark else (0.25, 0.5))
    weight = 0.25 * _clouds(rng)
    for strength in (0.75, 0.4):
        across, down = rng.uniform(3, 9), rng.uniform(-9, 9)
        weight += strength * (1 - np.abs(np.sin(across * _X + down * _Y + 7 * _clouds(rng)))) ** 9
    return _blend(stone, vein, weight)


def cloth(rng: Generator) -> np.ndarray:
    dye = colour(rng, saturation=(0.4, 0.85), value=(0.4, 0.85))
    ground = colour(rng, saturation=(0, 0.25), value=(0.8, 0.97))
    repeats, width = rng.integers(8, 20), rng.uniform(0.3, 0.55)
    warp, weft = (_X * repeats) % 1 < width, (_Y * repeats) % 1 < width
    gingham, stripes, plain = 0.5 * warp + 0.5 * weft, 0.2 + 0.7 * warp, np.full_like(_X, 0.9)
    threads = 0.8 + 0.12 * _noise(rng, 256, 24) + 0.12 * _noise(rng, 24, 256) + 0.1 * _noise(rng, 5, 4)
    return _blend(ground, dye, (gingham, stripes, plain)[rng.integers(3)]) * threads[..., None]


def tile(rng: Generator) -> np.ndarray:
    glaze = colour(rng, saturation=(0.1, 0.65), value=(0.5, 0.95))
    other = colour(rng, saturation=(0, 0.3), value=(0.6, 0.97)) if rng.random() < 0.5 else glaze * 0.85
    across = int(rng.integers(4, 9))
    down = round(across * 1.5)  # The table is half as long again as it is deep.
    column, row = (_X * across).astype(int), (_Y * down).astype(int)
    shade = rng.uniform(0.9, 1.03, (down, across))[row, column] * (0.94 + 0.12 * _clouds(rng))
    tiles = _blend(glaze, other, (row + column) % 2) * shade[..., None]
    grout = ((_X * across) % 1 < 0.045) | ((_Y * down) % 1 < 0.045)
    return _blend(tiles, np.full(3, rng.choice([0.3, 0.88])), grout)


KINDS: dict[str, Callable[[Generator], np.ndarray]] = {f.__name__: f for f in (wood, marble, cloth, tile)}

_Range = tuple[float, float]


def colour(rng: Generator, saturation: _Range, value: _Range, hue: _Range = (0, 1)) -> np.ndarray:
    """A random RGB colour from ranges of hue, saturation and value."""
    hsv = (rng.uniform(*bounds) for bounds in (hue, saturation, value))
    return np.array(colorsys.hsv_to_rgb(*hsv), np.float32)


def _noise(rng: Generator, rows: int, columns: int) -> np.ndarray:
    """Smooth noise in about [0, 1], with the given number of bumps down and across."""
    return cv2.resize(rng.random((rows, columns), np.float32), (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)


def _clouds(rng: Generator) -> np.ndarray:
    return np.sum([_noise(rng, 4 << octave, 3 << octave) / (2 << octave) for octave in range(5)], axis=0)


def _blend(start: np.ndarray, end: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return (start + (end - start) * weight[..., None].astype(np.float32)).astype(np.float32)
