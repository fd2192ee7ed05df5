"""Finding what is wrong with a dataset, and the part of it that can be used."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stairwise.console import say, track
from stairwise.data.dataset import Columns, Dataset, Episode, Problem
from stairwise.data.frames import Frames
from stairwise.data.keys import ACTION, BOXES, ENVIRONMENT, STATE
from stairwise.data.motion import frozen_stretch, idle_start
from stairwise.data.setups import stored_setup
from stairwise.data.sources import Source, open_dataset
from stairwise.data.tags import fingerprint, tagged_setups
from stairwise.design import Coverage
from stairwise.errors import InputError, listing
from stairwise.parallel import in_threads

_THUMBNAIL = (48, 48)
_ASSUMED_FPS = 10


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found.

    Attributes:
        dataset: the episodes whose actions can be read, with their true lengths, their setups, and only
            the videos that are whole. Its cameras are those with any such video.
        shapes: the shape of one frame's action, state and boxes.
        fingerprints: of the episodes, by number.
    """

    dataset: Dataset
    shapes: dict[str, tuple[int, ...]]
    problems: tuple[Problem, ...]
    fingerprints: dict[int, str]

    @property
    def coverage(self) -> Coverage:
        return Coverage.of_setups(episode.setup for episode in self.dataset.episodes)

    @property
    def action_dim(self) -> int:
        return int(np.prod(self.shapes.get(ACTION, 0)))

    def summary(self) -> dict[str, Any]:
        dataset = self.dataset
        return {
            "format": dataset.format,
            "episodes": len(dataset.episodes),
            "frames": dataset.frames,
            "fps": dataset.fps,
            "action_dim": self.action_dim,
            "cameras": list(dataset.cameras),
            "problems": [{"severity": p.severity, "message": p.message, "episode": p.episode} for p in self.problems],
            "factors": self.coverage.values,
        }


def inspect(source: Source, *, decode: bool = True) -> Inspection:
    """Read every episode and name each problem. The dataset is not changed.

    Args:
        decode: decode every frame, which finds damaged and frozen video. Otherwise frames are only counted.
    """
    dataset = open_dataset(source)
    absent = [
        key for key in dataset.cameras if dataset.episodes and not any(_has_file(e, key) for e in dataset.episodes)
    ]
    problems = [*dataset.problems]
    problems += [Problem("error", f"{dataset.path}: camera {key} has no files at all.", camera=key) for key in absent]
    cameras = [key for key in dataset.cameras if key not in absent]
    fps = dataset.fps or _ASSUMED_FPS
    checking = in_threads(lambda episode: _Check(episode, cameras, dataset.optional, fps, decode), dataset.episodes)
    checks = list(track(checking, "Checking", len(dataset.episodes)))
    problems += [problem for check in checks for problem in check.problems]
    checks = [check for check in checks if check.shapes]
    shapes = dict(Counter(check.shapes for check in checks).most_common(1)[0][0]) if checks else {}
    problems += _odd_shapes(checks, shapes)
    problems += _constant_dimensions(dataset, [check for check in checks if dict(check.shapes) == shapes])
    fingerprints = {check.episode.number: check.fingerprint for check in checks}
    tagged, mismatches = tagged_setups(dataset, fingerprints)
    problems += mismatches
    episodes = [replace(c.episode, setup={**c.episode.setup, **tagged.get(c.episode.number, {})}) for c in checks]
    problems += _repeats(dataset, fingerprints)
    seen = {}
    for key, declared in dataset.cameras.items():
        if first := next((episode.videos[key] for episode in episodes if key in episode.videos), None):
            height, width = seen[key] = first.size() or declared
            if seen[key] != declared:
                problems.append(Problem("warning", f"{dataset.path}: {key} is {width}×{height}, not as declared."))
    problems.sort(key=lambda problem: (problem.severity != "error", problem.episode is not None))
    readable = replace(dataset, episodes=episodes, cameras=seen, problems=(), tags=None)
    return Inspection(readable, shapes, tuple(problems), fingerprints)


def usable(source: Source, *, skip_broken: bool, cameras: Collection[str] | None = None) -> Dataset:
    """The dataset, checked, or an error that names what is broken.

    Args:
        skip_broken: drop each camera that has no files, then each episode that lacks anything, and say so.
        cameras: the cameras that are needed. By default all are.
    """
    dataset = open_dataset(source)
    if cameras is not None:
        dataset = replace(dataset, cameras={key: dataset.cameras[key] for key in cameras}, optional=frozenset())
    found = inspect(dataset, decode=skip_broken)
    errors = [problem for problem in found.problems if problem.severity == "error"]
    named = _first_few(errors)
    if errors and not skip_broken:
        raise InputError(f"{dataset.path} has broken parts. Repair them, or pass --skip-broken.{named}")
    lost = {problem.camera for problem in errors if problem.episode is None}
    broken = sorted({problem.episode for problem in errors if problem.episode is not None})
    dropped = set(broken)
    episodes = [episode for episode in found.dataset.episodes if episode.number not in dropped]
    if not episodes:
        raise InputError(f"{dataset.path}: has no usable episode.{named}")
    if errors:
        parts = [f"camera {key}" for key in dataset.cameras if key in lost]
        parts += [f"{len(broken):,} episode(s): {listing(broken)}"] if broken else []
        say(f"{dataset.path}: dropped {' and '.join(parts) or 'what cannot be read'}.{named}")
    if warnings := [problem for problem in found.problems if problem.severity == "warning"]:
        say(f"{dataset.path} has warnings:{_first_few(warnings)}")
    whole = {key: size for key, size in found.dataset.cameras.items() if all(key in e.videos for e in episodes)}
    if patchy := [key for key in found.dataset.cameras if key not in whole]:
        say(f"{dataset.path}: left out {listing(patchy)}, which only some episodes have. See --cameras.")
    return replace(found.dataset, episodes=episodes, cameras=whole)


def _first_few(problems: list[Problem], most: int = 4) -> str:
    rest = [f"... and {len(problems) - most:,} more, which `stairwise inspect` lists."] if len(problems) > most else []
    return "".join(f"\n  {line}" for line in [*(problem.message for problem in problems[:most]), *rest])


def _repeats(dataset: Dataset, fingerprints: dict[int, str]) -> Iterator[Problem]:
    first: dict[str, int] = {}
    if repeats := [number for number, own in fingerprints.items() if first.setdefault(own, number) != number]:
        which = f"{len(repeats):,} episode(s) repeat an earlier one's actions and states: {listing(repeats)}"
        yield Problem("warning", f"{dataset.path}: {which}.")


def _has_file(episode: Episode, camera: str) -> bool:
    return camera in episode.videos and episode.videos[camera].file.exists()


@dataclass
class _Check:
    """The findings for one episode. `shapes` stays empty if its actions cannot be read."""

    episode: Episode
    cameras: list[str]
    optional: frozenset[str]
    fps: float
    decode: bool
    problems: list[Problem] = field(default_factory=list)
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    fingerprint: str = ""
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
        if not self.problems and (idle := idle_start(columns)) >= max(self.fps, 3):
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

    def _report(self, severity: Any, message: str, camera: str | None = None) -> None:
        number = self.episode.number
        self.problems.append(Problem(severity, f"Episode {number}: {message}.", number, camera))


def _odd_shapes(checks: list[_Check], usual: dict[str, tuple[int, ...]]) -> Iterator[Problem]:
    for check in checks:
        episode, shapes = check.episode, dict(check.shapes)
        for key in sorted(usual.keys() | shapes.keys()):
            if shapes.get(key) != usual.get(key):
                message = f"has {key} of shape {shapes.get(key)}, where most episodes have {usual.get(key)}"
                yield Problem("error", f"Episode {episode.number}: {episode.file} {message}.", episode.number)


def _constant_dimensions(dataset: Dataset, checks: list[_Check]) -> Iterator[Problem]:
    for key in (ACTION, STATE):
        extremes = [check.extremes[key] for check in checks if key in check.extremes]
        if extremes:
            stacked = np.concatenate(extremes)
            constant = np.flatnonzero(stacked.min(0) == stacked.max(0))
            names = dataset.names.get(key, ())
            if len(constant):
                which = listing(names[i] if len(names) == stacked.shape[1] else i for i in constant)
                yield Problem("warning", f"{dataset.path}: {len(constant)} constant dimension(s) of {key}: {which}.")
