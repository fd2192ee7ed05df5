"""The simulator as a robot, with the methods of LeRobot's `Robot`. Its physics keeps pace with a clock."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np

from stairwise.data.keys import STATE
from stairwise.design import load_factors
from stairwise.errors import InputError
from stairwise.sim.collect import task_of
from stairwise.sim.control import Joints
from stairwise.sim.env import TabletopEnv

MOTORS = tuple(f"{name}.pos" for name in Joints.action_names)

_LONGEST_GAP = 2.0
"""Seconds of physics that are made up after a pause. By then the scene is at rest."""


class StandInRobot:
    """Joint targets in radians and the gripper's opening from 0 to 1, served by the simulator's own servos.

    Args:
        factors: a factors file, which gives the task and the setups to draw scenes from.
        views: the cameras.
        seed: the first scene's start. Each later scene takes the next number.
        camera_latency: how many seconds old each picture is when it is read.
        now: the time in seconds.
    """

    name = "stairwise_sim"
    supports_position_hold = True

    def __init__(
        self,
        task: str = "pick-place",
        factors: str | None = None,
        views: tuple[str, ...] = ("front", "side"),
        size: tuple[int, int] = (84, 84),
        seed: int = 1,
        camera_latency: float = 0.0,
        now: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._space = load_factors(factors) if factors else None
        if self._space:
            task_of(self._space)
        if seed < 0 or not 0 <= camera_latency <= 1:
            raise InputError("The stand-in's seed must not be negative, and its camera_latency is from 0 to 1 s.")
        self._task, self._views, self._size = self._space.task if self._space else task, views, size
        self._next_start, self._camera_latency, self._now = seed, camera_latency, now
        self._pictures: deque[tuple[float, dict[str, np.ndarray]]] = deque()
        self._connected = False

    @property
    def action_features(self) -> dict[str, type]:
        return dict.fromkeys(MOTORS, float)

    @property
    def observation_features(self) -> dict[str, Any]:
        return self.action_features | dict.fromkeys(self._views, (*self._size, 3))

    @property
    def is_connected(self) -> bool:
        return self._connected

    @property
    def succeeded(self) -> bool:
        """Whether the task has been done in this scene."""
        return self.env.stages[-1]

    def connect(self, calibrate: bool = True) -> None:
        """The cameras then work only in the thread that called this."""
        self.env = TabletopEnv(self._task, self._size, self._views, "joints")
        self._draw_scene()
        self._connected = True

    def disconnect(self) -> None:
        self._connected = False
        self.env.close()

    def begin(self, start: int, setup: Mapping[str, str]) -> None:
        """Put the scene and the arm as they are in the start of that number in `eval`."""
        self._target = self.env.reset(seed=start, options={"setup": setup})[0][STATE]
        self._time = self._now()
        self._pictures.clear()

    def next_scene(self) -> None:
        """Do what an operator does between trials: set up the table anew, and leave the arm where it is."""
        before, target = self.env.world.data, self._target
        self._draw_scene()
        world, self._target = self.env.world, target
        world.data.qpos[:8], world.data.act[:] = before.qpos[:8], before.act
        mujoco.mj_forward(world.model, world.data)

    def get_observation(self) -> dict[str, Any]:
        self._catch_up()
        seen, now = self.env.observe(), self._now()
        self._pictures.append((now, {name: seen[key] for key, name in self.env.cameras.items()}))
        while len(self._pictures) > 1 and self._pictures[1][0] <= now - self._camera_latency + 1e-6:
            self._pictures.popleft()
        return dict(zip(MOTORS, seen[STATE].tolist(), strict=True)) | self._pictures[0][1]

    def send_action(self, action: Mapping[str, float]) -> dict[str, float]:
        self._catch_up()
        self._target = np.clip([action[motor] for motor in MOTORS], Joints.low, Joints.high)
        return dict(zip(MOTORS, self._target.tolist(), strict=True))

    def _draw_scene(self) -> None:
        self.begin(self._next_start, self._space.sample(1, f"stand-in {self._next_start}")[0] if self._space else {})
        self._next_start += 1

    def _catch_up(self) -> None:
        """Run the physics up to the present, on the last target."""
        world, now = self.env.world, self._now()
        self._time = max(self._time, now - _LONGEST_GAP)
        if (substeps := round((now - self._time) / world.model.opt.timestep)) > 0:
            world.step(self._target[:6], self._target[6], substeps)
            self._time += substeps * world.model.opt.timestep
            self.env.note_stages()
