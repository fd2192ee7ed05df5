"""The zarr replay buffers of Diffusion Policy and UMI: all episodes end to end, in a folder or a zip."""

import re
import threading
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from imagecodecs.numcodecs import register_codecs
from zarr.storage import LocalStore, WrapperStore, ZipStore

from stairwise.data.dataset import Columns, Dataset, Episode, Problem, as_column, library_faults
from stairwise.data.frames import Frames, StoredImages, is_picture, picture_size
from stairwise.data.keys import ACTION, STATE, image_key
from stairwise.data.poses import next_poses, pose_names, poses_from_axis_angle
from stairwise.errors import InputError, listing
from stairwise.files import digest

_IMAGE_CODECS = [f"imagecodecs_{name}" for name in ("jpegxl", "jpeg2k", "jpeg", "png", "webp")]
_CODECS = {
    *("blosc", "zstd", "zlib", "gzip", "lz4", "bz2", "lzma", "delta", "shuffle", "quantize", "fixedscaleoffset"),
    *("bytes", "transpose", "crc32c", "sharding_indexed", *_IMAGE_CODECS),
}
"""Only these are run. A store may name any codec, pickle included."""

_ENDS = "meta/episode_ends"
_POSE = ("eef_pos", "eef_rot_axis_angle", "gripper_width")
_NOT_STATE = re.compile(r"timestamp|stage|n_contacts|rewards?|dones?")

register_codecs(_IMAGE_CODECS, force=True, verbose=False)


def open_replay_buffer(path: Path) -> Dataset:
    with library_faults(f"{path}: is not a readable replay buffer"):
        buffer = _Buffer(path)
    episodes, cameras = [], {image_key(name): picture_size(a.shape) for name, a in buffer.pictures.items()}
    for number, (start, stop) in enumerate(pairwise([0, *buffer.ends])):
        videos: dict[str, Frames] = {image_key(name): _Pictures(buffer, name, start, stop) for name in buffer.pictures}
        episodes.append(Episode(number, stop - start, path, partial(buffer.columns, start, stop), videos))
    poses = tuple(name for robot in buffer.robots for name in pose_names(robot))
    names = {STATE: poses} | ({} if ACTION in buffer.vectors else {ACTION: poses}) if poses else {}
    problems = [
        Problem(
            "warning", f"{path}: data/{name} has {array.shape[0]:,} rows, but the episodes end at {buffer.ends[-1]:,}."
        )
        for name, array in (buffer.vectors | buffer.pictures).items()
        if buffer.ends and array.shape[0] != buffer.ends[-1]
    ]
    if buffer.undescribed:
        lost = f"the .zarray or zarr.json of {listing(buffer.undescribed)} is missing"
        problems.append(Problem("error", f"{path}: {lost}. Copy the store again, with its hidden files."))
    kind = "umi-zarr" if poses else "diffusion-policy-zarr"
    return Dataset(path, kind, None, cameras, episodes, names, problems=tuple(problems))


class _Store(WrapperStore):
    """Blosc believes its own header, and decodes a cut-off chunk from whatever lies after it in memory."""

    blosc: tuple[str, ...] = ()
    """The folders of the arrays whose chunks are in Blosc."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        stored: Any = await super().get(key, prototype, byte_range)
        is_chunk = stored is not None and key.startswith(self.blosc) and key[-1].isdigit()
        if is_chunk and int.from_bytes(stored[12:16].to_bytes(), "little") > len(stored):
            raise ValueError(f"{key} is cut short")
        return stored


class _Buffer:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                keys = archive.namelist()
            prefix = next((key.partition(_ENDS)[0] for key in keys if _ENDS in key), "")
            self._keys = [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]
            self._store = _Store(ZipStore(path, mode="r"))
            stats = [path.stat()]
        else:
            files = [file for file in sorted(path.glob("*/*/**/*")) if file.is_file()]
            self._keys = [file.relative_to(path).as_posix() for file in files]
            self._store, prefix = _Store(LocalStore(path, read_only=True)), ""
            stats = [file.stat() for file in files]
        root = zarr.open_group(self._store, path=prefix, mode="r", use_consolidated=False)
        self.version = digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])
        if not any(key.startswith(_ENDS) for key in self._keys):
            raise ValueError(f"it has no {_ENDS}")
        self.ends: list[int] = self._checked(root[_ENDS])[:].astype(int).tolist()
        if self.ends != sorted(self.ends) or min(self.ends, default=0) < 0:
            raise ValueError(f"{_ENDS} does not count up")
        found = (re.fullmatch(r"data/([^/]+)/(\.zarray|zarr\.json)", key) for key in self._keys)
        members = {match[1]: root[f"data/{match[1]}"] for match in found if match}
        chunked = {match[1] for key in self._keys if (match := re.fullmatch(r"data/([^/]+)/(c[/.])?[\d./]+", key))}
        self.undescribed = sorted(chunked - members.keys())
        arrays = {name: self._checked(a) for name, a in sorted(members.items()) if isinstance(a, zarr.Array) and a.ndim}
        arrays = {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
        self.pictures = {name: a for name, a in arrays.items() if is_picture(name, a.shape)}
        self.vectors = {name: a for name, a in arrays.items() if a.ndim <= 3 and np.prod(a.shape[1:]) <= 4096}
        robots = (name.removesuffix(f"_{_POSE[0]}") for name in self.vectors)
        self.robots = [robot for robot in robots if all(f"{robot}_{part}" in self.vectors for part in _POSE)]
        # A writer may leave out a chunk of zeros, so only arrays that are never all zeros are held to have every one.
        never_zero = (ACTION, "state", "obs", *(f"{robot}_eef_pos" for robot in self.robots))
        self._stored = {name: self._chunks_stored(name) for name in (*self.pictures, *never_zero)}
        self._loaded: Columns = {}
        self._lock = threading.Lock()

    def lacks_chunk(self, name: str, start: int, stop: int) -> bool:
        """Whether a chunk of these rows is not stored. zarr would read it as zeros, without a word."""
        array = (self.pictures | self.vectors)[name]
        rows = (array.shards or array.chunks)[0]
        return any(chunk not in self._stored[name] for chunk in range(start // rows, -(-stop // rows)))

    def columns(self, start: int, stop: int) -> Columns:
        with self._lock, library_faults("has an array that cannot be decoded"):
            self._loaded = self._loaded or {name: as_column(array) for name, array in self.vectors.items()}
        rows = {name: values[start:stop] for name, values in self._loaded.items()}
        if lost := [name for name in rows if name in self._stored and self.lacks_chunk(name, start, stop)]:
            raise InputError(f"lacks a chunk of data/{lost[0]}")
        columns = {ACTION: rows.pop(ACTION)} if ACTION in rows else {}
        if len({len(values) for values in rows.values()}) > 1:
            raise InputError("has arrays that end before this episode does")
        if self.robots:
            poses = [poses_from_axis_angle(*(rows[f"{robot}_{part}"] for part in _POSE)) for robot in self.robots]
            state = columns[STATE] = np.hstack(poses)
            columns.setdefault(ACTION, next_poses(state))
        elif named := next((name for name in ("state", "obs") if name in rows), None):
            columns[STATE] = rows.pop(named)
        elif parts := [v.reshape(len(v), -1) for name, v in rows.items() if len(v) and not _NOT_STATE.fullmatch(name)]:
            columns[STATE] = np.hstack(parts)
        return columns | {f"observation.{name}": values for name, values in rows.items()}

    def _chunks_stored(self, name: str) -> set[int]:
        pattern = re.compile(rf"data/{re.escape(name)}/(?:c[/.])?(\d+)")
        return {int(match[1]) for match in map(pattern.match, self._keys) if match}

    def _checked(self, array: Any) -> Any:
        codecs = list(_codec_names(array.metadata.to_dict()))
        if unknown := set(codecs) - _CODECS:
            raise ValueError(f"{array.path} uses the codec {listing(unknown)}, which Stairwise does not run")
        if codecs[-1:] == ["blosc"] and not array.shards:
            self._store.blosc += (f"{array.path}/",)
        return array


def _codec_names(metadata: dict[str, Any]) -> Iterator[str]:
    """In the order in which they were applied."""
    for codec in (*(metadata.get("filters") or ()), metadata.get("compressor"), *metadata.get("codecs", ())):
        if isinstance(codec, numcodecs.abc.Codec):
            yield codec.codec_id
        elif codec:
            yield codec.get("id") or codec["name"]
            yield from _codec_names(codec.get("configuration", {}))


class _Pictures(StoredImages):
    __slots__ = ("_buffer", "_name", "_start", "_stop")

    def __init__(self, buffer: _Buffer, name: str, start: int, stop: int) -> None:
        super().__init__(buffer.path, (name, start, buffer.version), list)
        self._buffer, self._name, self._start, self._stop = buffer, name, start, stop

    def count(self) -> int:
        stop = min(self._stop, self._buffer.pictures[self._name].shape[0])
        # The very first frame may be black, and so not stored.
        if self._buffer.lacks_chunk(self._name, max(self._start, 1), stop):
            raise InputError("lacks a chunk")
        return max(stop - self._start, 0)

    def items(self, start: int, stop: int) -> Iterator[Any]:
        array = self._buffer.pictures[self._name]
        # Whole chunks at a time, so that none is decoded twice.
        step = array.chunks[0] * -(-16 // array.chunks[0])
        first, last = self._start + start, self._start + stop
        for edge in range(first // step * step, last, step):
            with library_faults("has a chunk that cannot be decoded"):
                block = array[max(edge, first) : min(edge + step, last)]
            yield from block

    def identity(self) -> object:
        return str(self.file.resolve()), self.part
