"""Inputs: each turns part of a batch into named features, (batch, history, features)."""

from itertools import combinations

import torch
from torch import Tensor, nn

from stairwise.data.boxes import FIELDS
from stairwise.data.keys import short_name
from stairwise.policy.encoders import SmallEncoder
from stairwise.policy.layers import Batch, Standardise, to_planes
from stairwise.policy.spec import Signature, Vision

_NEAR = 0.06
"""The distance between two objects, as a share of the image, that the finer of their two offsets spans."""


class Input(nn.Module):
    """A source of features.

    Attributes:
        names: one for each feature. Features that mean little alone share a name.
    """

    names: list[str]

    def calibrate(self, batch: Batch) -> None:
        """Learn any statistics from a large batch of training data."""


class VectorInput(Input):
    """Numbers that only need standardising."""

    def __init__(self, key: str, names: list[str]) -> None:
        super().__init__()
        self.key, self.names = key, names
        self.standardise = Standardise(len(names))

    def calibrate(self, batch: Batch) -> None:
        self.standardise.fit(self.raw(batch))

    def forward(self, batch: Batch) -> Tensor:
        return self.standardise(self.raw(batch))

    def raw(self, batch: Batch) -> Tensor:
        return batch[self.key]


class BoxInput(VectorInput):
    """Each object's box, and the offset between each two objects, in each camera.

    Offsets change little when a camera is moved, and they are what a reach has to close.
    """

    def __init__(self, signature: Signature) -> None:
        objects, views = signature.objects, [short_name(camera) for camera in signature.cameras]
        pairs = list(combinations(range(len(objects)), 2))
        own = [f"{name} box in {view}" for view in views for name in objects for _ in range(len(FIELDS) + 1)]
        between = [f"{objects[a]} to {objects[b]} in {view}" for view in views for a, b in pairs for _ in range(4)]
        super().__init__("boxes", own + between)
        self.first, self.second = [a for a, _ in pairs], [b for _, b in pairs]

    def raw(self, batch: Batch) -> Tensor:
        boxes = batch["boxes"]
        seen = boxes[..., 2:3] > boxes[..., :1]
        centroid = boxes[..., 4:]
        own = torch.cat([centroid - 0.5, boxes[..., :4] - torch.cat([centroid, centroid], -1), seen], -1) * seen
        offsets = centroid[..., self.first, :] - centroid[..., self.second, :]
        both = seen[..., self.first, :] & seen[..., self.second, :]
        between = torch.cat([offsets, torch.tanh(offsets / _NEAR)], -1) * both
        return torch.cat([own.flatten(2), between.flatten(2)], -1)


class ImageInput(Input):
    """Pixels, through an encoder that is trained with the policy."""

    def __init__(self, signature: Signature, vision: Vision) -> None:
        super().__init__()
        self.encoder = SmallEncoder(3, signature.image_size)
        self.names = [f"{short_name(c)} image" for c in signature.cameras for _ in range(self.encoder.features)]

    def forward(self, batch: Batch) -> Tensor:
        images = batch["images"]
        return self.encoder(to_planes(images)).reshape(*images.shape[:2], -1)
