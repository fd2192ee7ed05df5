"""The stages of a run: the detector, then what the frozen parts see, then the network."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from stairwise.console import duration, say
from stairwise.policy.layers import to_tensors
from stairwise.policy.mask import LeanMask
from stairwise.policy.model import Model
from stairwise.train.cluster import Cluster
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.loop import Budget, Fitted, Stage, fit
from stairwise.train.options import TrainOptions
from stairwise.train.perception import perceive, train_detector
from stairwise.train.pruning import fit_lean
from stairwise.train.recipe import Recipe
from stairwise.train.sampling import Mixture, PolicySampler

_CALIBRATION_ROWS = 20_000


def run_stages(
    model: Model,
    own: Sequence[Demonstrations],
    prior: Sequence[Demonstrations],
    recipe: Recipe,
    options: TrainOptions,
    folder: Path,
    cluster: Cluster,
) -> Fitted:
    """Returns the network's figures, with the seconds of all the stages."""
    preset, corpus = recipe.preset, [*own, *prior]
    stage = partial(Stage, folder=folder, cluster=cluster, seed=options.seed, compile=options.compile)
    seconds, spent = options.minutes and 60 * options.minutes, 0.0
    for demos in corpus:
        if demos.footage:
            demos.footage.part(0)  # Decoding is not counted as training.
    if model.detector and not options.detector_from:
        detector, share = preset.detector, 0.3 if model.architecture.needs_pixels else 0.75
        steps = options.detector_steps or -(-detector.steps * recipe.steps // preset.steps)
        budget = Budget(seconds=seconds * share) if seconds else Budget(steps)
        length = duration(seconds * share) if seconds else f"{steps:,} steps"
        say(f"Its detector comes first, for {length}. The policy's own training follows.")
        spent += train_detector(model, corpus, detector.augmentation, stage("detector", budget, detector.optimisation))
    began = time.monotonic()
    for demos in corpus:
        perceive(model, demos, from_labels=bool(options.detector_from))
    spent += time.monotonic() - began
    samplers = [PolicySampler(d, d.training_rows, model, preset.augmentation, preset.box_noise) for d in corpus]
    shares = np.append(_by_size(own) * (1 - options.prior_share * bool(prior)), _by_size(prior) * options.prior_share)
    _calibrate(model, samplers, shares)
    held_out = PolicySampler(own[0], own[0].held_out_rows, model) if len(own[0].held_out) else None
    budget = Budget(seconds=max(seconds - spent, seconds / 10)) if seconds else Budget(recipe.steps)
    policy, sample = stage("policy", budget, preset.optimisation), Mixture(samplers, shares)
    if isinstance(model.network.mask, LeanMask) and not options.init:
        fitted = fit_lean(model.network, sample, policy, held_out)
    else:
        fitted = fit(model.network, sample, policy, held_out)
    return replace(fitted, seconds=fitted.seconds + spent)


def _by_size(datasets: Sequence[Demonstrations]) -> np.ndarray:
    sizes = np.array([len(demos.training_rows) for demos in datasets])
    return sizes / sizes.sum()


def _calibrate(model: Model, samplers: Sequence[PolicySampler], shares: np.ndarray) -> None:
    """Give the network its statistics, from rows spread evenly over each dataset in its share of the batches."""
    total = min(_CALIBRATION_ROWS, sum(len(sampler.rows) for sampler in samplers))
    parts = [
        sampler.gather(sampler.rows[np.linspace(0, len(sampler.rows) - 1, round(share * total)).astype(int)])
        for sampler, share in zip(samplers, shares, strict=True)
    ]
    batch = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    model.network.calibrate(to_tensors(batch, model.device))
