"""The frozen parts of a policy: training its detector, and running them over the demonstrations."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from stairwise.console import say, track
from stairwise.errors import InputError, listing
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


def require_boxes(corpus: Sequence[Demonstrations], known: Sequence[str], lender: str) -> None:
    """Refuse episodes whose target has no boxes of its own, and none from a lent detector that has only `known`."""
    signature = corpus[0].signature
    if not (strangers := [name for name in signature.targets if name not in known]):
        return
    lacks = f"The detector of {lender} does not know {listing(strangers)}"
    for demos in corpus:
        firsts = demos.starts[:-1]
        boxed = np.logical_or.reduceat(demos.role_labels()[1][:, signature.has_boxes, 0].any(1), firsts)
        unknown = np.isin(signature.objects, strangers)[demos.roles(firsts)[:, 0]]
        if lost := [demos.dataset.episodes[i].number for i in np.flatnonzero(unknown & ~boxed)]:
            raise InputError(
                f"{demos.dataset.path}: these episodes have no boxes for their target: {listing(lost)}. {lacks}. "
                "Label them with `stairwise label`, or leave out --detector-from."
            )
    say(f"{lacks}. To act on that, the policy must be given its box, as by --detector.")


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
    if model.detector:
        vision, roles = model.architecture.vision, demos.roles(np.arange(len(demos.actions)))
        boxes, trusted = demos.role_labels()
        trusted &= from_labels or bool(vision and vision.mark)
        demos.observed["boxes"] = boxes
    if model.frozen:
        weights = hashlib.sha256(b"".join(w.cpu().numpy().tobytes() for w in model.frozen.state_dict().values()))
        name, width = (weights.hexdigest(), str(model.device)), len(model.signature.cameras) * model.frozen.features
        features = demos.observed["features"] = np.empty((len(demos.actions), width), np.float32)
    for part in demos.footage.parts():
        if model.detector and len(rows := part.rows[~trusted[part.rows].all((1, 2))]):
            detected = _in_batches(model.boxes, model.device, rows, part, roles)
            boxes[rows] = np.where(trusted[rows, ..., None], boxes[rows], detected)
        if model.frozen:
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
