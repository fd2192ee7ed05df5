"""What a task provides, and the moves that scripted experts share."""

from abc import ABC, abstractmethod

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.errors import InputError, choose, listing
from stairwise.sim.arm import World
from stairwise.sim.control import MAX_STEP
from stairwise.sim.factors import PAPER_FACTORS, parameters

OPEN, SHUT = 1.0, 0.0


class Task(ABC):
    """One episode of a task: its props, its stages and its expert.

    Attributes:
        objects: the bodies that get masks and boxes, by name.
        targets: those of the objects that an episode may be about, and `target` this episode's.
        factors: the factors that apply.
        yaw: the gripper's turn about the vertical. At 0 the fingers close along y.
        table_height: of the surface, above the arm's base.
        offset: the xy shift that `object_position` asks for.
    """

    instruction: str
    objects: tuple[str, ...]
    targets: tuple[str, ...] = ()
    factors: tuple[str, ...] = (*PAPER_FACTORS, "table_height", "lighting")
    max_steps = 80
    yaw = 0.0

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        self.check(setup)
        drawn = str(rng.choice(self.targets)) if self.targets else ""
        self.target = (
            choose({name: name for name in self.targets or self.objects}, target, "target") if target else drawn
        )
        self.table_height = int(*parameters(setup, "table_height")) / 1000
        self.offset = np.array(parameters(setup, "object_position"), float) / 100

    @classmethod
    def check(cls, setup: Setup) -> None:
        """Refuse factors and values that this task does not have."""
        for factor in setup:
            if factor not in cls.factors:
                raise InputError(f"This task has no factor {factor!r}. Its factors are: {listing(cls.factors)}.")
            parameters(setup, factor)

    @abstractmethod
    def build(self, spec: mujoco.MjSpec) -> None:
        """Add the task's props to the scene."""

    @abstractmethod
    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        """Circles on the table, as (xy, radius), that distractors must stay out of."""

    @abstractmethod
    def stages(self, world: World) -> tuple[bool, ...]:
        """Which stages hold at this moment. The last one is success."""

    @abstractmethod
    def expert(self, world: World) -> np.ndarray:
        """The scripted move (dx, dy, dz, gripper). It has no memory, so it recovers from any push."""


def move(offset: np.ndarray, gripper: float) -> np.ndarray:
    """A move along `offset` that slows as it arrives."""
    step = 0.8 * offset / MAX_STEP
    return np.append(step / max(1.0, float(np.abs(step).max())), gripper)


def from_above(offset: np.ndarray, clearance: float) -> np.ndarray:
    """The offset to head along so as to come down on a goal through a funnel, `clearance` high at its rim."""
    aside = float(np.hypot(*offset[:2]))
    return offset + np.array([0, 0, min(max(2 * (aside - 0.008), 0), clearance)])


def grasp(world: World, point: np.ndarray) -> np.ndarray:
    """Come down on a point with open fingers, and close them there."""
    offset = point - world.tool
    arrived = np.hypot(*offset[:2]) < 0.014 and abs(offset[2]) < 0.012
    return move(from_above(offset, 0.09), SHUT if arrived else OPEN)
