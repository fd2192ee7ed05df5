"""Tip the named vessel over a cup. No liquid is simulated."""

import math

import mujoco
import numpy as np

from stairwise.sim.arm import World
from stairwise.sim.catalogue import VESSELS, class_named
from stairwise.sim.control import MAX_TURN, TILTING_CONTROLS
from stairwise.sim.goods import grip_height
from stairwise.sim.props import add_container
from stairwise.sim.tasks.moves import carry
from stairwise.sim.tasks.named import Delivery

_RIM, _RADIUS = 0.05, 0.034
_POURING_ANGLE = math.radians(70)
_HIGHEST_POUR = 0.12


class Pour(Delivery):
    """Stages: reach the named vessel, lift it, and hold it past 70 degrees with its mouth over the cup."""

    wording = "pour the {} into the cup"
    sets = VESSELS
    props = ("cup",)
    controls = TILTING_CONTROLS
    goal_centre = (0.41, 0.0)

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        add_container(spec, "cup", (8, _RIM, 0.12), (0.85, 0.8, 0.68), [*self.goal, 0], _RADIUS - 0.006)

    def delivered(self, world: World, name: str) -> bool:
        if world.up(name)[2] > math.cos(_POURING_ANGLE):
            return False
        mouth = _mouth(world, name)
        over_cup = np.hypot(*mouth[:2] - self.goal) < _RADIUS and 0 < mouth[2] - _RIM < _HIGHEST_POUR
        return bool(over_cup and world.fingers_on(name) == 2)

    def expert(self, world: World) -> np.ndarray:
        if world.fingers_on(self.target) == 2:
            rise = self.clearance + self.grip - world.position(self.target)[2]
            to_cup = np.append(self.goal - _mouth(world, self.target)[:2], rise)
            step, tilt = carry(to_cup, 0, leeway=0.035), np.interp(np.hypot(*to_cup[:2]), [0.03, 0.06], [1.6, 0])
        else:
            step, tilt = self.pick(world), 0.0
        return np.insert(step, 3, np.clip(0.8 * (tilt - world.tilt) / MAX_TURN, -1, 1))


def _mouth(world: World, name: str) -> np.ndarray:
    vessel = class_named(name)
    return world.position(name) + world.up(name) * (vessel.size[2] - grip_height(vessel))
