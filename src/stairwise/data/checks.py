"""Finding what is wrong with a dataset, and the part of it that can be used."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stairwise.console import say, track
from stairwise.data.dataset import Dataset, Episode, Problem
from stairwise.data.episode_check import Column, EpisodeCheck
from stairwise.data.keys import ACTION, STATE
from stairwise.data.sources import Source, open_dataset
from stairwise.data.tags import tagged_setups
from stairwise.design import Coverage
from stairwise.errors import InputError, listing
from stairwise.parallel import in_threads

_ASSUMED_FPS = 10


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found.

    Attributes:
        dataset: the episodes whose actions can be read, with their true lengths, their setups, and only
            the videos that are whole. Its cameras are those with any such video.
        shapes: the shape of one frame's action, state and boxes.
        fingerprints: of the episodes, by number.
        layouts: each episode's columns, by number.
    """

    dataset: Dataset
    shapes: dict[str, tuple[int, ...]]
    problems: tuple[Problem, ...]
    fingerprints: dict[int, str]
    layouts: dict[int, dict[str, Column]]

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
    checking = in_threads(
        lambda episode: EpisodeCheck(episode, cameras, dataset.optional, fps, decode), dataset.episodes
    )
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
    return Inspection(readable, shapes, tuple(problems), fingerprints, {c.episode.number: c.layout for c in checks})


def survey(source: Source) -> Inspection:
    """`inspect` without the cameras, which is quick and still finds each episode's setup."""
    return inspect(replace(open_dataset(source), cameras={}))


def usable(source: Source, *, skip_broken: bool, cameras: Collection[str] | None = None) -> Dataset:
    """The dataset, checked, or an error that names what is broken.

    Args:
        skip_broken: drop each camera that has no files, then each episode that lacks anything, and say so.
        cameras: the cameras that are needed. By default all are.
    """
    return inspect_usable(source, skip_broken=skip_broken, cameras=cameras).dataset


def inspect_usable(source: Source, *, skip_broken: bool, cameras: Collection[str] | None = None) -> Inspection:
    """`usable`, with all that was found on the way."""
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
    return replace(found, dataset=replace(found.dataset, episodes=episodes, cameras=whole))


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


def _odd_shapes(checks: list[EpisodeCheck], usual: dict[str, tuple[int, ...]]) -> Iterator[Problem]:
    for check in checks:
        episode, shapes = check.episode, dict(check.shapes)
        for key in sorted(usual.keys() | shapes.keys()):
            if shapes.get(key) != usual.get(key):
                message = f"has {key} of shape {shapes.get(key)}, where most episodes have {usual.get(key)}"
                yield Problem("error", f"Episode {episode.number}: {episode.file} {message}.", episode.number)


def _constant_dimensions(dataset: Dataset, checks: list[EpisodeCheck]) -> Iterator[Problem]:
    for key in (ACTION, STATE):
        extremes = [check.extremes[key] for check in checks if key in check.extremes]
        if extremes:
            stacked = np.concatenate(extremes)
            constant = np.flatnonzero(stacked.min(0) == stacked.max(0))
            names = dataset.names.get(key, ())
            if len(constant):
                which = listing(names[i] if len(names) == stacked.shape[1] else i for i in constant)
                yield Problem("warning", f"{dataset.path}: {len(constant)} constant dimension(s) of {key}: {which}.")
