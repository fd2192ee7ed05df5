"""One interface over every dataset format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Literal

import numpy as np

from stairwise.data.frames import Frames, Size
from stairwise.design import Setup
from stairwise.errors import InputError

Columns = dict[str, np.ndarray]
"""An episode's arrays by key, each with one row a frame. Numbers are (frames, ...); text is (frames,)."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with a dataset. An error stops training and conversion; a warning does not.

    Attributes:
        camera: set when the problem concerns one camera alone.
    """

    severity: Literal["error", "warning"]
    message: str
    episode: int | None = None
    camera: str | None = None


@dataclass(frozen=True, slots=True)
class Episode:
    """One demonstration. Nothing is read from disk until it is asked for.

    Attributes:
        number: as the source numbers it. There may be gaps.
        length: in frames, or None if the source's index does not say.
        file: where its actions are.
        columns: reads `action`, and whatever else there is of `observation.state`, `task` and more.
        videos: each camera's frames, by key.
        setup: filled in by `inspect`, from the episode's own column or from the dataset's tags.
    """

    number: int
    length: int | None
    file: Path
    columns: Callable[[], Columns]
    videos: Mapping[str, Frames]
    setup: Setup = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """An index of episodes.

    Attributes:
        fps: None if the format does not record it.
        cameras: each declared camera's (height, width).
        names: the names of a column's dimensions, where the source gives them.
        problems: those seen in the index alone. `inspect` finds the rest.
    """

    path: Path
    format: str
    fps: float | None
    cameras: Mapping[str, Size]
    episodes: list[Episode]
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    robot: str | None = None
    problems: tuple[Problem, ...] = ()

    @property
    def frames(self) -> int:
        return sum(episode.length or 0 for episode in self.episodes)


def inside(root: Path, relative: str) -> Path:
    """The file that a dataset's metadata names, which must lie in the dataset's folder."""
    # Windows rules know both kinds of slash, so they catch an escape on any system.
    written = PureWindowsPath(relative)
    if written.anchor or ".." in written.parts or "\0" in relative:
        raise InputError(f"{root}: its metadata names {relative!r}, outside the dataset. Correct the path.")
    return root.joinpath(*written.parts)
