"""The catalogue's classes as bodies, built from a few primitives each."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from stairwise.sim.catalogue import ObjectClass
from stairwise.sim.props import Geom, add_geom, turn

_BOX, _CYLINDER, _SPHERE = Geom.mjGEOM_BOX, Geom.mjGEOM_CYLINDER, Geom.mjGEOM_SPHERE
_GRIP = {"carton": 0.55, "can": 0.62, "ball": 0.5, "bottle": 0.58, "flask": 0.48}
_PROUD = 0.0006
"""How far a stripe stands out from the surface that it is painted on."""

_Part = tuple[Any, tuple[float, float, float], float]


def grip_height(thing: ObjectClass) -> float:
    """Where the fingers should hold it, above its base."""
    return _GRIP[thing.group] * thing.size[2]


def add_good(spec: mujoco.MjSpec, thing: ObjectClass, at: Sequence[float] | np.ndarray, yaw: float) -> None:
    """Stand a free object at a point. Its body's origin is the point to hold it by."""
    body = spec.worldbody.add_body(name=thing.name, pos=np.add(at, (0, 0, grip_height(thing))), quat=turn(yaw))
    body.add_freejoint()
    add_shape(spec, body, thing, -grip_height(thing), density=600, condim=6, friction=[0.8, 0.01, 0.002])


def add_shape(spec: mujoco.MjSpec, body: mujoco.MjsBody, thing: ObjectClass, base: float, **physics: Any) -> None:
    """Give a body a class's painted geoms, from the height `base` up."""
    parts = _parts(thing)
    colour, *stripes = ([*rgb, 1] for rgb in thing.colours)
    for primitive, size, height in parts:
        add_geom(spec, body, "movable", type=primitive, size=size, pos=[0, 0, base + height], rgba=colour, **physics)
    primitive, size, height = parts[0]
    for rgba in stripes:
        for stripe in _stripes(primitive, *size):
            add_geom(spec, body, "decor", pos=[0, 0, base + height], rgba=rgba, density=0, **stripe)


def _parts(thing: ObjectClass) -> list[_Part]:
    """(primitive, MuJoCo size, height of centre) of each part, the main one first."""
    x, y, z = (side / 2 for side in thing.size)
    match thing.group:
        case "can" | "round button":
            return [(_CYLINDER, (y, z, 0), z)]
        case "ball":
            return [(_SPHERE, (y, 0, 0), y)]
        case "bottle":
            return [(_CYLINDER, (y, 0.68 * z, 0), 0.68 * z), (_CYLINDER, (0.4 * y, 0.32 * z, 0), 1.68 * z)]
        case "flask":
            neck, foot = (_CYLINDER, (0.42 * y, z - y / 2, 0), z + y / 2), (_CYLINDER, (0.7 * y, 0.003, 0), 0.003)
            return [(_SPHERE, (y, 0, 0), y + 0.002), neck, foot]
        case "cross button":
            return [(_BOX, (0.36 * x, y, z), z), (_BOX, (x, 0.36 * y, z), z)]
    return [(_BOX, (x, y, z), z)]


def _stripes(primitive: Any, a: float, b: float, c: float) -> list[dict[str, Any]]:
    """Geoms that stripe a primitive of that size, so that both colours show from above and from the side."""
    if primitive == _BOX:
        return [{"size": [0.35 * a, b + _PROUD, c + _PROUD] if a > b else [a + _PROUD, 0.35 * b, c + _PROUD]}]
    if primitive == _SPHERE:
        return [{"type": _CYLINDER, "size": [a + _PROUD, 0.3 * a, 0], "quat": turn(math.pi / 2, math.pi / 2)}]
    band = {"type": _CYLINDER, "size": [a + _PROUD, 0.35 * b, 0]}
    return [band, {"size": [0.93 * a, 0.33 * a, b + _PROUD]}]
