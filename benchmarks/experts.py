"""`python -m benchmarks.experts`: how often each scripted expert succeeds, with and without collection's pushes."""

import numpy as np

from stairwise.cli.common import table
from stairwise.sim import TASKS, Expert, TabletopEnv, classes_of

_STARTS = range(500_000, 500_200)
_NAMED = ("dispose", "fetch", "pour", "press")


def measure(task, catalogue):
    """Every start has new values of all of the task's factors, and none is first checked against the expert."""
    env, setups = TabletopEnv(task, cameras=()), []
    factors = {name: env.task_type.factor(name) for name in env.task_type.factors}
    classes = sum(classes_of(task).values(), ()) if catalogue else ()
    for start in _STARTS:
        rng = np.random.default_rng([start, 1])
        setup = {name: str(rng.choice(f.choices)) if f.choices else f.draw(rng) for name, f in factors.items()}
        setups.append(setup | ({"target_object": classes[start % len(classes)]} if classes else {}))
    cells = [f"{task}, catalogue" if catalogue else task]
    for pushed in (False, True):
        steps = [
            env.steps
            for start, setup in zip(_STARTS, setups, strict=True)
            if Expert(env).solves(setup, start, pushes=np.random.default_rng([start, 2]) if pushed else None)
        ]
        cells.append(f"{len(steps)}/{len(setups)}")
    return [*cells, f"{np.median(steps):g}"]


if __name__ == "__main__":
    rows = [measure(task, False) for task in TASKS.own if task == "press" or task not in _NAMED]
    rows += [measure(task, True) for task in _NAMED]
    print(*table([["task", "clean", "pushed", "median steps"], *rows]), sep="\n")
