"""From datasets to a checkpoint."""

import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from stairwise.console import say
from stairwise.data.dataset import Dataset
from stairwise.data.sources import Source
from stairwise.design import Coverage
from stairwise.errors import InputError
from stairwise.files import digest
from stairwise.jobs import output_folder
from stairwise.policy.card import CARD, Card, read_card
from stairwise.policy.checkpoint import load_model, save_checkpoint
from stairwise.policy.layers import to_tensors
from stairwise.policy.model import Model
from stairwise.policy.text import TextEncoder
from stairwise.train.cluster import Cluster
from stairwise.train.corpus import open_corpus
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.loop import RESUME, Budget, Fitted, Stage, fit
from stairwise.train.options import TrainOptions
from stairwise.train.perception import perceive, train_detector
from stairwise.train.recipe import Recipe, choose_recipe
from stairwise.train.sampling import Mixture, PolicySampler
from stairwise.train.signature import check_fit, continued, signature_of
from stairwise.train.validation import Validation, validate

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


def train(
    sources: Source | Sequence[Source], out: str | Path, options: TrainOptions | None = None, *, force: bool = False
) -> TrainResult:
    """Train a policy on one or more datasets, and write its checkpoint to the folder `out`. Resumes if cut short."""
    options, out = options or TrainOptions(), Path(out)
    cluster = Cluster(options.device)
    own, prior = open_corpus([sources] if isinstance(sources, str | Path | Dataset) else sources, options)
    recipe = choose_recipe(own[0], options, cluster.device, read_card(options.init) if options.init else None)
    model = _model(own + prior, recipe, options).place(cluster.device)
    for dataset in (*own[1:], *prior):
        check_fit(dataset, model.signature, str(own[0].path))
    corpus = [Demonstrations(dataset, model.signature, options.trim_idle, dataset is own[0]) for dataset in own + prior]
    content = [[demos.actions.sum(dtype=float), demos.starts[-1], demos.labels.sum(dtype=float)] for demos in corpus]
    job = [
        "train",
        replace(options, prior=(), compile=None, device=None),
        model.signature,
        model.architecture,
        digest(content),
    ]
    inputs = [dataset.path for dataset in own + prior] + ([options.init] if options.init else [])
    with output_folder(out, job, marker=CARD, force=force, sources=inputs) if cluster.leads else nullcontext():
        cluster.agree(0)
        _announce(recipe, options, corpus[: len(own)], cluster)
        fitted, sampler = _fit(model, corpus, len(own), recipe, options, partial(Stage, folder=out, cluster=cluster))
        validation = None if fitted.diverged else validate(model, sampler)
        losses = fitted.first_loss, fitted.last_loss
        result = TrainResult(
            recipe.name, recipe.size, str(cluster.device), fitted.steps, fitted.seconds, *losses, validation
        )
        if cluster.leads:
            save_checkpoint(model, _card(model, corpus[: len(own)], result), out)
        if fitted.diverged:
            raise InputError(
                f"The loss became NaN at step {fitted.steps + 1:,}, so training stopped. {out} holds the last good "
                "weights. Try again with a lower --rate and --force."
            )
        if cluster.leads:
            shutil.rmtree(out / RESUME, ignore_errors=True)
    return result


def _model(datasets: Sequence[Dataset], recipe: Recipe, options: TrainOptions) -> Model:
    torch.manual_seed(options.seed)
    if options.init:
        model = load_model(options.init)
        model.signature = continued(model.signature, datasets, recipe.preset, options.target, str(options.init))
        return model
    architecture, weights = recipe.preset.architecture, recipe.encoder_weights
    signature = signature_of(datasets, recipe.preset, options.state, options.target)
    text = TextEncoder(architecture.vision.text) if architecture.vision and architecture.vision.text else None
    model = Model(signature, architecture, text, download=weights is None)
    if weights:
        model.load_encoder(weights, str(options.encoder))
    return model


def _announce(recipe: Recipe, options: TrainOptions, own: Sequence[Demonstrations], cluster: Cluster) -> None:
    length = f"{options.minutes:g} minutes" if options.minutes else f"{recipe.steps:,} steps"
    episodes, idle = sum(len(demos.training) for demos in own), sum(demos.idle_frames for demos in own)
    where = f"{cluster.device.type}" + (f" in {cluster.size} processes" if cluster.size > 1 else "")
    say(f"Training {recipe.name} ({recipe.size}) for {length} on {where}, from {episodes:,} episodes.")
    if idle:
        say(f"Left out {idle:,} idle frames at the starts of episodes. --no-trim-idle keeps them.")


def _fit(
    model: Model, corpus: list[Demonstrations], own: int, recipe: Recipe, options: TrainOptions, stage: "partial[Stage]"
) -> tuple[Fitted, PolicySampler]:
    """Train the detector, if there is one, and then the network. The first `own` of the corpus are in-domain."""
    preset, seconds, spent = recipe.preset, options.minutes and 60 * options.minutes, 0.0
    stage = partial(stage, seed=options.seed, compile=options.compile)
    for demos in corpus:
        if demos.footage:
            demos.footage.part(0)  # Decoding is not counted as training.
    if model.detector:
        steps = -(-preset.detector.steps * recipe.steps // preset.steps)
        share = 0.3 if model.architecture.needs_pixels else 0.75
        budget = Budget(seconds=seconds * share) if seconds else Budget(steps)
        spent += train_detector(
            model, corpus, preset.detector.augmentation, stage("detector", budget, preset.detector.optimisation)
        )
    began = time.monotonic()
    for demos in corpus:
        perceive(model, demos)
    spent += time.monotonic() - began
    samplers = [
        PolicySampler(demos, demos.training_rows, model, preset.augmentation, preset.box_noise) for demos in corpus
    ]
    weights = np.array([len(sampler.rows) for sampler in samplers], float)
    if len(corpus) > own:
        weights[:own] *= (1 - options.prior_share) / weights[:own].sum()
        weights[own:] *= options.prior_share / weights[own:].sum()
    counts = (weights / weights.sum() * min(_CALIBRATION_ROWS, sum(len(s.rows) for s in samplers))).round().astype(int)
    parts = [
        s.gather(s.rows[np.linspace(0, len(s.rows) - 1, n).astype(int)]) for s, n in zip(samplers, counts, strict=True)
    ]
    model.network.calibrate(
        to_tensors({key: np.concatenate([p[key] for p in parts]) for key in parts[0]}, model.device)
    )
    held_out = PolicySampler(corpus[0], corpus[0].held_out_rows, model)
    budget = Budget(seconds=max(seconds - spent, seconds / 10)) if seconds else Budget(recipe.steps)
    policy = stage("policy", budget, preset.optimisation)
    fitted = fit(model.network, Mixture(samplers, weights), policy, held_out if len(held_out.rows) else None)
    return replace(fitted, seconds=fitted.seconds + spent), held_out


def _card(model: Model, own: Sequence[Demonstrations], result: TrainResult) -> Card:
    mask = model.network.mask
    return Card(
        preset=result.policy,
        size=result.size,
        signature=model.signature,
        architecture=model.architecture,
        trained_on=Coverage.of_setups(d.dataset.episodes[i].setup for d in own for i in d.training).steps,
        attention=mask.attention(model.network.names) if mask else {},
        training=asdict(result),
    )
