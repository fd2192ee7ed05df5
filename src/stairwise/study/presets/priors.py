"""The compositional data collection paper's real-robot experiments (its section V), with a simulated prior."""

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

from stairwise.design import Factor, FactorSpace, Plan, Setup, Step, make_plan
from stairwise.sim.catalogue import ROOMS
from stairwise.study.cells import Cell, Contrast, Study, titled
from stairwise.study.grid import drawn_factors
from stairwise.study.work import Recording, Training, Trying

_TASK = "pick-place"
_FACTORS = ("object_position", "object_type", "container_type", "table_height", "table_texture")
_UNVARIED = ("distractors", "camera_pose")
_VALUES, _DEMOS = 4, 160
_PRIOR_SEED = 2**32
"""Added to the seed, so that the prior draws its own values and starts."""


def prior_data(full: bool) -> Study:
    def cells(seed: int) -> Iterator[Cell]:
        space = drawn_factors(_TASK, _VALUES, seed, _FACTORS)
        tests = _tests(space, seed)
        for strategy in ("l", "stair", "no-variation") if full else ("l",):
            for (method, policy), test in product(_policies(space, strategy, full, seed).items(), tests):
                episodes = 90 if full or test == "pairs" else 30
                trials = Trying(titled(seed, strategy, method, test), policy, space, episodes, seed, tests[test])
                yield Cell({"strategy": strategy, "training": method, "test": test}, seed, trials)

    others = ("from scratch", "fine-tuned", "frozen encoder", "prior alone")
    return Study(
        "prior-data",
        cells,
        (1, 2, 3),
        "On pairs, co-fine-tuning succeeds in 59/90 trials against 28/90 from scratch; a frozen R3M does worst. "
        "In new kitchens it is 24/40, against 15/40 fine-tuned and 11/40 from scratch. Among new distractors it is "
        "15/15 against 9/15, and from a second camera pose 1/10 against 0/10.",
        (
            Contrast({"training": "co-fine-tuned"}, {"training": "from scratch"}, ("strategy", "test")),
            *(Contrast({"training": "co-fine-tuned"}, {"training": other}, ("strategy",)) for other in others),
        ),
    )


def _policies(space: FactorSpace, strategy: str, full: bool, seed: int) -> dict[str, Training]:
    rig: dict[str, Any] = {"size": 128, "cameras": ("front",)} if full else {"size": 48, "cameras": ("front", "wrist")}
    own: dict[str, Any] = {"policy": "gc-diffusion", "size": "full"} if full else {"policy": "bc", "steps": 800}
    frozen = {"encoder": "resnet50.a1_in1k"} if full else {"encoder": "resnet18.a1_in1k", "pixels": 48}
    data = Recording(titled(seed, strategy), make_plan(space, strategy, _DEMOS), seed, **rig)
    prior = Recording(titled(seed, "the prior"), _prior(10_000 if full else 400, seed), seed + _PRIOR_SEED, **rig)
    start = Training(prior.title, prior, own | {"steps": 2_000_000 if full else 1500, "seed": seed})
    scratch = Training("", data, own)
    methods = {
        "from scratch": scratch,
        "fine-tuned": replace(scratch, init=start),
        "co-fine-tuned": replace(scratch, init=start, prior=prior),
        "frozen encoder": replace(scratch, options=own | frozen | {"frozen": True}),
    }
    named = {name: replace(job, title=titled(seed, strategy, name)) for name, job in methods.items()}
    return named | {"prior alone": start}


def _prior(demos: int, seed: int) -> Plan:
    """Every demonstration is in a scene of its own. It may share the task's values, but none that a test holds out."""
    held_out = {value for values in _held_out(seed) for value in values}
    drawn = drawn_factors(_TASK, 24, seed + _PRIOR_SEED, (*_FACTORS, *_UNVARIED)).factors
    factors = (replace(f, values=tuple(value for value in f.values if value not in held_out)) for f in drawn)
    space = FactorSpace(_TASK, (*factors, Factor("room", ROOMS["training"])))
    return Plan(space, "random", tuple(Step(setup, 1) for setup in space.sample(demos, seed)))


def _held_out(seed: int) -> list[tuple[str, ...]]:
    """Distractors, camera poses and tables. The task's own tables are the first that the seed draws."""
    return [factor.values[_VALUES:] for factor in drawn_factors(_TASK, 16, seed, (*_UNVARIED, "table_texture")).factors]


def _tests(space: FactorSpace, seed: int) -> dict[str, tuple[Setup, ...]]:
    """`pairs` are the 90 setups that leave the base in two factors at once, none of which an L shows."""
    base, rng = space.setup([0] * len(space.factors)), random.Random(seed)
    pairs = [
        {**base, first.name: a, second.name: b}
        for first, second in combinations(space.factors, 2)
        for a, b in product(first.values[1:], second.values[1:])
    ]
    # A room brings its own table.
    physical = (
        {name: value for name, value in setup.items() if name != "table_texture"} for setup in space.sample(90, seed)
    )
    clutter, views, tables = _held_out(seed)
    return {
        "pairs": tuple(pairs),
        "new room": tuple(setup | {"room": rng.choice(ROOMS["held-out"])} for setup in physical),
        "distractors": tuple({**base, "distractors": name} for name in clutter),
        "camera and table": tuple({**base, "camera_pose": views[0], "table_texture": name} for name in tables),
    }
