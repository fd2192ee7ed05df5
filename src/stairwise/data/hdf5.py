"""HDF5 datasets: robomimic and LIBERO (many demonstrations a file) and ALOHA (one a file)."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from stairwise.data.dataset import Columns, Dataset, Episode, Problem, as_column, library_faults, natural_order
from stairwise.data.frames import Frames, Size, StoredImages, as_rgb, decode_image, is_picture
from stairwise.data.hdf5_texts import first_that_hangs
from stairwise.data.keys import ACTION, ENVIRONMENT, STATE, TASK, image_key
from stairwise.data.lfs import refuse_pointer
from stairwise.errors import InputError, listing

_MOST_GROUPS = 100
_DAMAGED = "is damaged"
_PROPRIOCEPTION = (r"qpos", r"robot\d_(eef_pos|eef_quat|gripper_qpos)", r"ee_states|gripper_states", r"(?!object).*")
"""What makes up the robot's state in ALOHA, robomimic and LIBERO, and failing those. The first to match is used."""


@dataclass
class _Contents:
    """What one file holds."""

    format: str = ""
    fps: float | None = None
    left_out: set[str] = field(default_factory=set)
    episodes: list[Episode] = field(default_factory=list)


def open_hdf5(path: Path, files: list[Path]) -> Dataset:
    """One file, or all those in a folder."""
    if stuck := first_that_hangs(files):
        raise InputError(f"{stuck}: {_DAMAGED}, so that HDF5 cannot read its text. Restore it, or move it away.")
    contents, problems = [], []
    cameras: dict[str, Size] = {}
    for file in sorted(files, key=lambda file: natural_order(str(file))):
        try:
            with library_faults(_DAMAGED), _open(file) as root:
                contents.append(_index(file, root, cameras))
        except InputError as error:
            if path == file:
                raise InputError(f"{file}: {error}.") from None
            problems.append(Problem("error", f"{file}: {error}."))
    if not contents:
        raise InputError(f"{path}: none of its HDF5 files can be read. {problems[0].message}")
    episodes = [episode for held in contents for episode in held.episodes]
    if len({episode.number for episode in episodes}) < len(episodes):
        episodes = [replace(episode, number=number) for number, episode in enumerate(episodes)]
    if left_out := sorted({name for held in contents for name in held.left_out}):
        problems.append(Problem("warning", f"{path}: left out {listing(left_out)}: not vectors or colour cameras."))
    rates = {held.fps for held in contents}
    fps = rates.pop() if len(rates) == 1 else None
    return Dataset(path, contents[0].format, fps, cameras, episodes, problems=tuple(problems))


def _open(file: Path) -> h5py.File:
    try:
        return h5py.File(file, "r", locking=False)
    except OSError as error:
        refuse_pointer(file)
        raise InputError(f"is not readable HDF5 ({error})") from None


def _members(group: Any) -> dict[str, Any]:
    """A group's members. Links and external storage could name any file on the machine, so they are refused."""
    members = {}
    for name in group if isinstance(group, h5py.Group) else ():
        member = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
        if member is None or (isinstance(member, h5py.Dataset) and (member.external or member.is_virtual)):
            raise InputError(f"keeps {name!r} behind a link, which may lead outside the dataset")
        members[name] = member
    return members


def _index(file: Path, root: h5py.File, cameras: dict[str, Size]) -> _Contents:
    top = _members(root)
    if "action" in top:
        task = _text(root.attrs.get("task", root.attrs.get("language_instruction", "")))
        contents = _Contents("aloha-hdf5", _rate(dict(root.attrs)))
        contents.episodes.append(_episode(file, root, file.stem, task, cameras, contents.left_out))
        return contents
    demos = {name: group for name, group in _members(top.get("data")).items() if isinstance(group, h5py.Group)}
    if not demos:
        raise InputError("has neither data/demo_N groups (robomimic, LIBERO) nor an action array (ALOHA)")
    notes = top["data"].attrs
    setting = _json(notes.get("env_args", notes.get("env_info")))
    task = _text(_json(notes.get("problem_info")).get("language_instruction", "")).strip('"')
    contents = _Contents("libero-hdf5" if task else "robomimic-hdf5", _rate(setting.get("env_kwargs", setting)))
    for name in sorted(demos, key=natural_order):
        own = _text(_json(demos[name].attrs.get("ep_meta")).get("lang", ""))
        text = own or task or _text(setting.get("env_name", notes.get("env", "")))
        contents.episodes.append(_episode(file, demos[name], name, text, cameras, contents.left_out))
    return contents


def _episode(
    file: Path, group: h5py.Group, name: str, task: str, cameras: dict[str, Size], left_out: set[str]
) -> Episode:
    videos: dict[str, Frames] = {}
    for key, array in _observations(group):
        encoded = array.parent.name.endswith("/images") and array.ndim in (1, 2)
        if encoded or is_picture(key, array.shape):
            # ALOHA hands RGB to OpenCV's encoder, which takes it for BGR.
            decode = (lambda item: decode_image(bytes(item))[..., ::-1].copy()) if encoded else as_rgb
            frames = videos[image_key(key)] = StoredImages(file, array.name, partial(_array, file, array.name), decode)
            if image_key(key) not in cameras and (size := frames.size()):
                cameras[image_key(key)] = size
        elif not _is_vector(array):
            left_out.add(key)
    number = int((re.findall(r"\d+", name) or [0])[-1])
    stated = group.attrs.get("num_samples")
    length = int(stated) if isinstance(stated, int | np.integer) else None
    return Episode(number, length, file, partial(_columns, file, group.name, task), videos)


def _observations(group: h5py.Group) -> Iterator[tuple[str, h5py.Dataset]]:
    """Every array under `obs` or `observations`, named by its path with dots. ALOHA's `images` is left out of names."""
    members = _members(group)
    pending = [("", members.get("obs", members.get("observations")))]
    for prefix, parent in pending:
        for name, member in _members(parent).items():
            if isinstance(member, h5py.Dataset):
                yield from [(prefix + name, member)] if member.ndim else []
            elif len(pending) < _MOST_GROUPS:
                pending.append(("" if prefix + name == "images" else f"{prefix}{name}.", member))


def _array(file: Path, name: str) -> Any:
    """The file stays open for as long as the array is in use."""
    return _open(file)[name]


def _columns(file: Path, name: str, task: str) -> Columns:
    with library_faults(_DAMAGED), _open(file) as root:
        group = root[name]
        observed = {k: as_column(a) for k, a in _observations(group) if _is_vector(a) and "/images/" not in a.name}
        columns = {k: as_column(a) for k, a in _members(group).items() if _is_vector(a) and k != "compress_len"}
    if "actions" in columns:
        columns[ACTION] = columns.pop("actions")
    length = len(columns.get(ACTION, ()))
    columns = {key: rows for key, rows in columns.items() if len(rows) == length}
    if length and "base_action" in columns:  # Mobile ALOHA's wheels.
        columns[ACTION] = np.hstack([columns[ACTION], columns.pop("base_action")])
    for pattern in _PROPRIOCEPTION:
        if parts := [observed.pop(key) for key in sorted(observed) if re.fullmatch(pattern, key)]:
            shortest = min(map(len, parts))
            columns[STATE] = np.hstack([part[:shortest] for part in parts])
            break
    columns |= {ENVIRONMENT if key == "object" else f"observation.{key}": rows for key, rows in observed.items()}
    return columns | {TASK: np.full(length, task, object)}


def _is_vector(member: Any) -> bool:
    return isinstance(member, h5py.Dataset) and member.ndim in (1, 2) and member.dtype.kind in "biuf"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(str, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _json(attribute: Any) -> dict[str, Any]:
    try:
        content = json.loads(attribute)
    except (TypeError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _rate(settings: Any) -> float | None:
    rate = settings.get("control_freq", settings.get("fps")) if isinstance(settings, dict) else None
    return float(rate) if isinstance(rate, int | float | np.number) and rate > 0 else None
