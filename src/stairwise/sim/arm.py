"""The arm: its kinematics, and the state of a scene as tasks and experts read it."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

FPS = 10
JOINTS = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate")
ACTUATORS = len(JOINTS) + 2
MAX_OPENING = 0.074

_SHOULDER_HEIGHT = 0.11
_UPPER_ARM = math.hypot(0.05, 0.25)
_ELBOW_OFFSET = math.atan2(0.05, 0.25)
_FOREARM = 0.25
_HAND = 0.159
_STILL = 0.03
"""Metres a second."""


def joints_for(position: Sequence[float] | np.ndarray, yaw: float) -> list[float]:
    """Joint angles that put the tool at `position`, pointing down and turned by `yaw`.

    The wrist is then straight above the tool, which leaves a two-link problem in the arm's plane.
    A point out of reach gives the nearest stretched pose.
    """
    x, y, z = position
    reach, rise = math.hypot(x, y), z + _HAND - _SHOULDER_HEIGHT
    span = min(max(math.hypot(reach, rise), 0.1), _UPPER_ARM + _FOREARM - 0.002)
    at_shoulder = math.acos((_UPPER_ARM**2 + span**2 - _FOREARM**2) / (2 * _UPPER_ARM * span))
    at_elbow = math.acos((_UPPER_ARM**2 + _FOREARM**2 - span**2) / (2 * _UPPER_ARM * _FOREARM))
    waist = math.atan2(y, x)
    shoulder = math.atan2(reach, rise) - at_shoulder - _ELBOW_OFFSET
    elbow = math.pi / 2 + _ELBOW_OFFSET - at_elbow
    return [waist, shoulder, elbow, 0.0, math.pi / 2 - shoulder - elbow, waist - yaw]


def joints_for_pose(position: np.ndarray, rotation: np.ndarray) -> list[float]:
    """Joint angles for any pose of the tool, whose x axis points out between the fingers.

    The last three axes meet in the wrist, so the first three place it and those are X-Y-X Euler angles.
    """
    waist, shoulder, elbow, *_ = joints_for(position - _HAND * rotation[:, 0] - [0, 0, _HAND], 0)
    (cw, cp), (sw, sp) = np.cos([waist, shoulder + elbow]), np.sin([waist, shoulder + elbow])
    rest = np.array([[cw * cp, sw * cp, -sp], [-sw, cw, 0], [cw * sp, sw * sp, cp]]) @ rotation
    bend = math.atan2(math.hypot(*rest[1:, 0]), rest[0, 0])
    return [waist, shoulder, elbow, math.atan2(rest[1, 0], -rest[2, 0]), bend, math.atan2(rest[0, 1], rest[0, 2])]


class World:
    """One episode's physics. The arm's six joints and two fingers come first in `qpos` and `ctrl`."""

    def __init__(self, model: mujoco.MjModel, tool: np.ndarray, yaw: float) -> None:
        self.model = model
        self.data = mujoco.MjData(model)
        pose = [*joints_for(tool, yaw), MAX_OPENING / 2, MAX_OPENING / 2]
        self.data.qpos[:ACTUATORS] = self.data.ctrl[:] = self.data.act[:] = pose
        self._substeps = round(1 / FPS / model.opt.timestep)
        self._fingers = [model.geom("left finger").id, model.geom("right finger").id]
        self.tool: np.ndarray = self.data.site("tool").xpos
        """The point between the fingertips; a live view."""
        mujoco.mj_forward(model, self.data)

    @property
    def joints(self) -> np.ndarray:
        return self.data.qpos[:6]

    @property
    def opening(self) -> float:
        """The gap between the fingers, from 0 (shut) to 1 (wide)."""
        return float(self.data.qpos[6] + self.data.qpos[7]) / MAX_OPENING

    @property
    def tilt(self) -> float:
        """How far the gripper leans from the vertical towards +y, in radians."""
        _, y, z = self.data.site("tool").xmat[::3]
        return math.atan2(-y, -z)

    def step(self, joints: Sequence[float] | np.ndarray, opening: float, substeps: int | None = None) -> None:
        """Servo towards joint angles and a finger opening, by default for one control period."""
        self.data.ctrl[:6] = joints
        self.data.ctrl[6:] = opening * MAX_OPENING / 2
        mujoco.mj_step(self.model, self.data, substeps or self._substeps)
        # Stepping leaves positions and contacts one substep old.
        mujoco.mj_fwdPosition(self.model, self.data)

    def position(self, body: str) -> np.ndarray:
        return self.data.body(body).xpos

    def up(self, body: str) -> np.ndarray:
        """The way that a body's top points."""
        return self.data.body(body).xmat[2::3]

    def fingers_on(self, body: str) -> int:
        """How many fingers touch a body."""
        touching = self._geoms_on(body)
        return sum(finger in touching for finger in self._fingers)

    def touches(self, body: str, other: str) -> bool:
        return self.model.body(other).id in self.model.geom_bodyid[self._geoms_on(body)]

    def rests_on(self, body: str, support: str) -> bool:
        """Whether a free body lies still on another, with no finger on it."""
        speed = np.linalg.norm(self.data.qvel[self.model.body(body).dofadr[0] :][:3])
        return bool(speed < _STILL) and self.touches(body, support) and not self.fingers_on(body)

    def _geoms_on(self, body: str) -> list[int]:
        pairs = self.data.contact.geom
        return list(pairs[:, ::-1][self.model.geom_bodyid[pairs] == self.model.body(body).id].tolist())
