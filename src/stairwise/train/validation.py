"""A policy's action error on held-out episodes."""

from dataclasses import dataclass

import numpy as np
import torch

from stairwise.policy.layers import to_tensors
from stairwise.policy.model import Model
from stairwise.policy.poses import POSE
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.sampling import PolicySampler

_FRAMES, _BATCH = 1024, 32


@dataclass(frozen=True)
class Validation:
    """Mean absolute errors over the executed actions of the held-out `episodes`, in the dataset's units."""

    episodes: list[int]
    error: float
    hold_still_error: float


@torch.inference_mode()
def validate(model: Model, demos: Demonstrations) -> Validation | None:
    if not len(demos.held_out):
        return None
    network, execute = model.network.eval(), model.architecture.execute
    sampler = PolicySampler(demos, demos.held_out_rows, model)
    # A large network on a CPU takes a good part of a second for each frame.
    slow = model.device.type == "cpu" and sum(weight.numel() for weight in network.parameters()) > 5e6
    rows, rng = sampler.rows[:: -(-len(sampler.rows) // (_BATCH if slow else _FRAMES))], np.random.default_rng(0)
    errors = np.zeros(2)
    for part in sampler.footage.parts() if sampler.footage else [None]:
        here = rows[np.isin(rows, part.rows)] if part else rows
        for start in range(0, len(here), _BATCH):
            chosen = here[start : start + _BATCH]
            batch = sampler.gather(chosen, part)
            batch["noise"] = network.sampling_noise(rng, len(chosen))
            predicted = network.predict(to_tensors(batch, model.device)).cpu().numpy()
            guesses = (predicted[:, :execute], _holding_still(demos, chosen)[:, None])
            errors += [np.abs(guess - batch["actions"][:, :execute]).mean((1, 2)).sum() for guess in guesses]
    numbers = [demos.dataset.episodes[i].number for i in demos.held_out]
    return Validation(numbers, *(errors / len(rows)).tolist())


def _holding_still(demos: Demonstrations, rows: np.ndarray) -> np.ndarray:
    """The action that keeps the robot where it is.

    A target stays at the present state, a signed delta is zero, and the rest (a gripper) keep their last value.
    """
    anchors = demos.signature.anchors
    still = demos.actions[np.maximum(rows - 1, demos.bounds(rows)[0])]
    for action, origin in demos.signature.poses:
        still[:, action : action + POSE] = demos.observed["state"][rows, origin : origin + POSE]
    if set(anchors) == {None} and not demos.signature.poses:
        sample = demos.actions[:: -(-len(demos.actions) // 10_000), :-1]
        still[:, :-1] *= (sample.min(0) >= 0) | (sample.max(0) <= 0)
    for action, anchor in enumerate(anchors):
        if anchor is not None:
            still[:, action] = demos.observed["state"][rows, anchor]
    return still
