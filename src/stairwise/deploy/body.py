"""A robot as the runner sees it: named motors and cameras, and a way to hold still."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stairwise.deploy.safety import SafetyStop
from stairwise.errors import InputError, gist, listing

_RATE = re.compile(r"(^|[._])(vel|velocity|speed|torque|effort|delta|remote)([._]|$)")
"""Names of the actions for which zero means rest."""


class Robot(Protocol):
    """The part of LeRobot's `Robot` that the runner uses."""

    @property
    def observation_features(self) -> Mapping[str, Any]: ...

    @property
    def action_features(self) -> Mapping[str, Any]: ...

    def connect(self) -> None: ...

    def disconnect(self) -> None: ...

    def get_observation(self) -> Mapping[str, Any]: ...

    def send_action(self, action: dict[str, float]) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Reading:
    time: float
    values: dict[str, float]
    images: dict[str, np.ndarray]


class Body:
    """Any fault of the robot's becomes a `SafetyStop`.

    Args:
        keeps_torque: whether the motors stay on once the robot is disconnected.

    Attributes:
        motors: the names of its actions. Commands are arrays in this order.
        sensors: the names of its numbers, in the order in which LeRobot records them as `observation.state`.
        is_position: for each motor. The others are speeds or forces.
        command: the last one that the robot accepted, after any clipping of its own. Before that, where it stands.
    """

    def __init__(self, robot: Robot, keeps_torque: bool = True) -> None:
        self.robot, self.keeps_torque = robot, keeps_torque
        shapes = {name: shape for name, shape in robot.observation_features.items() if isinstance(shape, tuple)}
        self.cameras = [name for name, shape in shapes.items() if len(shape) == 3 and shape[2] == 3]
        self.sensors = [name for name in robot.observation_features if name not in shapes]
        self.motors = list(robot.action_features)
        self.is_position = np.array([name in self.sensors and not _RATE.search(name) for name in self.motors])
        self._own_hold = getattr(robot, "supports_command_hold", False)
        unknown = [name for name in self.motors if name not in self.sensors and not _RATE.search(name)]
        if unknown and not self._own_hold:
            raise InputError(
                f"This robot could not be held still: it does not measure {listing(unknown)}, nor are they speeds. "
                "Give it LeRobot's `hold()` and `supports_command_hold`."
            )
        self.command = np.zeros(len(self.motors))
        self.commanded = False

    def read(self, now: float) -> Reading:
        try:
            seen = self.robot.get_observation()
            values = {name: float(seen[name]) for name in self.sensors}
            images = {name: np.asarray(seen[name]) for name in self.cameras}
        except TimeoutError as error:  # LeRobot's cameras raise it when their newest frame is half a second old.
            raise SafetyStop(f"A camera is stale, or the robot is not answering ({gist(error)}).") from None
        except Exception as error:  # Each driver has errors of its own.
            raise SafetyStop(f"The robot could not be read ({gist(error)}).") from None
        if bad := [name for name, value in values.items() if not np.isfinite(value)]:
            raise SafetyStop(f"The robot reported NaN or infinity for {listing(bad)}.")
        if not self.commanded:
            self.command = np.array([values.get(name, 0) for name in self.motors]) * self.is_position
        return Reading(now, values, images)

    def send(self, command: np.ndarray) -> None:
        if not np.isfinite(command).all():
            raise SafetyStop("A command came out as NaN or infinity, and was not sent.")
        self.commanded = True
        accepted = self._send(command)
        self.command = np.where(np.isfinite(accepted), accepted, command)

    def hold(self) -> None:
        """Repeat the last position targets, with no speed. Measured ones would sag, and loosen the grip."""
        if self.commanded:
            self.command = self.command * self.is_position
            self._send(None if self._own_hold else self.command)

    def _send(self, command: np.ndarray | None) -> np.ndarray:
        """None asks for the robot's own hold."""
        try:
            if command is None:
                self.robot.hold()  # type: ignore[attr-defined]
                return self.command
            action = dict(zip(self.motors, command.tolist(), strict=True))
            accepted = self.robot.send_action(dict(action)) or {}
            return np.array([float(accepted.get(name, value)) for name, value in action.items()])
        except Exception as error:
            raise SafetyStop(f"The robot did not take a command ({gist(error)}).") from None
