"""The kinds of policy that can be evaluated, behind one interface that can travel to a worker."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stairwise.analysis.trials import Details
from stairwise.evaluate.rollout import Act, one_by_one
from stairwise.parallel import cores
from stairwise.policy.card import WEIGHTS, Card, read_card
from stairwise.policy.interface import Policy

if TYPE_CHECKING:
    from stairwise.policy.network import Model

GROUP = 10
"""Episodes a batch. It is fixed, so that results do not depend on the number of cores."""


class Player(ABC):
    name: str
    card: Card | None = None
    group = GROUP

    @abstractmethod
    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Act]:
        """A policy for each arena, and the way to make them act."""

    def workers(self) -> int:
        return cores()

    def details(self) -> Details:
        return Details()


@dataclass
class ObjectPlayer(Player):
    """Any Python object that fits `Policy`. It has one state, so it plays one episode at a time, in this process."""

    policy: Policy
    name: str = "policy"
    group = 1

    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Act]:
        return [self.policy], one_by_one

    def workers(self) -> int:
        return 1


class CheckpointPlayer(Player):
    card: Card

    def __init__(self, folder: Path, device: str | None) -> None:
        self.card = read_card(folder)
        self.name, self._folder = folder.resolve().name, folder.resolve()
        with (folder / WEIGHTS).open("rb") as weights:
            self._weights = hashlib.file_digest(weights, "sha256").hexdigest()[:24]
        # A small network runs faster on all the cores, beside the simulators, than on one accelerator.
        self._device = device or ("cpu" if self.card.size == "small" else None)

    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Any]:
        from stairwise.policy.learned import LearnedPolicy, act_together  # Only workers need torch.

        model = _model(self._folder, self._weights, self._device)
        return [LearnedPolicy(model) for _ in seeds], act_together

    def workers(self) -> int:
        return cores() if self._device == "cpu" else min(cores(), 2)

    def details(self) -> Details:
        return Details(weights=self._weights, trained_on=tuple(self.card.trained_on), attention=self.card.attention)


@lru_cache(maxsize=1)
def _model(folder: Path, weights: str, device: str | None) -> "Model":
    """`weights` is here to key the cache, so that a retrained checkpoint is loaded anew."""
    from stairwise.policy.checkpoint import load_policy

    return load_policy(folder, device).model
