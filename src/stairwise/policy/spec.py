"""Everything that decides a learned policy's shape. It is saved in the checkpoint."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from stairwise.data.poses import POSE_FIELDS
from stairwise.stored import Record

MaskRows = Literal["softmax", "sparsemax", "lean"]

_Count = Annotated[int, Field(gt=0, le=10_000)]


class Signature(Record):
    """What a policy reads and writes.

    Attributes:
        cameras: keys of the images, which are resized to `image_size` (height, width).
        recorded_size: of the first camera's images in the training data.
        state: keys of the vectors, each with the names of its dimensions.
        actions: names of the action's dimensions.
        anchors: for each action dimension, the state dimension that it is a target for, if any.
            Such an action is learned as an offset from that state.
        poses: where each tool pose (position, then two rows of the rotation) starts in the action and in the state.
            Such an action is learned in the frame of the present pose.
        objects: what the detector finds.
        unlabelled: cameras that had no boxes. Their pixels are used, but nothing is detected in them.
        targets: those of the objects that the policy can be told to act on.
        instructions: the task text that went with each target in training, under "" if there was no target.
        action_kind, action_spread: what other data must be like to be trained on with this. The spread is each
            dimension's deviation.
    """

    cameras: tuple[str, ...]
    image_size: tuple[_Count, _Count]
    recorded_size: tuple[NonNegativeInt, NonNegativeInt]
    state: dict[str, tuple[str, ...]]
    actions: tuple[str, ...]
    anchors: tuple[NonNegativeInt | None, ...]
    poses: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()
    objects: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    instructions: dict[str, str] = {}  # noqa: RUF012
    action_kind: str | None = None
    action_spread: tuple[float, ...] = ()
    fps: float | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        actions, states, pose = len(self.actions), len(self.state_names), len(POSE_FIELDS[:-1])
        sound = {
            "anchors": len(self.anchors) == actions and all(own is None or own < states for own in self.anchors),
            "poses": all(action + pose <= actions and state + pose <= states for action, state in self.poses),
            "targets": set(self.targets) <= set(self.objects),
        }
        if wrong := [name for name, holds in sound.items() if not holds]:
            raise ValueError(f"its {wrong[0]} do not fit the rest. Restore the file from a copy")
        return self

    @property
    def state_names(self) -> list[str]:
        return [name for names in self.state.values() for name in names]

    @property
    def has_boxes(self) -> list[bool]:
        """For each camera."""
        return [camera not in self.unlabelled for camera in self.cameras]

    def roles(self, target: str = "target") -> list[str]:
        """The objects whose boxes the network sees: the target, if there is one, then those that never are."""
        return [target] * bool(self.targets) + [name for name in self.objects if name not in self.targets]


class Vision(Record):
    """An image encoder, shared by all cameras and history steps.

    Attributes:
        encoder: "small", or a timm model's name.
        pretrained: otherwise a timm ResNet starts from scratch, with GroupNorm and swish.
        frozen: its features are computed once and standardised, and it is not trained.
        stride: the encoder sees only every so many rows and columns, where a detector needs them all.
        width: if set, a linear layer brings each camera's features to this many.
        keypoints: pool with a spatial softmax, and not as the model itself does.
        goal: stack a goal image and two coordinate channels on each frame.
        mark: also encode each frame with the target marked on it.
        text: the name of a text encoder, whose embedding of the task steers the image's features through FiLM.
    """

    encoder: str = "small"
    pretrained: bool = False
    frozen: bool = False
    stride: _Count = 1
    width: _Count | None = None
    keypoints: bool = True
    goal: bool = False
    mark: Literal["box", "point"] | None = None
    text: str | None = None


class Diffusion(Record):
    """
    Attributes:
        unet: channels at each level of a 1-D U-Net. If empty, the denoiser is the head's residual MLP.
        predicts: velocity stays well behaved with few sampling steps; noise is what the papers use.
        draws: noise draws for each encoded observation in training.
        clip: of sampled actions, in deviations. They are also kept to the range of the demonstrations.
    """

    unet: tuple[_Count, ...] = ()
    predicts: Literal["noise", "velocity"] = "velocity"
    train_steps: _Count = 100
    sample_steps: _Count = 8
    sampler: Literal["ddim", "ddpm"] = "ddim"
    draws: _Count = 1
    clip: float | None = None


class Head(Record):
    """The network from features to a chunk of actions: regression, unless `diffusion` is set."""

    width: _Count = 256
    depth: Annotated[int, Field(gt=0, le=100)] = 2
    widen: _Count = 1
    dropout: float = 0.0
    diffusion: Diffusion | None = None


class Architecture(Record):
    """The parts of a policy.

    Attributes:
        history: observations seen, one from each of the last calls to `act`.
        horizon: actions predicted.
        execute: how many of those `act` returns.
        state: whether the robot's state is an input.
        boxes: whether the numbers of the detected boxes, or only of their centroids, are an input. Both come with the
            offsets between objects; "edges" is each box's four edges and no more.
        crops: whether small pictures of what is in the boxes are an input.
        pretrained_detector: whether the detector stands on a frozen ImageNet network.
    """

    history: _Count = 1
    horizon: _Count = 4
    execute: _Count = 1
    state: bool = True
    vision: Vision | None = None
    boxes: Literal["box", "point", "edges"] | None = None
    crops: bool = False
    pretrained_detector: bool = False
    mask: MaskRows | None = None
    head: Head = Head()

    @property
    def needs_boxes(self) -> bool:
        return bool(self.boxes or self.crops or (self.vision and self.vision.mark))

    @property
    def needs_pixels(self) -> bool:
        """Whether training reads images, and not only what frozen parts saw in them."""
        return self.crops or bool(self.vision and not self.vision.frozen)
