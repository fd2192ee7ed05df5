"""The frozen parts of a policy: training its detector, and running them over the demonstrations."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial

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
from stairwise.train.footage import Part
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
    if not demos.footage:
        return
    model.eval()
    if model.detector:
        vision, roles = model.architecture.vision, demos.roles(np.arange(len(demos.actions)))
        boxes = demos.observed["boxes"] = np.take_along_axis(demos.labels, roles[:, None, :, None], 2)
        trusted = is_known(boxes) & demos.labelled[:, None, None] & (from_labels or bool(vision and vision.mark))
        for part in demos.footage.parts():
            if len(rows := part.rows[~trusted[part.rows].all((1, 2))]):
                detected = _in_batches(model.boxes, model.device, rows, part, roles)
                boxes[rows] = np.where(trusted[rows, ..., None], boxes[rows], detected)
    if model.frozen:
        weights = hashlib.sha256(b"".join(w.cpu().numpy().tobytes() for w in model.frozen.state_dict().values()))
        name, width = (weights.hexdigest(), str(model.device)), len(model.signature.cameras) * model.frozen.features
        features = demos.observed["features"] = np.empty((len(demos.actions), width), np.float32)
        for part in demos.footage.parts():
            compute = partial(_in_batches, model.features, model.device, part.rows, part)
            features[part.rows] = part.frames.derived(name, compute)


def _in_batches(
    see: Callable[..., torch.Tensor], device: torch.device, rows: np.ndarray, *inputs: Part | np.ndarray
) -> np.ndarray:
    pieces, seen = np.array_split(rows, -(-len(rows) // _BATCH)), []
    for some in track(pieces, "Encoding frames", len(pieces)):
        with mixed_precision(device):
            seen.append(see(*(torch.from_numpy(own[some]).to(device) for own in inputs)).float().cpu().numpy())
    return np.concatenate(seen)
