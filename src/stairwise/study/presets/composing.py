"""The compositional data collection paper's experiments in simulation (its section IV)."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from stairwise.sim.factors import PAPER_FACTORS
from stairwise.study.cells import Contrast, Study
from stairwise.study.grid import Grid

_TASKS = ("pick-place", "door-open")
_COMPOSING = ("stair", "l", "diagonal")
_PAPER_SEEDS = (1, 2, 3, 4, 5)
_FULL = {"size": "full"}


def strategies(full: bool) -> Study:
    """Two factors of ten values, and 100 demonstrations."""
    others = ("complete", "single-factor", "no-variation")
    rigs: list[dict[str, Any]]
    if full:
        rigs = [{"task": _TASKS, "factors": pair, "policy": {"bc": _FULL}} for pair in combinations(PAPER_FACTORS, 2)]
        budgets = [((*_COMPOSING, "random"), (4, 8, 12, 16, 20)), (others, (20,))]
    else:
        pair = ("object_position", "table_texture")
        # With the side camera in place of the wrist's, `bc` needs several times as long to leave the floor.
        seeing = {"policy": {"bc": {"steps": 2000}}, "size": 48, "cameras": ("front", "wrist")}
        rigs = [{"task": _TASKS[:1], "factors": pair, **seeing}]
        budgets = [((*_COMPOSING, "random", *others), (20,)), (("stair", "random"), (10,))]
    return _study(
        "strategies",
        [rig | {"strategy": names, "changes": changes} for rig in rigs for names, changes in budgets],
        "Stair, L and Diagonal beat Random at every budget, and come near Complete with 20 changes. Stair does "
        "slightly best. Single Factor and No Variation do poorly.",
        [
            *(Contrast({"strategy": name}, {"strategy": "random"}, ("changes",)) for name in _COMPOSING),
            *(Contrast({"strategy": "stair", "changes": "20"}, {"strategy": name}) for name in others),
        ],
        _PAPER_SEEDS if full else (4, 5, 6),
    )


def composition(full: bool) -> Study:
    """Five factors of ten values."""
    grids: list[dict[str, Any]]
    if full:
        shared = {"strategy": (*_COMPOSING, "random", "no-variation"), "policy": {"objects": _FULL, "bc": _FULL}}
        grids = [
            shared | {"changes": (10, 20, 30, 40), "demos": (1000,)},
            shared | {"changes": (50,), "demos": (100, 250, 500, 1000)},
        ]
    else:
        # Steps, unlike minutes, give the same weights on every run. These take as long as each other.
        # `bc` learns more in that time from smaller images.
        objects, pixels = {"objects": {"steps": 2000, "detector_steps": 1400}}, {"bc": {"steps": 4200, "pixels": 48}}
        grids = [
            {"strategy": ("stair",), "demos": (460,), "policy": objects | pixels},
            {"strategy": ("random",), "demos": (460,), "policy": objects},
        ]
    ours = {"strategy": "stair", "policy": "objects", "changes": "50"}
    return _study(
        "composition",
        [grid | {"task": _TASKS} for grid in grids],
        "With five factors every strategy does worse than with two, and only Stair does much better than Random. "
        "The paper's policy sees pixels, as bc does.",
        [
            Contrast(ours, ours | other, by)
            for by in (("demos",), ("demos", "task"))
            for other in ({"policy": "bc"}, {"strategy": "random"})
        ],
        _PAPER_SEEDS if full else _PAPER_SEEDS[:3],
    )


def _study(
    name: str, settings: Sequence[dict[str, Any]], claim: str, contrasts: list[Contrast], seeds: tuple[int, ...]
) -> Study:
    grids = [Grid(values=10, **own) for own in settings]
    return Study(
        name, lambda seed: (cell for grid in grids for cell in grid.cells(seed)), seeds, claim, tuple(contrasts)
    )
