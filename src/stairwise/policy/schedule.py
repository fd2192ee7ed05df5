"""The diffusion process: a cosine noise schedule, with DDIM and DDPM sampling."""

import math
from itertools import accumulate, pairwise
from operator import mul

import torch
from torch import Tensor, nn

from stairwise.policy.spec import Diffusion


class Schedule(nn.Module):
    """A noisy chunk at time t is sqrt(a[t]) * clean + sqrt(1 - a[t]) * noise.

    Attributes:
        times: those that sampling visits, from the noisiest down.
    """

    signal: Tensor

    def __init__(self, diffusion: Diffusion) -> None:
        super().__init__()
        self.diffusion, steps = diffusion, diffusion.train_steps
        curve = [math.cos((t / steps + 0.008) / 1.008 * math.pi / 2) ** 2 for t in range(steps + 1)]
        self._a = list(accumulate((max(after / before, 0.001) for before, after in pairwise(curve)), mul))
        self.register_buffer("signal", torch.tensor(self._a), persistent=False)
        self.times = [round(steps - i * steps / diffusion.sample_steps) - 1 for i in range(diffusion.sample_steps)]

    def corrupt(self, clean: Tensor, noise: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """The noisy chunks, and what the denoiser should predict from them."""
        a = self.signal[times][..., None, None]
        kept, lost = a.sqrt(), (1 - a).sqrt()
        return kept * clean + lost * noise, noise if self.diffusion.predicts == "noise" else kept * noise - lost * clean

    def step(
        self, index: int, noisy: Tensor, predicted: Tensor, bounds: tuple[Tensor, Tensor], fresh: Tensor
    ) -> Tensor:
        """The sample at the time after `times[index]`. DDPM mixes in the `fresh` noise; DDIM does not."""
        a = self._a[self.times[index]]
        following = self._a[self.times[index + 1]] if index + 1 < len(self.times) else 1.0
        kept, lost = math.sqrt(a), math.sqrt(1 - a)
        clean = (
            (noisy - lost * predicted) / kept if self.diffusion.predicts == "noise" else kept * noisy - lost * predicted
        )
        clean = clean.clamp(*bounds)
        variance = (1 - following) / (1 - a) * (1 - a / following) if self.diffusion.sampler == "ddpm" else 0.0
        carried = math.sqrt(max(1 - following - variance, 0)) / lost
        return (math.sqrt(following) - carried * kept) * clean + carried * noisy + math.sqrt(variance) * fresh
