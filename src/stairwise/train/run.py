"""From datasets to a checkpoint."""

import re
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from stairwise.console import say
from stairwise.data.dataset import Dataset
from stairwise.data.sources import Source
from stairwise.design import Coverage
from stairwise.errors import InputError, listing
from stairwise.jobs import output_folder
from stairwise.policy.card import CARD, Card, read_card
from stairwise.policy.checkpoint import load_model, save_checkpoint
from stairwise.policy.limits import measure_limits
from stairwise.policy.model import Model
from stairwise.policy.text import TextEncoder
from stairwise.policy.views import VIEWS, first_views, save_views
from stairwise.train.cluster import Cluster
from stairwise.train.corpus import open_corpus, with_targets
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.loop import RESUME
from stairwise.train.options import TrainOptions
from stairwise.train.perception import require_boxes
from stairwise.train.recipe import Recipe, choose_recipe
from stairwise.train.signature import check_fit, continued, signature_of, with_detector_of
from stairwise.train.stages import run_stages
from stairwise.train.validation import Validation, validate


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
    if options.target and options.target not in (targets := model.signature.targets):
        raise InputError(f"--target {options.target} has no effect: this policy's targets are {listing(targets)}.")
    if recipe.preset.optimisation.batch < cluster.size:
        raise InputError(f"--batch is shared by {cluster.size} processes, so it must be at least that.")
    for dataset in (*own[1:], *prior):
        check_fit(dataset, model.signature, str(own[0].path))
    own, prior = ([with_targets(d, model.signature.targets, options.skip_broken) for d in ds] for ds in (own, prior))
    corpus = [Demonstrations(dataset, model.signature, options.trim_idle, dataset is own[0]) for dataset in own + prior]
    if options.detector_from:
        require_boxes(corpus, read_card(options.detector_from).signature.objects, str(options.detector_from))
    # Where and how fast a run goes does not make it another run.
    settings = replace(options, prior=(), compile=None, device=None)
    content = [[demos.actions.sum(dtype=float), demos.starts[-1], demos.labels.sum(dtype=float)] for demos in corpus]
    job = ["train", settings, model.signature, model.architecture, content]
    inputs = [dataset.path for dataset in own + prior] + [
        path for path in (options.init, options.detector_from) if path
    ]
    with output_folder(out, job, marker=CARD, force=force, sources=inputs) if cluster.leads else nullcontext():
        cluster.agree(0)
        _announce(recipe, options, corpus[: len(own)], cluster)
        try:
            fitted = run_stages(model, corpus[: len(own)], corpus[len(own) :], recipe, options, out, cluster)
        except (MemoryError, RuntimeError) as error:
            # PyTorch has a type for this only on CUDA.
            if not (isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error))):
                raise
            batch = recipe.preset.optimisation.batch
            raise InputError(f"Memory ran out with a batch of {batch:,}. Pass a lower --batch, with --force.") from None
        validation = None if fitted.diverged else validate(model, corpus[0])
        losses = fitted.first_loss, fitted.last_loss
        result = TrainResult(
            recipe.name, recipe.size, str(cluster.device), fitted.steps, fitted.seconds, *losses, validation
        )
        if cluster.leads:
            save_views(first_views(own, model.signature.cameras), out / VIEWS)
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
    if lender := options.detector_from and load_model(options.detector_from):
        signature = with_detector_of(signature, lender.signature, str(options.detector_from))
    text = TextEncoder(architecture.vision.text) if architecture.vision and architecture.vision.text else None
    model = Model(signature, architecture, text, download=weights is None or architecture.pretrained_detector)
    if weights:
        model.load_encoder(weights, str(options.encoder))
    if lender and lender.detector and model.detector:
        places = {name: place for place, name in enumerate(lender.signature.objects)}
        model.detector.take_from(lender.detector, [places.get(name) for name in signature.objects])
    return model


def _announce(recipe: Recipe, options: TrainOptions, own: Sequence[Demonstrations], cluster: Cluster) -> None:
    length = f"{options.minutes:g} minutes" if options.minutes else f"{recipe.steps:,} steps"
    episodes, idle = sum(len(demos.training) for demos in own), sum(demos.idle_frames for demos in own)
    where = f"{cluster.device.type}" + (f" in {cluster.size} processes" if cluster.size > 1 else "")
    say(f"Training {recipe.name} ({recipe.size}) for {length} on {where}, from {episodes:,} episodes.")
    if idle:
        say(f"Left out {idle:,} idle frames at the starts of episodes. --no-trim-idle keeps them.")


def _card(model: Model, own: Sequence[Demonstrations], result: TrainResult) -> Card:
    mask = model.network.mask
    return Card(
        preset=result.policy,
        size=result.size,
        signature=model.signature,
        architecture=model.architecture,
        trained_on=Coverage.of_setups(d.dataset.episodes[i].setup for d in own for i in d.training).steps,
        attention=mask.attention() if mask else {},
        training=asdict(result),
        limits=measure_limits([demos.dataset for demos in own]),
    )
