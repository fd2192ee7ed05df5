"""Heads: from features to a chunk of standardised actions, (batch, horizon, action_dim)."""

from torch import Tensor, nn
from torch.nn import functional as F

from stairwise.policy.layers import Batch, ResidualMLP
from stairwise.policy.spec import Head


class RegressionHead(nn.Module):
    def __init__(self, features: int, shape: tuple[int, int], head: Head) -> None:
        super().__init__()
        self.shape = shape
        self.network = ResidualMLP(features, shape[0] * shape[1], head.width, head.depth)

    def loss(self, features: Tensor, actions: Tensor, batch: Batch) -> Tensor:
        # Nearly L1, whose median picks "open" or "shut" where a mean would hover between them.
        return F.smooth_l1_loss(self.predict(features, batch), actions, beta=0.1)

    def predict(self, features: Tensor, batch: Batch) -> Tensor:
        return self.network(features).float().unflatten(1, self.shape)
