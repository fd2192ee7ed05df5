"""Which frames of a dataset are exported, what is in them, and which are kept for validation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stairwise.data.boxes import FIELDS, UNKNOWN, object_names
from stairwise.data.dataset import Dataset, Episode, first_text
from stairwise.data.keys import TARGET, boxes_key
from stairwise.data.labels.folder import LabelFolder
from stairwise.data.labels.overlay import key_among
from stairwise.data.labels.tracks import Outline
from stairwise.errors import InputError
from stairwise.label.export_formats import Instance


@dataclass(frozen=True)
class View:
    """One camera of one episode.

    Attributes:
        frames: the numbers of the frames in question.
        seen: (frames, classes), whether each has a box.
        unknown: (frames, classes), whether nobody has said, or a mask is wanted and there is only a box.
        unlabelled: the classes of which nothing at all is said in this view.
        identity: changes if the pictures do.
    """

    episode: Episode
    camera: str
    target: str
    frames: np.ndarray
    seen: np.ndarray
    unknown: np.ndarray
    unlabelled: frozenset[str]
    identity: object

    def only(self, rows: np.ndarray | slice) -> "View":
        return replace(self, frames=self.frames[rows], seen=self.seen[rows], unknown=self.unknown[rows])


@dataclass(frozen=True)
class Reader:
    """Reads a dataset's boxes, and its outlines if `masks` is set, in the order of `classes`."""

    dataset: Dataset
    cameras: Sequence[str]
    classes: Sequence[str]
    masks: bool

    def views(self, episode: Episode, stride: int) -> Iterator[View]:
        columns, outlines = episode.columns(), self._outlines(episode)
        for camera in (camera for camera in self.cameras if camera in episode.videos):
            boxes = self._boxes(camera, columns)
            unknown, seen = (boxes == UNKNOWN).all(-1), _has_area(boxes)
            unlabelled = frozenset(name for name, row in zip(self.classes, unknown.T, strict=True) if row.all())
            if self.masks:
                bare = np.array([len(outlines.get((camera, n), ())) != len(boxes) for n in self.classes])
                unknown |= seen.any(0) & bare
            target, identity = first_text(columns, TARGET), episode.videos[camera].identity()
            whole = View(episode, camera, target, np.arange(len(boxes)), seen, unknown, unlabelled, identity)
            yield whole.only(whole.frames[::stride])

    def known(self, views: Sequence[View]) -> list[View]:
        """Only the frames in which each object has a box or is hidden, so that none is taught as background.

        A recording that is about one named object need not say anything of the other recordings' objects.
        """
        targets, kept = {view.target for view in views}, []
        for view in views:
            others = (view.unlabelled & targets) - {view.target} if view.target else frozenset()
            needed = [name not in others for name in self.classes]
            if any(needed) and len(rows := np.flatnonzero(~view.unknown[:, needed].any(1))):
                kept.append(view.only(rows))
        return kept

    def instances(self, view: View) -> Iterator[list[Instance]]:
        """For each of the view's frames, the objects that are not hidden."""
        boxes, outlines = self._boxes(view.camera, view.episode.columns()), self._outlines(view.episode)
        for frame, seen in zip(view.frames, view.seen, strict=True):
            found = []
            for place in np.flatnonzero(seen).tolist():
                box = boxes[frame, place].clip(0, 1)
                shape = _polygons(outlines[view.camera, self.classes[place]][frame], box) if self.masks else []
                found.append(Instance(place, box, shape))
            yield found

    def _boxes(self, camera: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """(frames, classes, 4). A class that this camera has no column for is hidden."""
        key, objects = boxes_key(camera), objects_in(self.dataset, camera)
        column = columns.get(key)
        if column is None or column.dtype == object or column.size != len(column) * len(objects) * len(FIELDS):
            raise InputError(f"has no column {key} with {len(FIELDS)} numbers for each object")
        own = column.reshape(len(column), len(objects), len(FIELDS))[..., :4]
        boxes = np.zeros((len(column), len(self.classes), 4))
        for place, name in enumerate(self.classes):
            if name in objects:
                boxes[:, place] = own[:, objects.index(name)]
        boxes[~np.isfinite(boxes).all(-1)] = UNKNOWN
        return boxes

    def _outlines(self, episode: Episode) -> dict[tuple[str, str], list[Outline]]:
        if not (self.masks and self.dataset.labels):
            return {}
        tracks = LabelFolder(self.dataset.labels).tracks(key_among(self._keys, self.dataset, episode), outlines=True)
        return {place: track.outlines for place, track in tracks.items()}

    @cached_property
    def _keys(self) -> frozenset[str]:
        return frozenset(LabelFolder(self.dataset.labels).index().recordings if self.dataset.labels else ())


def objects_in(dataset: Dataset, camera: str) -> tuple[str, ...]:
    return object_names(dataset.names.get(boxes_key(camera), ()))


def split(views: Sequence[View], share: float, seed: int) -> dict[str, list[View]]:
    """Whole episodes go to validation, but never the last one in which a class is seen.

    If no episode can be spared, the end of each goes instead.
    """
    shows: dict[int, set[int | None]] = {view.episode.number: {None} for view in views}  # None keeps one for training.
    for view in views:
        shows[view.episode.number].update(np.flatnonzero(view.seen.any(0)).tolist())
    left = Counter(category for categories in shows.values() for category in categories)
    held: set[int] = set()
    for number in np.random.default_rng(seed).permutation(sorted(shows)).tolist():
        if len(held) < max(round(share * len(shows)), 1) and all(left[category] > 1 for category in shows[number]):
            held.add(number)
            left.subtract(shows[number])
    if held:
        return {name: [v for v in views if (v.episode.number in held) == (name == "val")] for name in ("train", "val")}
    cuts = [(view, max(len(view.frames) - max(round(share * len(view.frames)), 1), 1)) for view in views]
    return {
        "train": [view.only(slice(cut)) for view, cut in cuts],
        "val": [view.only(slice(cut, None)) for view, cut in cuts if cut < len(view.frames)],
    }


def _has_area(boxes: np.ndarray) -> np.ndarray:
    inside = boxes.clip(0, 1)
    return (inside[..., 2] > inside[..., 0]) & (inside[..., 3] > inside[..., 1])


def _polygons(outline: Outline, box: np.ndarray) -> list[np.ndarray]:
    """A mask that is too thin to have a polygon is given as its box."""
    polygons = [np.reshape(points, (-1, 2)).clip(0, 1) for points in outline if len(points) >= 6]
    return polygons or [box[[[0, 1], [2, 1], [2, 3], [0, 3]]]]
