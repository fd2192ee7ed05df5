"""The simulator's tasks, by name."""

from inspect import isabstract

from stairwise.plugins import Extensible
from stairwise.sim.tasks.base import Task
from stairwise.sim.tasks.dispose import Dispose
from stairwise.sim.tasks.door_open import DoorOpen
from stairwise.sim.tasks.fetch import Fetch
from stairwise.sim.tasks.pick_place import PickPlace
from stairwise.sim.tasks.pour import Pour
from stairwise.sim.tasks.press import Press
from stairwise.sim.tasks.scoop import Scoop
from stairwise.sim.tasks.stack import Stack

_OWN: dict[str, type[Task]] = {
    "pick-place": PickPlace,
    "door-open": DoorOpen,
    "press": Press,
    "dispose": Dispose,
    "fetch": Fetch,
    "pour": Pour,
    "stack": Stack,
    "scoop": Scoop,
}
TASKS = Extensible(
    "stairwise.tasks",
    _OWN,
    "a subclass of Task with build, room_needed, stages and expert",
    lambda entry: isinstance(entry, type) and issubclass(entry, Task) and not isabstract(entry),
)

__all__ = ["TASKS", "Task"]
