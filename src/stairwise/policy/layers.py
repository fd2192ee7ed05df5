"""Small layers that several parts share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]
"""Network input by key. Observations are (batch, history, ...)."""


def to_tensors(arrays: dict[str, np.ndarray], device: torch.device) -> Batch:
    return {key: torch.from_numpy(array).to(device) for key, array in arrays.items()}


class Standardise(nn.Module):
    """Zero mean and unit deviation. A dimension that never varied reads as zero, and is restored to its constant."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.zeros(shape))

    def fit(self, rows: Tensor) -> None:
        """Dimensions that already vary keep their statistics, so fine-tuning does not shift what was learned."""
        deviation, mean = torch.std_mean(rows.reshape(-1, *self.mean.shape).cpu().double(), 0, correction=0)
        deviation *= deviation > 1e-5 * mean.abs().clamp(min=0.1)
        unset = self.deviation == 0
        self.mean.copy_(torch.where(unset, mean.to(self.mean), self.mean))
        self.deviation.copy_(torch.where(unset, deviation.to(self.mean), self.deviation))

    def forward(self, values: Tensor) -> Tensor:
        varies = self.deviation > 0
        return (values - self.mean) * (varies / torch.where(varies, self.deviation, 1))

    def restore(self, values: Tensor) -> Tensor:
        return values * self.deviation + self.mean


class ResidualMLP(nn.Sequential):
    """A linear layer, `depth` residual blocks, and a linear layer."""

    def __init__(self, inputs: int, outputs: int, width: int, depth: int, widen: int = 1, dropout: float = 0) -> None:
        blocks = [Residual(width, width * widen, dropout) for _ in range(depth)]
        super().__init__(nn.Linear(inputs, width), *blocks, nn.SiLU(), nn.Linear(width, outputs))


class Residual(nn.Sequential):
    def __init__(self, width: int, inner: int, dropout: float) -> None:
        drop = nn.Dropout(dropout) if dropout else nn.Identity()
        super().__init__(drop, nn.LayerNorm(width), nn.Linear(width, inner), nn.SiLU(), nn.Linear(inner, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def convolutions(channels: int, layers: Sequence[tuple[int, int, int]]) -> nn.Sequential:
    """Convolutions with ReLU, given as (channels, kernel, stride). Normalisation would double their cost on a CPU."""
    modules: list[nn.Module] = []
    for width, kernel, stride in layers:
        convolution = nn.Conv2d(channels, width, kernel, stride, (kernel - 1) // 2)
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        modules += [convolution, nn.ReLU(inplace=True)]
        channels = width
    return nn.Sequential(*modules)


def to_planes(images: Tensor) -> Tensor:
    """(n, channels, height, width) in [-1, 1] from uint8 (..., height, width, channels), kept channels-last."""
    device = images.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    return images.flatten(0, -4).to(dtype).sub_(127.5).div_(127.5).permute(0, 3, 1, 2)


def cell_centres(maps: Tensor) -> Tensor:
    """(height * width, 2): the x and y of each cell's centre in (..., height, width) maps, in cells."""
    y, x = torch.meshgrid(*(torch.arange(n, device=maps.device) + 0.5 for n in maps.shape[-2:]), indexing="ij")
    return torch.stack([x, y], -1).flatten(0, 1)
