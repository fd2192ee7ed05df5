"""What checkpoints, LeRobot's checkpoints and servers have in common once they are open."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from stairwise.policy.card import Card
from stairwise.policy.description import Description
from stairwise.policy.interface import Guidance, Observation
from stairwise.policy.spec import Signature


class OpenPolicy(ABC):
    """A `Policy` that says what it needs. As a context manager, it closes itself.

    Attributes:
        whole: make `act` return all that the policy predicts, and not only the steps that it would carry out before
            looking again. Set it if you do not wait for each answer, as a runner that predicts ahead does not.
    """

    whole = False

    def __init__(self, description: Description, guidance: Guidance | None = None) -> None:
        self.guidance = guidance or Guidance()
        self.description = description.given(self.guidance)

    @property
    def card(self) -> Card | None:
        """Known for a Stairwise checkpoint, whether it is here or served."""
        return self.description.card

    @property
    def signature(self) -> Signature | None:
        return self.card.signature if self.card else None

    @property
    def needs_goal(self) -> bool:
        """Whether observations must carry goal images."""
        return self.description.needs_goal

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def act(self, observation: Observation) -> np.ndarray: ...

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class LocalPolicy(OpenPolicy):
    """A policy whose weights are in this process, so that it can be served."""

    @abstractmethod
    def fork(self) -> Self:
        """A policy with the same weights in the same memory, and an empty history of its own."""
