"""A dataset's episodes as labelling sees them: each under a key that follows its content."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stairwise.console import track
from stairwise.data.dataset import Dataset, Episode, first_text
from stairwise.data.frames import Frames, Size
from stairwise.data.keys import ACTION, TARGET, TASK
from stairwise.data.labels.folder import Prompt
from stairwise.data.labels.overlay import OWN_FILES, content_key, twin_key
from stairwise.errors import InputError, listing
from stairwise.files import digest


@dataclass
class Recording:
    """
    Attributes:
        title: the name of its file or folder, if it has one to itself.
        target: the name of the object that it is about, once that is known.
        dots: where a laser points, as prompts whose object has no name yet.
        faint: the dots were found only on a second, less strict search.
        broken: it cannot be read, and `doubts` says why.
    """

    key: str
    episode: Episode
    title: str
    length: int = 0
    task: str = ""
    target: str = ""
    dots: list[Prompt] = field(default_factory=list)
    faint: bool = False
    doubts: list[str] = field(default_factory=list)
    broken: bool = False

    @property
    def cameras(self) -> list[str]:
        return [camera for camera, frames in self.episode.videos.items() if frames.file.exists()]

    def frames(self, camera: str) -> "GuardedFrames":
        return GuardedFrames(self.episode.videos[camera])

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Note a fault in its files and go on, so that one bad video does not stop the rest."""
        try:
            yield
        except Unreadable as error:
            self.broken = True
            self.doubts.append(f"It cannot be read ({str(error).rstrip('.')}).")


class Unreadable(InputError):
    """A fault of one recording, as against one of a model or of the labels folder."""


@contextmanager
def reading(file: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (InputError, OSError) as error:
        raise Unreadable(f"{file.name}: {getattr(error, 'strerror', None) or error}") from None


class GuardedFrames(Frames):
    """Frames whose faults are `Unreadable`."""

    def __init__(self, frames: Frames) -> None:
        super().__init__(frames.file, frames.part)
        self._frames = frames

    def count(self) -> int:
        with reading(self.file):
            return self._frames.count()

    def read(self, start: int, stop: int, size: Size | None = None) -> Iterator[np.ndarray]:
        with reading(self.file):
            yield from self._frames.read(start, stop, size)

    def size(self) -> Size:
        height, width = next(self.read(0, 1)).shape[:2]
        return height, width


def read_recordings(dataset: Dataset) -> list[Recording]:
    if not (dataset.cameras and dataset.episodes):
        cause = next((problem.message for problem in dataset.problems), "")
        raise InputError(f"{dataset.path}: has no video to label. {cause}".strip())
    recordings = [_read(dataset, episode) for episode in track(dataset.episodes, "Reading", len(dataset.episodes))]
    if all(recording.broken for recording in recordings):
        raise InputError(f"{recordings[0].episode.file}: {recordings[0].doubts[0]} There is nothing else to label.")
    counts = Counter(recording.key for recording in recordings)
    for recording in recordings:
        if counts[recording.key] > 1:
            recording.key = twin_key(recording.key, recording.episode)
    return recordings


def numbered(recordings: list[Recording], number: int | None) -> Recording:
    """The one with this episode number, or else the first that can be read."""
    for recording in recordings:
        if recording.episode.number == number or (number is None and not recording.broken):
            if recording.broken:
                raise InputError(f"Episode {number} ({recording.episode.file.name}): {recording.doubts[0]}")
            return recording
    raise InputError(f"There is no episode {number}. There are {listing(r.episode.number for r in recordings)}.")


def _read(dataset: Dataset, episode: Episode) -> Recording:
    own_file = dataset.format in OWN_FILES
    title = episode.file.name if own_file else ""
    # One that cannot be read has no content to be known by, and is stored under this key.
    recording = Recording(digest([title or f"episode {episode.number}", episode.number]), episode, title)
    with recording.attempt(), reading(episode.file):
        columns = {} if own_file else episode.columns()
        recording.key = content_key(dataset, episode, columns)
        recording.task, recording.target = first_text(columns, TASK), first_text(columns, TARGET)
        if not recording.cameras:
            raise InputError("it has no video")
        stated = len(columns.get(ACTION, ())) or episode.length
        recording.length = stated or recording.frames(recording.cameras[0]).count()
        if not recording.length:
            raise InputError("it has no frames")
    return recording
