"""What a task provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.errors import InputError, choose, listing
from stairwise.sim.arm import World
from stairwise.sim.control import CONTROLS, Control
from stairwise.sim.factors import FACTORS, PAPER_FACTORS, SimFactor, parameters


class Task(ABC):
    """One episode of a task: its props, its stages and its expert.

    Attributes:
        objects: the bodies that get masks and boxes, by name.
        targets: those of the objects that an episode may be about, and `target` this episode's.
        factors: the factors that apply. `draw_factors` varies `default_factors` unless it is told otherwise.
        optional_factors: those that apply too, but are no part of "all" because they replace others.
        home: where the tool starts, give or take `home_spread` along each axis.
        yaw: the gripper's turn about the vertical. At 0 the fingers close along y.
        table_height: of the surface, above the arm's base.
        offset: the xy shift that `object_position` asks for.
    """

    instruction: str
    objects: tuple[str, ...]
    targets: tuple[str, ...] = ()
    factors: tuple[str, ...] = (*PAPER_FACTORS, "table_height", "lighting")
    default_factors: tuple[str, ...] = PAPER_FACTORS
    optional_factors: tuple[str, ...] = ("room",)
    controls: Mapping[str, Control] = CONTROLS
    home: tuple[float, ...] = (0.24, 0.0, 0.19)
    home_spread = 0.02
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
            cls.factor(factor)
            parameters(setup, factor)

    @classmethod
    def factor(cls, name: str) -> SimFactor:
        """One of this task's factors, or any that another package adds."""
        known = (*cls.factors, *cls.optional_factors, *FACTORS.added)
        if name not in known:
            raise InputError(f"This task has no factor {name!r}. Its factors are: {listing(known, 30)}.")
        return FACTORS[name]

    @classmethod
    def variant(cls, setup: Setup, target: str | None = None) -> type["Task"]:
        """The class that plays an episode of this setup."""
        return cls

    @classmethod
    def labelled(cls, setups: Sequence[Setup]) -> tuple[str, ...]:
        """The objects that get box columns in a dataset of these setups."""
        return cls.objects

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
        """The scripted move as an end-effector action. It has no memory, so it recovers from any push."""
