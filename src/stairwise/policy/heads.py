"""Heads: from features to a chunk of standardised actions, (batch, horizon, action_dim).

A head draws no random numbers. What noise it needs comes in the batch, so results can be repeated.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from stairwise.policy.denoisers import MLPDenoiser, UNet
from stairwise.policy.layers import Batch, ResidualMLP
from stairwise.policy.schedule import Schedule
from stairwise.policy.spec import Diffusion, Head


class RegressionHead(nn.Module):
    def __init__(self, features: int, shape: tuple[int, int], head: Head) -> None:
        super().__init__()
        self.shape = shape
        self.network = ResidualMLP(features, math.prod(shape), head.width, head.depth, head.widen, head.dropout)

    def loss(self, features: Tensor, actions: Tensor, batch: Batch) -> Tensor:
        # Nearly L1, whose median picks "open" or "shut" where a mean would hover between them.
        return F.smooth_l1_loss(self.network(features).float(), actions.flatten(1), beta=0.1)

    def predict(self, features: Tensor, bounds: Tensor, batch: Batch) -> Tensor:
        return self.network(features).float().unflatten(1, self.shape)


class DiffusionHead(nn.Module):
    def __init__(self, features: int, shape: tuple[int, int], head: Head, diffusion: Diffusion) -> None:
        super().__init__()
        self.schedule, self.clip = Schedule(diffusion), diffusion.clip or math.inf
        self.denoiser = UNet(features, shape, diffusion.unet) if diffusion.unet else MLPDenoiser(features, shape, head)

    def loss(self, features: Tensor, actions: Tensor, batch: Batch) -> Tensor:
        """Needs `noise`, (batch, draws, horizon, action_dim), and `times`, (batch, draws)."""
        noisy, target = self.schedule.corrupt(actions[:, None], batch["noise"], batch["times"])
        condition = self.denoiser.condition(features, batch["times"])
        return F.mse_loss(self.denoiser(noisy.flatten(0, 1), condition.flatten(0, 1)).float(), target.flatten(0, 1))

    def predict(self, features: Tensor, bounds: Tensor, batch: Batch) -> Tensor:
        """Needs `noise`, (batch, sampling steps + 1, horizon, action_dim)."""
        low, high = bounds.clamp(-self.clip, self.clip)
        conditions = self.denoiser.condition(features, torch.tensor([self.schedule.times], device=features.device))
        chunks, *fresh = batch["noise"].unbind(1)
        for index, condition in enumerate(conditions.unbind(1)):
            chunks = self.schedule.step(
                index, chunks, self.denoiser(chunks, condition).float(), (low, high), fresh[index]
            )
        return chunks


def make_head(features: int, shape: tuple[int, int], head: Head) -> RegressionHead | DiffusionHead:
    return (
        DiffusionHead(features, shape, head, head.diffusion)
        if head.diffusion
        else RegressionHead(features, shape, head)
    )
