"""Pull a cabinet's door open by its handle."""

import math

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.arm import World
from stairwise.sim.props import Geom, add_geom
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.moves import SHUT, grasp, move

_HINGE_CENTRE = np.array([0.385, 0.13])
_WIDTH, _DEPTH, _HEIGHT = 0.15, 0.1, 0.085
_HANDLE = np.array([-0.125, -0.05, 0.07])
_OPEN_ANGLE = math.radians(55)


class DoorOpen(Task):
    """Stages: reach the handle, grasp it, and swing the door past 55 degrees.

    The door faces -y and is hinged on the edge far from the arm.
    """

    instruction = "open the door"
    objects = ("handle", "door", "gripper")
    yaw = -1.2

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        super().__init__(setup, rng, target)
        self._hinge = np.append(_HINGE_CENTRE + self.offset + rng.uniform(-0.01, 0.01, 2), self.table_height)

    def build(self, spec: mujoco.MjSpec) -> None:
        cabinet = spec.worldbody.add_body(name="cabinet", pos=self._hinge)
        half = np.array([_WIDTH, _DEPTH, _HEIGHT]) / 2
        centre = half * [-1, 1, 1] + [0, 0.006, 0]
        for axis, side in ((0, -1), (0, 1), (1, 1), (2, -1), (2, 1)):
            normal = np.eye(3)[axis]
            size = np.where(normal, 0.004, half)
            add_geom(spec, cabinet, "fixed", pos=centre + side * normal * (half - 0.004), size=size, material="object")
        door = cabinet.add_body(name="door")
        door.add_joint(name="hinge", axis=[0, 0, 1], range=[0, 1.9], damping=0.02, frictionloss=0.02, armature=0.002)
        panel = {"pos": [-half[0], 0, half[2] + 0.002], "size": [half[0], 0.005, half[2] - 0.002]}
        add_geom(spec, door, "movable", material="object", contype=0, **panel)
        handle = door.add_body(name="handle", pos=_HANDLE)
        steel = {"material": "aluminium", "contype": 0, "condim": 3}
        add_geom(spec, handle, "movable", type=Geom.mjGEOM_CYLINDER, size=[0.012, 0.024, 0], **steel)
        add_geom(spec, handle, "movable", size=[0.006, 0.024, 0.004], pos=[0, 0.024, -0.026], **steel)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(self._hinge[:2] + np.array([-0.07, 0.055]), 0.1), (self._hinge[:2] - 0.065, 0.12)]

    def stages(self, world: World) -> tuple[bool, ...]:
        reached = np.linalg.norm(world.position("handle") - world.tool) < 0.03
        return bool(reached), world.fingers_on("handle") == 2, self._angle(world) > _OPEN_ANGLE

    def expert(self, world: World) -> np.ndarray:
        if world.fingers_on("handle") < 2:
            return grasp(world, world.position("handle") + np.array([0, 0, 0.012]))
        angle = self._angle(world) + 0.16
        cos, sin = math.cos(angle), math.sin(angle)
        ahead = self._hinge + np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ _HANDLE
        return move(ahead + np.array([0, 0, 0.012]) - world.tool, SHUT)

    def _angle(self, world: World) -> float:
        return float(world.data.joint("hinge").qpos[0])
