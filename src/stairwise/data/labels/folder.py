"""What a labels folder holds: what the user said, what was found, and an index of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import Field, NonNegativeInt

from stairwise.data.labels.tracks import Tracks, load_tracks
from stairwise.files import write_text
from stairwise.stored import Record, read_json

INDEX = "labels.json"


class Prompt(Record):
    """Where an object is in one frame, in fractions of the image. With neither point nor box, it is gone from then on.

    Attributes:
        recording: its key.
        glare: the radius of a laser's dot at the point, as a fraction of the image's width.
    """

    recording: str
    camera: str
    object: str
    frame: NonNegativeInt = 0
    point: tuple[float, float] | None = None
    box: tuple[float, float, float, float] | None = None
    glare: float = 0.0

    @property
    def slot(self) -> tuple[str, str, str, int]:
        """A later prompt in the same slot replaces this one."""
        return self.recording, self.camera, self.object, self.frame


class Corrections(Record):
    """All that a person has said. Nothing else in the folder is irreplaceable.

    Attributes:
        names: recordings' targets, in place of what was heard.
        approved: recordings whose boxes were looked at and are right.
    """

    version: Literal[1] = 1
    prompts: list[Prompt] = Field(default_factory=list)
    names: dict[str, str] = Field(default_factory=dict)
    approved: list[str] = Field(default_factory=list)

    def add(self, *prompts: Prompt) -> None:
        self.prompts[:] = {prompt.slot: prompt for prompt in (*self.prompts, *prompts)}.values()
        self.approved[:] = [key for key in self.approved if all(key != prompt.recording for prompt in prompts)]


class Entry(Record):
    """One labelled recording. `episode` is its number at the time of labelling."""

    episode: int
    title: str
    frames: int
    target: str = ""
    prompted: bool = False
    doubts: tuple[str, ...] = ()


class Index(Record):
    """
    Attributes:
        sources: paths from the labels folder to the dataset or the videos.
        objects: those that have boxes, by camera key.
        has_targets: whether each recording is about one named object.
    """

    version: Literal[1] = 1
    sources: list[str]
    objects: dict[str, list[str]] = Field(default_factory=dict)
    has_targets: bool = False
    recordings: dict[str, Entry] = Field(default_factory=dict)


@dataclass(frozen=True)
class LabelFolder:
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / INDEX).is_file()

    def index(self) -> Index:
        return read_json(Index, self.path / INDEX)

    def save_index(self, index: Index) -> None:
        write_text(self.path / INDEX, index.model_dump_json(indent=1) + "\n")

    def corrections(self) -> Corrections:
        file = self.path / "corrections.json"
        return read_json(Corrections, file) if file.is_file() else Corrections()

    @contextmanager
    def correcting(self) -> Iterator[Corrections]:
        """Yield the corrections to be changed in place. They are on disk when the block ends."""
        with FileLock(self.path / ".corrections-lock"):
            corrections = self.corrections()
            yield corrections
            write_text(self.path / "corrections.json", corrections.model_dump_json(indent=1) + "\n")

    def tracked(self, key: str) -> Path:
        """The file of what SAM followed from a recording's prompts."""
        return self.path / "tracked" / f"{key}.parquet"

    def detected(self, key: str) -> Path:
        return self.path / "detected" / f"{key}.parquet"

    def tracks(self, key: str, outlines: bool = False) -> Tracks:
        """A recording's boxes: SAM's where it is sure of any, and otherwise the detector's."""
        tracked = load_tracks(self.tracked(key), outlines=outlines)
        return tracked | load_tracks(self.detected(key)) | {at: one for at, one in tracked.items() if one.sure.any()}
