"""A dataset's frames for training, even when they are more than the cache may hold."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stairwise.console import say
from stairwise.data.cache import CachedFrames, cache_cap
from stairwise.data.dataset import Episode
from stairwise.data.frames import Size

_ROUNDS = 3
_SMALLEST_PART = 64 * 2**20


@dataclass(frozen=True)
class Part:
    """Some episodes' frames. `rows` are the dataset's rows that they cover, in ascending order."""

    rows: np.ndarray
    frames: CachedFrames

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.frames[np.searchsorted(self.rows, rows)]


class Footage:
    """Splits episodes into interleaved parts that each fit the cache. Usually there is just one.

    Training goes round the parts a few times, so that it decodes the video only that many times.
    """

    def __init__(self, episodes: Sequence[Episode], cameras: Sequence[str], size: Size) -> None:
        self._episodes, self._cameras, self._size = episodes, cameras, size
        self._starts = np.cumsum([0, *(episode.length or 0 for episode in episodes)])
        total, cap = int(self._starts[-1]) * len(cameras) * size[0] * size[1] * 3, cache_cap()
        # A part is half the cap, since the next one is built while batches from the last are in use.
        self.count = 1 if total <= cap else min(math.ceil(total / max(cap / 2, _SMALLEST_PART)), len(episodes))
        if self.count > 1:
            say(f"The frames ({total / 1e9:.1f} GB) exceed the cache's cap, so they are used in {self.count} parts.")
        self._held: tuple[int, Part] | None = None
        self._lock = threading.Lock()

    def number_at(self, progress: float) -> int:
        """The part to train on when `progress` (0 to 1) of the run is done."""
        return int(progress * self.count * _ROUNDS) % self.count

    def parts(self) -> Iterator[Part]:
        return map(self.part, range(self.count))

    def part(self, number: int) -> Part:
        with self._lock:
            if self._held is None or self._held[0] != number:
                self._held = None
                chosen = range(number, len(self._episodes), self.count)
                rows = np.concatenate([np.arange(self._starts[i], self._starts[i + 1]) for i in chosen])
                frames = CachedFrames([self._episodes[i] for i in chosen], self._cameras, self._size)
                self._held = number, Part(rows, frames)
            return self._held[1]
