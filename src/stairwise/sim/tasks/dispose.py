"""Drop the named object in a bin."""

import mujoco
import numpy as np

from stairwise.sim.arm import World
from stairwise.sim.props import CONTAINER_RADIUS, add_container
from stairwise.sim.tasks.moves import carry_and_release
from stairwise.sim.tasks.named import Delivery

_RIM = 0.06


class Dispose(Delivery):
    """Stages: reach the named object, lift it, and leave it in the bin before any other."""

    wording = "put the {} in the bin"
    props = ("bin",)

    def build(self, spec: mujoco.MjSpec) -> None:
        super().build(spec)
        add_container(spec, "bin", (4, _RIM, 0.12), (0.36, 0.4, 0.44), [*self.goal, 0])

    def delivered(self, world: World, name: str) -> bool:
        thing = world.position(name)
        inside = np.abs(thing[:2] - self.goal).max() < CONTAINER_RADIUS and 0 < thing[2] < _RIM
        return bool(inside and not world.fingers_on(name))

    def expert(self, world: World) -> np.ndarray:
        over_bin = np.append(self.goal, self.clearance + self.grip)
        return carry_and_release(world, self.target, over_bin, self.pick(world), 0, leeway=0.035)
