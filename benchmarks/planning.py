"""Row `plan`: minutes of changes to show every pair of values, when one factor is ten times as slow as the rest.

`python -m benchmarks.planning [SEED]` prints each case.
"""

import sys
import time
from itertools import combinations

import numpy as np
from allpairspy import AllPairs
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from scipy.sparse.csgraph import connected_components

from benchmarks.row import row
from stairwise.cli.common import table
from stairwise.design import Factor, FactorSpace, make_plan

FACTORS = 5
SIZES = (4, 10)
SLOW = 10


def plan(seed=100):
    """The mean over the slow factor's positions, at the size where the lead is smaller.

    `least_ratio` is that of the worst position. With no slow factor, minutes are changes.
    """
    cases, means = [], []
    for size in SIZES:
        rows = np.array(list(AllPairs([list(range(size))] * FACTORS)))
        cases += [_case(rows, size, slow, int(seed)) for slow in (None, *range(FACTORS))]
        means.append([float(np.mean([case[key] for case in cases[-FACTORS:]])) for key in ("ours", "emitted")])
    ours, peer = min(means, key=lambda mean: mean[1] / mean[0])
    least = min(case["emitted"] / case["ours"] for case in cases if case["slow"] is not None)
    return row("plan", ours, peer, "minutes", 2, lower_is_better=True, least_ratio=least, cases=cases)


def _case(rows, size, slow, seed):
    minutes = [SLOW if factor == slow else 1 for factor in range(FACTORS)]
    factors = tuple(Factor(f"f{n}", tuple(map(str, range(size))), each) for n, each in enumerate(minutes))
    began = time.process_time()
    steps = make_plan(FactorSpace("", factors), "pairwise", 1000, seed=seed).steps
    seconds = time.process_time() - began
    ours = np.array([list(map(int, step.values.values())) for step in steps])
    if _pairs(ours) != size**2 * FACTORS * (FACTORS - 1) // 2:
        raise RuntimeError("The plan misses some pairs.")
    return {
        "values": size,
        "slow": slow,
        "ours": _minutes(ours, minutes),
        "emitted": _minutes(rows, minutes),
        "best_order": sum(minutes) + shortest_path((rows[:, None] != rows) @ minutes),
        "our_pairs": _pairs(ours),
        "peer_pairs": _pairs(rows),
        "core_seconds": round(seconds, 1),
    }


def _pairs(rows):
    return len({pair for one in rows.tolist() for pair in combinations(enumerate(one), 2)})


def _minutes(rows, minutes):
    return int(sum(minutes) + ((rows[1:] != rows[:-1]) @ minutes).sum())


def shortest_path(distances):
    """The length of the shortest path through all points, proved by an integer programme.

    One more point, free to reach, makes it a tour. Loops that miss some points are ruled out as they turn up.
    """
    distances = np.pad(distances, (0, 1))
    points = len(distances)
    a, b = np.triu_indices(points, 1)
    ends = sparse.coo_array((np.ones(2 * len(a)), (np.append(a, b), np.tile(np.arange(len(a)), 2))))
    constraints = [LinearConstraint(ends, 2, 2)]
    while True:
        found = milp(distances[a, b], constraints=constraints, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0})
        used = found.x > 0.5
        graph = sparse.coo_array((found.x[used], (a[used], b[used])), (points, points))
        count, loop = connected_components(graph, directed=False)
        if count == 1:
            return round(found.fun)
        for inside in loop == np.arange(count)[:, None]:
            constraints.append(LinearConstraint(inside[a] & inside[b], ub=inside.sum() - 1))


if __name__ == "__main__":
    result = plan(*sys.argv[1:])
    cases = result.pop("cases")
    print(*table([list(cases[0]), *(list(map(str, case.values())) for case in cases)]), result, sep="\n")
