"""A trained model as a policy: checking observations, keeping history, returning chunks."""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch

from stairwise.data.frames import as_rgb, resize
from stairwise.errors import InputError, listing
from stairwise.policy.interface import Observation
from stairwise.policy.layers import Batch
from stairwise.policy.network import Model


class LearnedPolicy:
    """One episode's worth of state around a model. Several may share a model, and act in one batch."""

    def __init__(self, model: Model) -> None:
        self.model = model.eval()
        self._history: deque[Batch] = deque(maxlen=model.architecture.history)

    def reset(self) -> None:
        self._history.clear()

    def act(self, observation: Observation) -> np.ndarray:
        return act_together([self], [observation])[0]

    def _remember(self, step: Batch) -> Batch:
        """The history that ends with `step`. An episode's first step stands in for those before it."""
        self._history.extend([step] * (1 if self._history else self.model.architecture.history))
        return {key: torch.stack([past[key] for past in self._history]) for key in step}

    def _read(self, observation: Observation) -> dict[str, np.ndarray]:
        signature = self.model.signature
        if missing := [key for key in (*signature.state, *signature.cameras) if key not in observation]:
            raise InputError(f"The policy needs {listing(missing)}, but the observation has {listing(observation)}.")
        vectors = [np.empty(0, np.float32)]
        for key, names in signature.state.items():
            vectors.append(np.asarray(observation[key], np.float32).ravel())
            if len(vectors[-1]) != len(names) or not np.isfinite(vectors[-1]).all():
                raise InputError(f"{key} must be {len(names)} finite numbers ({listing(names)}), not {vectors[-1]}.")
        step = {"state": np.concatenate(vectors)}
        if signature.cameras:
            views = (as_rgb(np.asarray(observation[key])) for key in signature.cameras)
            step["images"] = np.stack([resize(view, signature.image_size) for view in views])
        return step


@torch.inference_mode()
def act_together(policies: Sequence[LearnedPolicy], observations: Sequence[Observation]) -> np.ndarray:
    """The next chunk of each of several policies that share one model: (policies, execute, action_dim)."""
    model = policies[0].model
    device = next(model.parameters()).device
    steps = [policy._read(observation) for policy, observation in zip(policies, observations, strict=True)]
    now = {key: torch.from_numpy(np.stack([step[key] for step in steps])).to(device) for key in steps[0]}
    if "images" in now:
        now |= model.perceive(now["images"])
    histories = [policy._remember({key: now[key][i] for key in now}) for i, policy in enumerate(policies)]
    batch = {key: torch.stack([history[key] for history in histories]) for key in now}
    return model.network.predict(batch)[:, : model.architecture.execute].cpu().numpy()
