"""The simulator's factors. A value's name says all there is to it, so files need carry nothing else."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import mujoco
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.errors import InputError, choose
from stairwise.plugins import Extensible
from stairwise.sim.catalogue import LOOK_ALIKES, ROOMS, SETS
from stairwise.sim.props import COLOURS, CONTAINERS, SHAPES
from stairwise.sim.textures import KINDS


def _no_draw(rng: Generator) -> str:
    raise InputError("This factor has no way to draw values. Give it `draw` or `choices`.")


@dataclass(frozen=True)
class SimFactor:
    """How one factor's values are named and drawn.

    Attributes:
        default: the value when a setup does not name the factor.
        pattern: a regular expression that valid names match; its groups are the value's parameters.
        form: the pattern in words.
        draw: makes up a value. A factor with only a few values to train on lists them as `choices` instead.
        apply: for a factor from another package: changes the finished scene, given the value's parameters.
        cosmetic: it changes only how things are drawn, so the expert fares the same with every value.
    """

    default: str
    pattern: str
    form: str
    draw: Callable[[Generator], str] = _no_draw
    physical: bool = False
    choices: tuple[str, ...] = ()
    apply: Callable[[mujoco.MjSpec, tuple[str, ...]], None] | None = None
    cosmetic: bool = False


def _textures(default: str) -> SimFactor:
    return SimFactor(
        default,
        rf"({'|'.join(KINDS)})-(\d{{1,9}})",
        f"{', '.join(KINDS)}, with a number, as in wood-7",
        lambda rng: f"{rng.choice(list(KINDS))}-{rng.integers(1000)}",
        cosmetic=True,
    )


def _numbered(word: str, default: str) -> SimFactor:
    return SimFactor(
        default,
        rf"{default}|{word}-(\d{{1,9}})",
        f"{default}, or a number, as in {word}-7",
        lambda rng: f"{word}-{rng.integers(1000)}",
    )


_OWN = {
    "object_position": SimFactor(
        "x+0y+0",
        r"x([+-](?:10|\d))y([+-](?:10|\d))",
        "centimetres from the centre, up to 10 each way, as in x+4y-7",
        lambda rng: "x{:+}y{:+}".format(*rng.integers(-10, 11, 2)),
        physical=True,
    ),
    "object_texture": _textures("cloth-4"),
    "table_texture": _textures("wood-0"),
    "camera_pose": replace(_numbered("view", "centred"), cosmetic=True),
    "distractors": replace(
        _numbered("clutter", "none"),
        pattern=r"none|clutter-(\d{1,9})(?:x([1-4]))?",
        form="none, or a number, as in clutter-7, perhaps with a count from 1 to 4, as in clutter-7x4",
    ),
    "object_type": SimFactor(
        "cube-40mm",
        rf"({'|'.join(SHAPES)})-(3\d|4[0-6])mm",
        f"{', '.join(SHAPES)}, with a width from 30 to 46 mm, as in can-36mm",
        lambda rng: f"{rng.choice(list(SHAPES))}-{rng.integers(30, 47)}mm",
        physical=True,
    ),
    "container_type": SimFactor(
        "blue-tray",
        rf"({'|'.join(COLOURS)})-({'|'.join(CONTAINERS)})",
        f"one of {', '.join(COLOURS)} and one of {', '.join(CONTAINERS)}, as in red-bowl",
        lambda rng: f"{rng.choice(list(COLOURS))}-{rng.choice(list(CONTAINERS))}",
        physical=True,
    ),
    "table_height": SimFactor(
        "z+0mm",
        r"z([+-](?:50|[1-4]?\d))mm",
        "millimetres above the arm's base, up to 50 each way, as in z-25mm",
        lambda rng: f"z{rng.integers(-50, 51):+}mm",
        physical=True,
    ),
    "lighting": replace(_numbered("light", "neutral"), cosmetic=True),
    "room": replace(_numbered("room", "plain"), choices=ROOMS["training"]),
    "target_object": SimFactor(
        "any", "any|([a-z]+(?: [a-z]+)+)", "any, or a class, as in red can", physical=True, choices=SETS["training"]
    ),
    "look_alikes": SimFactor("mixed", f"({'|'.join(LOOK_ALIKES)})", ", ".join(LOOK_ALIKES), choices=LOOK_ALIKES),
}
FACTORS = Extensible("stairwise.factors", _OWN, "a SimFactor", lambda entry: isinstance(entry, SimFactor))

PAPER_FACTORS = ("object_position", "object_texture", "table_texture", "camera_pose", "distractors")
NAMING_FACTORS = ("target_object", "room", "look_alikes")


def parameters(setup: Setup, factor: str) -> tuple[str, ...]:
    """The parts of a factor's value in `setup`: ("wood", "7") for wood-7, and () for none."""
    known = choose(FACTORS, factor, "simulator factor")
    value = setup.get(factor, known.default)
    match = re.fullmatch(known.pattern, value, re.IGNORECASE)
    if match is None:
        raise InputError(f"The simulator has no {factor} called {value!r}. Its names are {known.form}.")
    return tuple(group.lower() for group in match.groups() if group is not None)
