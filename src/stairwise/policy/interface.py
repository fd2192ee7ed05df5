"""What a policy is. Experts, checkpoints and remote servers all fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from stairwise.data.keys import TARGET, TASK, box_key, goal_key, image_key, short_name

Observation = Mapping[str, Any]
"""Arrays by key: `observation.state`, and (height, width, 3) uint8 RGB under each camera's key.

It may also say what to do: `target` (a name), `task` (text), `goal.<camera>` (an image), and
`box.<camera>` (the target's left, top, right and bottom, in pixels).
"""


@runtime_checkable
class Policy(Protocol):
    def reset(self) -> None:
        """Forget the last episode."""

    def act(self, observation: Observation) -> np.ndarray:
        """A chunk of actions, (steps, action_dim), to carry out in order before asking again."""


class Detector(Protocol):
    def detect(self, image: np.ndarray, name: str) -> Sequence[float] | None:
        """The named object's left, top, right and bottom, in an RGB image's pixels, or None if it is not seen."""


@dataclass(frozen=True)
class Guidance:
    """What a policy is told for a whole run. The same things in an observation take precedence.

    Attributes:
        target: the name of the object to act on.
        task: the instruction, for a text policy. By default it is the one that the target had in training.
        goal: an image of the finished task from each camera, by the camera's name. "" is the first camera.
        detector: finds the target, in place of the checkpoint's own detector.
        rename: the checkpoint's name for each camera that observations call something else.
    """

    target: str | None = None
    task: str | None = None
    goal: Mapping[str, np.ndarray] = field(default_factory=dict)
    detector: Detector | None = None
    rename: Mapping[str, str] = field(default_factory=dict)

    def applied_to(self, observation: Observation, cameras: Sequence[str]) -> dict[str, Any]:
        """The observation under the policy's names for `cameras`, with the guidance that it does not itself give."""
        told: dict[str, Any] = {key: text for key, text in ((TARGET, self.target), (TASK, self.task)) if text}
        told |= {goal_key(name or cameras[0]): image for name, image in self.goal.items() if name or cameras}
        # An environment may use these two keys for something other than words.
        told |= {k: v for k, v in observation.items() if k not in (TARGET, TASK) or isinstance(v, str)}
        keys = {short_name(key): key for key in cameras}
        moved: dict[str, Any] = {}
        for now, trained in self.rename.items():
            sources = (image_key(short_name(now)), now, goal_key(now), box_key(now))
            places = (*[keys.get(short_name(trained), trained)] * 2, goal_key(trained), box_key(trained))
            moved |= {place: told[source] for source, place in zip(sources, places, strict=True) if source in told}
        return told | moved
