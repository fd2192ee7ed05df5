"""Inputs: each turns part of a batch into named features, (batch, history, features)."""

from itertools import combinations

import torch
from torch import Tensor, nn

from stairwise.data.boxes import FIELDS
from stairwise.data.keys import short_name
from stairwise.policy.encoders import Keypoints, make_backbone
from stairwise.policy.layers import Batch, Standardise, cell_centres, convolutions, to_planes
from stairwise.policy.marks import CROP, cropped, marked
from stairwise.policy.poses import POSE, relative_to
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
    """Numbers that need standardising: `size` of them, or else one for each name."""

    def __init__(self, key: str, names: list[str], size: int | None = None) -> None:
        super().__init__()
        self.key, self.names = key, names
        self.standardise = Standardise(size or len(names))

    def calibrate(self, batch: Batch) -> None:
        self.standardise.fit(self.raw(batch))

    def forward(self, batch: Batch) -> Tensor:
        return self.standardise(self.raw(batch))

    def raw(self, batch: Batch) -> Tensor:
        return batch[self.key]


class StateInput(VectorInput):
    """The state. Tool poses are given in the frame of the latest, since a handheld recording's world is arbitrary."""

    def __init__(self, signature: Signature) -> None:
        super().__init__("state", [name if "state" in name else f"state {name}" for name in signature.state_names])
        self.poses = [slice(start, start + POSE) for _, start in signature.poses]

    def raw(self, batch: Batch) -> Tensor:
        state = batch["state"].clone()
        for pose in self.poses:
            state[..., pose] = relative_to(batch["state"][:, -1:, pose], batch["state"][..., pose])
        return state


class BoxInput(VectorInput):
    """Each object's box (or only its centroid), and the offset between each two objects, in each camera.

    Offsets change little when a camera is moved, and they are what a reach has to close.
    """

    def __init__(self, signature: Signature, edges: bool) -> None:
        roles, views = signature.roles(), [short_name(camera) for camera in signature.cameras]
        pairs, each = list(combinations(range(len(roles)), 2)), len(FIELDS) + 1 if edges else 3
        own = [f"{name} box in {view}" for view in views for name in roles for _ in range(each)]
        between = [f"{roles[a]} to {roles[b]} in {view}" for view in views for a, b in pairs for _ in range(4)]
        super().__init__("boxes", own + between)
        self.each, self.first, self.second = each, [a for a, _ in pairs], [b for _, b in pairs]

    def raw(self, batch: Batch) -> Tensor:
        boxes = batch["boxes"]
        seen = boxes[..., 2:3] > boxes[..., :1]
        centroid = boxes[..., 4:]
        own = torch.cat([seen, centroid - 0.5, boxes[..., :4] - torch.cat([centroid, centroid], -1)], -1) * seen
        offsets = centroid[..., self.first, :] - centroid[..., self.second, :]
        both = seen[..., self.first, :] & seen[..., self.second, :]
        between = torch.cat([offsets, torch.tanh(offsets / _NEAR)], -1) * both
        return torch.cat([own[..., : self.each].flatten(2), between.flatten(2)], -1)


class EdgeInput(VectorInput):
    """The four edges of each object's box in each camera, and zeros where it is unseen."""

    def __init__(self, signature: Signature) -> None:
        views = map(short_name, signature.cameras)
        super().__init__("boxes", [f"{name} box in {v}" for v in views for name in signature.roles() for _ in range(4)])

    def raw(self, batch: Batch) -> Tensor:
        return batch["boxes"][..., :4].flatten(2)


class FrozenInput(VectorInput):
    """What a frozen encoder made of each camera's image."""

    def __init__(self, signature: Signature, features: int, width: int | None) -> None:
        names = [f"{short_name(camera)} image" for camera in signature.cameras for _ in range(width or features)]
        super().__init__("features", names, len(signature.cameras) * features)
        self.each, self.narrow = features, nn.Linear(features, width) if width else nn.Identity()

    def forward(self, batch: Batch) -> Tensor:
        return self.narrow(super().forward(batch).unflatten(2, (-1, self.each))).flatten(2)


class CropInput(Input):
    """A small picture of each object, which shows what its box cannot, such as which way it points."""

    def __init__(self, signature: Signature) -> None:
        super().__init__()
        layers = convolutions(3, [(16, 4, 2), (32, 4, 2)])
        self.encoder = nn.Sequential(layers, nn.Flatten(), nn.Linear(32 * (CROP // 4) ** 2, 8))
        views = map(short_name, signature.cameras)
        self.names = [f"{name} crop in {view}" for view in views for name in signature.roles() for _ in range(8)]

    def forward(self, batch: Batch) -> Tensor:
        crops = cropped(batch["images"], batch["boxes"])
        return self.encoder(to_planes(crops)).reshape(*crops.shape[:2], -1)


class ImageInput(Input):
    """Pixels, through an encoder that is trained with the policy."""

    def __init__(self, signature: Signature, vision: Vision, text_features: int, download: bool) -> None:
        super().__init__()
        self.vision = vision
        self.backbone = make_backbone(vision, 8 if vision.goal else 3, signature.image_size, download)
        channels = self.backbone.channels
        self.text = Standardise(text_features) if text_features else None
        self.film = nn.Linear(text_features, 2 * channels) if text_features else None
        self.keypoints = Keypoints(channels) if vision.keypoints or text_features else None
        each = (0 if vision.keypoints else self.backbone.features) + (self.keypoints.features if self.keypoints else 0)
        self.narrow = nn.Linear(each, vision.width) if vision.width else nn.Identity()
        each = vision.width or each
        kinds = ["image", "marked image"] if vision.mark else ["image"]
        self.names = [f"{short_name(c)} {kind}" for kind in kinds for c in signature.cameras for _ in range(each)]

    def calibrate(self, batch: Batch) -> None:
        # Instructions that differ in one word have nearly the same embedding, until it is standardised.
        if self.text:
            self.text.fit(batch["text"])

    def forward(self, batch: Batch) -> Tensor:
        images = batch["images"][..., :: self.vision.stride, :: self.vision.stride, :]
        if self.vision.mark:
            images = torch.cat([images, marked(images, batch["boxes"][..., 0, :], self.vision.mark)], 2)
        if self.vision.goal:
            images = torch.cat([images, batch["goal"].expand_as(images), _coordinates(images)], -1)
        maps, pooled = self.backbone(to_planes(images))
        if self.text and self.film:
            film = self.film(self.text(batch["text"]).clamp(-5, 5)).expand(-1, images.shape[1], -1)
            scale, shift = film.repeat_interleave(images.shape[2], 1).flatten(0, 1)[..., None, None].chunk(2, 1)
            maps = torch.relu(maps * (1 + scale) + shift)
        features = ([] if self.vision.keypoints else [pooled.float()]) + (
            [self.keypoints(maps)] if self.keypoints else []
        )
        return self.narrow(torch.cat(features, -1)).reshape(*images.shape[:2], -1)


def _coordinates(images: Tensor) -> Tensor:
    """Two more channels for each image, which hold each pixel's x and y."""
    centres = cell_centres(images[..., 0])
    return (255 * centres / centres.amax(0)).to(torch.uint8).view(*images.shape[-3:-1], 2).expand(*images.shape[:-1], 2)
