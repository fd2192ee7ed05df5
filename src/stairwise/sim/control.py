"""The ways to drive the arm: what an action and the robot's state mean."""

import math
from abc import ABC, abstractmethod

import numpy as np

from stairwise.data.poses import pose_names, rotation_of
from stairwise.sim.arm import JOINTS, World, joints_for, joints_for_pose

MAX_STEP = 0.03
"""Metres that the tool moves along an axis for a full-scale action."""

MAX_TURN = 0.26
"""Radians that the tool tilts for a full-scale action."""

_TILTS = (-0.3, 1.75)
_WORKSPACE = np.array([[0.1, -0.4, -0.06], [0.5, 0.4, 0.35]])


class Control(ABC):
    """The last number of every action and state is the gripper's opening, from 0 (shut) to 1 (wide)."""

    action_names: tuple[str, ...]
    state_names: tuple[str, ...]
    low: np.ndarray
    high: np.ndarray

    @abstractmethod
    def state(self, world: World) -> np.ndarray: ...

    @abstractmethod
    def joint_targets(self, world: World, action: np.ndarray, yaw: float) -> list[float]: ...

    @abstractmethod
    def action_for(self, world: World, move: np.ndarray, yaw: float) -> np.ndarray:
        """The action that carries out an end-effector move: (dx, dy, dz, gripper) or (dx, dy, dz, dtilt, gripper)."""


class EndEffector(Control):
    """Moves of the tool, which points down, in units of `MAX_STEP`."""

    action_names: tuple[str, ...] = ("dx", "dy", "dz", "gripper")
    state_names: tuple[str, ...] = ("x", "y", "z", "gripper")
    low = np.array([-1, -1, -1, 0], np.float32)
    high = np.ones(4, np.float32)

    def state(self, world: World) -> np.ndarray:
        return np.array([*world.tool.tolist(), world.opening], np.float32)

    def joint_targets(self, world: World, action: np.ndarray, yaw: float) -> list[float]:
        return joints_for(_position_after(world, action).tolist(), yaw)

    def action_for(self, world: World, move: np.ndarray, yaw: float) -> np.ndarray:
        return move.astype(np.float32)


class Tilting(EndEffector):
    """Moves of the tool, and turns about the x axis through it in units of `MAX_TURN`."""

    action_names = ("dx", "dy", "dz", "dtilt", "gripper")
    state_names = ("x", "y", "z", "tilt", "gripper")
    low = np.array([-1, -1, -1, -1, 0], np.float32)
    high = np.ones(5, np.float32)

    def state(self, world: World) -> np.ndarray:
        return np.insert(super().state(world), 3, world.tilt)

    def joint_targets(self, world: World, action: np.ndarray, yaw: float) -> list[float]:
        return joints_for_pose(_position_after(world, action), _rotation_after(world, action, yaw))


class Joints(Control):
    """Joint targets in radians, as a leader arm would send them."""

    action_names = state_names = (*JOINTS, "gripper")
    low = np.array([-np.pi] * 6 + [0], np.float32)
    high = np.array([np.pi] * 6 + [1], np.float32)

    def state(self, world: World) -> np.ndarray:
        return np.array([*world.joints.tolist(), world.opening], np.float32)

    def joint_targets(self, world: World, action: np.ndarray, yaw: float) -> list[float]:
        return list(action[:6])

    def action_for(self, world: World, move: np.ndarray, yaw: float) -> np.ndarray:
        control = Tilting() if _tilts(move) else EndEffector()
        return np.array([*control.joint_targets(world, move, yaw), move[-1]], np.float32)


class Pose(Control):
    """Tool poses to reach by the next step, laid out as a handheld gripper's recording is."""

    action_names = state_names = pose_names("robot0")
    low = np.array([*_WORKSPACE[0], *[-1] * 6, 0], np.float32)
    high = np.array([*_WORKSPACE[1], *[1] * 6, 1], np.float32)

    def state(self, world: World) -> np.ndarray:
        return np.array([*world.tool, *world.data.site("tool").xmat[:6], world.opening], np.float32)

    def joint_targets(self, world: World, action: np.ndarray, yaw: float) -> list[float]:
        return joints_for_pose(action[:3], rotation_of(action))

    def action_for(self, world: World, move: np.ndarray, yaw: float) -> np.ndarray:
        rows = _rotation_after(world, move, yaw)[:2]
        return np.array([*_position_after(world, move), *rows.ravel(), move[-1]], np.float32)


CONTROLS: dict[str, Control] = {"end-effector": EndEffector(), "joints": Joints(), "pose": Pose()}
TILTING_CONTROLS = CONTROLS | {"end-effector": Tilting()}


def _tilts(move: np.ndarray) -> bool:
    return len(move) == len(Tilting.action_names)


def _position_after(world: World, move: np.ndarray) -> np.ndarray:
    return (world.tool + MAX_STEP * move[:3]).clip(*_WORKSPACE)


def _rotation_after(world: World, move: np.ndarray, yaw: float) -> np.ndarray:
    cos, sin = np.cos(yaw), np.sin(yaw)
    down = np.array([[0, -sin, cos], [0, cos, sin], [-1, 0, 0]])
    if not _tilts(move):
        return down
    tilt = np.clip(world.tilt + MAX_TURN * move[3], *_TILTS)
    return np.array([[1, 0, 0], [0, math.cos(tilt), math.sin(tilt)], [0, -math.sin(tilt), math.cos(tilt)]]) @ down
