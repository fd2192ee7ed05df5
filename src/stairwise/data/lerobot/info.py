"""A LeRobot dataset's `meta/info.json`."""

import math
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from stairwise.data.dataset import inside
from stairwise.data.frames import Size
from stairwise.errors import InputError

INFO = "meta/info.json"
STAGING = "unfinished"
"""The folder that holds each episode's table until the dataset is finished."""

BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")

PLACEHOLDER = re.compile(r"\{(\w+)(:0?\dd)?\}")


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
    def is_depth(self) -> bool:
        details = self.info or self.video_info or {}
        return bool(details.get("is_depth_map") or details.get("video.is_depth_map"))

    @property
    def size(self) -> Size:
        """Of a camera, whose shape is stored with channels first or last."""
        shape = [*self.shape, 0, 0]
        return (shape[1], shape[2]) if len(self.shape) == 3 and shape[0] <= 4 < shape[2] else (shape[0], shape[1])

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

    if template is None:
        raise InputError(f"{root / INFO}: declares a video but no video_path. Add it.")
    return inside(root, PLACEHOLDER.sub(value, template))
