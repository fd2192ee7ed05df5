"""Training batches. Each is a function of its random stream alone, which makes resuming exact."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from stairwise.design import Coverage, Setup
from stairwise.errors import InputError
from stairwise.policy.spec import Architecture
from stairwise.train.augment import Augmentation
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.footage import Part
from stairwise.train.recombine import Views, scramble_background, stand_apart, transplant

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
    """Detector faults to train against, so that a policy learns to trust the views that agree.

    Attributes:
        jitter: of each edge, as a share of the image.
        dropped: how often a box is lost.
        misplaced: how often the smallest object's box lands on something else. Others' do a fifth as often.
    """

    jitter: float = 0.0
    dropped: float = 0.0
    misplaced: float = 0.0

    def apply(self, boxes: np.ndarray, draw: Draw) -> np.ndarray:
        """Noisy (batch, history, cameras, objects, 6) boxes."""
        shape = (draw.size, *boxes.shape[1:])
        jitter = self.jitter * draw.rng.standard_normal(shape, np.float32)[draw.share]
        luck, place = np.split(draw.rng.random((*shape[:-1], 3), np.float32)[draw.share], [1], -1)
        # The smallest object is the one that a detector mistakes.
        widths = (boxes[..., 2:3] - boxes[..., :1]).clip(0)
        smallest = widths <= np.where(widths > 0, widths, 1).min(-2, keepdims=True)
        strays = luck > 1 - self.misplaced * np.where(smallest, 1, 0.2)
        leap = np.tile(0.1 + 0.8 * place - boxes[..., 4:], 3) * strays
        return (boxes + jitter + leap) * ((luck >= self.dropped) & (widths > 0))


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
    So frames in which the objects stand apart are drawn more often, and so are rarely shown factor values.
    """

    def __init__(self, demos: Demonstrations, rows: np.ndarray, augmentation: Augmentation) -> None:
        labels = demos.labels
        apart = np.concatenate([stand_apart(labels[some]).all(-1).any(-1) for some in np.array_split(rows, 64)])
        # A merged dataset may have episodes that nobody labelled, which must not teach that nothing is there.
        labelled = np.logical_or.reduceat(labels.any((1, 2, 3)), demos.starts[:-1]).repeat(np.diff(demos.starts))
        rarity = _rarity([episode.setup for episode in demos.dataset.episodes]).repeat(np.diff(demos.starts))
        weights = np.where(apart, _APART_WEIGHT, 1) * (labelled * rarity)[rows]
        if not weights.any():
            raise InputError(f"{demos.dataset.path}: all of its boxes are empty. Try --policy bc.")
        super().__init__(demos, np.repeat(rows, weights), augmentation, images=True)

    def __call__(self, draw: Draw) -> Arrays:
        """The batch is small, so each process makes all of it and keeps its share."""
        views, looks, backgrounds = (self._views(replace(draw, share=slice(None))) for _ in range(3))
        transplant(views, looks, draw.rng)
        scramble_background(views, backgrounds, draw.rng)
        changes = self.augmentation.draw(draw.rng, views.images.shape[:2])[draw.share]
        images, boxes = views.images[draw.share, None], views.boxes[draw.share, None]
        return {"images": changes.images(images), "boxes": changes.boxes(boxes)}

    def _views(self, draw: Draw) -> Views:
        rows, part = self.pick(draw)
        assert part
        return Views(part[rows], self.demos.labels[rows])


def _rarity(setups: list[Setup]) -> np.ndarray:
    """For each episode, a whole weight from 1 to 4 that grows as its rarest value falls short of an even share."""
    counts = Coverage.of_setups(setups).values
    shortfall = [max((len(setups) / len(counts[f]) / counts[f][v] for f, v in s.items()), default=1) for s in setups]
    return np.round(shortfall).clip(1, 4).astype(int)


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
