"""Holding episodes out, and measuring a policy's action error on them."""

from dataclasses import dataclass

import numpy as np
import torch

from stairwise.policy.network import Network
from stairwise.train.loop import to_tensors
from stairwise.train.sampling import PolicySampler

_SHARE, _MOST = 0.05, 10
_FRAMES, _BATCH = 1024, 32


@dataclass(frozen=True)
class Validation:
    """Mean absolute errors over the executed actions of the held-out `episodes`, in the dataset's units."""

    episodes: list[int]
    error: float
    hold_still_error: float


def split_episodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the training and the held-out episodes. Frames of one episode are too alike to split."""
    held = min(max(round(count * _SHARE), 1), _MOST, count - 1)
    held_out = ((np.arange(held) + 0.5) * count / max(held, 1)).astype(int)
    return np.setdiff1d(np.arange(count), held_out), held_out


@torch.inference_mode()
def validate(network: Network, sampler: PolicySampler, held_out: np.ndarray, execute: int) -> Validation:
    demos, device = sampler.demos, next(network.parameters()).device
    rows = demos.rows_of(held_out)
    rows = rows[:: -(-len(rows) // _FRAMES)]
    errors = np.zeros(2)
    for part in sampler.footage.parts() if sampler.footage else [None]:
        here = rows[np.isin(rows, part.rows)] if part else rows
        for start in range(0, len(here), _BATCH):
            chosen = here[start : start + _BATCH]
            batch = sampler.gather(chosen, part)
            predicted = network.eval().predict(to_tensors(batch, device)).cpu().numpy()
            guesses = (predicted[:, :execute], _holding_still(sampler, chosen)[:, None])
            errors += [np.abs(guess - batch["actions"][:, :execute]).mean((1, 2)).sum() for guess in guesses]
    numbers = [demos.dataset.episodes[i].number for i in held_out]
    return Validation(numbers, *(errors / len(rows)).tolist())


def _holding_still(sampler: PolicySampler, rows: np.ndarray) -> np.ndarray:
    """The action that keeps the robot where it is.

    A target stays at the present state, a signed delta is zero, and the rest (a gripper) keep their last value.
    """
    demos = sampler.demos
    anchors = demos.signature.anchors
    still = demos.actions[np.maximum(rows - 1, demos.bounds(rows)[0])]
    if all(anchor is None for anchor in anchors):
        sample = demos.actions[:: -(-len(demos.actions) // 10_000), :-1]
        still[:, :-1] *= (sample.min(0) >= 0) | (sample.max(0) <= 0)
    for action, anchor in enumerate(anchors):
        if anchor is not None:
            still[:, action] = demos.observed["state"][rows, anchor]
    return still
