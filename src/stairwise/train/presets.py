"""Each policy as a choice of parts and training settings: full as in its paper, and small for two cores."""

from dataclasses import dataclass, field, replace
from typing import Any

from stairwise.policy.spec import Architecture, Diffusion, Head, Vision
from stairwise.train.augment import Augmentation
from stairwise.train.sampling import BoxNoise


@dataclass(frozen=True)
class Optimisation:
    """
    Attributes:
        pretrained_rate: a pre-trained encoder's share of the learning rate.
        muon: train the inner convolutions with Muon, and only the rest with AdamW.
        averaging: the smallest step that the average of the weights takes towards the latest ones.
    """

    batch: int
    rate: float
    pretrained_rate: float = 1.0
    weight_decay: float = 1e-4
    averaging: float = 0.002
    muon: bool = False


@dataclass(frozen=True)
class DetectorRecipe:
    steps: int = 4000
    optimisation: Optimisation = field(default_factory=lambda: Optimisation(batch=16, rate=3e-3, muon=True))
    # Colour changes stay mild, since colour is often what tells an object from its distractors.
    augmentation: Augmentation = field(
        default_factory=lambda: Augmentation(
            shift=0.12, brightness=0.12, contrast=0.3, saturation=0.1, hue=0.01, mixing=0.01
        )
    )


@dataclass(frozen=True)
class Preset:
    """
    Attributes:
        steps: the run's length when none is asked for.
        pixels: images are shrunk until their longer side is at most this.
        square: images are made `pixels` square, whatever they were.
        fps: if set, chunks are stretched on data recorded faster than this, so as to span the same time.
    """

    architecture: Architecture
    optimisation: Optimisation
    steps: int
    pixels: int = 96
    square: bool = False
    fps: float | None = None
    augmentation: Augmentation = field(default_factory=Augmentation)
    box_noise: BoxNoise = field(default_factory=BoxNoise)
    detector: DetectorRecipe = field(default_factory=DetectorRecipe)

    def having(self, **parts: Any) -> "Preset":
        """This preset with some parts of its architecture changed."""
        return replace(self, architecture=self.architecture.model_copy(update=parts))

    def seeing(self, **settings: Any) -> "Preset":
        """This preset with some settings of its image encoder changed."""
        return self.having(vision=(self.architecture.vision or Vision()).model_copy(update=settings))


SMALL_DIFFUSION = Head(depth=3, diffusion=Diffusion(draws=4))

_JITTER = Augmentation(shift=0.05, brightness=0.1, contrast=0.2, saturation=0.3, hue=0.03, mixing=0.03)
_BRIDGE = Augmentation(zoom=(0.8, 1), aspect=0.1, brightness=0.2, contrast=0.2, saturation=0.2, hue=0.1)
_LONG_DETECTOR = DetectorRecipe(steps=20_000, optimisation=Optimisation(batch=32, rate=2e-3, muon=True))
_UMI_UNET = Head(diffusion=Diffusion(unet=(256, 512, 1024), predicts="noise", train_steps=50, sample_steps=16))
_TEXT = "sentence-transformers/all-MiniLM-L6-v2"

_BC = Preset(Architecture(vision=Vision()), Optimisation(32, 2e-3, muon=True), steps=4000, fps=10, augmentation=_JITTER)
_BC_FULL = replace(_BC, optimisation=Optimisation(128, 3e-4), steps=50_000, pixels=128).seeing(encoder="resnet18")

_OBJECTS = Preset(
    Architecture(boxes="box"),
    Optimisation(256, 2e-3),
    steps=4000,
    pixels=128,
    fps=10,
    # Moving a view's boxes together stops the policy from telling the setup, and so the answer, by the camera's pose.
    augmentation=Augmentation(shift=0.1, zoom=(0.8, 1.2)),
    box_noise=BoxNoise(jitter=0.004, dropped=0.03, misplaced=0.1),
)
_OBJECTS_FULL = replace(
    _OBJECTS, optimisation=Optimisation(512, 1e-3), steps=30_000, pixels=224, detector=_LONG_DETECTOR
)

_DIFFUSION = _BC.having(horizon=8, execute=4, head=SMALL_DIFFUSION)
_DIFFUSION_FULL = Preset(
    Architecture(history=2, horizon=16, execute=8, vision=Vision(encoder="resnet18"), head=_UMI_UNET),
    Optimisation(64, 1e-4, averaging=1e-4),
    steps=50_000,
    pixels=224,
    augmentation=_JITTER,
)

_GOAL = (
    replace(_DIFFUSION, fps=None, augmentation=_BRIDGE)
    .having(history=2, horizon=4, execute=1, state=False)
    .seeing(goal=True)
)
_GOAL_FULL = (
    replace(_GOAL, optimisation=Optimisation(256, 3e-4, weight_decay=0), steps=300_000, pixels=128, square=True)
    .seeing(encoder="resnet34", keypoints=False)
    .having(
        head=Head(
            depth=3,
            widen=4,
            dropout=0.1,
            diffusion=Diffusion(predicts="noise", train_steps=20, sample_steps=20, sampler="ddpm", clip=2),
        )
    )
)

_INSTRUCTED = replace(_DIFFUSION, steps=2000, box_noise=BoxNoise(jitter=0.006, dropped=0.08, misplaced=0.03)).having(
    horizon=4, execute=2, head=Head(diffusion=Diffusion(unet=(32, 64), sample_steps=6, draws=4))
)
_INSTRUCTED_FULL = replace(
    _DIFFUSION_FULL,
    optimisation=Optimisation(64, 3e-4, pretrained_rate=0.1, averaging=1e-4),
    square=True,
    box_noise=_INSTRUCTED.box_noise,
    detector=_LONG_DETECTOR,
).seeing(encoder="vit_small_patch14_dinov2.lvd142m", pretrained=True, keypoints=False)

# TransMASK's features: each body's box, 128 numbers from a ResNet-18 for each camera, and the state.
_TRANSMASK = replace(_OBJECTS, steps=2400, augmentation=Augmentation(), box_noise=BoxNoise(0.003, 0.02, 0.01)).having(
    boxes="edges",
    execute=2,
    vision=Vision(encoder="resnet18.a1_in1k", pretrained=True, frozen=True, width=128, keypoints=False),
)
_TRANSMASK_FULL = replace(
    _TRANSMASK, optimisation=Optimisation(64, 1e-4), steps=50_000, pixels=224, detector=_LONG_DETECTOR
).seeing(frozen=False)

PRESETS: dict[str, dict[str, Preset]] = {
    "bc": {"small": _BC, "full": _BC_FULL},
    "objects": {"small": _OBJECTS, "full": _OBJECTS_FULL.having(head=Head(width=512, depth=3))},
    "diffusion": {"small": _DIFFUSION, "full": _DIFFUSION_FULL},
    "gc-diffusion": {"small": _GOAL, "full": _GOAL_FULL},
    # A small encoder cannot read a mark precisely in minutes, so at that size the mark's numbers are an input too.
    # The pictures then need less detail.
    "bbox-dp": {
        "small": _INSTRUCTED.seeing(mark="box", stride=2).having(boxes="box"),
        "full": _INSTRUCTED_FULL.seeing(mark="box"),
    },
    "keypoint-dp": {
        "small": _INSTRUCTED.seeing(mark="point", stride=2).having(boxes="point"),
        "full": _INSTRUCTED_FULL.seeing(mark="point"),
    },
    "transmask": {"small": _TRANSMASK, "full": _TRANSMASK_FULL},
    "text-dp": {"small": _INSTRUCTED.seeing(text=_TEXT), "full": _INSTRUCTED_FULL.seeing(text=_TEXT)},
}

FROM_STATE = {
    "small": replace(_DIFFUSION, optimisation=Optimisation(256, 2e-3), steps=20_000).having(
        vision=None, horizon=16, execute=8, head=Head(depth=3, diffusion=Diffusion())
    ),
    "full": replace(_DIFFUSION_FULL, optimisation=Optimisation(256, 1e-4, averaging=1e-4)).having(vision=None),
}
"""What `diffusion` is when there is no camera."""
