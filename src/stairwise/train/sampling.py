"""Training batches. Each is a function of its random stream alone, which makes resuming exact."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from stairwise.policy.spec import Architecture
from stairwise.train.augment import Augmentation, stand_apart, transplant
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.footage import Part

Arrays = dict[str, np.ndarray]

_APART_WEIGHT = 4


@dataclass(frozen=True)
class Draw:
    """One step's request for a batch.

    Attributes:
        size: of the whole batch. Random numbers are always drawn for all of it.
        share: the samples that this process keeps, so that several processes make the batch of one.
        progress: how much of the run is done.
    """

    rng: Generator
    size: int
    share: slice = field(default_factory=lambda: slice(None))
    progress: float = 0.0


@dataclass(frozen=True)
class BoxNoise:
    """Detector faults to train against: jitter as a share of the image, and how often a box is lost."""

    jitter: float = 0.0
    dropped: float = 0.0

    def apply(self, boxes: np.ndarray, draw: Draw) -> np.ndarray:
        shape = (draw.size, *boxes.shape[1:])
        noise = self.jitter * draw.rng.standard_normal(shape, np.float32)[draw.share]
        kept = (draw.rng.random(shape[:-1])[draw.share] >= self.dropped) & (boxes[..., 2] > boxes[..., 0])
        return (boxes + noise) * kept[..., None]


class _Sampler:
    def __init__(self, demos: Demonstrations, rows: np.ndarray, augmentation: Augmentation, images: bool) -> None:
        self.demos, self.rows, self.augmentation = demos, rows, augmentation
        self.footage = demos.footage if images else None
        self._rows_in = lru_cache(maxsize=1)(self._find_rows)

    def pick(self, draw: Draw) -> tuple[np.ndarray, Part | None]:
        """Random rows, and the footage that holds them."""
        rows, part = self.rows, None
        if self.footage:
            rows, number = self._rows_in(self.footage.number_at(draw.progress))
            part = self.footage.part(number)
        return rows[draw.rng.integers(len(rows), size=draw.size)][draw.share], part

    def _find_rows(self, number: int) -> tuple[np.ndarray, int]:
        """Our rows in a part of the footage or, if it holds none, in the next part that does."""
        assert self.footage
        rows = self.rows[np.isin(self.rows, self.footage.part(number).rows)]
        return (rows, number) if len(rows) else self._find_rows((number + 1) % self.footage.count)


class DetectorSampler(_Sampler):
    """Single frames from every camera, with the dataset's boxes.

    For most of a demonstration the object is in the gripper, where it is easy to find and matters least.
    So frames in which the objects stand apart are drawn more often.
    """

    def __init__(self, demos: Demonstrations, rows: np.ndarray, augmentation: Augmentation) -> None:
        apart = np.concatenate([stand_apart(demos.labels[some]).all(-1).any(-1) for some in np.array_split(rows, 64)])
        super().__init__(demos, np.repeat(rows, np.where(apart, _APART_WEIGHT, 1)), augmentation, images=True)

    def __call__(self, draw: Draw) -> Arrays:
        (rows, part), (donors, _) = self.pick(draw), self.pick(draw)
        assert part
        images, boxes = part[rows], self.demos.labels[rows]
        chosen = draw.rng.random((draw.size, *boxes.shape[1:-1]))[draw.share] < self.augmentation.transplant
        transplant(images, boxes, part[donors], self.demos.labels[donors], chosen)
        changes = self.augmentation.draw(draw.rng, (draw.size, boxes.shape[1]))[draw.share]
        return {"images": changes.images(images[:, None]), "boxes": changes.boxes(boxes[:, None])}


class PolicySampler(_Sampler):
    """Histories of observations with the chunks of actions that followed."""

    def __init__(
        self,
        demos: Demonstrations,
        rows: np.ndarray,
        architecture: Architecture,
        augmentation: Augmentation,
        box_noise: BoxNoise,
    ) -> None:
        super().__init__(demos, rows, augmentation, images=architecture.vision is not None)
        self._box_noise = box_noise
        # A running policy sees one observation a chunk, so that is how far apart its history is.
        self._past = architecture.execute * np.arange(1 - architecture.history, 1)
        self._future = np.arange(architecture.horizon)

    def __call__(self, draw: Draw) -> Arrays:
        batch = self.gather(*self.pick(draw))
        if "images" in batch:
            changes = self.augmentation.draw(draw.rng, (draw.size, batch["images"].shape[2]))[draw.share]
            changes.images(batch["images"])
        if "boxes" in batch:
            batch["boxes"] = self._box_noise.apply(batch["boxes"], draw)
        return batch

    def gather(self, rows: np.ndarray, part: Part | None) -> Arrays:
        """The samples at `rows`, unchanged. History is padded with an episode's first frame, actions with its last."""
        first, last = self.demos.bounds(rows)
        past = np.maximum(rows[:, None] + self._past, first[:, None])
        batch = {key: values[past] for key, values in self.demos.observed.items()}
        batch["actions"] = self.demos.actions[np.minimum(rows[:, None] + self._future, last[:, None])]
        if part:
            batch["images"] = part[past]
        return batch
