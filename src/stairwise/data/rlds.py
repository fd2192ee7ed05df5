"""RLDS datasets as TensorFlow Datasets stores them, such as BridgeData V2: one record an episode."""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, RootModel

from stairwise.data.dataset import Columns, Dataset, Episode, Problem, as_column, library_faults
from stairwise.data.frames import Frames, StoredImages, as_rgb, decode_image, is_picture
from stairwise.data.keys import ACTION, STATE, TASK, image_key
from stairwise.data.tfrecord import read_example, record_offsets
from stairwise.errors import InputError, choose, listing
from stairwise.parallel import cores
from stairwise.stored import read_json

_ACTION_ORDER = ("world_vector", "rotation_delta")
_STATE_NAMES = ("state", "proprio", "robot_state", "robot_obs")
_MISFIT = "does not fit features.json"


class _Split(BaseModel):
    name: str
    lengths: list[int] = Field([], alias="shardLengths")


class _Info(BaseModel):
    splits: list[_Split] = Field(min_length=1)


@dataclass(frozen=True)
class _Leaf:
    """A feature of one step: `kind` is image, tensor or text."""

    kind: str
    shape: tuple[int, ...] = ()
    dtype: str = "uint8"
    encoding: str = "none"

    def rows(self, values: Any) -> np.ndarray:
        if self.encoding != "none":
            raw = b"".join(map(zlib.decompress, values) if self.encoding == "zlib" else values)
            return np.frombuffer(raw, self.dtype).reshape(-1, *self.shape)
        return np.array(values).astype(self.dtype).reshape(-1, *self.shape)


def open_rlds(folder: Path, split: str | None) -> Dataset:
    """One split: by default `train`, or else the first."""
    splits = {own.name: own for own in read_json(_Info, folder / "dataset_info.json").splits}
    chosen = choose(splits, split or ("train" if "train" in splits else next(iter(splits))), f"split of {folder}")
    problems = []
    if others := [name for name in splits if split is None and name != chosen.name]:
        note = f"this is the split {chosen.name}. It also has {listing(others)}: add @{others[0]} to the path for that"
        problems.append(Problem("warning", f"{folder}: {note}."))
    reader = _Reader(folder)
    episodes = []
    for number, file, offset in _records(folder, chosen, problems):
        videos: dict[str, Frames] = {key: reader.frames(file, offset, key) for key in reader.cameras}
        episodes.append(Episode(number, None, file, partial(reader.columns, file, offset), videos))
    cameras = {}
    for key, name in reader.cameras.items():
        height, width = reader.leaves[name].shape[:2]
        sizes = (episode.videos[key].size() for episode in episodes)
        cameras[key] = (height, width) if min(height, width) > 0 else next(filter(None, sizes), (0, 0))
    return Dataset(folder, "rlds", None, cameras, episodes, problems=tuple(problems), optional=frozenset(cameras))


def _records(folder: Path, split: _Split, problems: list[Problem]) -> Iterator[tuple[int, Path, int]]:
    """Each episode's number and place. A lost shard leaves a gap in the numbers."""
    pattern = re.compile(rf".*-{re.escape(split.name)}\.tfrecord-(\d+)-of-\d+")
    shards = {int(match[1]): file for file in folder.iterdir() if (match := pattern.fullmatch(file.name))}
    first = 0
    for shard in sorted(shards.keys() | set(range(len(split.lengths)))):
        offsets, whole = record_offsets(shards[shard]) if shard in shards else ([], False)
        stated = split.lengths[shard] if shard < len(split.lengths) else len(offsets)
        if not whole or len(offsets) != stated:
            name = shards.get(shard, f"{folder}: shard {shard} of {split.name}")
            problems.append(Problem("error", f"{name} is missing or cut short: {len(offsets)} of {stated} episodes."))
        yield from ((first + place, shards[shard], offset) for place, offset in enumerate(offsets))
        first += max(stated, len(offsets))


class _Reader:
    def __init__(self, folder: Path) -> None:
        file = folder / "features.json"
        described = read_json(RootModel[dict[str, Any]], file).root
        try:
            steps = described["featuresDict"]["features"]["steps"]["sequence"]["feature"]
            self.leaves = dict(_leaves(steps, ""))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(f"{file}: does not describe RLDS steps. Give an RLDS dataset's folder.") from None
        pictures = (name for name, leaf in sorted(self.leaves.items()) if is_picture(name, (0, *leaf.shape)))
        self.cameras = {image_key(n.removeprefix("observation/").replace("/", ".")): n for n in pictures}
        self._example = lru_cache(maxsize=2 * cores())(read_example)

    def frames(self, file: Path, offset: int, key: str) -> Frames:
        name = self.cameras[key]
        leaf = self.leaves[name]
        decode: Callable[[Any], np.ndarray] = decode_image if leaf.kind == "image" else as_rgb

        def load() -> Any:
            example = self._example(file, offset)
            stored = example.get(f"steps/{name}", [])
            with library_faults(_MISFIT):
                pictures = stored if leaf.kind == "image" else leaf.rows(stored)
            # BridgeData V2 fills the cameras that an episode lacks with blank pictures, and flags them.
            # Some releases flag every camera, so the flag alone is not believed.
            flagged = not all(example.get(f"episode_metadata/has_{name.rpartition('/')[2]}", ()))
            return [] if flagged and len(pictures) and not np.ptp(decode(pictures[0])) else pictures

        return StoredImages(file, (offset, name), load, decode)

    def columns(self, file: Path, offset: int) -> Columns:
        example = self._example(file, offset)
        columns: Columns = {}
        for name, leaf in sorted(self.leaves.items()):
            values = example.get(f"steps/{name}")
            if values is None or "embedding" in name:
                continue
            if leaf.kind == "text" and name.endswith("instruction"):
                columns.setdefault(TASK, np.array([text.decode(errors="replace") for text in values], object))
            elif leaf.kind == "tensor" and len(leaf.shape) < 3 and min(leaf.shape, default=1) > 0:
                with library_faults(f"has a {name} that {_MISFIT}"):
                    columns[name.replace("/", ".")] = as_column(leaf.rows(values))
        parts = [key for key in columns if key.startswith("action.") and "terminate" not in key]
        parts.sort(key=lambda key: (*_ACTION_ORDER, key[7:]).index(key[7:]))
        if parts:
            with library_faults(f"has an action that {_MISFIT}"):
                columns[ACTION] = np.hstack([columns.pop(key).astype(np.float32) for key in parts])
        if state := next((f"observation.{name}" for name in _STATE_NAMES if f"observation.{name}" in columns), None):
            columns[STATE] = columns.pop(state)
        return columns


def _leaves(feature: dict[str, Any], name: str) -> Iterator[tuple[str, _Leaf]]:
    if "featuresDict" in feature:
        for key, inner in feature["featuresDict"]["features"].items():
            yield from _leaves(inner, f"{name}/{key}".lstrip("/"))
    elif "text" in feature or feature.get("tensor", {}).get("dtype") == "string":
        yield name, _Leaf("text")
    elif kind := next((kind for kind in ("image", "tensor") if kind in feature), None):
        details = feature[kind]
        shape = tuple(map(int, details.get("shape", {}).get("dimensions", ())))
        yield name, _Leaf(kind, shape, details.get("dtype", "uint8"), details.get("encoding", "none"))
