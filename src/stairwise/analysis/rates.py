"""Success rates and their differences, with uncertainty."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from stairwise.analysis.trials import Trial

LEVEL = 0.05
"""The chance of a false finding that each kind of claim is allowed."""

Z = NormalDist().inv_cdf(1 - LEVEL / 2)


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
        return wilson(self.share, self.trials) if self.trials else (0.0, 1.0)

    def as_json(self) -> dict[str, object]:
        return {"trials": self.trials, "successes": self.successes, "interval": list(self.interval)}

    def __str__(self) -> str:
        return f"{self.successes}/{self.trials}"


def wilson(share: float, trials: float) -> tuple[float, float]:
    centre = (share * trials + Z**2 / 2) / (trials + Z**2)
    half = Z * math.sqrt(trials * share * (1 - share) + Z**2 / 4) / (trials + Z**2)
    return (centre - half if share > 0 else 0.0), (centre + half if share < 1 else 1.0)


def newcombe(a: float, trials_a: float, b: float, trials_b: float, correlation: float = 0) -> tuple[float, float]:
    """The 95% interval of the difference a − b between two shares, made from their Wilson intervals."""
    (low_a, high_a), (low_b, high_b) = wilson(a, trials_a), wilson(b, trials_b)
    down, up = (
        math.sqrt(max(x * x + y * y - 2 * correlation * x * y, 0))
        for x, y in ((a - low_a, high_b - b), (high_a - a, b - low_b))
    )
    return a - b - down, a - b + up


def holm(p_values: Sequence[float]) -> list[float]:
    """p-values adjusted so that the chance of any false finding among them stays at the level used."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
