"""Robots made by LeRobot, from its own configuration. No other part of the runner imports LeRobot."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import draccus
import lerobot.cameras
import lerobot.robots
from lerobot.robots import Robot, RobotConfig, make_robot_from_config
from lerobot.utils.import_utils import register_third_party_plugins

from stairwise.deploy.body import Body
from stairwise.deploy.stand_in import STAND_IN, StandInSettings
from stairwise.errors import InputError, choose, gist

_RELEASE = "disable_torque_on_disconnect"


@RobotConfig.register_subclass(STAND_IN)
@dataclass
class StairwiseSimConfig(RobotConfig, StandInSettings):
    pass


class StairwiseSim(Robot):
    """The simulator as a LeRobot robot. LeRobot finds it by the name of its configuration."""

    config_class = StairwiseSimConfig
    name = STAND_IN
    supports_position_hold = True
    is_calibrated = True

    def __init__(self, config: StairwiseSimConfig) -> None:
        super().__init__(config)
        self.config, self._simulated = config, config.build()

    observation_features = property(lambda self: self._simulated.observation_features)
    action_features = property(lambda self: self._simulated.action_features)
    is_connected = property(lambda self: self._simulated.is_connected)
    succeeded = property(lambda self: self._simulated.succeeded)

    def connect(self, calibrate: bool = True) -> None:
        self._simulated.connect()

    def disconnect(self) -> None:
        self._simulated.disconnect()

    def calibrate(self) -> None:
        """There is nothing to calibrate."""

    def configure(self) -> None:
        """There is nothing to configure."""

    def get_observation(self) -> dict[str, Any]:
        return self._simulated.get_observation()

    def send_action(self, action: dict[str, float]) -> dict[str, float]:
        return self._simulated.send_action(action)

    def next_scene(self) -> None:
        self._simulated.next_scene()


def make_body(kind: str, settings: Mapping[str, str]) -> Body:
    """The robot that `lerobot-record` would make of `--robot.type=KIND` and each `--robot.NAME=VALUE`.

    LeRobot's robots cut their torque when they are disconnected, even by the garbage collector, and the arm falls.
    That is turned off, unless `settings` ask for it. A robot with no such setting is taken to fall.
    """
    _register(kind, cameras=any("cameras" in name for name in settings))
    schema = choose(RobotConfig.get_known_choices(), kind, "robot")
    try:
        arguments = [f"--{name}={value}" for name, value in settings.items()]
        config = draccus.parse(schema, args=arguments, exit_on_error=False)
        parts = dict(_parts_that_release(config))
        for name, part in parts.items():
            if name not in settings:
                setattr(part, _RELEASE, False)
        robot = make_robot_from_config(config)
    except Exception as error:  # draccus and each robot have errors of their own.
        known = ", ".join(field.name for field in fields(schema))
        raise InputError(
            f"--robot {kind}: {gist(error).rstrip('.')}. Its --robot.NAME settings are: {known}."
        ) from None
    falls = any(getattr(part, _RELEASE) for part in parts.values()) if parts else kind != STAND_IN
    return Body(robot, keeps_torque=not falls)


def _register(kind: str, cameras: bool) -> None:
    """Importing a robot or a camera registers it. Some are slow to import, so the likeliest robot comes first."""
    register_third_party_plugins()
    for name in _packages(lerobot.cameras) if cameras else ():
        with suppress(ImportError):
            importlib.import_module(f"lerobot.cameras.{name}")
    for name in difflib.get_close_matches(kind, _packages(lerobot.robots), n=1000, cutoff=0):
        if kind not in RobotConfig.get_known_choices():
            with suppress(ImportError):
                importlib.import_module(f"lerobot.robots.{name}")


def _packages(parent: Any) -> list[str]:
    return [module.name for module in pkgutil.iter_modules(parent.__path__) if module.ispkg]


def _parts_that_release(config: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each part of a configuration that has the torque setting, such as each of two arms, by the setting's name."""
    for field in fields(config):
        if field.name == _RELEASE:
            yield path + _RELEASE, config
        elif is_dataclass(part := getattr(config, field.name)):
            yield from _parts_that_release(part, f"{path}{field.name}.")
