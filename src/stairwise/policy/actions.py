"""Between the robot's actions and the numbers that a head learns."""

import torch
from torch import Tensor, nn

from stairwise.policy.layers import Standardise
from stairwise.policy.spec import Signature


class ActionCodec(nn.Module):
    """Makes targets relative to the present state, then standardises each step of the chunk.

    `actions` are (batch, horizon, action_dim), and `state` is the latest one, (batch, state_dim).
    """

    anchoring: Tensor

    def __init__(self, signature: Signature, horizon: int) -> None:
        super().__init__()
        self.shape = (horizon, len(signature.actions))
        self.standardise = Standardise(*self.shape)
        anchoring = torch.zeros(len(signature.state_names), len(signature.actions))
        for action, state in enumerate(signature.anchors):
            if state is not None:
                anchoring[state, action] = 1
        self.register_buffer("anchoring", anchoring, persistent=False)

    def calibrate(self, actions: Tensor, state: Tensor) -> None:
        self.standardise.fit(actions - self._origin(state))

    def encode(self, actions: Tensor, state: Tensor) -> Tensor:
        return self.standardise(actions - self._origin(state))

    def decode(self, codes: Tensor, state: Tensor) -> Tensor:
        return self.standardise.restore(codes) + self._origin(state)

    def _origin(self, state: Tensor) -> Tensor:
        # Not a matrix product, which mixed precision would round to three digits.
        return (state[:, :, None] * self.anchoring).sum(1)[:, None]
