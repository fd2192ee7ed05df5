"""A trained model as a policy: keeping history, and returning chunks."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch

from stairwise.policy.interface import Guidance, Observation
from stairwise.policy.layers import Batch, to_tensors
from stairwise.policy.model import Model
from stairwise.policy.observations import read_observation


class LearnedPolicy:
    """One episode's worth of state around a model. Several may share a model, and act in one batch.

    Args:
        seed: of a diffusion head's noise, which starts afresh at each `reset`.

    Attributes:
        steps: how many actions `act` returns. It may be raised as far as the horizon.
    """

    def __init__(self, model: Model, guidance: Guidance | None = None, seed: int = 0) -> None:
        self.model, self.guidance, self._seed = model.for_acting(), guidance or Guidance(), seed
        self.steps = model.architecture.execute
        self._history: deque[Batch] = deque(maxlen=model.architecture.history)
        self.reset()

    def reset(self) -> None:
        self._history.clear()
        self._rng = np.random.default_rng(self._seed)

    def act(self, observation: Observation) -> np.ndarray:
        return act_together([self], [observation])[0]

    def _remember(self, step: Batch) -> Batch:
        """The history that ends with `step`. An episode's first step stands in for those before it."""
        self._history.extend([step] * (1 if self._history else self.model.architecture.history))
        return {key: torch.cat([past[key] for past in self._history]) for key in step}


@torch.inference_mode()
def act_together(policies: Sequence[LearnedPolicy], observations: Sequence[Observation]) -> np.ndarray:
    """The next chunk of each of several policies that share one model: (policies, steps, action_dim)."""
    model = policies[0].model
    steps = [
        read_observation(model, observation, policy.guidance)
        | {"noise": model.network.sampling_noise(policy._rng, 1)[0]}
        for policy, observation in zip(policies, observations, strict=True)
    ]
    now = to_tensors({key: np.stack([step[key] for step in steps]) for key in steps[0]}, model.device)
    if "images" in now:
        now |= model.perceive(now["images"], now.get("roles", torch.empty(0)))
    if "given" in now:
        now["boxes"][:, :, 0] = torch.where(now["given"].isnan(), now["boxes"][:, :, 0], now["given"])
    latest = {key: value[:, None] for key, value in now.items()}
    kept = {"state": latest["state"], "encoded": model.network.encode(latest)}
    histories = [policy._remember({key: kept[key][i] for key in kept}) for i, policy in enumerate(policies)]
    batch = {key: torch.stack([history[key] for history in histories]) for key in kept}
    return model.network.predict(batch | {"noise": now["noise"]})[:, : policies[0].steps].cpu().numpy()
