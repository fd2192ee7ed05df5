"""The frozen parts of a policy: training its detector, and running them over the demonstrations."""

from collections.abc import Sequence

import numpy as np
import torch

from stairwise.console import track
from stairwise.data.boxes import is_known
from stairwise.errors import InputError
from stairwise.policy.detector import HeatmapDetector
from stairwise.policy.devices import mixed_precision
from stairwise.policy.model import Model
from stairwise.train.augment import Augmentation
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.loop import Stage, fit
from stairwise.train.sampling import DetectorSampler, Mixture, Sample

_BATCH = 32


def train_detector(model: Model, corpus: Sequence[Demonstrations], augmentation: Augmentation, stage: Stage) -> float:
    """Train on every episode that has boxes. Returns the seconds that it took."""
    assert model.detector
    samplers = [DetectorSampler(demos, augmentation) for demos in corpus if demos.labelled[demos.training_rows].any()]
    if not samplers:
        raise InputError(f"{corpus[0].dataset.path}: all of its boxes are empty. Try --policy diffusion.")
    return fit_detector(model.detector, Mixture(samplers, [len(sampler.rows) for sampler in samplers]), stage)


def fit_detector(detector: HeatmapDetector, sample: Sample, stage: Stage) -> float:
    fitted = fit(detector, sample, stage)
    if fitted.diverged:
        raise InputError(
            f"The detector's loss became NaN at step {fitted.steps:,}. Check the boxes, or try another --seed."
        )
    return fitted.seconds


@torch.no_grad()
def perceive(model: Model, demos: Demonstrations) -> None:
    """Add to `demos.observed` what the frozen parts see. A policy learns from that, faults included."""
    if not (demos.footage and (model.detector or model.frozen)):
        return
    model.eval()
    for part in demos.footage.parts():
        pieces = np.array_split(part.rows, -(-len(part.rows) // _BATCH))
        for rows in track(pieces, "Encoding frames", len(pieces)):
            images, roles = (torch.from_numpy(array).to(model.device) for array in (part[rows], demos.roles(rows)))
            with mixed_precision(model.device):
                seen = model.perceive(images, roles)
            for key, values in seen.items():
                if key not in demos.observed:
                    demos.observed[key] = np.zeros((len(demos.actions), *values.shape[1:]), np.float32)
                demos.observed[key][rows] = values.float().cpu().numpy()
    vision = model.architecture.vision
    if vision and vision.mark:
        # A marked policy must follow any detector's box, so it learns from the true ones, with noise added.
        rows = np.flatnonzero(demos.labelled)
        true = np.take_along_axis(demos.labels[rows], demos.roles(rows)[:, None, :, None], 2)
        demos.observed["boxes"][rows] = np.where(is_known(true)[..., None], true, demos.observed["boxes"][rows])
