"""Between the robot's actions and the numbers that a head learns."""

import torch
from torch import Tensor, nn

from stairwise.policy.layers import Standardise
from stairwise.policy.poses import POSE, placed_at, relative_to
from stairwise.policy.spec import Signature


class ActionCodec(nn.Module):
    """Makes targets relative to the present state, then standardises each step of the chunk.

    `actions` are (batch, horizon, action_dim), and `state` is the latest one, (batch, state_dim).

    Attributes:
        bounds: the lowest and the highest code in the training data, (2, horizon, action_dim).
    """

    bounds: Tensor

    def __init__(self, signature: Signature, horizon: int) -> None:
        super().__init__()
        self.shape = (horizon, len(signature.actions))
        self.standardise = Standardise(*self.shape)
        self.register_buffer("bounds", torch.zeros(2, *self.shape))
        self.targets = [action for action, state in enumerate(signature.anchors) if state is not None]
        self.anchors = [state for state in signature.anchors if state is not None]
        self.poses = [(slice(a, a + POSE), slice(s, s + POSE)) for a, s in signature.poses]

    def calibrate(self, actions: Tensor, state: Tensor) -> None:
        self.standardise.fit(self._relative(actions, state))
        self.bounds.copy_(torch.stack(torch.cat([self.encode(actions, state), self.bounds]).aminmax(dim=0)))

    def encode(self, actions: Tensor, state: Tensor) -> Tensor:
        return self.standardise(self._relative(actions, state))

    def decode(self, codes: Tensor, state: Tensor) -> Tensor:
        actions = self.standardise.restore(codes)
        actions[..., self.targets] += state[:, None, self.anchors]
        for action, origin in self.poses:
            actions[..., action] = placed_at(state[:, None, origin], actions[..., action])
        return actions

    def _relative(self, actions: Tensor, state: Tensor) -> Tensor:
        relative = actions.clone()
        relative[..., self.targets] -= state[:, None, self.anchors]
        for action, origin in self.poses:
            relative[..., action] = relative_to(state[:, None, origin], actions[..., action])
        return relative
