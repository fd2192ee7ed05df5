"""The one rollout loop."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from stairwise.errors import InputError
from stairwise.policy.interface import Observation, Policy

Act = Callable[[Sequence[Policy], Sequence[Observation]], Sequence[np.ndarray] | np.ndarray]


class Arena(Protocol):
    """An episode that has been reset."""

    def observe(self) -> Observation: ...

    def advance(self, action: np.ndarray) -> tuple[bool, bool]:
        """Carry out one action. The episode is over if either result is true."""


def one_by_one(policies: Sequence[Policy], observations: Sequence[Observation]) -> list[np.ndarray]:
    return [policy.act(observation) for policy, observation in zip(policies, observations, strict=True)]


def roll_out(policies: Sequence[Policy], arenas: Sequence[Arena], act: Act = one_by_one) -> list[list[np.ndarray]]:
    """Run each policy in its arena to the end, in step so that `act` can batch them. Returns the actions taken."""
    for policy in policies:
        policy.reset()
    taken: list[list[np.ndarray]] = [[] for _ in arenas]
    running = list(range(len(arenas)))
    while running:
        chunks = act([policies[i] for i in running], [arenas[i].observe() for i in running])
        for index, chunk in zip(running.copy(), chunks, strict=True):
            if np.ndim(chunk) != 2 or not len(chunk):
                raise InputError(f"A policy must return (steps, action_dim) actions, not shape {np.shape(chunk)}.")
            for action in chunk:
                taken[index].append(action)
                if any(arenas[index].advance(action)):
                    running.remove(index)
                    break
    return taken
