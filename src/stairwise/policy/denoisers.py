"""Denoisers: a residual MLP and a 1-D U-Net.

Each works in two parts. `condition` turns (batch, features) and (batch, n) times into (batch, n, ...)
modulations, once for all n times. `forward` then takes (m, horizon, action_dim) chunks with (m, ...) of those.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stairwise.policy.devices import has_bfloat16, has_onednn
from stairwise.policy.layers import Residual, ResidualMLP
from stairwise.policy.spec import Head


class MLPDenoiser(nn.Module):
    """Residual blocks over the flattened chunk, each told of the observation and of the time."""

    def __init__(self, features: int, shape: tuple[int, int], head: Head) -> None:
        super().__init__()
        self.frequencies = nn.Parameter(0.2 * torch.randn(16))
        self.time = nn.Sequential(nn.Linear(32, 64), nn.SiLU(), nn.Linear(64, head.width))
        self.observe = ResidualMLP(features, head.width * head.depth, head.width, depth=head.depth - 1)
        self.enter, self.leave = nn.Linear(math.prod(shape), head.width), nn.Linear(head.width, math.prod(shape))
        self.blocks = nn.ModuleList(
            Residual(head.width, head.width * head.widen, head.dropout) for _ in range(head.depth)
        )

    def condition(self, features: Tensor, times: Tensor) -> Tensor:
        angles = times[..., None] * self.frequencies
        time = self.time(torch.cat([angles.cos(), angles.sin()], -1))
        return self.observe(features).unflatten(1, (1, len(self.blocks), -1)) + time[:, :, None]

    def forward(self, chunks: Tensor, condition: Tensor) -> Tensor:
        hidden = self.enter(chunks.flatten(1))
        for block, own in zip(self.blocks, condition.unbind(1), strict=True):
            hidden = block(hidden + own)
        return self.leave(F.silu(hidden)).view_as(chunks)


class _Convolution(nn.Linear):
    """A 1-D convolution over (batch, time, channels), as one matrix product.

    On a CPU, `nn.Conv1d` rearranges its weights on every call, which costs more than a short chunk's arithmetic.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__(inputs * kernel, outputs)
        self.kernel, self.stride = kernel, stride
        self._packed: Tensor | None = None

    def pack(self) -> None:
        """Lay the weights out once as oneDNN's products read them. They can no longer be trained."""
        if self._packed is None:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach())

    def forward(self, steps: Tensor) -> Tensor:
        padded = F.pad(steps, (0, 0, (self.kernel - 1) // 2, self.kernel // 2))
        shifts = [padded[:, k : k + steps.shape[1] : self.stride] for k in range(self.kernel)]
        windows = torch.cat(shifts, -1)
        if self._packed is None:
            return super().forward(windows)
        return torch.ops.mkldnn._linear_pointwise(windows, self._packed, self.bias, "none", [], "")


class _Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolve, self.norm = _Convolution(inputs, outputs, 5), nn.GroupNorm(8, outputs)

    def forward(self, steps: Tensor) -> Tensor:
        # Viewed as a channels-last image, the steps are normalised without being copied.
        return F.silu(self.norm(self.convolve(steps).transpose(1, 2)[..., None]))[..., 0].transpose(1, 2)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second, self.outputs = _Layer(inputs, outputs), _Layer(outputs, outputs), outputs
        self.skip = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, steps: Tensor, film: Tensor) -> Tensor:
        scale, shift = film[:, None].chunk(2, -1)
        return self.second(torch.addcmul(shift, self.first(steps), 1 + scale)) + self.skip(steps)


class UNet(nn.Module):
    """Diffusion Policy's U-Net over time: two blocks a level, kernel 5, with FiLM from the observation and the time."""

    def __init__(self, features: int, shape: tuple[int, int], channels: tuple[int, ...]) -> None:
        super().__init__()
        widths = [pair for a, b in pairwise((shape[1], *channels)) for pair in ((a, b), (b, b))]
        widths += [(channels[-1], channels[-1])] * 2
        widths += [pair for a, b in pairwise(channels[::-1]) for pair in ((2 * a, b), (b, b))]
        self.blocks = nn.ModuleList(_Block(*pair) for pair in widths)
        self.films = [2 * outputs for _, outputs in widths]
        self.shrink = nn.ModuleList(_Convolution(width, width, 3, 2) for width in channels[:-1])
        self.grow = nn.ModuleList(_Convolution(width, 2 * width, 2) for width in channels[-2::-1])
        self.leave = nn.Sequential(_Layer(channels[0], channels[0]), nn.Linear(channels[0], shape[1]))
        self.time = nn.Sequential(nn.Linear(128, 512), nn.SiLU(), nn.Linear(512, 128), nn.SiLU())
        self.time_film, self.film = nn.Linear(128, sum(self.films), bias=False), nn.Linear(features, sum(self.films))

    def condition(self, features: Tensor, times: Tensor) -> Tensor:
        angles = times[..., None] * 1e-4 ** (torch.arange(64, device=times.device) / 63)
        return self.film(features)[:, None] + self.time_film(self.time(torch.cat([angles.sin(), angles.cos()], -1)))

    def for_acting(self) -> None:
        """Make the convolutions' weights quick to read: packed, and in the bfloat16 that they were trained in."""
        device = self.film.weight.device
        if has_bfloat16(device):
            for part in (self.blocks, self.shrink, self.grow, self.leave):
                part.to(torch.bfloat16)
        if has_onednn(device):
            for module in self.modules():
                if isinstance(module, _Convolution):
                    module.pack()

    def forward(self, chunks: Tensor, condition: Tensor) -> Tensor:
        if next(self.leave.parameters()).dtype == torch.bfloat16:
            chunks, condition = chunks.bfloat16(), condition.bfloat16()
        pending = zip(self.blocks, condition.split(self.films, -1), strict=True)

        def two_blocks(steps: Tensor) -> Tensor:
            for block, film in (next(pending), next(pending)):
                steps = block(steps, film)
            return steps

        skips = [two_blocks(chunks)]
        for shrink in self.shrink:
            skips.append(two_blocks(shrink(skips[-1])))
        steps = two_blocks(skips[-1])
        for grow in self.grow:
            steps = grow(two_blocks(torch.cat([steps, skips.pop()], -1)))
            steps = steps.reshape(len(steps), 2 * steps.shape[1], -1)[:, : skips[-1].shape[1]]
        return self.leave(steps)
