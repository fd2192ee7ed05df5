"""Evaluating a policy in any Gymnasium environment."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from stairwise.analysis.trials import Results, Trial
from stairwise.errors import InputError, choose, gist, listing, require_extra
from stairwise.evaluate.players import Player, play, player_for, start_numbers
from stairwise.evaluate.rollout import roll_out
from stairwise.policy.interface import Guidance, Observation, Policy

_WHOLE = "."
_MOST_STEPS = 10_000


@dataclass(frozen=True)
class GymTask:
    """
    Attributes:
        env: an id for `gymnasium.make`. `module:id` imports the module that registers it.
        keys: for each of the policy's observation keys, the environment's. `a/b` reaches into nested
            dictionaries, and `.` is the whole observation. Keys that are not listed pass under their own names.
        success_reward: the reward at which a step counts as success, for an environment whose `info` does not say.
    """

    env: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    success_reward: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.success_reward or 0):
            raise InputError(f"--success-reward must be a finite number, not {self.success_reward}.")


def evaluate_in_gym(
    policy: str | Path | Policy,
    task: GymTask,
    episodes: int = 100,
    *,
    guidance: Guidance | None = None,
    seed: int = 0,
    name: str | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> Results:
    """Run a checkpoint, or any object that fits `Policy`. The details hold each episode's best reward."""
    if task.env.startswith("gym_pusht"):
        require_extra("pusht", "Push-T", "gym_pusht")
    require_extra("sim", "A Gymnasium environment", "gymnasium")
    player = player_for(policy, name, guidance or Guidance(), device)
    played = list(play(partial(_play, player, task), player, start_numbers(episodes, seed), workers))
    details = player.details().model_copy(update={"best_rewards": tuple(reward for _, reward in played)})
    return Results([trial for trial, _ in played], {player.name: details})


class _Arena:
    def __init__(self, task: GymTask, seed: int) -> None:
        import gymnasium

        try:
            self.env = gymnasium.make(task.env, **task.arguments)
        except Exception as error:  # Environments refuse their arguments in every way, assertions included.
            fix = "Write it as module:id, and check --env-arg"
            raise InputError(f"{task.env}: cannot be made ({gist(error)}). {fix}.") from error
        self._task, self.steps, self.success, self.best = task, 0, False, -np.inf
        self._seen = self.env.reset(seed=seed)[0]

    def observe(self) -> Observation:
        observation = dict(self._seen) if isinstance(self._seen, Mapping) else {}
        for key, path in self._task.keys.items():
            value = self._seen
            for part in [] if path == _WHOLE else path.split("/"):
                value = choose(
                    value if isinstance(value, Mapping) else {}, part, f"observation key of {self._task.env}"
                )
            observation[key] = value
        return observation

    def advance(self, action: np.ndarray) -> tuple[bool, bool]:
        space: Any = self.env.action_space
        if action.shape != space.shape or not hasattr(space, "low"):
            raise InputError(f"{self._task.env} takes actions in {space}, but the policy gives {len(action)} numbers.")
        self._seen, reward, terminated, truncated, info = self.env.step(action.clip(space.low, space.high))
        self.steps, self.best = self.steps + 1, max(self.best, float(reward))
        stated = info.get("is_success", info.get("success"))
        if self._task.success_reward is not None:
            stated = float(reward) >= self._task.success_reward
        elif stated is None:
            raise InputError(
                f"{self._task.env}: its info has no is_success, only {listing(info)}. Pass --success-reward."
            )
        self.success |= bool(stated)
        return terminated, truncated or self.steps >= _MOST_STEPS


def _play(player: Player, task: GymTask, numbers: list[int]) -> list[tuple[Trial, float]]:
    arenas = [_Arena(task, number) for number in numbers]
    policies, act = player.policies(arenas, numbers)
    roll_out(policies, arenas, act)
    for arena in arenas:
        arena.env.close()
    return [
        (Trial(player.name, arena.success, trial=str(number), notes=f"best reward {arena.best:.4g}"), arena.best)
        for arena, number in zip(arenas, numbers, strict=True)
    ]
