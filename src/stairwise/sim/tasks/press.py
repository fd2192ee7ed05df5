"""Press the named button, among buttons that differ only in colour."""

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.arm import World
from stairwise.sim.props import COLOURS, Geom, add_geom
from stairwise.sim.tasks.base import SHUT, Task, from_above, move

_CENTRE = np.array([0.29, 0.0])
_SPREAD = np.array([0.06, 0.13])
_BUTTONS, _SPACING = 4, 0.075
_TOP, _TRAVEL = 0.036, 0.01
_FINGERTIP = 0.012
"""How far the fingers reach below the tool point."""


class Press(Task):
    """Stages: reach the named button, and press it before any other."""

    targets = tuple(f"{colour} button" for colour in ("red", "green", "blue", "yellow", "purple", "white"))
    objects = (*targets, "gripper")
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

    def build(self, spec: mujoco.MjSpec) -> None:
        for name, place in self._places.items():
            housing = spec.worldbody.add_body(pos=[*place, self.table_height])
            add_geom(spec, housing, "fixed", size=[0.027, 0.027, 0.01], pos=[0, 0, 0.01], material="object")
            button = housing.add_body(name=name, pos=[0, 0, _TOP - 0.008], gravcomp=1)
            spring = {"stiffness": 150, "damping": 6, "armature": 0.1, "range": [0, _TRAVEL]}
            button.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[0, 0, -1], **spring)
            rgba = [*COLOURS[name.split()[0]], 1]
            add_geom(spec, button, "movable", type=Geom.mjGEOM_CYLINDER, size=[0.02, 0.008, 0], rgba=rgba, contype=0)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(place, 0.06) for place in self._places.values()]

    def stages(self, world: World) -> tuple[bool, ...]:
        pressed = {name for name in self._places if world.data.joint(name).qpos[0] > 0.6 * _TRAVEL}
        self._spoilt |= bool(pressed - {self.target})
        reached = np.linalg.norm(self._press_point() - world.tool) < 0.035
        return bool(reached), self.target in pressed and not self._spoilt

    def expert(self, world: World) -> np.ndarray:
        return move(from_above(self._press_point() - world.tool, 0.08), SHUT)

    def _press_point(self) -> np.ndarray:
        return np.append(self._places[self.target], self.table_height + _TOP + _FINGERTIP - 1.5 * _TRAVEL)
