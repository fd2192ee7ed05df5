"""A small real-time detector that finds one of each named object."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stairwise.policy.encoders import TimmBackbone
from stairwise.policy.layers import Batch, cell_centres, convolutions, to_planes
from stairwise.policy.spec import Vision

BACKBONE = "resnet18.a1_in1k"
_STRIDE = 4
_CONFIDENT = 0.3
_CONFIDENT_OF_RIVAL = 0.1
"""Most of a task's targets are absent from any one picture, but the one that is asked for rarely is."""

_SPREAD = 0.6
"""Deviation, in cells, of the heat map's target around an object's centroid."""


class _Context(nn.Module):
    """What a frozen, pre-trained ResNet makes of each part of an image."""

    def __init__(self, channels: int, download: bool) -> None:
        super().__init__()
        self.backbone = TimmBackbone(Vision(encoder=BACKBONE, pretrained=True), 3, (0, 0), download)
        self.backbone.model.layer4 = nn.Identity()
        self.backbone.requires_grad_(False)
        self.near = nn.Conv2d(128, channels, 1)
        self.far = convolutions(256, [(channels, 1, 1), (channels, 3, 1)])
        self.merge = convolutions(channels, [(channels, 3, 1)])

    def forward(self, planes: Tensor) -> Tensor:
        # Detail is left to the trained layers, so two thirds of the size, at under half the cost, will do.
        size = [16 * max(round(side / 24), 1) for side in planes.shape[-2:]]
        own, planes = self.backbone, F.interpolate(planes, size, mode="bilinear")
        stages = own.model.forward_intermediates(
            planes * own.scale + own.shift, indices=(2, 3), stop_early=True, intermediates_only=True
        )
        near, far = (F.normalize(maps, dim=1) * maps.shape[1] ** 0.5 for maps in stages)
        return self.merge(self.near(near) + F.interpolate(self.far(far), near.shape[-2:]))


class HeatmapDetector(nn.Module):
    """For each object, a softmax over the image's cells and one more choice, "unseen".

    Each cell also regresses the box and the centroid from its own centre. The answer is the mean of
    the regressions around the likeliest cell, weighted by their likelihood, which resolves part of a pixel.

    Args:
        pretrained: add an ImageNet network's features, which a few real videos are too little to learn.
        download: fetch its weights. A checkpoint brings its own.
    """

    def __init__(self, objects: int, pretrained: bool = False, download: bool = False) -> None:
        super().__init__()
        self.fine = convolutions(3, [(16, 4, 2), (32, 4, 2), (32, 3, 1)])
        self.coarse = convolutions(32, [(64, 4, 2), (64, 3, 1), (64, 3, 1)])
        self.lift = nn.Conv2d(64, 32, 1)
        self.merge = convolutions(32, [(32, 3, 1)])
        self.out = nn.Conv2d(32, objects * 7, 1)
        self.unseen = nn.Parameter(torch.zeros(objects, 1))
        self.context = _Context(64, download) if pretrained else None

    def forward(self, batch: Batch) -> Tensor:
        """The loss on `images` (..., height, width, 3) with true `boxes` (..., objects, 6), some perhaps unknown."""
        logits, features, centres, scale = self._maps(batch["images"])
        truth = batch["boxes"].flatten(0, -3)
        seen, unknown = truth[..., 2] > truth[..., 0], truth[..., 2] < 0
        truth = truth * scale
        distance = (truth[:, :, None, 4:] - centres).square().sum(-1)
        # Only the cells round the centroid carry any weight, so the rest need not be touched.
        near, cells = distance.topk(min(6, len(centres)), largest=False)
        weights = (-near / (2 * _SPREAD**2)).softmax(-1) * seen[..., None]
        likelihood = logits.log_softmax(-1)
        where = -(likelihood.gather(2, cells) * weights).sum(-1) - likelihood[..., -1] * ~seen
        # Of an object that nobody followed, it is known only that it is not where the others are.
        taken = ((distance < 2) & seen[..., None]).any(1, keepdim=True)
        mistaken = F.softplus(logits[..., :-1].masked_fill(~taken, -1e4).logsumexp(-1) - logits[..., -1])
        error = (self._boxes(features, centres, cells) - truth[:, :, None]).abs()
        shape = ((error.mean(-1) + error[..., 4:].mean(-1)) * weights).sum(-1)
        return torch.where(unknown, mistaken, where + 3 * shape).mean()

    def detect(self, images: Tensor, rivals: Sequence[int] = ()) -> Tensor:
        """(..., objects, 6) boxes as fractions of the image, or zeros where an object is unseen.

        Args:
            rivals: objects that may look alike. A place that one of them claims is less likely to be another's.
        """
        return self.locate(images, rivals)[0]

    def locate(self, images: Tensor, rivals: Sequence[int] = ()) -> tuple[Tensor, Tensor]:
        """The same boxes, and (..., objects) chances that each box, or its absence, is right."""
        logits, features, centres, scale = self._maps(images)
        needed = logits.new_full(logits.shape[1:2], _CONFIDENT)
        if len(rivals) > 1:
            rows = list(rivals)
            needed[rows] = _CONFIDENT_OF_RIVAL
            claims = logits[:, rows].softmax(-1)[..., :-1].unflatten(-1, (-1, images.shape[-2] // _STRIDE))
            free = torch.log1p(-(9 * F.avg_pool2d(claims, 3, 1, 1)).clamp(max=0.99)).flatten(2)
            logits[:, rows, :-1] += free.sum(1, keepdim=True) - free
        best, cells = logits[..., :-1].topk(min(6, len(centres)))
        away = (centres - centres[cells[..., :1]]).abs().amax(-1)
        weights = best.masked_fill(away.gather(2, cells) > 1, -torch.inf).softmax(-1)
        boxes = (self._boxes(features, centres, cells) * weights[..., None]).sum(2)
        # The middle of a large object is harder to tell, and matters less.
        reach = ((boxes[..., 2:4] - boxes[..., :2]).amax(-1, keepdim=True) / 4).clamp(min=1)
        chances = logits.softmax(-1)
        confidence = (chances[..., :-1] * (away <= reach)).sum(-1)
        seen = (confidence > needed) & (boxes[..., 2] > boxes[..., 0])
        boxes, confidence = (boxes / scale).clamp(0, 1) * seen[..., None], confidence.where(seen, chances[..., -1])
        return boxes.unflatten(0, images.shape[:-3]), confidence.unflatten(0, images.shape[:-3])

    @torch.no_grad()
    def take_from(self, other: "HeatmapDetector", places: Sequence[int | None]) -> None:
        """Become `other`, with each object at its place there. An object that has none is never seen."""
        weights, rows = other.state_dict(), [place or 0 for place in places]
        for key in ("out.weight", "out.bias"):
            weights[key] = weights[key].unflatten(0, (-1, 7))[rows].flatten(0, 1)
        weights["unseen"] = weights["unseen"][rows] + torch.tensor([[1e4 * (place is None)] for place in places])
        self.load_state_dict(weights)

    def _maps(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits (n, objects, cells + 1), features (n, cells, channels), cell centres, and cells an image."""
        planes = to_planes(images)
        fine = self.fine(planes)
        coarse = self.coarse(fine)
        if self.context:
            coarse = coarse + F.interpolate(self.context(planes), coarse.shape[-2:])
        maps = self.merge(fine + F.interpolate(self.lift(coarse), fine.shape[-2:]))
        centres, features = cell_centres(maps), maps.permute(0, 2, 3, 1).flatten(1, 2)
        weight, bias = (part[::7].reshape(len(self.unseen), -1) for part in self.out.parameters())
        heat = weight @ features.transpose(1, 2) + bias
        logits = torch.cat([heat.float(), self.unseen.expand(len(maps), -1, -1) + 3], -1)
        scale = centres.new_tensor([images.shape[-2], images.shape[-3]] * 3) / _STRIDE
        return logits, features, centres, scale

    def _boxes(self, features: Tensor, centres: Tensor, cells: Tensor) -> Tensor:
        """What (n, objects, k) cells regress. Doing this for every cell would double the cost of many objects."""
        chosen = features.take_along_dim(cells.flatten(1)[..., None], 1).unflatten(1, cells.shape[1:])
        weight, bias = (part.reshape(cells.shape[1], 7, -1)[:, 1:] for part in self.out.parameters())
        offsets = torch.einsum("nokc,ofc->nokf", chosen, weight) + bias.transpose(1, 2)
        return offsets.float() + centres[cells].repeat(1, 1, 1, 3)
