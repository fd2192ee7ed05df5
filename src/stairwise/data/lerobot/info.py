"""A LeRobot dataset's `meta/info.json`."""

import glob
import math
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from stairwise.data.dataset import inside, natural_order
from stairwise.data.frames import Size, picture_size
from stairwise.errors import InputError

INFO = "meta/info.json"
STAGING = "unfinished"
"""The folder that holds each episode's table until the dataset is finished."""

BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")

_NUMBERS = ("episode_index", "episode_chunk", "chunk_index", "file_index")
_PLACEHOLDER = re.compile(r"\{(\w+)(:0?\dd)?\}")


class Feature(BaseModel):
    model_config = ConfigDict(defer_build=True)

    dtype: str
    shape: list[int] = Field(default_factory=list)
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None

    @property
    def is_camera(self) -> bool:
        return self.dtype in ("video", "image")

    @property
    def is_readable(self) -> bool:
        details = self.info or self.video_info or {}
        is_depth = details.get("is_depth_map") or details.get("video.is_depth_map")
        return not is_depth and bool(re.fullmatch(r"video|image|string|bool|(u?int|float)\d*", self.dtype))

    @property
    def size(self) -> Size:
        """Of a camera, whose shape is stored with channels first or last."""
        return picture_size([*self.shape, 0, 0, 0][:3])

    @property
    def dimension_names(self) -> tuple[str, ...] | None:
        """Names come as a list, a list of one list, or a map such as {"motors": [...]}."""
        groups = list(self.names.values()) if isinstance(self.names, dict) else self.names
        if not isinstance(groups, list):
            return None
        names = [name for group in groups for name in (group if isinstance(group, list) else [group])]
        fits = len(names) == math.prod(self.shape) and all(isinstance(name, str) for name in names)
        return tuple(names) if fits else None


class Info(BaseModel):
    model_config = ConfigDict(defer_build=True)

    codebase_version: str
    fps: float = Field(gt=0, allow_inf_nan=False)
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: int = Field(1000, gt=0)
    robot_type: str | None = None
    total_episodes: int | None = None
    total_frames: int | None = None


def fill(root: Path, template: str | None, **fields: int | str) -> Path:
    """The file that one of info.json's path templates names."""

    def value(match: re.Match[str]) -> str:
        field = fields.get(match[1])
        if field is None or (match[2] and isinstance(field, str)):
            raise InputError(f"{root / INFO}: cannot fill {match[0]} in the path {template!r}. Correct it.")
        return format(field, (match[2] or ":")[1:])

    if not (template and PureWindowsPath(template).parts):
        raise InputError(f"{root / INFO}: has no {'video' if 'video_key' in fields else 'data'}_path. Add it.")
    return inside(root, _PLACEHOLDER.sub(value, template))


def matching(root: Path, template: str | None, **fields: str) -> Iterator[tuple[dict[str, int], Path]]:
    """The files that fit a template exactly, in order, each with the numbers that its path fills in."""
    fill(root, template, **dict.fromkeys(_NUMBERS, 0), **fields)  # Refuses a template that leaves the dataset.
    wildcard, pattern, numbered = "", "", []
    # Splitting gives the text before each placeholder, its name and its format.
    parts = _PLACEHOLDER.split(PureWindowsPath(template or "").as_posix())
    for text, name in zip_longest(parts[::3], parts[1::3]):
        text += fields.get(name, "")
        wildcard += glob.escape(text) + "*" * (name in _NUMBERS)
        pattern += re.escape(text) + r"(\d+)" * (name in _NUMBERS)
        numbered += [name] * (name in _NUMBERS)
    for file in sorted(root.glob(wildcard), key=lambda file: natural_order(str(file))):
        if match := re.fullmatch(pattern, file.relative_to(root).as_posix()):
            yield dict(zip(numbered, map(int, match.groups()), strict=True)), file
