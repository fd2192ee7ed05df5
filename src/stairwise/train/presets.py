"""Each policy as a choice of parts and training settings, in a small and a full size."""

from dataclasses import dataclass, field, replace

from stairwise.policy.spec import Architecture, Vision
from stairwise.train.augment import Augmentation
from stairwise.train.loop import Optimisation
from stairwise.train.sampling import BoxNoise


@dataclass(frozen=True)
class DetectorRecipe:
    steps: int = 4000
    optimisation: Optimisation = field(default_factory=lambda: Optimisation(batch=16, rate=3e-3))
    augmentation: Augmentation = field(
        default_factory=lambda: Augmentation(
            shift=0.12, zoom=(0.8, 1.2), brightness=0.12, contrast=0.3, saturation=0.2, hue=0.03, mixing=0.03
        )
    )


@dataclass(frozen=True)
class Preset:
    """
    Attributes:
        pixels: images are shrunk until their longer side is at most this.
        steps: the run's length when none is asked for.
    """

    architecture: Architecture
    optimisation: Optimisation
    steps: int
    pixels: int = 96
    augmentation: Augmentation = field(default_factory=Augmentation)
    box_noise: BoxNoise = field(default_factory=BoxNoise)
    detector: DetectorRecipe | None = None


_BC = Preset(
    Architecture(vision=Vision()),
    Optimisation(batch=32, rate=2e-3),
    steps=4000,
    augmentation=Augmentation(shift=0.05, brightness=0.1, contrast=0.2, saturation=0.3, hue=0.03, mixing=0.03),
)
_OBJECTS = Preset(
    Architecture(boxes=True),
    Optimisation(batch=256, rate=2e-3),
    steps=4000,
    pixels=128,
    box_noise=BoxNoise(jitter=0.004, dropped=0.03, misplaced=0.1),
    detector=DetectorRecipe(),
)

PRESETS: dict[str, dict[str, Preset]] = {
    "bc": {"small": _BC, "full": replace(_BC, steps=50_000, pixels=128)},
    "objects": {"small": _OBJECTS, "full": replace(_OBJECTS, steps=30_000, pixels=224)},
}
