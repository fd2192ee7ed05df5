"""Training the detector on what SAM followed."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from stairwise.console import say, track
from stairwise.data.boxes import FIELDS, UNKNOWN, is_known, is_seen
from stairwise.data.labels.folder import LabelFolder
from stairwise.data.labels.tracks import Tracks
from stairwise.files import digest
from stairwise.label.detector import FILE, DetectorCard, LabelDetector, load_detector, working_size
from stairwise.label.options import LabelOptions
from stairwise.label.recordings import GuardedFrames, Recording
from stairwise.train.augment import Augmentation, Changes
from stairwise.train.cluster import Cluster
from stairwise.train.loop import Budget, Stage
from stairwise.train.perception import fit_detector
from stairwise.train.presets import Optimisation
from stairwise.train.recombine import Views, stand_apart
from stairwise.train.sampling import Draw, detector_batch

_STEPS = 2000
_MOST_FRAMES = 3000
_OBJECT_PIXELS = 24
"""How long the smallest kind of object is made, as far as `_PIXELS` allows."""

_PIXELS = (128, 384)
_SMALLEST_CROP = 96
_ANYWHERE = 0.15
_AUGMENTATION = Augmentation(
    shift=0.02, zoom=(0.6, 1.4), aspect=0.15, brightness=0.12, contrast=0.3, saturation=0.1, hue=0.01, mixing=0.01
)


@dataclass(frozen=True)
class _Lesson:
    """One video, with (frames, objects, 6) boxes that are unknown wherever SAM was not asked or not sure."""

    frames: GuardedFrames
    boxes: np.ndarray


def taught_detector(
    recordings: Sequence[Recording],
    tracked: Mapping[str, Tracks],
    folder: LabelFolder,
    options: LabelOptions,
    cluster: Cluster,
) -> LabelDetector | None:
    """The folder's detector if it was made from these very tracks, or else a new one. None if they show nothing."""
    objects = sorted({name for tracks in tracked.values() for _, name in tracks})
    lessons = [lesson for recording in recordings for lesson in _lessons(recording, tracked, objects)]
    if not lessons:
        return None
    steps = options.steps or round(_STEPS * max(len(objects) / 4, 1) ** 0.5)
    pretrained = options.detector == "pretrained"
    content = [lesson.boxes.tobytes().hex() for lesson in lessons]
    made_from = digest([objects, content, list(tracked), steps, pretrained, options.seed])
    if (folder.path / FILE).is_file():
        kept = load_detector(folder.path, str(cluster.device))
        if kept.card.made_from == made_from:
            return kept
    sizes = [lesson.frames.size() for lesson in lessons]
    lengths = _usual_lengths(lessons, sizes)
    pixels = int(np.clip(_OBJECT_PIXELS / lengths.min(), *_PIXELS))
    card = DetectorCard(objects=tuple(objects), pixels=pixels, pretrained=pretrained, made_from=made_from)
    torch.manual_seed(options.seed)
    detector = LabelDetector(card, cluster.device, download=True)
    crops = _Crops(lessons, pixels, lengths.max())
    say(f"Teaching the detector {len(objects)} object(s) from {len(crops.images):,} frames of {len(lessons)} video(s).")
    scratch = folder.path / ".training"
    optimisation = Optimisation(batch=16, rate=3e-3, muon=True)
    stage = Stage("detector", Budget(steps), optimisation, scratch / made_from, cluster, options.seed)
    fit_detector(detector.network, partial(detector_batch, crops, _AUGMENTATION), stage)
    detector.save(folder.path)
    shutil.rmtree(scratch)
    return detector


def _lessons(recording: Recording, tracked: Mapping[str, Tracks], objects: list[str]) -> list[_Lesson]:
    by_camera: dict[str, np.ndarray] = {}
    for (camera, name), own in tracked.get(recording.key, {}).items():
        boxes = by_camera.setdefault(camera, np.full((recording.length, len(objects), len(FIELDS)), UNKNOWN, "f4"))
        boxes[own.sure, objects.index(name)] = own.boxes[own.sure]
    return [_Lesson(recording.frames(camera), boxes) for camera, boxes in by_camera.items() if is_seen(boxes).any()]


def _usual_lengths(lessons: Sequence[_Lesson], sizes: Sequence[tuple[int, int]]) -> np.ndarray:
    """Each seen object's median length, as a share of its image's longer side."""
    extents = [
        (lesson.boxes[..., 2:4] - lesson.boxes[..., :2]) * size[::-1] / max(size)
        for lesson, size in zip(lessons, sizes, strict=True)
    ]
    return np.array([np.median(own[own > 0]) for own in np.concatenate(extents).max(-1).T if own.any()])


class _Crops:
    """Squares from round the objects. They cost far less than whole frames, and those that miss teach "unseen"."""

    def __init__(self, lessons: Sequence[_Lesson], pixels: int, largest: float) -> None:
        self.images: list[np.ndarray] = []
        kept = []
        for lesson in track(lessons, "Decoding", len(lessons)):
            known = np.flatnonzero(is_known(lesson.boxes).any(-1))
            numbers = known[:: -(-len(known) * len(lessons) // _MOST_FRAMES)].tolist()
            self.images += [
                image for _, image in lesson.frames.pick(numbers, working_size(lesson.frames.size(), pixels))
            ]
            kept.append(lesson.boxes[numbers])
        self._boxes = np.concatenate(kept)
        self._extents = np.array([image.shape[1::-1] for image in self.images])
        wanted = max(8 * round(1.5 * largest * self._extents.max() / 8), _SMALLEST_CROP)
        self._side = min(wanted, int(self._extents.min()))
        # Each object is drawn equally often, and most where it stands apart: in the gripper it is easy to find.
        weights = is_seen(self._boxes) * (1 + 2 * stand_apart(self._boxes))
        shares = (weights / weights.sum(0).clip(1)).ravel()
        self._shares = shares.cumsum() / shares.sum()

    def __call__(self, draw: Draw) -> Views:
        rng, side = draw.rng, self._side
        rows, objects = np.divmod(np.searchsorted(self._shares, rng.random(draw.size), "right"), self._boxes.shape[1])
        extents = self._extents[rows]
        near = self._boxes[rows, objects, 4:] * extents + rng.uniform(-0.55, 0.55, (draw.size, 2)) * side
        centres = np.where(rng.random((draw.size, 1)) < _ANYWHERE, rng.random((draw.size, 2)) * extents, near)
        corners = (centres - side / 2).clip(0, extents - side).astype(int)
        images = [self.images[row][y : y + side, x : x + side] for row, (x, y) in zip(rows, corners, strict=True)]
        cut = Changes((extents / side)[:, None], (-corners / side)[:, None], np.empty(0))
        return Views(np.stack(images)[:, None], cut.boxes(self._boxes[rows, None, None])[:, 0])
