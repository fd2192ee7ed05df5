"""The classes of things that a task can name, and the rooms, each split into sets for training and for testing."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from stairwise.errors import choose

Colour = tuple[float, float, float]

_WHITE, _BLACK = (0.96, 0.96, 0.94), (0.08, 0.08, 0.1)
_RED, _YELLOW, _GREEN = (0.88, 0.12, 0.1), (0.98, 0.85, 0.1), (0.1, 0.66, 0.2)

_PAINTS: dict[str, dict[str, tuple[Colour, ...]]] = {
    "training": {"red": (_RED,), "blue": ((0.12, 0.3, 0.92),), "yellow": (_YELLOW,), "striped green": (_GREEN, _WHITE)},
    "extra": {
        "purple": ((0.52, 0.16, 0.78),),
        "white": (_WHITE,),
        "black": (_BLACK,),
        "striped orange": ((1.0, 0.5, 0.05), _BLACK),
    },
    "held-out": {
        "green": (_GREEN,),
        "pink": ((1.0, 0.45, 0.75),),
        "cyan": ((0.1, 0.85, 0.9),),
        "striped red": (_RED, _WHITE),
    },
}
"""Each set's paints, as a colour and perhaps a stripe's."""

_SIZES = {
    "carton": (0.054, 0.034, 0.04),
    "can": (0.04, 0.04, 0.056),
    "ball": (0.044, 0.044, 0.044),
    "bottle": (0.036, 0.036, 0.076),
    "flask": (0.044, 0.044, 0.064),
    "round button": (0.042, 0.042, 0.016),
    "square button": (0.042, 0.042, 0.016),
    "oblong button": (0.024, 0.052, 0.016),
    "cross button": (0.05, 0.05, 0.016),
}
"""Each shape group's middling length (along x), width (between the fingers) and height."""

_SIZE_SPREAD = {"training": 0.08, "extra": 0.08, "held-out": 0.1}

Sets = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class ObjectClass:
    """A shape in a paint, with its own (length, width, height) in metres."""

    group: str
    paint: str
    set_name: str
    colours: tuple[Colour, ...]
    size: tuple[float, float, float]

    @property
    def name(self) -> str:
        return f"{self.paint} {self.group}"


@cache
def _classes() -> dict[str, ObjectClass]:
    classes = []
    for set_name, paints in _PAINTS.items():
        for group, middling in _SIZES.items():
            # Each set has small and large ones of each shape, and the paint does not tell which.
            rng = np.random.default_rng(list(f"{set_name} {group}".encode()))
            scales = 1 + _SIZE_SPREAD[set_name] * np.linspace(-1, 1, len(paints))
            for paint, across, up in zip(paints, rng.permutation(scales), rng.permutation(scales), strict=True):
                size = np.multiply(middling, [across, across, across if group == "ball" else up])
                classes.append(ObjectClass(group, paint, set_name, paints[paint], tuple(size.tolist())))
    return {each.name: each for each in classes}


def _sets(*groups: str) -> Sets:
    return {name: tuple(f"{paint} {group}" for group in groups for paint in paints) for name, paints in _PAINTS.items()}


SETS = _sets("carton", "can", "ball", "bottle")
VESSELS = _sets("carton", "can", "flask", "bottle")
BUTTONS = _sets("round button", "square button", "oblong button", "cross button")

ROOMS = {
    "training": tuple(f"room-{number}" for number in range(1, 5)),
    "held-out": tuple(f"room-{number}" for number in range(5, 9)),
}
LOOK_ALIKES = ("mixed", "shape", "texture")


def classes_of(task: str) -> Sets:
    """The names that a task's `target_object` can take, by set."""
    sets = {"dispose": SETS, "fetch": SETS, "pour": VESSELS, "press": BUTTONS}
    return dict(choose(sets, task, "task with a named target"))


def class_named(name: str) -> ObjectClass:
    return choose(_classes(), name, "object class")


def group_of(name: str) -> str:
    """A class's shape group: "can" for "red can", and "round button" for "red round button"."""
    return class_named(name).group


def look_alikes(target: str, kind: str, sets: Sets, rng: Generator) -> list[str]:
    """Three other classes of the target's own set, which share its shape, its paint ("texture"), or either."""
    own = class_named(target)
    others = [class_named(name) for name in rng.permutation(sets[own.set_name]).tolist() if name != target]
    of_shape = {"shape": 3, "texture": 0, "mixed": int(rng.integers(1, 3))}[kind]
    same_shape = [other.name for other in others if other.group == own.group]
    same_paint = [other.name for other in others if other.paint == own.paint]
    return same_shape[:of_shape] + same_paint[of_shape:]
