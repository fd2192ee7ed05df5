"""Checking one episode."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from stairwise.data.dataset import Columns, Episode, Problem
from stairwise.data.frames import Frames
from stairwise.data.keys import ACTION, BOXES, ENVIRONMENT, STATE
from stairwise.data.motion import SHORTEST_IDLE, frozen_stretch, idle_start
from stairwise.data.setups import stored_setup
from stairwise.data.tags import fingerprint
from stairwise.errors import InputError

_THUMBNAIL = (48, 48)


class Column(NamedTuple):
    """What an episode has under one key. It is `full` if it has something for every frame."""

    shape: tuple[int, ...]
    dtype: np.dtype
    full: bool


@dataclass
class EpisodeCheck:
    """The findings for one episode. `shapes` stays empty if its actions cannot be read."""

    episode: Episode
    cameras: list[str]
    optional: frozenset[str]
    fps: float
    decode: bool
    problems: list[Problem] = field(default_factory=list)
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    fingerprint: str = ""
    layout: dict[str, Column] = field(default_factory=dict)
    extremes: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        episode = self.episode
        try:
            columns = episode.columns()
            if ACTION not in columns or not len(columns[ACTION]) or columns[ACTION].dtype == object:
                raise InputError("has no actions for it")
            setup = stored_setup(columns)
        except (InputError, OSError) as error:
            self._report("error", f"{episode.file} {error}")
            return
        length = len(columns[ACTION])
        self.fingerprint = fingerprint(columns)
        for key, rows in columns.items():
            self.layout[key] = Column(rows.shape[1:], rows.dtype, len(rows) == length and rows.size > 0)
        self._check_columns(columns, length)
        videos = {key: episode.videos[key] for key in self.cameras if self._check_camera(key, columns, length)}
        self.episode = replace(episode, length=length, videos=videos, setup=setup or episode.setup)

    def _check_columns(self, columns: Columns, length: int) -> None:
        file = self.episode.file
        if self.episode.length not in (None, length):
            self._report("error", f"{file} has {length} rows for it, but the index says {self.episode.length}")
        needed = [k for k in columns if k in (ACTION, STATE, ENVIRONMENT) or k.startswith(BOXES)]
        self.shapes = tuple((key, columns[key].shape[1:]) for key in sorted(needed))
        for key in needed:
            rows = columns[key].reshape(len(columns[key]), np.prod(columns[key].shape[1:], dtype=int))
            if len(rows) != length or rows.dtype == object or not rows.size:
                self._report("error", f"{file} has {length} actions but not as many numeric rows of {key}")
            elif not (finite := np.isfinite(rows).all(1)).all():
                self._report("error", f"{file} has NaN or infinity in {key}, first at frame {finite.argmin()}")
            elif key in (ACTION, STATE):
                self.extremes[key] = np.stack([rows.min(0), rows.max(0)])
        if not self.problems and (idle := idle_start(columns)) >= max(self.fps, SHORTEST_IDLE):
            self._report("warning", f"{file} starts idle: nothing moves for the first {idle} frames")

    def _check_camera(self, key: str, columns: Columns, length: int) -> bool:
        frames: Frames | None = self.episode.videos.get(key)
        if frames is None or not frames.file.exists():
            self._report("error", f"{frames.file if frames else self.episode.file}: {key} is missing", key)
            return False
        try:
            count = frames.count()
            if not count and key in self.optional:
                return False
            if count < length:
                raise InputError(f"is short: it has {count} frames for {length} actions")
            if count > length + 1:
                self._refuse_misaligned(frames, columns)
            if count > length:
                self._report("warning", f"{frames.file}: {key} has {count} frames for {length} actions", key)
            if self.decode:
                shortest = min(max(round(self.fps), 5), max(length, 5))
                if run := frozen_stretch(frames.read(0, length, _THUMBNAIL), columns, shortest):
                    frozen = f"is frozen from frame {run.start} to {run[-1]}, while the robot moves"
                    self._report("warning", f"{frames.file}: {key} {frozen}", key)
        except (InputError, OSError) as error:
            self._report("error", f"{frames.file}: {key} {error}", key)
            return False
        return True

    def _refuse_misaligned(self, frames: Frames, columns: Columns) -> None:
        """Frames are paired with rows in order. With frames to spare, that is right only if the clocks agree."""
        if (rate := frames.rate()) and abs(rate / self.fps - 1) > 0.01:
            raise InputError(f"runs at {rate:.4g} fps, but the actions at {self.fps:g}")
        start = columns["timestamp"][0].item() if "timestamp" in columns else 0
        if rate and start * rate > 1.5:
            raise InputError(f"starts {start:.3g} s before the actions do")

    def _report(self, severity: Literal["error", "warning"], message: str, camera: str | None = None) -> None:
        number = self.episode.number
        self.problems.append(Problem(severity, f"Episode {number}: {message}.", number, camera))
