"""Take the named object from a stepped shelf, and lay it in a person's hand."""

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.sim.arm import World
from stairwise.sim.props import Geom, add_geom
from stairwise.sim.tasks.moves import carry_and_release
from stairwise.sim.tasks.named import CENTRE, Delivery

_TIERS = np.array([[-0.045, 0, 0.012], [0.03, 0, 0.042]])
"""The middle of each tier's top, from the middle of the layout."""

_PALM_HEIGHT, _PALM_RADIUS = 0.075, 0.042
_SKIN, _SLEEVE = (0.8, 0.58, 0.45, 1), (0.25, 0.3, 0.42, 1)


class Fetch(Delivery):
    """Stages: reach the named object, lift it, and leave it resting in the hand before any other."""

    wording = "hand me the {}"
    props = ("hand",)
    home = (0.19, 0.0, 0.14)
    goal_centre = (0.415, 0.0)
    clearance = 0.13

    def spots(self, rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
        return _TIERS[rng.integers(len(_TIERS), size=shape)] + super().spots(rng, shape) * [0.1, 1, 0]

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        shelf = spec.worldbody.add_body(name="shelf", pos=[*CENTRE, 0])
        for (x, _, top), shade in zip(_TIERS, (0.85, 1), strict=True):
            rgba = [*np.multiply((0.62, 0.52, 0.4), shade), 1]
            add_geom(spec, shelf, "fixed", pos=[x, 0, top / 2], size=[0.0375, 0.16, top / 2], rgba=rgba)
        _add_hand(spec, [*self.goal, _PALM_HEIGHT])

    def delivered(self, world: World, name: str) -> bool:
        thing = world.position(name)
        over_palm = np.abs(thing[:2] - self.goal).max() < _PALM_RADIUS and thing[2] > _PALM_HEIGHT
        return bool(over_palm and world.rests_on(name, "hand"))

    def expert(self, world: World) -> np.ndarray:
        in_hand, above = np.append(self.goal, _PALM_HEIGHT + self.grip + 0.006), self.clearance - _PALM_HEIGHT
        return carry_and_release(world, self.target, in_hand, self.pick(world), above, 0.035, within=(0.016, 0.014))


def _add_hand(spec: mujoco.MjSpec, at: list[float]) -> None:
    """A hand held out palm up from across the table, with its fingers a little curled."""
    hand = spec.worldbody.add_body(name="hand", pos=at)
    add_geom(spec, hand, "fixed", pos=[0, 0, -0.009], size=[_PALM_RADIUS, _PALM_RADIUS, 0.009], rgba=_SKIN)
    fingers = [[-0.04, y, -0.009, -0.068 + abs(y) / 4, 1.25 * y, 0.003] for y in (-0.033, -0.011, 0.011, 0.033)]
    for ends in (*fingers, [0.025, 0.04, -0.009, -0.005, 0.072, 0.003]):
        add_geom(spec, hand, "fixed", type=Geom.mjGEOM_CAPSULE, fromto=ends, size=[0.009, 0, 0], rgba=_SKIN)
    arm = spec.worldbody.add_body(pos=at)
    for start, end, radius, rgba in ((0.04, 0.1, 0.024, _SKIN), (0.1, 0.4, 0.034, _SLEEVE)):
        ends = [start, 0, -0.016, end, 0, -0.016]
        add_geom(spec, arm, "decor", type=Geom.mjGEOM_CYLINDER, fromto=ends, size=[radius, 0, 0], rgba=rgba)
