"""Rooms: a number gives the walls, the floor, the furniture, the table and the light."""

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.sim.factors import parameters
from stairwise.sim.props import add_geom, turn
from stairwise.sim.textures import KINDS, colour

_FLOOR = -0.72
_FURNITURE_SPOTS = ((-0.3, 0.55), (-0.3, -0.55), (0.2, -1.0), (1.35, 0.5), (1.35, -0.25))


def furnished(setup: Setup) -> Setup:
    """The setup with its room's table and light, where it names none of its own."""
    if not (room := parameters(setup, "room")):
        return setup
    number = int(room[0])
    return {"table_texture": f"{list(KINDS)[number % len(KINDS)]}-{number}", "lighting": f"light-{number}", **setup}


def decorate(spec: mujoco.MjSpec, rng: Generator) -> None:
    """Paint the walls and the floor, and stand cupboards around the table, out of the arm's reach."""
    for surface in ("floor", "back wall", "side wall"):
        spec.geom(surface).rgba = [*colour(rng, saturation=(0.05, 0.5), value=(0.35, 0.95)), 1]
    for spot in _FURNITURE_SPOTS:
        half = rng.uniform([0.1, 0.15, 0.25], [0.16, 0.28, 0.55])
        place = np.append(spot + rng.uniform(-0.06, 0.06, 2), _FLOOR + half[2])
        rgba = [*colour(rng, saturation=(0.1, 0.7), value=(0.25, 0.9)), 1]
        add_geom(spec, spec.worldbody, "decor", pos=place, quat=turn(rng.uniform(-0.2, 0.2)), size=half, rgba=rgba)
