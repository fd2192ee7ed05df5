"""The ways to drive the arm: what an action and the robot's state mean."""

from abc import ABC, abstractmethod

import numpy as np

from stairwise.data.poses import pose_names, rotation_of
from stairwise.sim.arm import JOINTS, World, joints_for, joints_for_pose

MAX_STEP = 0.03
"""Metres that the tool moves along an axis for a full-scale action."""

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
        """The action that carries out an end-effector move (dx, dy, dz, gripper)."""


class EndEffector(Control):
    """Moves of the tool, which points down, in units of `MAX_STEP`."""

    action_names = ("dx", "dy", "dz", "gripper")
    state_names = ("x", "y", "z", "gripper")
    low = np.array([-1, -1, -1, 0], np.float32)
    high = np.ones(4, np.float32)

    def state(self, world: World) -> np.ndarray:
        return np.array([*world.tool.tolist(), world.opening], np.float32)

    def joint_targets(self, world: World, action: np.ndarray, yaw: float) -> list[float]:
        return joints_for((world.tool + MAX_STEP * action[:3]).clip(*_WORKSPACE).tolist(), yaw)

    def action_for(self, world: World, move: np.ndarray, yaw: float) -> np.ndarray:
        return move.astype(np.float32)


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
        return np.array([*EndEffector().joint_targets(world, move, yaw), move[3]], np.float32)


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
        position, cos, sin = (world.tool + MAX_STEP * move[:3]).clip(*_WORKSPACE), np.cos(yaw), np.sin(yaw)
        return np.array([*position, 0, -sin, cos, 0, cos, sin, move[3]], np.float32)


CONTROLS: dict[str, Control] = {"end-effector": EndEffector(), "joints": Joints(), "pose": Pose()}
