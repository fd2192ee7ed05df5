"""The kinds of policy that can be evaluated, behind one interface that can travel to a worker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from stairwise.analysis.trials import Details
from stairwise.console import track
from stairwise.data.keys import image_key, short_name
from stairwise.errors import InputError, choose
from stairwise.evaluate.rollout import Act, one_by_one
from stairwise.parallel import cores, in_processes
from stairwise.policy.description import Description, describe_checkpoint
from stairwise.policy.interface import Guidance, Observation, Policy

if TYPE_CHECKING:
    from stairwise.policy.model import Model

A = TypeVar("A")
B = TypeVar("B")

MAX_EPISODES = 100_000
GROUP = 10
"""Episodes a batch. It is fixed, so that results do not depend on the number of cores."""


class Player(ABC):
    name: str
    description: Description | None = None
    group = GROUP

    @abstractmethod
    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Act]:
        """A policy for each arena, and the way to make them act."""

    def workers(self) -> int:
        return cores()

    def details(self) -> Details:
        if not self.description:
            return Details()
        if not (card := self.description.card):
            return Details(weights=self.description.weights)
        return Details(weights=self.description.weights, trained_on=tuple(card.trained_on), attention=card.attention)


class ObjectPlayer(Player):
    """Any Python object that fits `Policy`. It has one state, so it plays one episode at a time, in this process.

    One that has a `description`, as a server's policy and a LeRobot checkpoint do, gets what that asks for.
    """

    group = 1

    def __init__(self, policy: Policy, guidance: Guidance) -> None:
        self.policy, self.guidance = policy, guidance
        described = getattr(policy, "description", None)
        self.description = described if isinstance(described, Description) else None
        self.name = self.description.name if self.description else "policy"

    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Act]:
        return [self.policy], self._act

    def _act(self, policies: Sequence[Policy], observations: Sequence[Observation]) -> list[np.ndarray]:
        named = self.description.cameras if self.description else []
        cameras = named or [key for key in observations[0] if key.startswith(image_key(""))]
        return one_by_one(policies, [self.guidance.applied_to(observation, cameras) for observation in observations])

    def workers(self) -> int:
        return 1


class CheckpointPlayer(Player):
    description: Description

    def __init__(self, folder: Path, guidance: Guidance, device: str | None) -> None:
        self.description, self._guidance = describe_checkpoint(folder), guidance
        self.name, self._folder = self.description.name, folder.resolve()
        # A small network runs faster on all the cores, beside the simulators, than on one accelerator.
        self._device = device or "cpu"
        if device is None and (card := self.description.card) and card.size != "small":
            from stairwise.policy.devices import pick_device

            self._device = pick_device().type

    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Any]:
        from stairwise.policy.learned import LearnedPolicy, act_together  # Only workers need torch.

        model = _model(self._folder, self.description.model_dump_json(), self._device)
        return [LearnedPolicy(model, self._guidance, seed) for seed in seeds], act_together

    def workers(self) -> int:
        if self._guidance.detector:  # It may be large, and may not travel between processes.
            return 1
        return cores() if self._device == "cpu" else min(cores(), 2)


def player_for(
    policy: str | Path | Policy | Player, name: str | None, guidance: Guidance, device: str | None
) -> Player:
    if isinstance(policy, Player):
        player = policy
    elif isinstance(policy, Policy):
        player = ObjectPlayer(policy, guidance)
    else:
        player = CheckpointPlayer(Path(policy), guidance, device)
    if player.description and (cameras := player.description.cameras):
        for trained in guidance.rename.values():
            choose(dict.fromkeys(map(short_name, cameras)), short_name(trained), "camera of the policy")
    player.name = (name or "").strip() or player.name
    return player


def start_numbers(episodes: int, seed: int) -> list[int]:
    """The seeds of the starts, which also label the trials. No two evaluation seeds share one."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}.")
    return [seed * MAX_EPISODES + number + 1 for number in range(episodes)]


def play(function: Callable[[list[A]], list[B]], player: Player, starts: list[A], workers: int | None) -> Iterator[B]:
    """Run `function` on the starts in groups, on as many cores as suit the player."""
    groups = [starts[first : first + player.group] for first in range(0, len(starts), player.group)]
    results = in_processes(function, groups, min(workers or player.workers(), player.workers(), len(groups)))
    return (result for group in track(results, f"Evaluating {player.name}", len(groups)) for result in group)


@lru_cache(maxsize=1)
def _model(folder: Path, description: str, device: str | None) -> "Model":
    """`description` is here to key the cache, so that a retrained or edited checkpoint is loaded anew."""
    from stairwise.policy.checkpoint import load_policy

    return load_policy(folder, device=device).model
