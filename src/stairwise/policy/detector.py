"""A small real-time detector that finds one of each named object."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stairwise.policy.layers import Batch, cell_centres, convolutions, to_planes

_STRIDE = 4
_CONFIDENT = 0.3
_SPREAD = 0.6
"""Deviation, in cells, of the heat map's target around an object's centroid."""


class HeatmapDetector(nn.Module):
    """For each object, a softmax over the image's cells and one more choice, "unseen".

    Each cell also regresses the box and the centroid from its own centre. The answer is the mean of
    the regressions around the likeliest cell, weighted by their likelihood, which resolves part of a pixel.
    """

    def __init__(self, objects: int) -> None:
        super().__init__()
        self.fine = convolutions(3, [(16, 4, 2), (32, 4, 2), (32, 3, 1)])
        self.coarse = convolutions(32, [(64, 4, 2), (64, 3, 1), (64, 3, 1)])
        self.lift = nn.Conv2d(64, 32, 1)
        self.merge = convolutions(32, [(32, 3, 1)])
        self.out = nn.Conv2d(32, objects * 7, 1)
        self.unseen = nn.Parameter(torch.zeros(objects, 1))

    def forward(self, batch: Batch) -> Tensor:
        """The loss on `images` (..., height, width, 3) with true `boxes` (..., objects, 6)."""
        logits, offsets, centres, scale = self._maps(batch["images"])
        truth = batch["boxes"].flatten(0, -3)
        seen = truth[..., 2] > truth[..., 0]
        truth = truth * scale
        distance = (truth[:, :, None, 4:] - centres).square().sum(-1)
        # Only the cells round the centroid carry any weight, so the rest need not be touched.
        near, cells = distance.topk(min(6, len(centres)), largest=False)
        weights = (-near / (2 * _SPREAD**2)).softmax(-1) * seen[..., None]
        likelihood = logits.log_softmax(-1)
        where = -(likelihood.gather(2, cells) * weights).sum(-1) - likelihood[..., -1] * ~seen
        error = (self._boxes(offsets, centres, cells) - truth[:, :, None]).abs()
        return where.mean() + 3 * ((error.mean(-1) + error[..., 4:].mean(-1)) * weights).sum(-1).mean()

    def detect(self, images: Tensor) -> Tensor:
        """(..., objects, 6) boxes as fractions of the image, or zeros where an object is unseen."""
        logits, offsets, centres, scale = self._maps(images)
        best, cells = logits[..., :-1].topk(min(6, len(centres)))
        close = (centres[cells] - centres[cells[..., :1]]).abs().amax(-1) <= 1
        weights = best.masked_fill(~close, -torch.inf).softmax(-1)
        boxes = (self._boxes(offsets, centres, cells) * weights[..., None]).sum(2) / scale
        confidence = (logits.softmax(-1).gather(2, cells) * close).sum(-1)
        seen = (confidence > _CONFIDENT) & (boxes[..., 2] > boxes[..., 0])
        return (boxes.clamp(0, 1) * seen[..., None]).unflatten(0, images.shape[:-3])

    def _maps(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Logits (n, objects, cells + 1), offsets (n, objects, cells, 6), cell centres, and cells an image."""
        fine = self.fine(to_planes(images))
        context = F.interpolate(self.lift(self.coarse(fine)), fine.shape[-2:])
        maps = self.out(self.merge(fine + context))
        centres = cell_centres(maps)
        maps = maps.permute(0, 2, 3, 1).reshape(len(maps), len(centres), -1, 7).transpose(1, 2)
        logits = torch.cat([maps[..., 0].float(), self.unseen.expand(len(maps), -1, -1) + 3], -1)
        scale = centres.new_tensor([images.shape[-2], images.shape[-3]] * 3) / _STRIDE
        return logits, maps[..., 1:], centres, scale

    def _boxes(self, offsets: Tensor, centres: Tensor, cells: Tensor) -> Tensor:
        chosen = offsets.gather(2, cells[..., None].expand(-1, -1, -1, 6)).float()
        return chosen + centres[cells].repeat(1, 1, 1, 3)
