"""TransMASK's experiment: train on one table, and test on it, on another, and among new distractors."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from stairwise.design import Factor, FactorSpace, make_plan
from stairwise.study.cells import Cell, Contrast, Study, titled
from stairwise.study.grid import drawn_factors
from stairwise.study.work import Recording, Training, Trying

_TASKS = ("pick-place", "stack", "scoop")
_MASKS = {"off": {}, "paper's": {"mask": "softmax"}, "lean": {"mask": "lean"}}


def mask(full: bool) -> Study:
    def cells(seed: int) -> Iterator[Cell]:
        for task in _TASKS:
            yield from _cells(task, full, seed)

    tests = ({"domain": "out"}, {"domain": "in"})
    return Study(
        "mask",
        cells,
        (4, 5, 6),  # Seed 1 was used for tuning.
        "A mask learned from the imitation loss alone drops what the task does not need. It gains about 15 points on "
        "the training table, and 9 on another (from a third party's account of the figures).",
        tuple(
            Contrast(test | {"mask": name}, test | {"mask": "off"}) for name in ("paper's", "lean") for test in tests
        ),
    )


def _cells(task: str, full: bool, seed: int) -> Iterator[Cell]:
    # The paper trains on wood. The other tables and all distractors are whatever the seed draws.
    wood = f"wood-{seed}"
    tables, clutter = (
        factor.values for factor in drawn_factors(task, 20, seed, ("table_texture", "distractors")).factors
    )
    known, *new = (f"{name}x4" for name in clutter)
    tests = {
        "training table": ("in", [wood], [known]),
        "other tables": ("out", [name for name in tables if not name.startswith("wood")], [known]),
        "new distractors": ("out", [wood], new),
    }
    scale: dict[str, Any] = {"size": "full"} if full else {}
    cameras, pixels, demos, episodes = (("front", "side"), 224, 100, 100) if full else (("front",), 96, 120, 20)
    plan = make_plan(_space(task, [wood], [known]), "no-variation", demos)
    data = Recording(titled(seed, task), plan, seed, pixels, cameras, label_distractors=True)
    steps = {"steps": 1, "detector_steps": 20_000 if full else 700}
    detector = Training(titled(seed, task, "the detector"), data, scale | steps | {"policy": "objects"})
    for name, test in product(_MASKS, tests):
        options = scale | _MASKS[name] | {"policy": "transmask"}
        policy = Training(titled(seed, task, f"mask {name}"), data, options, detector=detector)
        domain, *values = tests[test]
        trials = Trying(titled(seed, task, f"mask {name}", test), policy, _space(task, *values), episodes, seed)
        yield Cell({"task": task, "mask": name, "domain": domain, "test": test}, seed, trials)


def _space(task: str, tables: list[str], distractors: list[str]) -> FactorSpace:
    return FactorSpace(task, (Factor("table_texture", tuple(tables)), Factor("distractors", tuple(distractors))))
