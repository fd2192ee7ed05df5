"""What a user can ask of a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from stairwise.data.sources import Source
from stairwise.errors import InputError, choose
from stairwise.policy.spec import MaskRows

_HEADS = ("regression", "diffusion")
_MOST = {"steps": 10**9, "detector_steps": 10**9, "batch": 10**5}
_MOST |= {"history": 64, "horizon": 512, "execute": 512, "pixels": 4096}
_BELOW = {"minutes": 10**6, "prior_share": 1, "rate": 1000}


@dataclass(frozen=True)
class TrainOptions:
    """Anything left as None is chosen from the dataset and the hardware.

    Attributes:
        policy: a preset's name.
        mask: add TransMASK, with rows of this kind.
        steps: of the policy's training. A detector gets steps in proportion, unless `detector_steps` is given.
        minutes: of training, a detector's included.
        cameras: those to use, by key or by short name. Empty means none.
        state: the columns that make up the state. Empty means that the network does not see it.
        rename: new names for cameras, by their old ones.
        target: the object to act on, for a dataset whose episodes name none.
        init: a checkpoint to fine-tune.
        prior: datasets that make up `prior_share` of each batch.
        encoder: a pre-trained timm model's name, or an R3M weights file.
        frozen: do not train the encoder; its features are computed once.
        head: "regression" or "diffusion".
        crops: add small pictures of the detected objects.
        detector: "small" or "pretrained". By default it is pre-trained for a real camera's images.
        detector_from: a checkpoint whose detector is used as it is. The policy can then act on its targets too.
        pixels: images are shrunk until their longer side is at most this.
        history, horizon, execute: observations seen, actions predicted, and actions carried out.
        compile: by default, long runs on CUDA are compiled.
        skip_broken: drop cameras with no files and broken episodes, instead of stopping.
    """

    policy: str | None = None
    size: str | None = None
    mask: str | None = None
    steps: int | None = None
    minutes: float | None = None
    cameras: Sequence[str] | None = None
    state: Sequence[str] | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    init: Path | None = None
    prior: Sequence[Source] = ()
    prior_share: float = 0.25
    encoder: str | None = None
    frozen: bool = False
    head: str | None = None
    crops: bool = False
    detector: str | None = None
    detector_steps: int | None = None
    detector_from: Path | None = None
    pixels: int | None = None
    history: int | None = None
    horizon: int | None = None
    execute: int | None = None
    batch: int | None = None
    rate: float | None = None
    trim_idle: bool = True
    compile: bool | None = None
    skip_broken: bool = False
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        if (self.steps, self.detector_steps) != (None, None) and self.minutes is not None:
            raise InputError("Give the run's length as --steps or as --minutes, not both.")
        if self.detector_from and (self.detector or self.detector_steps or self.pixels):
            raise InputError(
                "--detector-from takes a detector as it is. Leave out --pixels and other --detector options."
            )
        if self.mask is not None:
            choose(dict.fromkeys(get_args(MaskRows)), self.mask, "kind of mask rows")
        if self.head is not None:
            choose(dict.fromkeys(_HEADS), self.head, "head")
        if self.seed < 0:
            raise InputError(f"--seed must not be negative, as {self.seed} is.")
        for name, limit in (_MOST | _BELOW).items():
            value, whole = getattr(self, name), name in _MOST
            if value is not None and not (1 <= value <= limit if whole else 0 < value < limit):
                allowed = f"from 1 to {limit:,}" if whole else f"above 0 and below {limit:,}"
                raise InputError(f"--{name.replace('_', '-')} must be {allowed}, not {value}.")

    def reshapes(self) -> bool:
        """Whether any option changes the network's shape."""
        parts = (self.mask, self.encoder, self.frozen, self.head, self.crops, self.history, self.horizon, self.execute)
        return any((*parts, self.detector, self.detector_from, self.pixels)) or self.state is not None
