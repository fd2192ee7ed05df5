"""Settling what to train, from the user's options, the dataset and the hardware."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from stairwise.console import say
from stairwise.data.dataset import SIMULATED_ROBOT, Dataset
from stairwise.errors import InputError, choose
from stairwise.policy.card import Card, read_card
from stairwise.policy.r3m import read_r3m
from stairwise.policy.spec import Head
from stairwise.train.options import TrainOptions
from stairwise.train.presets import FROM_STATE, PRESETS, SMALL_DIFFUSION, Preset
from stairwise.train.signature import labelled_objects

_USUAL_FRAMES = 10_000
_PRETRAINED_PIXELS = 224
_TINY_PIXELS = 256


@dataclass(frozen=True)
class Recipe:
    """
    Attributes:
        steps: of the policy's training, unless the run's length is given in minutes.
        encoder_weights: from the user's own file.
    """

    name: str
    size: str
    preset: Preset
    steps: int
    encoder_weights: dict[str, Tensor] | None = None


def choose_recipe(dataset: Dataset, options: TrainOptions, device: torch.device, start: Card | None) -> Recipe:
    """`start` is the checkpoint to fine-tune, which then decides the architecture."""
    name = options.policy or (start and start.preset) or ("objects" if labelled_objects(dataset) else "diffusion")
    size = options.size or (start and start.size) or ("full" if device.type == "cuda" else "small")
    sizes = FROM_STATE if name == "diffusion" and not dataset.cameras else choose(PRESETS, name, "policy")
    preset, weights = choose(sizes, size, "size"), None
    if start:
        if (name, size) != (start.preset, start.size) or options.reshapes():
            kept = f"{options.init} is a {start.size} {start.preset}, and --init keeps its shape"
            raise InputError(f"{kept}. Leave out the options that change it.")
        preset = replace(preset, architecture=start.architecture)
    else:
        preset, weights = _with_encoder(_with_parts(preset, options, dataset.fps), options, name)
        preset = replace(preset, pixels=options.pixels or preset.pixels)
        if options.detector_from:
            preset = preset.having(
                pretrained_detector=read_card(options.detector_from).architecture.pretrained_detector
            )
        elif preset.architecture.needs_boxes:
            preset = preset.having(pretrained_detector=is_pretrained(options.detector, dataset))
    settings, vision = preset.optimisation, preset.architecture.vision
    if vision and vision.pretrained:
        settings = replace(settings, rate=min(settings.rate, 1e-3), pretrained_rate=0.1)
    settings = replace(settings, batch=options.batch or settings.batch, rate=options.rate or settings.rate)
    # More data takes longer to learn, though far from in proportion.
    longer = min(max(round((dataset.frames / _USUAL_FRAMES) ** 0.5), 1), 4) if size == "small" else 1
    return Recipe(name, size, replace(preset, optimisation=settings), options.steps or preset.steps * longer, weights)


def is_pretrained(detector: str | None, dataset: Dataset) -> bool:
    """Whether a detector of this kind is. Left to choose, it is for a real camera's images, unless they are tiny."""
    if detector:
        return choose({"small": False, "pretrained": True}, detector, "kind of detector")
    # Loose videos state no size.
    tiny = all(0 < max(size) <= _TINY_PIXELS for size in dataset.cameras.values())
    return dataset.robot != SIMULATED_ROBOT and not tiny


def _with_parts(preset: Preset, options: TrainOptions, fps: float | None) -> Preset:
    own = preset.architecture
    stretch = max(round(fps / preset.fps), 1) if fps and preset.fps else 1
    horizon = options.horizon or max(own.horizon * stretch, options.execute or 0)
    execute = options.execute or min(own.execute * stretch, horizon)
    if execute > horizon:
        raise InputError(f"--execute {execute} is more than the --horizon of {horizon}.")
    head = own.head
    if options.head and (diffusion := options.head == "diffusion") != bool(head.diffusion):
        head = SMALL_DIFFUSION if diffusion else Head()
    return preset.having(
        history=options.history or own.history,
        horizon=horizon,
        execute=execute,
        mask=options.mask,
        crops=options.crops,
        state=own.state if options.state is None else bool(options.state),
        head=head,
    )


def _with_encoder(preset: Preset, options: TrainOptions, name: str) -> tuple[Preset, dict[str, Tensor] | None]:
    vision = preset.architecture.vision
    if not (options.encoder or options.frozen):
        return preset, None
    if vision is None:
        raise InputError(f"Here {name} has no image encoder for --encoder or --frozen. Use a policy that sees pixels.")
    if options.frozen and (vision.mark or vision.text):
        raise InputError(f"{name} must train its encoder to follow the instruction, so it cannot be --frozen.")
    if not options.encoder:
        raise InputError("--frozen needs a pre-trained --encoder, such as resnet18.a1_in1k.")
    file = Path(options.encoder)
    is_file = file.is_file() or file.suffix in (".pt", ".pth", ".safetensors")
    encoder, weights = read_r3m(file) if is_file else (options.encoder, None)
    if vision.goal and options.frozen:
        say("A frozen encoder takes no goal image, as in the paper's R3M baseline.")
    preset = preset.seeing(
        encoder=encoder,
        pretrained=True,
        keypoints=False,
        stride=1,
        frozen=options.frozen,
        goal=vision.goal and not options.frozen,
    )
    return replace(preset, pixels=_PRETRAINED_PIXELS, square=True), weights
