"""From a dataset to a checkpoint."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from stairwise.console import say
from stairwise.data.checks import usable
from stairwise.data.sources import Source, camera_keys, open_dataset
from stairwise.design import Coverage
from stairwise.errors import choose
from stairwise.jobs import output_folder
from stairwise.policy.card import CARD, Card
from stairwise.policy.checkpoint import save_checkpoint
from stairwise.policy.devices import pick_device
from stairwise.policy.network import Model
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.loop import Budget, fit, to_tensors
from stairwise.train.options import TrainOptions
from stairwise.train.presets import PRESETS, Preset
from stairwise.train.sampling import DetectorSampler, PolicySampler
from stairwise.train.signature import labelled_objects, signature_of
from stairwise.train.validation import Validation, split_episodes, validate

_DETECTOR_SHARE = 0.75
_CALIBRATION_ROWS = 20_000


@dataclass(frozen=True)
class TrainResult:
    policy: str
    size: str
    device: str
    steps: int
    seconds: float
    first_loss: float
    last_loss: float
    validation: Validation | None


def train(source: Source, out: str | Path, options: TrainOptions | None = None, *, force: bool = False) -> TrainResult:
    """Train a policy on a dataset, and write its checkpoint to the folder `out`."""
    options, out = options or TrainOptions(), Path(out)
    device = pick_device(options.device)
    dataset = open_dataset(source)
    cameras = options.cameras and camera_keys(dataset, options.cameras)
    name = options.policy or ("objects" if labelled_objects(dataset) else "bc")
    size = options.size or "small"
    preset = choose(choose(PRESETS, name, "policy"), size, "size")
    dataset = usable(dataset, skip_broken=options.skip_broken, cameras=cameras)
    signature = signature_of(dataset, preset)
    architecture = preset.architecture.model_copy(update={"mask": options.mask})
    with output_folder(out, ["train", options], marker=CARD, force=force, sources=[dataset.path]):
        torch.manual_seed(options.seed)
        model = Model(signature, architecture).place(device)
        demos = Demonstrations(dataset, signature)
        training, held_out = split_episodes(len(dataset.episodes))
        rows = demos.rows_of(training)
        say(f"Training {name} ({size}) on {len(training):,} episodes, {len(rows):,} frames, on {device}.")
        if demos.footage:
            demos.footage.part(0)
        began = time.monotonic()
        _train_detector(model, demos, rows, preset, options)
        _perceive(model, demos)
        sampler = PolicySampler(demos, rows, architecture, preset.augmentation, preset.box_noise)
        model.network.calibrate(to_tensors(sampler.gather(rows[:: -(-len(rows) // _CALIBRATION_ROWS)], None), device))
        left = options.minutes and max(60 * options.minutes - (time.monotonic() - began), 1e-3)
        budget = Budget(seconds=left) if left else Budget(options.steps or preset.steps)
        fitted = fit(model.network, sampler, budget, preset.optimisation, seed=options.seed, title=f"Training {name}")
        seconds = time.monotonic() - began
        validation = validate(model.network, sampler, held_out, architecture.execute) if len(held_out) else None
        result = TrainResult(name, size, str(device), seconds=seconds, validation=validation, **asdict(fitted))
        mask = model.network.mask
        card = Card(
            preset=name,
            size=size,
            signature=signature,
            architecture=architecture,
            trained_on=Coverage.of_setups(dataset.episodes[i].setup for i in training).steps,
            attention=mask.attention(model.network.names) if mask else {},
            training=asdict(result),
        )
        save_checkpoint(model, card, out)
    return result


def _train_detector(
    model: Model, demos: Demonstrations, rows: np.ndarray, preset: Preset, options: TrainOptions
) -> None:
    recipe = preset.detector
    if model.detector and recipe:
        steps = -(-recipe.steps * (options.steps or preset.steps) // preset.steps)
        budget = Budget(seconds=60 * options.minutes * _DETECTOR_SHARE) if options.minutes else Budget(steps)
        sampler = DetectorSampler(demos, rows, recipe.augmentation)
        fit(model.detector, sampler, budget, recipe.optimisation, seed=options.seed, title="Training the detector")


@torch.no_grad()
def _perceive(model: Model, demos: Demonstrations) -> None:
    """Run the frozen parts over every frame. The policy learns from what they see, faults included."""
    if not (model.detector and demos.footage):
        return
    device = next(model.eval().parameters()).device
    for part in demos.footage.parts():
        for rows in np.array_split(part.rows, -(-len(part.rows) // 32)):
            for key, seen in model.perceive(torch.from_numpy(part[rows]).to(device)).items():
                if key not in demos.observed:
                    demos.observed[key] = np.zeros((len(demos.actions), *seen.shape[1:]), np.float32)
                demos.observed[key][rows] = seen.float().cpu().numpy()
