"""Image encoders: (n, channels, height, width) in [-1, 1] to (n, features)."""

import torch
from torch import Tensor, nn

from stairwise.data.frames import Size
from stairwise.policy.layers import cell_centres, convolutions


class SmallEncoder(nn.Module):
    """Five convolutions and a spatial softmax, whose features are the x and y of learned keypoints."""

    def __init__(self, channels: int, size: Size) -> None:
        super().__init__()
        self.layers = convolutions(channels, [(16, 4, 2), (32, 4, 2), (32, 3, 1), (64, 4, 2), (64, 3, 1)])
        self.keypoints = nn.Conv2d(64, 32, 1)
        self.features = 64

    def forward(self, planes: Tensor) -> Tensor:
        maps = self.keypoints(self.layers(planes))
        with torch.autocast(maps.device.type, enabled=False):
            centres = cell_centres(maps)
            centres = 4 * (centres / centres.amax(0) - 0.5)
            return (maps.flatten(2).float().softmax(-1) @ centres).flatten(1)
