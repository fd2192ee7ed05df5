"""Training batches. Each is a function of its random stream alone, which makes resuming exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from stairwise.data.boxes import is_seen
from stairwise.design import Coverage, Setup
from stairwise.train.augment import Augmentation
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.footage import Part
from stairwise.train.recombine import Views, scramble_background, stand_apart, transplant

if TYPE_CHECKING:
    from stairwise.policy.model import Model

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


Sample = Callable[[Draw], Arrays]


class Mixture:
    """Draws each sample of a batch from one of several samplers, by weight."""

    def __init__(self, samplers: Sequence[Sample], weights: Sequence[float] | np.ndarray) -> None:
        self._samplers, self._shares = samplers, np.divide(weights, np.sum(weights))

    def __call__(self, draw: Draw) -> Arrays:
        if len(self._samplers) == 1:
            return self._samplers[0](draw)
        low, high, _ = draw.share.indices(draw.size)
        parts = []
        for sampler, size in zip(self._samplers, draw.rng.multinomial(draw.size, self._shares).tolist(), strict=True):
            if size:
                parts.append(sampler(replace(draw, size=size, share=slice(max(low, 0), max(high, 0)))))
            low, high = low - size, high - size
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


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
    So frames in which an episode's objects all stand apart are drawn more often, as are rarely shown values.
    """

    def __init__(self, demos: Demonstrations, augmentation: Augmentation) -> None:
        rows = demos.training_rows[demos.labelled[demos.training_rows]]
        free = np.concatenate([stand_apart(some).sum(-1).max(-1) for some in np.array_split(demos.labels, 256)])
        present = np.maximum.reduceat(is_seen(demos.labels).sum(-1).max(-1), demos.starts[:-1])
        apart = (free == present.repeat(np.diff(demos.starts)))[rows]
        rarity = _rarity([episode.setup for episode in demos.dataset.episodes]).repeat(np.diff(demos.starts))
        super().__init__(
            demos, rows.repeat(np.where(apart, _APART_WEIGHT, 1) * rarity[rows]), augmentation, images=True
        )

    def __call__(self, draw: Draw) -> Arrays:
        return detector_batch(self._views, self.augmentation, draw)

    def _views(self, draw: Draw) -> Views:
        rows, part = self.pick(draw)
        assert part
        cameras = self.demos.signature.has_boxes
        return Views(*(array.compress(cameras, 1) for array in (part[rows], self.demos.labels[rows])))


def detector_batch(pick: Callable[[Draw], Views], augmentation: Augmentation, draw: Draw) -> Arrays:
    """The batch is small, so each process makes all of it and keeps its share."""
    views, looks, backgrounds = (pick(replace(draw, share=slice(None))) for _ in range(3))
    transplant(views, looks, draw.rng)
    scramble_background(views, backgrounds, draw.rng)
    changes = augmentation.draw(draw.rng, views.images.shape[:2])[draw.share]
    images, boxes = views.images[draw.share, None], views.boxes[draw.share, None]
    return {"images": changes.images(images), "boxes": changes.boxes(boxes)}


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
        model: "Model",
        augmentation: Augmentation | None = None,
        box_noise: BoxNoise | None = None,
    ) -> None:
        architecture = model.architecture
        super().__init__(demos, rows, augmentation or Augmentation(), images=architecture.needs_pixels)
        self._box_noise, self._diffusion = box_noise or BoxNoise(), architecture.head.diffusion
        self._has_goal = bool(architecture.vision and architecture.vision.goal)
        self._texts = np.stack([model.text.embed(text) for text in demos.texts]) if model.text else None
        # A running policy sees one observation a chunk, so that is how far apart its history is.
        self._past = architecture.execute * np.arange(1 - architecture.history, 1)
        self._future = np.arange(architecture.horizon)

    def __call__(self, draw: Draw) -> Arrays:
        rng, share = draw.rng, draw.share
        batch = self.gather(*self.pick(draw), goals=rng.random(draw.size)[share])
        if self.augmentation != Augmentation() and self.demos.signature.cameras:
            changes = self.augmentation.draw(rng, (draw.size, len(self.demos.signature.cameras)))[share]
            for key in batch.keys() & {"images", "goal"}:
                changes.images(batch[key])
            if "boxes" in batch:
                batch["boxes"] = changes.boxes(batch["boxes"])
        if "boxes" in batch:
            batch["boxes"] = self._box_noise.apply(batch["boxes"], draw)
        if self._diffusion:
            shape = (draw.size, self._diffusion.draws)
            batch["times"] = rng.integers(self._diffusion.train_steps, size=shape)[share]
            batch["noise"] = rng.standard_normal((*shape, *batch["actions"].shape[1:]), np.float32)[share]
        return batch

    def gather(self, rows: np.ndarray, part: Part | None = None, goals: np.ndarray | float = 1.0) -> Arrays:
        """The samples at `rows`, unchanged. History is padded with an episode's first frame, actions with its last.

        Args:
            goals: where each goal image lies among the episode's later frames, from 0 to 1.
        """
        demos = self.demos
        first, last = demos.bounds(rows)
        past = np.maximum(rows[:, None] + self._past, first[:, None])
        batch = {key: values[past] for key, values in demos.observed.items()}
        batch["actions"] = demos.actions[np.minimum(rows[:, None] + self._future, last[:, None])]
        if self._texts is not None:
            batch["text"] = self._texts[demos.text_of[rows, None]]
        if part:
            batch["images"] = part[past]
        if part and self._has_goal:
            batch["goal"] = part[(rows + np.ceil(goals * (last - rows)).astype(int))[:, None]]
        return batch
