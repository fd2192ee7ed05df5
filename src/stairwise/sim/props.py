"""Things that stand on the table, built from primitives."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.sim.textures import colour

Geom = mujoco.mjtGeom

SHAPES = {
    "cube": (Geom.mjGEOM_BOX, (1, 1, 1)),
    "can": (Geom.mjGEOM_CYLINDER, (1, 1.25, 0)),
    "ball": (Geom.mjGEOM_ELLIPSOID, (1, 1, 0.9)),
    "bar": (Geom.mjGEOM_BOX, (1.6, 0.9, 0.75)),
    "block": (Geom.mjGEOM_BOX, (0.9, 0.9, 1.3)),
}
"""Each shape's primitive and its MuJoCo size, in half widths."""

CONTAINERS = {
    "tray": (4, 0.022, 0.0),
    "box": (4, 0.042, 0.0),
    "bowl": (8, 0.036, 0.45),
    "plate": (8, 0.012, 0.8),
}
"""Each container's number of walls, their height, and how far they lean out in radians."""

CONTAINER_RADIUS = 0.058

COLOURS = {
    "blue": (0.2, 0.42, 0.8),
    "red": (0.8, 0.2, 0.18),
    "green": (0.22, 0.62, 0.35),
    "yellow": (0.93, 0.8, 0.2),
    "pink": (0.95, 0.55, 0.7),
    "purple": (0.5, 0.3, 0.7),
    "white": (0.93, 0.93, 0.9),
    "grey": (0.45, 0.46, 0.5),
}


def add_geom(spec: mujoco.MjSpec, body: mujoco.MjsBody, kind: str, **attributes: Any) -> mujoco.MjsGeom:
    """Add a geom of one of scene.xml's classes: decor, fixed or movable."""
    return body.add_geom(spec.find_default(kind), **attributes)


def turn(yaw: float, pitch: float = 0.0) -> list[float]:
    """The quaternion of a turn about z, then a tilt about the new y."""
    cy, sy, cp, sp = math.cos(yaw / 2), math.sin(yaw / 2), math.cos(pitch / 2), math.sin(pitch / 2)
    return [cy * cp, -sy * sp, cy * sp, sy * cp]


def add_object(spec: mujoco.MjSpec, name: str, shape: str, width: float, at: Sequence[float], yaw: float) -> float:
    """Stand a free object at a point on the table, and return half its height."""
    primitive, proportions = SHAPES[shape]
    size = np.array(proportions) * width / 2
    half_height = float(size[1] if primitive == Geom.mjGEOM_CYLINDER else size[2])
    body = spec.worldbody.add_body(name=name, pos=np.add(at, (0, 0, half_height)), quat=turn(yaw))
    body.add_freejoint()
    add_geom(spec, body, "movable", type=primitive, size=size, material="object")
    return half_height


def add_container(
    spec: mujoco.MjSpec,
    name: str,
    form: tuple[int, float, float],
    rgb: Sequence[float],
    at: Sequence[float],
    radius: float = CONTAINER_RADIUS,
) -> None:
    """Fix a container to the table. Its `form` is like those of `CONTAINERS`."""
    walls, height, lean = form
    body = spec.worldbody.add_body(name=name, pos=at)
    shaded = [*np.multiply(rgb, 0.85), 1]
    if walls == 4:
        add_geom(spec, body, "fixed", size=[radius, radius, 0.003], rgba=shaded)
    else:
        add_geom(spec, body, "fixed", type=Geom.mjGEOM_CYLINDER, size=[radius * 1.05, 0.003, 0], rgba=shaded)
    middle = radius + math.tan(lean) * height / 2
    size = [0.0025, (middle + 0.004) * math.tan(math.pi / walls), height / 2 / math.cos(lean)]
    for angle in np.arange(walls) * 2 * math.pi / walls:
        place = [middle * math.cos(angle), middle * math.sin(angle), height / 2]
        add_geom(spec, body, "fixed", pos=place, quat=turn(angle, lean), size=size, rgba=[*rgb, 1])


_CLUTTER: dict[str, list[tuple[Any, tuple[float, float, float], float]]] = {
    "bottle": [(Geom.mjGEOM_CYLINDER, (0.3, 0.42, 0), 0.42), (Geom.mjGEOM_CYLINDER, (0.12, 0.16, 0), 1.0)],
    "carton": [(Geom.mjGEOM_BOX, (0.42, 0.2, 0.5), 0.5)],
    "fruit": [(Geom.mjGEOM_ELLIPSOID, (0.5, 0.4, 0.4), 0.4)],
    "tin": [(Geom.mjGEOM_CYLINDER, (0.48, 0.2, 0), 0.2)],
    "books": [(Geom.mjGEOM_BOX, (0.55, 0.4, 0.1), 0.1), (Geom.mjGEOM_BOX, (0.46, 0.34, 0.08), 0.28)],
}
"""Each distractor's parts as (primitive, size, height of centre), in units of its scale."""


def add_distractor(spec: mujoco.MjSpec, name: str, rng: Generator, scale: float, at: Sequence[float]) -> None:
    """Fix a household thing about `scale` metres across to the table."""
    body = spec.worldbody.add_body(name=name, pos=at, quat=turn(rng.uniform(0, 2 * math.pi)))
    for primitive, size, height in _CLUTTER[rng.choice(list(_CLUTTER))]:
        rgba = [*colour(rng, saturation=(0.2, 0.9), value=(0.4, 0.95)), 1]
        add_geom(
            spec, body, "fixed", type=primitive, size=np.multiply(size, scale), pos=[0, 0, height * scale], rgba=rgba
        )
