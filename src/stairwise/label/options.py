"""What a user can ask of labelling."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, field_validator

from stairwise.data.labels.folder import LabelFolder
from stairwise.files import write_text
from stairwise.label.laser import Rig
from stairwise.stored import Record, read_json

UNNAMED = "object"
_FILE = "options.json"


class LabelOptions(Record):
    """A labels folder remembers these, so a later run need give only what changes.

    Attributes:
        objects: the names that may be said in a video, or written in an episode's task.
        laser: look for a dot. By default that is done unless there are clicks before any dot has been found.
        cameras: those to look for a dot in. Empty means all.
        subset: how many recordings of each name SAM follows from their dots. The detector labels the rest.
        exact: run SAM on the whole of every frame.
        detector: "small" or "pretrained". By default it is pre-trained for a real camera's images.
        steps: of the detector's training.
    """

    version: Literal[1] = 1
    objects: tuple[str, ...] = ()
    laser: bool | None = None
    rig: Rig = Rig()
    cameras: tuple[str, ...] = ()
    language: str = "en"
    whisper: str = "openai/whisper-base"
    sam: str = "facebook/sam2.1-hiera-tiny"
    subset: Annotated[int, Field(ge=1)] = 6
    exact: bool = False
    detector: Literal["small", "pretrained"] | None = None
    steps: Annotated[int, Field(ge=1)] | None = None
    seed: NonNegativeInt = 0

    @field_validator("objects")
    @classmethod
    def _each_once(cls, objects: tuple[str, ...]) -> tuple[str, ...]:
        first: dict[str, str] = {}
        for name in objects:
            first.setdefault(" ".join(name.casefold().split()), name)
        return tuple(first.values())


def remembered_options(folder: LabelFolder, given: LabelOptions | None = None) -> LabelOptions:
    """Those of the folder's earlier runs, except where `given` sets one."""
    earlier = read_json(LabelOptions, folder.path / _FILE) if (folder.path / _FILE).is_file() else LabelOptions()
    return earlier.model_copy(update={name: getattr(given, name) for name in given.model_fields_set} if given else {})


def remember_options(folder: LabelFolder, options: LabelOptions) -> None:
    write_text(folder.path / _FILE, options.model_dump_json(indent=1) + "\n")


@dataclass(frozen=True)
class Click:
    """Where an object is in one frame, in pixels. With neither point nor box, it is out of view from that frame on.

    Attributes:
        object: by default, the episode's target.
        episode: by default, the first. So with `camera`.
        box: left, top, right and bottom.
    """

    object: str | None = None
    point: tuple[float, float] | None = None
    box: tuple[float, float, float, float] | None = None
    episode: int | None = None
    camera: str | None = None
    frame: int = 0
