"""The control loop. At each tick a robot runs a policy, glides to a position, or holds still."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stairwise.deploy.arm import Arm
from stairwise.deploy.body import Body
from stairwise.deploy.clock import Clock
from stairwise.deploy.entrant import Entrant
from stairwise.deploy.options import RunOptions
from stairwise.deploy.pilot import Pilot, Tally, policy_rate
from stairwise.deploy.safety import SafetyStop
from stairwise.errors import InputError, choose, gist, listing
from stairwise.policy.views import view_warning

Activity = Literal["idle", "running", "homing"]

GENTLE = 0.25
"""Homing's top speed, as a share of the demonstrations'."""

_STOPPED = "Stopped. "
_USUAL_RATE = 30
_SHORTEST_GLIDE, _SETTLE, _CATCH_UP = 1.5, 0.4, 5.0
_ON_THE_ARM = re.compile("wrist|hand|gripper|arm", re.IGNORECASE)


@dataclass(frozen=True)
class Status:
    """
    Attributes:
        message: a safety stop's reason, or a warning. It never says which policy is meant.
        seconds: how long the present or the last trial has run.
    """

    activity: Activity
    message: str
    seconds: float

    @property
    def stopped(self) -> bool:
        """Whether the message is a safety stop's."""
        return self.message.startswith(_STOPPED)


class Controller:
    """Everything but construction must happen in one thread. All policies share one home, rate and time limit.

    Attributes:
        tally: of the present or the last trial.
        warnings: about the policies, from `prepare`.
    """

    def __init__(
        self,
        body: Body,
        entrants: Mapping[str, Entrant],
        clock: Clock,
        options: RunOptions | None = None,
        arms: Sequence[Arm] = (),
    ) -> None:
        options = options or RunOptions()
        self.body, self.clock = body, clock
        self.rate = options.rate or max(_USUAL_RATE, *(policy_rate(entrant, options) for entrant in entrants.values()))
        self.pilots = {
            name: Pilot(entrant, body, arms, clock, self.rate, options) for name, entrant in entrants.items()
        }
        self.seconds = options.seconds or 2 * max(pilot.longest_demo for pilot in self.pilots.values())
        self.tally, self.warnings = Tally(), list[str]()
        self.status = Status("idle", "", 0.0)
        self._motion: Iterator[None] | None = None
        self._scene_used = False

    def prepare(self, check_views: bool = True) -> None:
        """With the robot connected, try each policy and look through the cameras. Nothing moves."""
        try:
            reading = self.body.read(self.clock.now())
        except SafetyStop as stop:
            raise InputError(f"{stop} Check the robot's cables and power.") from None
        self._rest = self._home = self.body.command
        for name, pilot in reversed(self.pilots.items()):
            self._home = np.where(np.isnan(pilot.drive.home), self._home, pilot.drive.home) * self.body.is_position
            if warning := pilot.rehearse(reading):
                self.warnings.append(f"{name}: {warning}")
            if unchecked := [camera for camera, views in pilot.views.items() if views is None]:
                self.warnings.append(
                    f"{name}: there are no training views of {listing(unchecked)} to check. See --demos."
                )
        for pilot in self.pilots.values():
            pilot.drive.begin_at(self._home)
        self._gentle = GENTLE * np.fmin.reduce([pilot.drive.speeds for pilot in self.pilots.values()])
        self._report("idle", self._look(at_home=False) if check_views else "")
        self._due = self.clock.now()

    @property
    def at_rest(self) -> bool:
        """Whether the robot is where it stood when it was connected."""
        return self._is_at(self._rest)

    def capture(self) -> dict[str, np.ndarray]:
        try:
            return {camera: image.copy() for camera, image in self.body.read(self.clock.now()).images.items()}
        except SafetyStop as stop:
            raise InputError(stop.reason) from None

    def start(self, policy: str, goal: Mapping[str, np.ndarray] | None = None, target: str | None = None) -> None:
        if self._motion:
            raise InputError(f"The robot is still {self.status.activity}. Wait for it, or stop it.")
        pilot = choose(self.pilots, policy, "policy")
        told, self.tally, self._scene_used = pilot.told(goal, target), Tally(), True
        self._begin("running", self._trial(pilot.fly(told, self.tally)))

    def home(self) -> None:
        """Glide to where the demonstrations began, then look through the cameras."""
        self._begin("homing", self._go_home())

    def park(self) -> None:
        """Glide back to where the robot stood when it was connected."""
        self._begin("homing", self._glide(self._rest))

    def stop(self) -> None:
        """Hold position."""
        self._motion = None
        self._report("idle", self.status.message)
        self.step()

    def wait(self) -> None:
        """Sleep until the next tick is due. Lost time is not made up, since that would make the arm hurry."""
        self._due += 1 / self.rate
        self.clock.sleep_until(self._due)
        if (now := self.clock.now()) - self._due > 1 / self.rate:
            self._due = now
            self.tally.late += self.status.activity == "running"

    def step(self) -> None:
        """One tick. Whatever goes wrong, the robot is told to hold."""
        try:
            if self._motion is None:
                self.body.hold()
            elif next(self._motion, "over"):
                self.stop()
        except Exception as error:
            stop = error if isinstance(error, SafetyStop) else SafetyStop("The runner failed.", gist(error))
            if self.status.activity == "running":
                self.tally.stop = stop
            if self._motion or not self.status.stopped:
                self._report("idle", _STOPPED + stop.reason)
            if self._motion:
                self.stop()

    def finish(self) -> None:
        """Tick until the robot is idle."""
        while self._motion:
            self.wait()
            self.step()

    def close(self) -> None:
        for pilot in self.pilots.values():
            pilot.close()

    def _begin(self, activity: Activity, motion: Iterator[None]) -> None:
        self._motion = motion
        self._report(activity, "")

    def _report(self, activity: Activity, message: str) -> None:
        self.status = Status(activity, message, self.tally.seconds)

    def _trial(self, ticks: Iterator[None]) -> Iterator[None]:
        began, tally = self.clock.now(), self.tally
        while not tally.success and tally.seconds < self.seconds - 1e-9:
            next(ticks)
            tally.seconds, tally.success = self.clock.now() - began, getattr(self.body.robot, "succeeded", None)
            self._report("running", "")
            yield
        self._report("running", "" if tally.success else "The time ran out.")

    def _go_home(self) -> Iterator[None]:
        yield from self._glide(self._home)
        if self._scene_used and (next_scene := getattr(self.body.robot, "next_scene", None)):
            next_scene()
        self._scene_used = False
        self._report("homing", self._look(at_home=True))

    def _glide(self, goal: np.ndarray) -> Iterator[None]:
        """A straight line in motor positions, with the least jerk. Its top speed is 15/8 of its mean."""
        if not self.body.commanded:  # Otherwise it is not read, so that a dead camera cannot keep it from parking.
            self.body.read(self.clock.now())
        start = self.body.command * self.body.is_position
        seconds = np.nanmax([*(15 / 8 * np.abs(goal - start) / self._gentle), _SHORTEST_GLIDE])
        for share in np.linspace(0, 1, math.ceil(seconds * self.rate) + 1)[1:]:
            self._approach(start + (goal - start) * share**3 * (10 - 15 * share + 6 * share**2))
            yield
        # With `max_relative_target`, a robot takes only part of a command that it has fallen behind.
        for _ in range(round(_CATCH_UP * self.rate)):
            if not self._is_at(goal):
                self._approach(goal)
                yield
        for _ in range(round(_SETTLE * self.rate)):
            self.body.hold()
            yield

    def _approach(self, goal: np.ndarray) -> None:
        before, most = self.body.command, np.nan_to_num(self._gentle / self.rate, nan=np.inf)
        self.body.send(goal.clip(before - most, before + most) * self.body.is_position)

    def _is_at(self, goal: np.ndarray) -> bool:
        return not (np.abs(self.body.command - goal) > 0.01 * self._gentle).any()

    def _look(self, at_home: bool) -> str:
        """Warnings about the cameras. They cover every policy, so that they do not tell which one is next."""
        images, warnings = self.body.read(self.clock.now()).images, dict[str, str]()
        for pilot in self.pilots.values():
            for camera, views in pilot.views.items():
                if views is None or camera in warnings or (_ON_THE_ARM.search(camera) and not at_home):
                    continue
                if warning := view_warning(camera, images[camera], views):
                    warnings[camera] = warning
        return " ".join(warnings.values())
