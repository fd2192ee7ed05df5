"""Showing a labels folder as part of its dataset: as `boxes.<camera>` and `target` columns."""

import hashlib
from collections.abc import Container
from dataclasses import replace
from functools import partial

import numpy as np

from stairwise.data.boxes import FIELDS, UNKNOWN, column_names
from stairwise.data.dataset import Columns, Dataset, Episode
from stairwise.data.keys import ACTION, BOXES, TARGET, boxes_key
from stairwise.data.labels.folder import Index, LabelFolder
from stairwise.data.tags import fingerprint

OWN_FILES = ("videos", "umi-folder")
"""Formats in which each episode is one video file."""


def content_key(dataset: Dataset, episode: Episode, columns: Columns | None = None) -> str:
    """A name for an episode that renaming, renumbering and merging leave alone."""
    if dataset.format not in OWN_FILES:
        return fingerprint(episode.columns() if columns is None else columns)
    (video,) = episode.videos.values()
    with video.file.open("rb") as file:
        return hashlib.sha256(b"%d" % video.file.stat().st_size + file.read(2**20)).hexdigest()[:24]


def twin_key(key: str, episode: Episode) -> str:
    """The name of an episode whose content key another one shares."""
    return f"{key}-{episode.number}"


def key_among(known: Container[str], dataset: Dataset, episode: Episode, columns: Columns | None = None) -> str:
    key = content_key(dataset, episode, columns)
    return twin_key(key, episode) if twin_key(key, episode) in known else key


def with_labels(dataset: Dataset, folder: LabelFolder) -> Dataset:
    """The dataset with the folder's boxes in place of any of its own."""
    index = folder.index()
    if not index.objects:
        return dataset
    names = {key: own for key, own in dataset.names.items() if not key.startswith(BOXES)}
    names |= {boxes_key(camera): column_names(objects) for camera, objects in index.objects.items()}
    corrections = folder.corrections()
    read = partial(_columns, dataset, folder, index, frozenset(corrections.approved), corrections.names)
    episodes = [replace(episode, columns=partial(read, episode)) for episode in dataset.episodes]
    return replace(dataset, names=names, episodes=episodes, labels=folder.path)


def _columns(
    dataset: Dataset,
    folder: LabelFolder,
    index: Index,
    approved: frozenset[str],
    names: dict[str, str],
    episode: Episode,
) -> Columns:
    columns = {key: rows for key, rows in episode.columns().items() if not key.startswith(BOXES)}
    key = key_among(index.recordings, dataset, episode, columns)
    entry = index.recordings.get(key)
    length = len(columns[ACTION]) if ACTION in columns else episode.length or (entry.frames if entry else 0)
    tracks = folder.tracks(key) if entry else {}
    for camera, objects in index.objects.items():
        boxes = np.full((length, len(objects), len(FIELDS)), UNKNOWN, np.float32)
        for place, name in enumerate(objects):
            if (track := tracks.get((camera, name))) and len(track.boxes) == length:
                trusted = track.sure | (key in approved)
                boxes[trusted, place] = track.boxes[trusted]
        columns[boxes_key(camera)] = boxes.reshape(length, len(objects) * len(FIELDS))
    if index.has_targets:
        columns[TARGET] = np.full(length, names.get(key) or (entry.target if entry else ""), object)
    return columns
