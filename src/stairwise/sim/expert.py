"""The scripted expert as a policy, and factor values that it has been checked to solve."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from stairwise.design import Factor, FactorSpace, Setup
from stairwise.errors import InputError
from stairwise.sim.env import TabletopEnv
from stairwise.sim.factors import SimFactor

NOISE = 0.25
"""Deviation of the push added to each executed move while collecting, in full steps."""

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
        return env.control.action_for(env.world, np.add(env.task.expert(env.world), push), env.task.yaw)

    def pushed_action(self, rng: Generator) -> np.ndarray:
        """The action with a random push on all but the gripper."""
        moves = len(self._env.task.controls["end-effector"].action_names) - 1
        return self.action(np.append(rng.normal(0, NOISE, moves), 0))

    def solves(self, setup: Setup, seed: int, target: str | None = None, pushes: Generator | None = None) -> bool:
        """Play an episode to its end, perhaps with random pushes."""
        self._env.reset(seed=seed, options={"setup": setup, "target": target})
        while True:
            succeeded, out_of_time = self._env.advance(self.pushed_action(pushes) if pushes else self.action())
            if succeeded or out_of_time:
                return succeeded


def draw_factors(task: str, values: int = 6, seed: int = 0, names: Sequence[str] | None = None) -> FactorSpace:
    """Draw `values` different values for each factor, keeping only those that the expert solves.

    The classes and rooms come from the training sets. Of those, and of look-alikes, there may be fewer than `values`.

    Args:
        names: the factors to vary, or ["all"]. By default they are the paper's five or, where the target is one of the
            catalogue's, target_object, room and look_alikes.
    """
    env = TabletopEnv(task, cameras=())
    factors = []
    for name in env.task_type.factors if list(names or ()) == ["all"] else names or env.task_type.default_factors:
        factor = env.task_type.factor(name)
        rng = np.random.default_rng([seed, *name.encode()])
        drawn = rng.permutation(factor.choices).tolist() or _solvable(Expert(env), name, factor, values, rng)
        factors.append(Factor(name, tuple(drawn[:values]), physical=factor.physical))
    return FactorSpace(task, tuple(factors))


def _solvable(expert: Expert, name: str, factor: SimFactor, values: int, rng: Generator) -> list[str]:
    drawn: list[str] = []
    misses = 0
    while len(drawn) < values:
        value = factor.draw(rng)
        checks = 0 if factor.cosmetic and drawn else _CHECKS
        if value not in drawn and all(expert.solves({name: value}, start) for start in range(checks)):
            drawn.append(value)
            misses = 0
        elif (misses := misses + 1) > _PATIENCE:
            if not drawn:
                raise InputError(f"The task's expert solved no value of {name}. Check its `expert` and its `stages`.")
            raise InputError(f"Found only {len(drawn)} solvable values of {name}. Ask for no more than that.")
    return drawn
