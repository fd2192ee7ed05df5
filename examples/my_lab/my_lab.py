"""A task, a factor and a strategy from a package of your own. pyproject.toml tells Stairwise of them."""

import numpy as np

from stairwise.sim import SimFactor, Task
from stairwise.sim.props import add_object
from stairwise.sim.tasks.moves import grasp


class Touch(Task):
    instruction = "touch the cube"
    objects = ("cube",)  # The bodies that get boxes.

    @property
    def place(self):
        return self.offset + np.array([0.3, 0])

    def build(self, spec):  # A mujoco.MjSpec that has the room, the table and the arm.
        add_object(spec, "cube", "cube", 0.04, [*self.place, self.table_height], 0)

    def room_needed(self):  # Circles that distractors stay out of.
        return [(self.place, 0.2)]

    def stages(self, world):  # The last one is success.
        return (world.fingers_on("cube") > 0,)

    def expert(self, world):
        return grasp(world, world.position("cube"))


def move_sideways(spec, parameters):  # The parameters are the groups of the pattern.
    spec.body("cube").pos[1] += int(parameters[0]) / 100


SIDEWAYS = SimFactor(
    default="0cm",
    pattern=r"(\d\d?)cm",
    form="centimetres, as in 9cm",
    choices=("0cm", "5cm", "10cm", "15cm"),
    apply=move_sideways,
)


def ends_first(request):
    """Every factor's first value, then every factor's last, and so on inwards."""
    sizes = request.space.sizes
    for step in range(max(sizes)):
        yield request.space.setup((~(step // 2) if step % 2 else step // 2) % size for size in sizes)
