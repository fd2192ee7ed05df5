"""What a user can ask of a training run."""

import math
from dataclasses import dataclass
from typing import Literal

from stairwise.errors import InputError


@dataclass(frozen=True)
class TrainOptions:
    """Anything left as None is chosen from the dataset and the hardware.

    Attributes:
        policy: a preset's name.
        mask: add TransMASK, with rows of this kind.
        steps: of the policy's training. A detector gets steps in proportion.
        minutes: of training, a detector's included.
        cameras: the cameras to use, by key or by short name.
        skip_broken: drop cameras with no files and broken episodes, instead of stopping.
    """

    policy: str | None = None
    size: str | None = None
    mask: Literal["softmax", "sparsemax"] | None = None
    steps: int | None = None
    minutes: float | None = None
    cameras: tuple[str, ...] | None = None
    skip_broken: bool = False
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise InputError("Give the run's length as --steps or as --minutes, not both.")
        for name in ("steps", "minutes"):
            if (length := getattr(self, name)) is not None and not 0 < length < math.inf:
                raise InputError(f"--{name} must be above zero, not {length}.")
