"""Pick an object up and leave it in a container."""

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.arm import World
from stairwise.sim.factors import parameters
from stairwise.sim.props import COLOURS, CONTAINER_RADIUS, CONTAINERS, add_container, add_object
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.moves import carry_and_release, grasp

_OBJECT_CENTRE = np.array([0.28, 0.08])
_CONTAINER_CENTRE = np.array([0.28, -0.2])
_CARRY_HEIGHT = 0.125
_RELEASE_HEIGHT = 0.05


class PickPlace(Task):
    """Stages: reach the object, lift it, and leave it lying in the container."""

    instruction = "put the object in the container"
    objects = ("object", "container", "gripper")
    factors = (*Task.factors, "object_type", "container_type")

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        super().__init__(setup, rng, target)
        self._shape, self._millimetres = parameters(setup, "object_type")
        self._colour, self._container = parameters(setup, "container_type")
        self._start = _OBJECT_CENTRE + self.offset + rng.uniform(-0.03, 0.03, 2)
        self._start_yaw = rng.uniform(-0.2, 0.2)
        self._goal = _CONTAINER_CENTRE + rng.uniform(-0.02, 0.02, 2)

    def build(self, spec: mujoco.MjSpec) -> None:
        width, at = int(self._millimetres) / 1000, [*self._start, self.table_height]
        self._rest = self.table_height + add_object(spec, "object", self._shape, width, at, self._start_yaw)
        at = [*self._goal, self.table_height]
        add_container(spec, "container", CONTAINERS[self._container], COLOURS[self._colour], at)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(self._start, 0.06), (self._goal, 0.09)]

    def stages(self, world: World) -> tuple[bool, ...]:
        thing, fingers = world.position("object"), world.fingers_on("object")
        height = thing[2] - self._rest
        inside = np.abs(thing[:2] - self._goal).max() < CONTAINER_RADIUS - 0.01
        reached = np.linalg.norm(thing - world.tool) < 0.03
        return bool(reached), bool(fingers == 2 and height > 0.03), bool(inside and height < 0.012 and not fingers)

    def expert(self, world: World) -> np.ndarray:
        goal, pick = np.append(self._goal, self.table_height + _RELEASE_HEIGHT), grasp(world, world.position("object"))
        return carry_and_release(world, "object", goal, pick, _CARRY_HEIGHT - _RELEASE_HEIGHT)
