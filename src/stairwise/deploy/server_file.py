"""Server files: where someone else's model is served, and what it calls each part of an observation."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image
from pydantic import Field, PositiveInt, field_validator

from stairwise.data.frames import as_rgb
from stairwise.data.keys import TARGET, TASK, goal_key, image_key
from stairwise.deploy.protocol import PROMPT
from stairwise.errors import InputError, listing
from stairwise.policy.description import Description, Input
from stairwise.stored import Record
from stairwise.typed_yaml import read_record

_SOURCE = re.compile(r"(?P<key>[^\[\]]+)(?:\[(?P<start>-?\d{1,9})?:(?P<stop>-?\d{1,9})?\])?")
_IMAGES = (image_key(""), goal_key(""))
_USUAL_SIZE = (224, 224)

_Side = Annotated[int, Field(ge=16, le=4096)]
_Seconds = Annotated[float, Field(gt=0, le=3600)]


class ServerFile(Record):
    """
    Attributes:
        send: for each of the server's keys, ours, such as `observation.state` or `observation.state[0:7]`.
            Maps may be nested. If it is empty, observations go under our own keys, with the task as `prompt`.
        image_size: images are fitted into this (height, width) and padded with black, as openpi's are in training.
        action_dim, steps: how much of each answer is kept: its first columns, and its first rows.
        timeout: seconds to wait for an answer.
        first_timeout: the same for the first, while a model compiles. A Stairwise server is warm, and gets `timeout`.
    """

    version: Literal["1"] = "1"
    url: str
    name: str = ""
    send: dict[str, Any] = {}  # noqa: RUF012
    image_size: tuple[_Side, _Side] | None = None
    channels_first: bool = False
    action_dim: PositiveInt | None = None
    steps: PositiveInt | None = None
    timeout: _Seconds = 10
    first_timeout: _Seconds = 120

    @field_validator("send")
    @classmethod
    def _has_keys(cls, send: dict[str, Any]) -> dict[str, Any]:
        for source in _sources(send):
            if not (isinstance(source, str) and _SOURCE.fullmatch(source)):
                raise ValueError(f"{source!r} must be one key, such as observation.state or observation.state[0:7]")
        return send

    def describe(self, name: str) -> Description:
        keys = [source.partition("[")[0] for source in _sources(self.send) if source not in (TASK, TARGET)]
        image = Input.image(self.image_size or _USUAL_SIZE)
        observation = {key: image if key.startswith(_IMAGES) else Input() for key in keys}
        return Description(name=name, observation=observation, action_dim=self.action_dim)

    def message(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        """The observation as the server wants it."""
        if not self.send:
            return {PROMPT if key == TASK else key: self._formed(key, value) for key, value in observation.items()}
        return self._filled(self.send, observation)

    def _filled(self, send: Mapping[str, Any], observation: Mapping[str, Any]) -> dict[str, Any]:
        return {
            theirs: self._filled(ours, observation) if isinstance(ours, dict) else self._part(ours, observation)
            for theirs, ours in send.items()
        }

    def _part(self, source: str, observation: Mapping[str, Any]) -> Any:
        key, _, span = source.removesuffix("]").partition("[")
        if key not in observation:
            fix = f"Pass --{key}" if key in (TASK, TARGET) else "Correct `send` in the server file"
            raise InputError(f"{self.url} is to get {key}, but the observation has {listing(observation)}. {fix}.")
        if not span:
            return self._formed(key, observation[key])
        vector, ends = np.ravel(observation[key]), [int(end) if end else None for end in span.split(":")]
        if any(abs(end or 0) > len(vector) for end in ends) or not len(part := vector[slice(*ends)]):
            raise InputError(f"{self.url} is to get {source}, but that has {len(vector)} numbers. Correct `send`.")
        return part

    def _formed(self, key: str, value: Any) -> Any:
        if not key.startswith(_IMAGES):
            return value
        image = as_rgb(np.asarray(value))
        image = _padded(image, self.image_size) if self.image_size else image
        return image.transpose(2, 0, 1) if self.channels_first else image


def load_server_file(path: Path) -> ServerFile:
    file = read_record(ServerFile, path)
    return file.model_copy(update={"name": file.name or path.stem})


def _sources(send: Mapping[str, Any]) -> Iterator[Any]:
    for source in send.values():
        yield from _sources(source) if isinstance(source, dict) else [source]


def _padded(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The image as large as fits, in the middle of a black one. Its pixels are those that openpi's client makes."""
    shrink = max(have / want for have, want in zip(image.shape, size, strict=False))
    height, width = (max(int(side / shrink), 1) for side in image.shape[:2])
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    padded = np.zeros((*size, 3), np.uint8)
    fitted = Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR)
    padded[top : top + height, left : left + width] = np.asarray(fitted)
    return padded
