"""The scripted expert as a policy, and factor values that it has been checked to solve."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stairwise.design import Factor, FactorSpace, Setup
from stairwise.errors import InputError, choose
from stairwise.sim.env import TabletopEnv
from stairwise.sim.factors import FACTORS, PAPER_FACTORS

_CHECKS = 2
_PATIENCE = 200


class Expert:
    """An oracle: it reads the simulator's state, and ignores the observation."""

    def __init__(self, env: TabletopEnv) -> None:
        self._env = env

    def reset(self) -> None:
        pass

    def act(self, observation: Mapping[str, Any]) -> np.ndarray:
        return self.action()[None]

    def action(self, push: np.ndarray | float = 0.0) -> np.ndarray:
        """The action for the present state, with `push` added to its end-effector move."""
        env = self._env
        return env.control.action_for(env.world, env.task.expert(env.world) + push, env.task.yaw)

    def solves(self, setup: Setup, seed: int, target: str | None = None) -> bool:
        """Play an episode to its end."""
        self._env.reset(seed=seed, options={"setup": setup, "target": target})
        while True:
            succeeded, out_of_time = self._env.advance(self.action())
            if succeeded or out_of_time:
                return succeeded


def draw_factors(task: str, values: int = 6, seed: int = 0, names: Sequence[str] | None = None) -> FactorSpace:
    """Draw `values` different values for each factor, keeping only those that the expert solves.

    Args:
        names: the factors to vary, or ["all"]. By default they are the paper's five.
    """
    env = TabletopEnv(task, cameras=())
    expert = Expert(env)
    factors = []
    for name in env.task_type.factors if list(names or ()) == ["all"] else names or PAPER_FACTORS:
        factor = choose({known: FACTORS[known] for known in env.task_type.factors}, name, f"{task} factor")
        rng = np.random.default_rng([seed, *name.encode()])
        drawn: list[str] = []
        misses = 0
        while len(drawn) < values:
            value = factor.draw(rng)
            if value not in drawn and all(expert.solves({name: value}, start) for start in range(_CHECKS)):
                drawn.append(value)
                misses = 0
            elif (misses := misses + 1) > _PATIENCE:
                raise InputError(f"Found only {len(drawn)} solvable values of {name}. Ask for no more than that.")
        factors.append(Factor(name, tuple(drawn), physical=factor.physical))
    return FactorSpace(task, tuple(factors))
