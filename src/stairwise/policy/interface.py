"""What a policy is. Experts, checkpoints and remote servers all fit it."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

Observation = Mapping[str, Any]
"""Arrays by key: `observation.state`, and (height, width, 3) uint8 RGB under each camera's key."""


@runtime_checkable
class Policy(Protocol):
    def reset(self) -> None:
        """Forget the last episode."""

    def act(self, observation: Observation) -> np.ndarray:
        """A chunk of actions, (steps, action_dim), to carry out in order before asking again."""
