"""Press the named button, among buttons that differ only in colour, or among the catalogue's."""

from collections.abc import Iterable

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.arm import World
from stairwise.sim.catalogue import BUTTONS, class_named
from stairwise.sim.factors import NAMING_FACTORS, SimFactor
from stairwise.sim.goods import add_shape
from stairwise.sim.props import COLOURS, Geom, add_geom
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.moves import SHUT, from_above, move
from stairwise.sim.tasks.named import NamedTarget

_CENTRE = np.array([0.29, 0.0])
_SPREAD = np.array([0.06, 0.13])
_BUTTONS, _SPACING = 4, 0.075
_TOP, _TRAVEL = 0.036, 0.01
_NEAR = 0.035
_FINGERTIP = 0.012
"""How far the fingers reach below the tool point."""


class Press(Task):
    """Stages: reach the named button, and press it before any other."""

    targets = tuple(f"{colour} button" for colour in ("red", "green", "blue", "yellow", "purple", "white"))
    objects = (*targets, "gripper")
    optional_factors = NAMING_FACTORS
    max_steps = 50

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        super().__init__(setup, rng, target)
        self.instruction = f"press the {self.target}"
        others = [name for name in rng.permutation(self.targets).tolist() if name != self.target]
        while True:
            places = rng.uniform(-_SPREAD, _SPREAD, (_BUTTONS, 2))
            if np.sort(np.linalg.norm(places[:, None] - places, axis=-1))[:, 1].min() > _SPACING:
                break
        self._places = dict(zip([self.target, *others], _CENTRE + self.offset + places, strict=False))
        self._spoilt = False

    @classmethod
    def variant(cls, setup: Setup, target: str | None = None) -> type[Task]:
        named = "target_object" in setup or "look_alikes" in setup or target in CataloguePress.classes()
        return CataloguePress if named else cls

    @classmethod
    def factor(cls, name: str) -> SimFactor:
        return CataloguePress.factor(name)

    def build(self, spec: mujoco.MjSpec) -> None:
        for name, place in self._places.items():
            button = _add_button(spec, name, [*place, self.table_height], material="object")
            rgba = [*COLOURS[name.split()[0]], 1]
            add_geom(spec, button, "movable", type=Geom.mjGEOM_CYLINDER, size=[0.02, 0.008, 0], rgba=rgba, contype=0)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(place, 0.06) for place in self._places.values()]

    def stages(self, world: World) -> tuple[bool, ...]:
        pressed = _pressed(world, self._places)
        self._spoilt |= bool(pressed - {self.target})
        return bool(np.linalg.norm(self._to_button(world)) < _NEAR), self.target in pressed and not self._spoilt

    def expert(self, world: World) -> np.ndarray:
        return move(from_above(self._to_button(world), 0.08), SHUT)

    def _to_button(self, world: World) -> np.ndarray:
        return _press_point(self._places[self.target], self.table_height) - world.tool


class CataloguePress(NamedTarget):
    """`press` with `target_object` or `look_alikes`: the buttons have four shapes and twelve paints."""

    wording = "press the {}"
    sets = BUTTONS
    factors = (*Press.factors, *NAMING_FACTORS)
    max_steps = Press.max_steps

    def build(self, spec: mujoco.MjSpec) -> None:
        for name, place in self.places.items():
            button = _add_button(spec, name, place.tolist(), rgba=[0.45, 0.46, 0.5, 1])
            add_shape(spec, button, class_named(name), -0.008, contype=0)

    def stages(self, world: World) -> tuple[bool, ...]:
        return bool(np.linalg.norm(self._to_button(world)) < _NEAR), self.finished(_pressed(world, self.places))

    def expert(self, world: World) -> np.ndarray:
        return move(from_above(self._to_button(world), 0.08), SHUT)

    def _to_button(self, world: World) -> np.ndarray:
        return _press_point(self.places[self.target][:2], self.table_height) - world.tool


def _add_button(spec: mujoco.MjSpec, name: str, at: list[float], **look: object) -> mujoco.MjsBody:
    """Fix a housing to the table, and return the sprung body in it, which has no geoms yet."""
    housing = spec.worldbody.add_body(pos=at)
    add_geom(spec, housing, "fixed", size=[0.027, 0.027, 0.01], pos=[0, 0, 0.01], **look)
    button = housing.add_body(name=name, pos=[0, 0, _TOP - 0.008], gravcomp=1)
    spring = {"stiffness": 150, "damping": 6, "armature": 0.1, "range": [0, _TRAVEL]}
    button.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[0, 0, -1], **spring)
    return button


def _pressed(world: World, buttons: Iterable[str]) -> set[str]:
    return {name for name in buttons if world.data.joint(name).qpos[0] > 0.6 * _TRAVEL}


def _press_point(place: np.ndarray, table_height: float) -> np.ndarray:
    return np.append(place, table_height + _TOP + _FINGERTIP - 1.5 * _TRAVEL)
