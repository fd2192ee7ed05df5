"""The report on trials: one HTML page that needs no other file."""

from itertools import combinations
from pathlib import Path

from stairwise.analysis.summary import Comparison, PolicySummary, Summary
from stairwise.report.grids import Cell, Grid, drawable
from stairwise.report.pages import write_page

_LEVEL = 0.05
_TESTS = {"mcnemar": "McNemar's exact test, same starts", "fisher": "Fisher's exact test"}


def verdict(summary: Summary, comparison: Comparison) -> str:
    """A comparison in plain words."""
    better, worse = sorted((comparison.a, comparison.b), key=lambda name: -summary.policies[name].overall.share)
    p = "p < 0.001" if comparison.p_adjusted < 0.001 else f"p = {comparison.p_adjusted:.2g}"
    evidence = f"({p}; {_TESTS[comparison.test]})"
    if comparison.p_adjusted < _LEVEL:
        return f"{better} beats {worse} {evidence}."
    return f"{better} and {worse} cannot be told apart: the difference is not significant {evidence}."


def write_report(summary: Summary, path: str | Path) -> None:
    factors = drawable(summary.factors)
    write_page(
        path,
        "report.html",
        policies=list(summary.policies.values()),
        verdicts=[verdict(summary, comparison) for comparison in summary.comparisons],
        factors=factors,
        left_out=[factor for factor in summary.factors if factor not in factors],
        grids={name: _pair_grids(policy, factors) for name, policy in summary.policies.items()},
    )


def _pair_grids(policy: PolicySummary, factors: dict[str, list[str]]) -> list[Grid]:
    grids = []
    for down, across in combinations(factors, 2):
        rates = policy.by(down, across)
        trained = policy.trained.pair(down, across) if policy.trained else {}
        cells = []
        for row, a in enumerate(factors[down]):
            for column, b in enumerate(factors[across]):
                marked = (a, b) in trained
                if rate := rates.get((a, b)):
                    score = f"{rate.successes}/{rate.trials}"
                    text = score if len(score) <= 3 else f"{rate.share:.0%}"
                    cells.append(Cell(row, column, rate.share, f"{a} with {b}: {score}", text, marked))
                elif marked:
                    cells.append(Cell(row, column, None, f"{a} with {b}: trained, not tried", marked=True))
        grids.append(Grid(down, across, factors[down], factors[across], cells))
    return grids
