"""Everything that decides a learned policy's shape. It is saved in the checkpoint."""

from typing import Literal

from pydantic import PositiveInt

from stairwise.stored import Record


class Signature(Record):
    """What a policy reads and writes.

    Attributes:
        cameras: keys of the images, which are resized to `image_size` (height, width).
        recorded_size: of the first camera's images in the training data.
        state: keys of the vectors, each with the names of its dimensions.
        actions: names of the action's dimensions.
        anchors: for each action dimension, the state dimension that it is a target for, if any.
            Such an action is learned as an offset from that state.
        objects: what the detector finds.
    """

    cameras: tuple[str, ...]
    image_size: tuple[PositiveInt, PositiveInt]
    recorded_size: tuple[int, int]
    state: dict[str, tuple[str, ...]]
    actions: tuple[str, ...]
    anchors: tuple[int | None, ...]
    objects: tuple[str, ...] = ()
    fps: float | None = None

    @property
    def state_names(self) -> list[str]:
        return [name for names in self.state.values() for name in names]


class Vision(Record):
    """An image encoder, shared by all cameras and history steps."""

    encoder: str = "small"


class Head(Record):
    """The network from features to a chunk of actions."""

    width: PositiveInt = 256
    depth: PositiveInt = 2


class Architecture(Record):
    """The parts of a policy.

    Attributes:
        history: observations seen, one from each of the last calls to `act`.
        horizon: actions predicted.
        execute: how many of those `act` returns.
        boxes: whether detected boxes are an input.
    """

    history: PositiveInt = 1
    horizon: PositiveInt = 4
    execute: PositiveInt = 1
    vision: Vision | None = None
    boxes: bool = False
    mask: Literal["softmax", "sparsemax"] | None = None
    head: Head = Head()
