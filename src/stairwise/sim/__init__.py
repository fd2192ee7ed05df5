"""A tabletop simulator with factors of variation. Importing it registers its Gymnasium environments."""

import os
import sys

from stairwise.errors import require_extra

require_extra("sim", "The simulator", "mujoco", "gymnasium")
if sys.platform == "linux":
    # Mesa reads this once, at start-up. On small images its threads cost more than the drawing.
    os.environ.setdefault("LP_NUM_THREADS", "0")

import gymnasium

from stairwise.sim.catalogue import ROOMS, SETS, classes_of, group_of
from stairwise.sim.collect import collect
from stairwise.sim.env import TabletopEnv
from stairwise.sim.expert import Expert, draw_factors
from stairwise.sim.factors import SimFactor
from stairwise.sim.tasks import TASKS, Task

for _name, _task in TASKS.own.items():
    gymnasium.register(f"Stairwise/{_task.__name__}-v0", "stairwise.sim.env:TabletopEnv", kwargs={"task": _name})

__all__ = [
    "ROOMS",
    "SETS",
    "TASKS",
    "Expert",
    "SimFactor",
    "TabletopEnv",
    "Task",
    "classes_of",
    "collect",
    "draw_factors",
    "group_of",
]
