"""One camera's frames in one episode, wherever they are stored."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from stairwise.errors import InputError
from stairwise.files import read_bytes

Size = tuple[int, int]
"""(height, width) in pixels."""

_SEEK_GAP = 16


def resize(image: np.ndarray, size: Size | None) -> np.ndarray:
    if size is None or image.shape[:2] == size:
        return image
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


def fit_within(size: Size, longest: int) -> Size:
    """The size of a picture shrunk, if need be, until no side is over `longest`."""
    scale = min(1, longest / max(size))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def evenly(length: int, count: int) -> list[int]:
    """Up to `count` evenly spaced numbers below `length`, from the first to the last."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int).tolist()


def is_picture(name: str, shape: Sequence[int]) -> bool:
    """Whether an array of (frames, ...) holds colour or grey pictures, with channels first or last."""
    channels = len(shape) == 4 and (shape[3] in (1, 3, 4) or shape[1] in (1, 3))
    return channels and not re.search("depth|segmentation|mask|point_?cloud", name, re.IGNORECASE)


def picture_size(shape: Sequence[int]) -> Size:
    """(height, width) from a shape that ends in a picture's three axes."""
    first, middle, last = shape[-3:]
    return (middle, last) if first <= 4 < last else (first, middle)


def as_rgb(image: np.ndarray) -> np.ndarray:
    """(height, width, 3) uint8 from channels first or last, grey or with alpha, and floats in 0–1 or 0–255."""
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim == 3 and image.shape[-1] > 4 and image.shape[0] <= 4:
        image = image.transpose(1, 2, 0)
    if image.ndim != 3 or image.shape[-1] not in (1, 3, 4):
        raise InputError(f"an image must be (height, width, 3), not {image.shape}")
    if image.dtype != np.uint8:
        scale = 255 if image.dtype.kind == "f" and image.max() <= 1 else 1
        image = (image * scale).round().clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(image.repeat(3, -1) if image.shape[-1] == 1 else image[..., :3])


def decode_image(encoded: bytes) -> np.ndarray:
    # OpenCV raises for no bytes and for over 2**30 pixels, and gives None for the rest.
    with suppress(cv2.error):
        if (image := cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR)) is not None:
            return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    raise InputError("an image cannot be decoded")


def read_image(path: Path) -> np.ndarray:
    content = read_bytes(path, limit_mb=100)
    try:
        return decode_image(content)
    except InputError:
        raise InputError(f"{path}: is not a picture, or is damaged or too large. Give a PNG or JPEG file.") from None


class Frames(ABC):
    """Frames by whole number from the episode's start.

    Attributes:
        file: where they are stored.
        part: tells them from the file's other frames.
    """

    __slots__ = ("file", "part")

    def __init__(self, file: Path, part: object) -> None:
        self.file, self.part = file, part

    @abstractmethod
    def count(self) -> int:
        """How many are stored, found without decoding them."""

    @abstractmethod
    def read(self, start: int, stop: int, size: Size | None = None) -> Iterator[np.ndarray]:
        """Frames `start` to `stop` - 1 as (height, width, 3) uint8 RGB, resized if `size` is given."""

    def identity(self) -> object:
        """Something JSON-like that changes whenever the frames may have."""
        stat = self.file.stat()
        return str(self.file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, self.part

    def rate(self) -> float | None:
        """Frames a second, if the frames carry their own times."""
        return None

    def size(self) -> Size | None:
        """Of the first frame, or None if there is none to be read."""
        try:
            height, width = next(self.read(0, 1)).shape[:2]
        except (InputError, OSError):
            return None
        return height, width

    def spread(self, length: int, count: int, size: Size | None = None) -> list[np.ndarray]:
        """Up to `count` frames, evenly spaced over the first `length`."""
        return [frame for _, frame in self.pick(evenly(length, count), size)]

    def pick(self, numbers: Sequence[int], size: Size | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """Some frames with their numbers, which must ascend."""
        wanted = set(numbers)
        for run in runs_through(numbers):
            frames = zip(run, self.read(run.start, run.stop, size), strict=False)
            yield from ((number, frame) for number, frame in frames if number in wanted)


def runs_through(numbers: Sequence[int]) -> list[range]:
    """A phone's video has a key frame about once a second, so reading on beats seeking across a shorter gap."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > _SEEK_GAP) + 1)
    return [range(run[0], run[-1] + 1) for run in runs if len(run)]


class StoredImages(Frames):
    """Frames kept one by one, as arrays or as encoded pictures.

    Args:
        load: returns something that can be sliced. It is called anew for each read, so nothing stays open.
        decode: turns one stored item into an RGB array.
    """

    __slots__ = ("_decode", "_load")
    _BLOCK = 64

    def __init__(
        self,
        file: Path,
        part: object,
        load: Callable[[], Sequence[Any] | np.ndarray],
        decode: Callable[[Any], np.ndarray] = as_rgb,
    ) -> None:
        super().__init__(file, part)
        self._load, self._decode = load, decode

    def count(self) -> int:
        return len(self._load())

    def read(self, start: int, stop: int, size: Size | None = None) -> Iterator[np.ndarray]:
        if (count := self.count()) < stop:
            raise InputError(f"has {count} frames, not {stop}")
        return (resize(self._decode(item), size) for item in self.items(start, stop))

    def items(self, start: int, stop: int) -> Iterator[Any]:
        stored = self._load()
        for first in range(start, stop, self._BLOCK):
            yield from stored[first : min(first + self._BLOCK, stop)]
