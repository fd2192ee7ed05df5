"""The frame cache: video decoded once, at training size, into memory-mapped files."""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from stairwise.console import track
from stairwise.data.dataset import Episode
from stairwise.data.frames import Size
from stairwise.errors import InputError
from stairwise.files import PARTIAL, atomic, digest
from stairwise.parallel import in_threads

DEFAULT_GIGABYTES = 20.0
_SUFFIX = ".frames"
_SHARD_BYTES = 256 * 2**20
_RESIDENT_BYTES = 1024 * 2**20
_VERSION = 2


def cache_folder() -> Path:
    """`STAIRWISE_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("STAIRWISE_CACHE") or user_cache_path("stairwise")) / "frames"


def cache_cap() -> int:
    """The most bytes that the cache holds: `STAIRWISE_CACHE_GB`, or 20 GB."""
    text = os.environ.get("STAIRWISE_CACHE_GB") or str(DEFAULT_GIGABYTES)
    try:
        return max(int(float(text) * 1e9), 0)
    except (ValueError, OverflowError):
        raise InputError(f"STAIRWISE_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 20.") from None


def cache_size() -> int:
    return sum(stat.st_size for _, stat in _entries())


def trim_cache(most: int = 0) -> None:
    """Delete the entries used longest ago until `most` bytes remain. A run that has one open keeps reading it."""
    size = cache_size()
    for path, stat in sorted(_entries(), key=lambda entry: entry[1].st_mtime_ns):
        if size <= most:
            break
        with suppress(FileNotFoundError, PermissionError):  # Windows will not delete an open one.
            path.unlink()
        size -= stat.st_size


class CachedFrames:
    """Episodes' frames by row, where rows count on from one episode to the next.

    An entry's name is a digest of the source files' paths, sizes and times, so a changed source is decoded anew.
    """

    def __init__(self, episodes: Sequence[Episode], cameras: Sequence[str], size: Size) -> None:
        self._cameras, self._size = cameras, size
        self.shape = (len(cameras), *size, 3)
        self._row_bytes = int(np.prod(self.shape))
        groups = list(self._groups(episodes))
        self._starts = np.cumsum([0, *(sum(e.length or 0 for e in group) for group in groups)])
        self._maps = [self._open(group) for group in track(groups, "Decoding", len(groups))]
        self._arrays = [np.frombuffer(mapped, np.uint8).reshape(-1, *self.shape) for mapped in self._maps]
        self._touched, self._episodes = 0, episodes

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """(*rows.shape, cameras, height, width, 3) uint8."""
        self._release(rows.size)
        if len(self._arrays) == 1:
            return self._arrays[0].take(rows, axis=0)
        frames = np.empty((rows.size, *self.shape), np.uint8)
        shards = np.searchsorted(self._starts, rows.ravel(), "right") - 1
        for slot, (shard, row) in enumerate(zip(shards.tolist(), rows.ravel().tolist(), strict=True)):
            frames[slot] = self._arrays[shard][row - self._starts[shard]]
        return frames.reshape(*rows.shape, *self.shape)

    def derived(self, name: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """An array that these frames and `name` decide. It is cached as they are."""
        path = cache_folder() / (digest([_VERSION, self._size, [*map(self._identity, self._episodes)], name]) + _SUFFIX)
        with suppress(FileNotFoundError):
            os.utime(path)
            return np.load(path)
        array = compute()
        with FileLock(cache_folder() / "lock"):
            if cache_size() + array.nbytes < cache_cap():
                with atomic(path) as scratch, scratch.open("wb") as file:
                    np.save(file, array)
        return array

    def _release(self, rows: int) -> None:
        """Hand pages back now and then, so that the process's memory does not grow with the dataset."""
        # The system maps neighbouring pages too, so a small frame costs more than its size.
        self._touched += rows * (self._row_bytes + 2**17)
        if self._touched > _RESIDENT_BYTES and len(self) * self._row_bytes > _RESIDENT_BYTES:
            self._touched = 0
            for mapped in self._maps if hasattr(mmap, "MADV_DONTNEED") else ():
                mapped.madvise(mmap.MADV_DONTNEED)

    def _groups(self, episodes: Sequence[Episode]) -> Iterator[list[Episode]]:
        """Runs of episodes that share an entry. Adding episodes to a dataset leaves the earlier entries valid."""
        group: list[Episode] = []
        size = 0
        for episode in episodes:
            group.append(episode)
            size += (episode.length or 0) * self._row_bytes
            if size >= _SHARD_BYTES:
                yield group
                group, size = [], 0
        if group:
            yield group

    def _open(self, group: list[Episode]) -> mmap.mmap:
        size, cap, folder = sum(e.length or 0 for e in group) * self._row_bytes, cache_cap(), cache_folder()
        folder.mkdir(parents=True, exist_ok=True)
        if size > cap:
            with tempfile.TemporaryFile(dir=folder) as file:
                self._decode(group, file)
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        path = folder / (digest([_VERSION, self._size, [self._identity(e) for e in group]]) + _SUFFIX)
        # One builder at a time: a second run on the same data waits, then finds the entry made.
        with FileLock(folder / "lock"):
            if not path.exists() or path.stat().st_size != size:
                for leftover in folder.glob(f".*{PARTIAL}"):
                    leftover.unlink()
                trim_cache(cap - size)
                with atomic(path) as scratch, scratch.open("wb") as file:
                    self._decode(group, file)
            path.touch()
            with path.open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _identity(self, episode: Episode) -> object:
        videos = [episode.videos[camera] for camera in self._cameras]
        return episode.length, [video.identity() for video in videos]

    def _decode(self, group: list[Episode], file: BinaryIO) -> None:
        step = max(1, 2**25 // self._row_bytes)
        pieces = (
            (e, start, min(start + step, e.length or 0)) for e in group for start in range(0, e.length or 0, step)
        )
        for frames in in_threads(self._decode_piece, pieces):
            file.write(frames.data)
        file.flush()

    def _decode_piece(self, piece: tuple[Episode, int, int]) -> np.ndarray:
        episode, start, stop = piece
        frames = np.empty((stop - start, *self.shape), np.uint8)
        for column, camera in enumerate(self._cameras):
            with episode.reading(camera) as video:
                for row, frame in enumerate(video.read(start, stop, self._size)):
                    frames[row, column] = frame
        return frames


def _entries() -> Iterator[tuple[Path, os.stat_result]]:
    for path in cache_folder().glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            yield path, path.stat()
