"""Putting setups in an order that needs few changes of scene: a travelling salesman's path."""

import random
from collections.abc import Iterable, Sequence

import numpy as np

from stairwise.design.factors import FactorSpace, Setup

_SHAKES = 600


def fewest_changes(space: FactorSpace, setups: Sequence[Setup], seed: int = 0) -> list[Setup]:
    """The same setups, reordered. Of orders with equally few changes, one that takes fewer minutes is preferred.

    A nearest-neighbour path is improved by reversing stretches of it (2-opt), then shaken and improved again.
    """
    if len(setups) < 3:
        return list(setups)
    costs, rng = _costs(space, setups), random.Random(seed)
    best = _nearest_first(costs)
    _untangle(best, costs, range(len(best)))
    for _ in range(_SHAKES):
        a, b, c = sorted(rng.sample(range(1, len(best)), 3))
        tour = np.concatenate([best[:a], best[b:c], best[a:b], best[c:]])
        _untangle(tour, costs, best[[a - 1, a, b - 1, b, c - 1, c]].tolist())
        if _length(tour, costs) <= _length(best, costs):
            best = tour
    return [setups[node - 1] for node in np.roll(best, -best.argmin())[1:]]


def _costs(space: FactorSpace, setups: Sequence[Setup]) -> np.ndarray:
    """Between any two setups, in whole numbers. Node 0 is free to reach, which turns a tour through it into a path."""
    slowest = max(factor.minutes or 0 for factor in space.factors) or 1
    change = 1000 * len(space.factors) * len(setups)
    costs = np.zeros((len(setups) + 1,) * 2, np.int64)
    for factor in space.factors:
        values = np.unique([setup[factor.name] for setup in setups], return_inverse=True)[1]
        costs[1:, 1:] += (values[:, None] != values) * (change + round(1000 * (factor.minutes or 0) / slowest))
    return costs


def _length(tour: np.ndarray, costs: np.ndarray) -> int:
    return int(costs[tour, np.roll(tour, -1)].sum())


def _nearest_first(costs: np.ndarray) -> np.ndarray:
    tour, left = [0], np.arange(1, len(costs))
    while len(left):
        nearest = costs[tour[-1], left].argmin()
        tour.append(left[nearest])
        left = np.delete(left, nearest)
    return np.array(tour)


def _untangle(tour: np.ndarray, costs: np.ndarray, nodes: Iterable[int]) -> None:
    """Reverse stretches in place while that shortens the tour, looking only near `nodes` and what has moved since."""
    waiting = set(nodes)
    while waiting:
        place = int((tour == waiting.pop()).argmax())
        after = np.concatenate([tour[1:], tour[:1]])
        edges = costs[tour, after]
        for edge in (place, (place - 1) % len(tour)):
            gains = edges[edge] + edges - costs[tour[edge], tour] - costs[after[edge], after]
            gains[edge] = 0
            if gains.max() > 0:
                first, last = sorted((edge, int(gains.argmax())))
                waiting.update(map(int, (tour[first], after[first], tour[last], after[last])))
                tour[first + 1 : last + 1] = tour[last:first:-1].copy()
                break
