"""Put one block on another."""

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.arm import World
from stairwise.sim.props import COLOURS, add_geom, add_object, turn
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.moves import carry_and_release, grasp

_BLOCK_CENTRE = np.array([0.28, 0.08])
_BASE_CENTRE = np.array([0.28, -0.17])
_BLOCK, _BASE = 0.04, 0.06


class Stack(Task):
    """Stages: reach the block, lift it, and leave it lying still on the base, a loose and larger block."""

    instruction = "stack the block on the green one"
    objects = ("block", "base", "gripper")

    def __init__(self, setup: Setup, rng: Generator, target: str | None = None) -> None:
        super().__init__(setup, rng, target)
        self._start = _BLOCK_CENTRE + self.offset + rng.uniform(-0.03, 0.03, 2)
        self._base = _BASE_CENTRE + rng.uniform(-0.03, 0.03, 2)
        self._yaws = rng.uniform(-0.2, 0.2, 2)

    def build(self, spec: mujoco.MjSpec) -> None:
        add_object(spec, "block", "cube", _BLOCK, [*self._start, self.table_height], self._yaws[0])
        at = [*self._base, self.table_height + _BASE / 2]
        base = spec.worldbody.add_body(name="base", pos=at, quat=turn(self._yaws[1]))
        base.add_freejoint()
        add_geom(spec, base, "movable", size=[_BASE / 2] * 3, rgba=[*COLOURS["green"], 1], conaffinity=3)

    def room_needed(self) -> list[tuple[np.ndarray, float]]:
        return [(self._start, 0.06), (self._base, 0.07)]

    def stages(self, world: World) -> tuple[bool, ...]:
        block = world.position("block")
        reached = np.linalg.norm(block - world.tool) < 0.03
        lifted = block[2] - self.table_height > _BLOCK / 2 + 0.03 and world.fingers_on("block") == 2
        off = block - self._on_base(world)
        on_top = np.hypot(*off[:2]) < _BASE / 2 and abs(off[2]) < 0.005
        return bool(reached), bool(lifted), bool(on_top and world.rests_on("block", "base"))

    def expert(self, world: World) -> np.ndarray:
        goal, pick = self._on_base(world) + np.array([0, 0, 0.01]), grasp(world, world.position("block"))
        return carry_and_release(world, "block", goal, pick, 0.05, leeway=0.06, within=(0.012, 0.012))

    def _on_base(self, world: World) -> np.ndarray:
        return world.position("base") + np.array([0, 0, (_BASE + _BLOCK) / 2])
