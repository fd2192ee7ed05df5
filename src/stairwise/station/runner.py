"""What the Trials page asks of whatever drives the robot."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np


class Status(Protocol):
    @property
    def activity(self) -> str:
        """One of idle, running and homing."""

    @property
    def message(self) -> str | None:
        """A safety stop's reason, or a warning. It is shown to the judge, so it must not name the policy."""

    @property
    def seconds(self) -> float:
        """How long the present or the last attempt has run."""


class Runner(Protocol):
    """`stairwise run` provides one. `stop` may be called from any thread at any time."""

    @property
    def needs_goal(self) -> bool:
        """Whether any of its policies needs a picture of the finished task."""

    def capture(self) -> "dict[str, np.ndarray]":
        """What each camera sees now, as RGB."""

    def start(self, policy: str, goal: "Mapping[str, np.ndarray] | None" = None, target: str | None = None) -> None:
        """Returns at once. From then on the activity is `running`, until the attempt ends."""

    def stop(self) -> None:
        """Hold position."""

    def home(self) -> None:
        """Returns at once."""

    def status(self) -> Status: ...
