"""Slide a scoop under a ball in a tray, and lift the ball out on it."""

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.arm import World
from stairwise.sim.props import COLOURS, Geom, add_container, add_geom, turn
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.moves import SHUT, from_above, move

_TRAY_CENTRE = np.array([0.31, 0.0])
_TRAY_RADIUS, _TRAY_RIM, _TRAY_FLOOR = 0.09, 0.03, 0.003
_BALL = 0.018
_PAN = np.array([0.028, 0.03])
"""Half the pan's length and width."""

_HANDLE = 0.055
"""From the tool point down to the pan."""

_GIVE = 0.04
"""How far the sprung handle can shorten, so that the pan can be pressed flat on the tray."""


class Scoop(Task):
    """Stages: set the scoop down behind the ball, get the ball onto it, and lift the ball clear of the tray.

    The episode starts with the scoop held: it is clamped to the gripper. Only contact moves the ball.
    """

    instruction = "scoop the ball out of the tray"
    objects = ("ball", "tray", "scoop", "gripper")
    home = (0.24, 0.0, 0.22)

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        super().__init__(setup, rng, target)
        self._tray = _TRAY_CENTRE + self.offset + rng.uniform(-0.02, 0.02, 2)
        self._start = self._tray + rng.uniform([0.025, -0.04], [0.055, 0.04])
        self._floor = self.table_height + _TRAY_FLOOR

    def build(self, spec: mujoco.MjSpec) -> None:
        at = [*self._tray, self.table_height]
        add_container(spec, "tray", (4, _TRAY_RIM, 0.0), COLOURS["blue"], at, _TRAY_RADIUS)
        ball = spec.worldbody.add_body(name="ball", pos=[*self._start, self._floor + _BALL])
        ball.add_freejoint()
        rolling = {"condim": 6, "friction": [0.3, 0.005, 0.001], "priority": 2}
        add_geom(spec, ball, "movable", type=Geom.mjGEOM_SPHERE, size=[_BALL, 0, 0], material="object", **rolling)
        _add_scoop(spec)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(self._tray, 0.14)]

    def stages(self, world: World) -> tuple[bool, ...]:
        ahead, aside, _ = world.position("ball") - world.position("scoop")
        behind = 0 < ahead < 0.1 and abs(aside) < _PAN[1] and world.position("scoop")[2] - self._floor < _BALL
        loaded = self._loaded(world)
        return bool(behind), loaded, loaded and bool(world.position("ball")[2] - self._floor > _TRAY_RIM + 0.05)

    def expert(self, world: World) -> np.ndarray:
        pan, ball = world.position("scoop"), world.position("ball")
        ahead, aside, _ = ball - pan
        if self._in_pan(world):
            return move(np.array([0, 0, 0.03]), SHUT)
        pressed = self._floor + _HANDLE - _GIVE / 3 - world.tool[2]
        if pan[2] - self._floor < 0.008 and ahead > 0 and abs(aside) < _PAN[1]:
            # The ball rolls ahead until the tray's far wall stops it and forces it up the lip.
            return move(np.array([min(ahead, 0.025), aside, pressed]), SHUT)
        behind = max(ball[0] - _PAN[0] - _BALL - 0.018, self._tray[0] - _TRAY_RADIUS + _PAN[0] + 0.015)
        return move(from_above(np.array([behind - pan[0], aside, pressed]), 0.08, slope=3, mouth=0.014), SHUT)

    def _in_pan(self, world: World) -> bool:
        ahead, aside, above = world.position("ball") - world.position("scoop")
        return bool(-_PAN[0] < ahead < _PAN[0] - 0.008 and abs(aside) < _PAN[1] and 0 < above < 2 * _BALL)

    def _loaded(self, world: World) -> bool:
        return self._in_pan(world) and world.touches("ball", "scoop")


def _add_scoop(spec: mujoco.MjSpec) -> None:
    """A pan with three walls and a low lip, on an upright handle. Its origin is the middle of its underside."""
    length, width = _PAN
    below_tool = spec.site("tool").pos + np.array([_HANDLE, 0, length])
    scoop = spec.body("gripper").add_body(name="scoop", pos=below_tool, quat=turn(0, -np.pi / 2), gravcomp=1)
    spring = {"stiffness": 150, "damping": 8, "armature": 0.05, "range": [0, _GIVE]}
    scoop.add_joint(spec.default, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[0, 0, 1], **spring)
    steel = {"material": "aluminium", "contype": 1, "conaffinity": 0, "friction": [0.1, 0, 0], "condim": 3}
    parts = [
        ([0, 0, 0.001], [length, width, 0.001]),
        ([length - 0.002, 0, 0.002], [0.002, width, 0.002]),
        ([-length, 0, 0.011], [0.002, width, 0.01]),
        *(([-0.004, side * width, 0.009], [length - 0.004, 0.002, 0.008]) for side in (-1, 1)),
    ]
    for place, size in parts:
        add_geom(spec, scoop, "movable", pos=place, size=size, priority=1, **steel)
    handle = {"pos": [-length, 0, _HANDLE / 2 + 0.01], "size": [0.004, 0.006, _HANDLE / 2]}
    add_geom(spec, scoop, "decor", rgba=[*COLOURS["red"], 1], **handle)
