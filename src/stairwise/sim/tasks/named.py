"""What the tasks share in which one of four look-alikes is named."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.errors import InputError, listing
from stairwise.sim.arm import World
from stairwise.sim.catalogue import SETS, Sets, class_named, look_alikes
from stairwise.sim.factors import NAMING_FACTORS, SimFactor, parameters
from stairwise.sim.goods import add_good, grip_height
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.moves import grasp

CENTRE = np.array([0.275, 0.0])
_SPREAD = np.array([0.05, 0.11])
_APART = np.array([0.066, 0.084])
"""Two things are this far apart along x or along y, which leaves room for the open fingers."""


class NamedTarget(Task):
    """Four things of one set of the catalogue lie ahead of the gripper, all in the hand camera's view.

    Attributes:
        sets: the classes that can be named.
        props: the labelled bodies that every episode has.
        wording: the instruction, with {} for the target.
        places: where each of the four stands, as xyz.
    """

    sets: Sets = SETS
    props: tuple[str, ...] = ()
    wording: str
    default_factors = NAMING_FACTORS
    factors: tuple[str, ...] = (*NAMING_FACTORS, "table_texture", "lighting", "camera_pose", "distractors")
    optional_factors = ()
    home = (0.19, 0.0, 0.115)
    home_spread = 0.01

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        self.targets = self.classes()
        drawn = str(rng.choice(self.sets["training"]))
        super().__init__(setup, rng, target or "".join(parameters(setup, "target_object")) or drawn)
        self.instruction = self.wording.format(self.target)
        names = [self.target, *look_alikes(self.target, parameters(setup, "look_alikes")[0], self.sets, rng)]
        self.objects = (*sorted(names), *self.props)
        origin = np.append(CENTRE + self.offset, self.table_height)
        self.places = dict(zip(names, origin + self._scatter(rng), strict=True))
        self.home = tuple(np.add(self.home, [0, self.offset[1], self.table_height]))
        self._spoilt = False

    @classmethod
    def classes(cls) -> tuple[str, ...]:
        return tuple(name for names in cls.sets.values() for name in names)

    @classmethod
    def check(cls, setup: Setup) -> None:
        super().check(setup)
        for name in parameters(setup, "target_object"):
            if name not in cls.classes():
                raise InputError(f"This task has no target_object {name!r}. It has: {listing(cls.classes(), 48)}.")

    @classmethod
    def factor(cls, name: str) -> SimFactor:
        factor = super().factor(name)
        return replace(factor, choices=cls.sets["training"]) if name == "target_object" else factor

    @classmethod
    def labelled(cls, setups: Sequence[Setup]) -> tuple[str, ...]:
        """Only classes that are targets: training takes any other labelled object for an input of its own."""
        named = {name for setup in setups for name in parameters(setup, "target_object") or cls.sets["training"]}
        return (*(name for name in cls.classes() if name in named), *cls.props)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(CENTRE + self.offset, 0.17)]

    def finished(self, done: set[str]) -> bool:
        """Whether the job is done to the target, and has never been done to another."""
        self._spoilt |= bool(done - {self.target})
        return self.target in done and not self._spoilt

    def spots(self, rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
        """(*shape, 3) random places for a thing, from the middle of the layout."""
        return rng.uniform([*-_SPREAD, 0], [*_SPREAD, 0], (*shape, 3))

    def _scatter(self, rng: Generator) -> np.ndarray:
        first, second = np.triu_indices(4, 1)
        while True:
            layouts = self.spots(rng, (512, 4))
            roomy = (np.abs(layouts[:, first, :2] - layouts[:, second, :2]) > _APART).any(-1).all(-1)
            if roomy.any():
                return layouts[roomy.argmax()]


class Delivery(NamedTarget):
    """Stages: reach the named object, lift it, and do the job at the destination, which lies beyond the four.

    Attributes:
        goal: the destination's xy.
        clearance: the height above which nothing stands.
    """

    goal_centre = (0.425, 0.0)
    clearance = 0.09

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        super().__init__(setup, rng, target)
        self.goal = self.goal_centre + rng.uniform([-0.01, -0.04], [0.01, 0.04])
        self.grip = grip_height(class_named(self.target))
        self._yaws = rng.uniform(-0.2, 0.2, len(self.places))

    @abstractmethod
    def delivered(self, world: World, name: str) -> bool:
        """Whether the job is done to that object at this moment."""

    def build(self, spec: mujoco.MjSpec) -> None:
        for (name, place), yaw in zip(self.places.items(), self._yaws, strict=True):
            add_good(spec, class_named(name), place, yaw)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [*super().room_needed(), (self.goal, 0.11)]

    def stages(self, world: World) -> tuple[bool, ...]:
        thing = world.position(self.target)
        reached = np.linalg.norm(thing - world.tool) < 0.03
        lifted = thing[2] - self.grip - self.places[self.target][2] > 0.02 and world.fingers_on(self.target) == 2
        return bool(reached), bool(lifted), self.finished({name for name in self.places if self.delivered(world, name)})

    def pick(self, world: World) -> np.ndarray:
        """Stay above the look-alikes until over the target, then come down steeply."""
        thing = world.position(self.target)
        return grasp(world, thing, self.clearance + 0.02 - thing[2], slope=4, mouth=0.012)
