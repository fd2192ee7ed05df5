"""Success rates with their uncertainty, and exact tests between two of them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from stairwise.analysis.trials import Trial

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    successes: int
    trials: int

    @classmethod
    def of(cls, trials: Iterable[Trial]) -> "Rate":
        outcomes = [trial.success for trial in trials]
        return cls(sum(outcomes), len(outcomes))

    @property
    def share(self) -> float:
        return self.successes / self.trials if self.trials else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval."""
        if not self.trials:
            return 0.0, 1.0
        centre = (self.successes + _Z**2 / 2) / (self.trials + _Z**2)
        half = _Z * math.sqrt(self.successes * (1 - self.share) + _Z**2 / 4) / (self.trials + _Z**2)
        return (centre - half if self.successes else 0.0), (centre + half if self.successes < self.trials else 1.0)

    def as_json(self) -> dict[str, object]:
        return {"trials": self.trials, "successes": self.successes, "interval": list(self.interval)}


def compare(first: Sequence[Trial], second: Sequence[Trial]) -> tuple[str, float]:
    """An exact two-sided test's name and p: McNemar's if both met the same starts, and otherwise Fisher's."""
    from scipy import stats  # Slow to import, and a single policy's report has no use for it.

    a, b = _by_start(first), _by_start(second)
    if all(trial.trial for trial in (*first, *second)) and a.keys() == b.keys():
        wins, losses = (sum(x[start] and not y[start] for start in x) for x, y in ((a, b), (b, a)))
        return "mcnemar", float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0
    table = [[rate.successes, rate.trials - rate.successes] for rate in (Rate.of(first), Rate.of(second))]
    return "fisher", float(stats.fisher_exact(table).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """p-values adjusted so that the chance of any false finding among them stays at the level used."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def _by_start(trials: Sequence[Trial]) -> dict[object, bool]:
    """Outcomes by start. A label that comes round again, as on a second day's sheet, is a new start."""
    repeats: Counter[object] = Counter()
    outcomes: dict[object, bool] = {}
    for trial in trials:
        start = trial.trial, frozenset(trial.setup.items())
        repeats[start] += 1
        outcomes[start, repeats[start]] = trial.success
    return outcomes
