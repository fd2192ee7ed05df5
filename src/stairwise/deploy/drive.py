"""Between a policy's numbers and a robot's motors: names, units, kinematics and limits."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from stairwise.data.keys import STATE
from stairwise.data.poses import POSE_FIELDS, pose_starts
from stairwise.deploy.arm import Arm
from stairwise.deploy.body import Body, Reading
from stairwise.errors import InputError, listing
from stairwise.policy.limits import Bounds, Limits

if TYPE_CHECKING:
    from stairwise.deploy.tool import Tool

_UNNAMED = re.compile(r"(action|state|motor)_\d+")


class Drive:
    """
    Args:
        state: the names in each vector that the policy reads. None is all that the robot measures, in its order.
        arms: one for each tool pose in the actions.
        rename: the policy's name for each motor that the robot calls something else.
        fps, rate: of the policy's actions, and of the commands.
        margin: the share by which the limits are widened.

    Attributes:
        lead: for each action, how many seconds early to send it.
        home, speeds: for each of the robot's motors, where trials begin and its top speed. NaN where there is none.
    """

    def __init__(
        self,
        body: Body,
        limits: Limits,
        state: Mapping[str, Sequence[str]] | None,
        arms: Sequence[Arm],
        rename: Mapping[str, str],
        fps: float,
        rate: float,
        margin: float,
    ) -> None:
        self.fps, self.names, self._body = fps, limits.names, body
        self._rename = {trained: now for now, trained in rename.items()}
        self.lead = np.zeros(len(self.names))
        self.home, self.speeds = np.full((2, len(body.motors)), np.nan)
        self._tools: dict[str, tuple[int, Tool]] = {}
        self._grippers: dict[str, tuple[str, Arm]] = {}
        self._add_tools(limits, arms, rate, margin)
        self._add_motors(limits, rate, margin)
        driven = [*self._motors, *(motor for _, tool in self._tools.values() for motor in tool.motors)]
        if twice := [body.motors[motor] for motor in driven if driven.count(motor) > 1]:
            raise InputError(f"Two of the policy's actions would drive {twice[0]}. Check --rename and --arm.")
        self._picture_age = max((arm.file.latency.camera for arm in arms if self._tools), default=0)
        posed = [prefix + field for prefix in self._tools for field in POSE_FIELDS]
        state = {STATE: self.names if self._tools else body.sensors} if state is None else state
        self._state = {key: self._match(names, [*body.sensors, *posed], key) for key, names in state.items()}

    def begin_at(self, home: np.ndarray) -> None:
        for _, tool in self._tools.values():
            tool.begin_at(home)

    def state(self, readings: Sequence[Reading]) -> dict[str, np.ndarray]:
        """The policy's vectors, at the moment when the newest reading's pictures were taken."""
        values = dict(readings[-1].values)
        if self._picture_age:
            times = [reading.time for reading in readings]
            for name in values:
                values[name] = np.interp(times[-1] - self._picture_age, times, [r.values[name] for r in readings])
        for prefix, (_, tool) in self._tools.items():
            position, rotation = tool.pose(np.array([values[self._body.motors[motor]] for motor in tool.motors]))
            motor, arm = self._grippers[prefix + POSE_FIELDS[-1]]
            numbers = [*position, *rotation[:2].ravel(), arm.file.gripper.width(values[motor])]
            values |= {prefix + field: number for field, number in zip(POSE_FIELDS, numbers, strict=True)}
        return {key: np.array([values[name] for name in names], np.float32) for key, names in self._state.items()}

    def command(self, action: np.ndarray, previous: np.ndarray) -> tuple[np.ndarray, bool]:
        """The robot's next command, and whether a limit changed it.

        The step is limited last, so that an arm which is outside the range comes back into it slowly.
        """
        command, before = previous * self._body.is_position, previous[self._motors]
        wanted = self._scale * action[self._actions] + self._offset
        command[self._motors] = wanted.clip(self._low, self._high).clip(before - self._step, before + self._step)
        limited = bool((np.abs(command[self._motors] - wanted) > 0.01 * (self._high - self._low) + 1e-6).any())
        for start, tool in self._tools.values():
            command[tool.motors], held_back = tool.follow(action[start:], previous[tool.motors])
            limited |= held_back
        return command, limited

    def _add_tools(self, limits: Limits, arms: Sequence[Arm], rate: float, margin: float) -> None:
        if not (starts := pose_starts(self.names)):
            return
        if len(arms) != len(starts):
            raise InputError(
                f"The policy outputs the poses of {len(starts)} tool(s). Give an --arm FILE for each, with its URDF, "
                "tool offset and latencies, as docs/run.md describes."
            )
        from stairwise.deploy.tool import Tool  # Only poses need MuJoCo.

        for (prefix, start), arm in zip(starts.items(), arms, strict=True):
            *names, gripper = self._match([*arm.motors, arm.file.gripper.motor], self._body.motors, str(arm.path))
            motors, latency = [self._body.motors.index(name) for name in names], arm.file.latency
            if not all(self._body.is_position[self._body.motors.index(name)] for name in (*names, gripper)):
                raise InputError(f"{arm.path}: its motors must take positions, but the robot's take speeds.")
            self._tools[prefix] = start, Tool(arm, motors, limits.tools[prefix], self.fps, rate, margin)
            self._grippers[prefix + POSE_FIELDS[-1]] = gripper, arm
            self.home[motors] = [arm.file.home.get(name, np.nan) for name in arm.motors]
            self.speeds[motors] = arm.file.max_speed * np.abs(arm.scale)
            # A pose is where the tool should be at the end of its period, counted from when the picture was taken.
            for index, name in enumerate(self.names):
                if name.removeprefix(prefix) in POSE_FIELDS and name.startswith(prefix):
                    late = latency.gripper if name in self._grippers else latency.arm
                    self.lead[index] = latency.camera + late - 0.5 / self.fps

    def _add_motors(self, limits: Limits, rate: float, margin: float) -> None:
        """The actions that each go to one motor."""
        names = [name for name in self.names if name in limits.actions]
        plain = [name for name in names if name not in self._grippers]
        motor_of = dict(zip(plain, self._match(plain, self._body.motors, "The policy's action"), strict=True))
        motor_of |= {name: motor for name, (motor, _) in self._grippers.items()}
        self._actions = [self.names.index(name) for name in names]
        self._motors = [self._body.motors.index(motor_of[name]) for name in names]
        rows = [self._in_motor_units(name, limits.actions[name], margin) for name in names]
        self._scale, self._offset, self._low, self._high, step, home = np.reshape(rows, (-1, 6)).T
        self._step = step * self.fps * (1 + margin) / rate
        if not (step.any() or self._tools):
            raise InputError("Nothing moves in these demonstrations, so no step would be allowed. Check the limits.")
        # A motor that hardly moved in the demonstrations must still get home in fair time.
        usual = np.median(step[step > 0]) if step.any() else np.abs(self._high - self._low).max(initial=0) or 1
        self.home[self._motors], self.speeds[self._motors] = home, np.maximum(step, usual) * self.fps

    def _in_motor_units(self, name: str, bounds: Bounds, margin: float) -> list[float]:
        """An action's scale and offset, then its low, high, step and home."""
        scale, offset, ends, spare = 1.0, 0.0, [-np.inf, np.inf], margin * (bounds.high - bounds.low)
        if name in self._grippers:
            gripper = self._grippers[name][1].file.gripper
            scale, offset, ends = gripper.scale, gripper.position(-gripper.squeeze), sorted(gripper.positions)
        low, high, home = (scale * np.array([bounds.low - spare, bounds.high + spare, bounds.home]) + offset).clip(
            *ends
        )
        return [scale, offset, min(low, high), max(low, high), abs(scale) * bounds.step, home]

    def _match(self, names: Sequence[str], known: Sequence[str], what: str) -> list[str]:
        """The robot's name for each of the policy's. Only numbers that had no names are matched by their order."""
        if len(names) == len(known) and all(map(_UNNAMED.fullmatch, names)) and set(names).isdisjoint(self._rename):
            return list(known)
        spellings = {name.removesuffix(".pos"): name for name in known}
        wanted = [self._rename.get(name, name).removesuffix(".pos") for name in names]
        if missing := [name for name, own in zip(names, wanted, strict=True) if own not in spellings]:
            raise InputError(
                f"{what} has {listing(missing)}, but the robot has {listing(known, 20)}. "
                "Use a policy that was trained on this robot's joints or on tool poses, or --rename ROBOT=POLICY."
            )
        return [spellings[name] for name in wanted]
