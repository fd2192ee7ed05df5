"""One interface over every dataset format."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import numpy as np

from stairwise.data.frames import Frames, Size
from stairwise.design import Setup
from stairwise.errors import InputError, gist

SIMULATED_ROBOT = "stairwise-sim"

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

    @contextmanager
    def reading(self, camera: str) -> Iterator[Frames]:
        """A camera's frames. Damage that shows only on decoding is reported with its episode and file."""
        frames = self.videos[camera]
        try:
            yield frames
        except InputError as error:
            cause = f"Episode {self.number}: {frames.file}: {camera} {error}"
            raise InputError(f"{cause}. Repair it, or pass --skip-broken.") from None


@dataclass(frozen=True)
class Dataset:
    """An index of episodes.

    Attributes:
        fps: None if the format does not record it.
        cameras: each declared camera's (height, width).
        names: the names of a column's dimensions, where the source gives them.
        problems: those seen in the index alone. `inspect` finds the rest.
        optional: cameras that an episode may lack without being broken.
        tags: where its tags file is, or would be.
        labels: the labels folder whose boxes it shows, if any.
    """

    path: Path
    format: str
    fps: float | None
    cameras: Mapping[str, Size]
    episodes: list[Episode]
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    robot: str | None = None
    problems: tuple[Problem, ...] = ()
    optional: frozenset[str] = frozenset()
    tags: Path | None = None
    labels: Path | None = None

    @property
    def frames(self) -> int:
        return sum(episode.length or 0 for episode in self.episodes)


@contextmanager
def library_faults(failure: str) -> Iterator[None]:
    """Report what a library, such as h5py or zarr, raises on a damaged file. Those errors share no base class."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{failure} ({gist(error)})") from None


def as_column(array: Any) -> np.ndarray:
    """A stored array, read whole, with at least two axes."""
    rows = np.asarray(array[...])
    return rows[:, None] if rows.ndim == 1 else rows


def first_text(columns: Columns, key: str) -> str:
    """A text column's value in an episode's first frame, or "" if there is none."""
    return str(columns[key][0]) if len(columns.get(key, ())) and columns[key].dtype == object else ""


def natural_order(name: str) -> list[str]:
    """A sort key that puts demo_2 before demo_10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def expanded(path: str | Path) -> Path:
    """A typed path with its `~` filled in. A slip such as `~data` stays as it is, where `Path.expanduser` raises."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def inside(root: Path, relative: str) -> Path:
    """The file that a dataset's metadata names, which must lie in the dataset's folder."""
    # Windows rules know both kinds of slash, so they catch an escape on any system.
    written = PureWindowsPath(relative)
    if written.anchor or ".." in written.parts or "\0" in relative:
        raise InputError(f"{root}: its metadata names {relative!r}, outside the dataset. Correct the path.")
    return root.joinpath(*written.parts)
