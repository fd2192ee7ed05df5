"""The report on trials: one HTML page that needs no other file."""

from itertools import combinations
from pathlib import Path

from stairwise.analysis.effects import Effect
from stairwise.analysis.summary import ADVISED_DEMOS, PolicySummary, Summary
from stairwise.analysis.words import named, points, scored
from stairwise.report.grids import Cell, Grid, drawable
from stairwise.report.pages import write_page

_PAIRS_LISTED = 5


def write_report(summary: Summary, path: str | Path) -> None:
    factors, policies = drawable(summary.factors), summary.policies
    write_page(
        path,
        "report.html",
        summary=summary,
        policies=list(policies.values()),
        scoring=scored(summary.scoring) if summary.scoring else "",
        factors=factors,
        left_out=[factor for factor in summary.factors if factor not in factors],
        varied={factor: values for factor, values in factors.items() if len(values) > 1},
        rates={name: {factor: own.by(factor) for factor in factors} for name, own in policies.items()},
        effects={name: {next(iter(e.setup.items())): e for e in own.effects.values} for name, own in policies.items()},
        pairs={name: _doubtful_pairs(policy) for name, policy in policies.items()},
        grids={name: _pair_grids(policy, factors) for name, policy in policies.items()},
        demos=ADVISED_DEMOS,
        named=named,
        points=points,
    )


def _doubtful_pairs(policy: PolicySummary) -> list[Effect]:
    """The pairs with a finding, and then the nearest to one."""
    below = sorted((effect for effect in policy.effects.pairs if (effect.difference or 0) < 0), key=lambda e: e.p)
    return [effect for rank, effect in enumerate(below) if effect.finding or (rank < _PAIRS_LISTED and effect.p < 0.05)]


def _pair_grids(policy: PolicySummary, factors: dict[str, list[str]]) -> list[Grid]:
    effects = {frozenset(effect.setup.items()): effect for effect in policy.effects.pairs}
    grids = []
    for down, across in combinations(factors, 2):
        rates = policy.by(down, across)
        trained = policy.trained.pair(down, across) if policy.trained else {}
        cells = []
        for row, a in enumerate(factors[down]):
            for column, b in enumerate(factors[across]):
                marked = (a, b) in trained
                if rate := rates.get((a, b)):
                    text = str(rate) if len(str(rate)) <= 3 else f"{rate.share:.0%}"
                    hint = f"{a} with {b}: {rate}{_beyond(effects.get(frozenset({(down, a), (across, b)})))}"
                    cells.append(Cell(row, column, rate.share, hint, text, marked))
                elif marked:
                    cells.append(Cell(row, column, None, f"{a} with {b}: trained, not tried", marked=True))
        grids.append(Grid(down, across, factors[down], factors[across], cells))
    return grids


def _beyond(effect: Effect | None) -> str:
    if effect is None or effect.difference is None or effect.interval is None:
        return ""
    return "; {} points ({} to {}) beyond the two alone".format(*map(points, (effect.difference, *effect.interval)))
