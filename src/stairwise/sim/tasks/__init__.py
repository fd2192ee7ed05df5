"""The simulator's tasks, by name."""

from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.door_open import DoorOpen
from stairwise.sim.tasks.pick_place import PickPlace
from stairwise.sim.tasks.press import Press

TASKS: dict[str, type[Task]] = {"pick-place": PickPlace, "door-open": DoorOpen, "press": Press}

__all__ = ["TASKS", "Task"]
