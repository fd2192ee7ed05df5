"""Writing any datasets as one LeRobot dataset."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from stairwise.console import say, track
from stairwise.data.boxes import boxes_by_name, column_names, object_names
from stairwise.data.checks import Inspection, inspect_usable
from stairwise.data.dataset import Columns, Dataset, Episode
from stairwise.data.keys import ACTION, BOXES, SETUP, STATE, TASK, boxes_key
from stairwise.data.lerobot.info import BOOKKEEPING, INFO
from stairwise.data.lerobot.pack import LAYOUTS
from stairwise.data.lerobot.write import Header, Writer
from stairwise.data.matching import dimension_names, misfit, unlike_cameras
from stairwise.data.setups import setup_column
from stairwise.data.sources import Source, camera_keys, open_dataset, rename_cameras
from stairwise.data.video import Codec, Video
from stairwise.errors import InputError, choose, listing
from stairwise.jobs import output_folder


def convert(
    sources: Sequence[Source],
    out: str | Path,
    *,
    version: str = "v3.0",
    fps: float | None = None,
    cameras: Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    skip_broken: bool = False,
    force: bool = False,
) -> Path:
    """Write the sources' episodes, in order, as LeRobot v3.0 or v2.1. Resumes if cut short.

    Args:
        fps: the rate of sources that do not record theirs. Nothing is resampled.
        cameras: those to keep, after renaming. By default all are.
        rename: new names for cameras, by their old ones.
    """
    out = Path(out)
    choose(LAYOUTS, version, "LeRobot version")
    opened = rename_cameras([open_dataset(source) for source in sources], rename or {})
    rate = _frame_rate(opened, fps)
    found = [inspect_usable(d, skip_broken=skip_broken, cameras=cameras and camera_keys(d, cameras)) for d in opened]
    _check_alike(found)
    merger, datasets = _Merger(found), [one.dataset for one in found]
    first = datasets[0]
    codecs = {key: codec for key in first.cameras if (codec := _shared_codec(datasets, key))}
    header = Header(rate, first.cameras, merger.names, first.robot, codecs)
    job = ["convert", version, header, merger.identity]
    with output_folder(out, job, marker=INFO, force=force, sources=[dataset.path for dataset in datasets]):
        writer = Writer(out, header, version)
        episodes = [replace(e, columns=partial(merger.columns, d, e)) for d in datasets for e in d.episodes]
        writer.extend(track(episodes[writer.count :], "Converting", len(episodes) - writer.count))
        writer.finish()
    return out


def _frame_rate(datasets: Sequence[Dataset], given: float | None) -> float:
    if given is not None and not 0 < given <= 1000:
        raise InputError(f"--fps must be above 0 and at most 1000, not {given}.")
    rate = given or datasets[0].fps or 0
    for dataset in datasets:
        if not (dataset.fps or given):
            raise InputError(f"{dataset.path}: does not record its frame rate. Give it with --fps.")
        if dataset.fps and dataset.fps != rate:
            raise InputError(f"{dataset.path}: is recorded at {dataset.fps:g} fps, not {rate:g}, and is not resampled.")
    return rate


def _shared_codec(datasets: Sequence[Dataset], camera: str) -> Codec | None:
    """The codec to keep, if every source's videos are in it. One dataset must not mix codecs."""
    videos = [dataset.episodes[0].videos[camera] for dataset in datasets]
    codecs = {video.codec() if isinstance(video, Video) else None for video in videos}
    return codecs.pop() if len(codecs) == 1 else None


class _Merger:
    """Settles the columns that all the episodes will have.

    Attributes:
        identity: changes if any source does, so that a resumed run never mixes two states of a source.
    """

    def __init__(self, found: Sequence[Inspection]) -> None:
        datasets = [one.dataset for one in found]
        self.identity: list[object] = []
        self._types: dict[str, np.dtype] = {}
        counts: Counter[tuple[str, object]] = Counter()
        for one in found:
            for episode in one.dataset.episodes:
                videos = [video.identity() for video in episode.videos.values()]
                self.identity.append((one.fingerprints[episode.number], episode.setup, videos))
                for key, (shape, dtype, full) in one.layouts[episode.number].items():
                    counts[key, (shape, dtype.hasobject)] += full
                    self._types[key] = np.promote_types(self._types.get(key, dtype), dtype)
        self._tagged = any(episode.setup for dataset in datasets for episode in dataset.episodes)
        self._objects = {
            key: objects
            for key in map(boxes_key, datasets[0].cameras)
            if (objects := tuple(dict.fromkeys(n for d in datasets for n in object_names(d.names.get(key, ())))))
        }
        own = {TASK, *BOOKKEEPING, *([SETUP] if self._tagged else [])}
        plain = [(key, count) for (key, _), count in counts.items() if key not in own and not key.startswith(BOXES)]
        self._kept = [key for key, count in plain if count == len(self.identity)]
        if dropped := sorted({key for key, _ in plain} - set(self._kept)):
            say(f"Left out, since not every episode has them in one shape: {listing(dropped)}.")
        self.names = {key: d.names[key] for d in reversed(datasets) for key in self._kept if key in d.names}
        self.names |= {key: column_names(objects) for key, objects in self._objects.items()}

    def columns(self, dataset: Dataset, episode: Episode) -> Columns:
        source, length = episode.columns(), episode.length or 0
        columns = {key: source[key].astype(self._types[key]) for key in self._kept}
        for key, objects in self._objects.items():
            boxes = boxes_by_name(source.get(key), dataset.names.get(key, ()), objects, length)
            columns[key] = boxes.reshape(length, -1)
        if self._tagged:
            columns[SETUP] = setup_column(episode.setup, length)
        return columns | ({TASK: source[TASK]} if len(source.get(TASK, ())) == length else {})


def _check_alike(found: Sequence[Inspection]) -> None:
    """Refuse to merge recordings of different robots or rigs."""
    first = found[0].dataset
    for one in found:
        other = one.dataset
        if other.cameras.keys() != first.cameras.keys():
            raise unlike_cameras(other, first)
        for key, (height, width) in other.cameras.items():
            if (height, width) != first.cameras[key]:
                say(f"{other.path}: {key} is resized from {width}×{height} to match {first.path}.")
        for key in (ACTION, STATE):
            named = next((some for some in found if key in some.dataset.names), found[0])
            names, wanted = _names(one, key), _names(named, key)
            cause = misfit(key, names, wanted)
            # The merged dataset has one set of names, so unlike training this cannot let them differ.
            if not cause and key in other.names and names != wanted:
                cause = f"its {key} is ({listing(names)}), not ({listing(wanted)})"
            if cause:
                raise InputError(f"{other.path} cannot be merged with {named.dataset.path}: {cause}.")


def _names(found: Inspection, key: str) -> tuple[str, ...]:
    return dimension_names(found.dataset, key, math.prod(found.shapes.get(key, [0])))
