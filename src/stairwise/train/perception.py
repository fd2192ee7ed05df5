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
def perceive(model: Model, demos: Demonstrations, from_labels: bool = False) -> None:
    """Add to `demos.observed` what the frozen parts see. A policy learns from that, faults included.

    Args:
        from_labels: take the dataset's own boxes where it has them, as for a detector that may not know its objects.
            A marked policy must follow any detector's box, so it always does.
    """
    if not (demos.footage and (model.detector or model.frozen)):
        return
    model.eval()
    vision, everything = model.architecture.vision, np.arange(len(demos.actions))
    true = np.take_along_axis(demos.labels, demos.roles(everything)[:, None, :, None], 2)
    trusted = is_known(true) & demos.labelled[:, None, None] & (from_labels or bool(vision and vision.mark))
    if model.detector:
        demos.observed["boxes"] = true.copy()
    for part in demos.footage.parts():
        needed = part.rows if model.frozen else part.rows[~trusted[part.rows].all((1, 2))]
        pieces = np.array_split(needed, -(-len(needed) // _BATCH)) if len(needed) else []
        for rows in track(pieces, "Encoding frames", len(pieces)):
            images, roles = (torch.from_numpy(array).to(model.device) for array in (part[rows], demos.roles(rows)))
            with mixed_precision(model.device):
                seen = model.perceive(images, roles)
            for key, values in seen.items():
                if key not in demos.observed:
                    demos.observed[key] = np.zeros((len(demos.actions), *values.shape[1:]), np.float32)
                demos.observed[key][rows] = values.float().cpu().numpy()
    if model.detector:
        demos.observed["boxes"][trusted] = true[trusted]
