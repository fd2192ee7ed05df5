"""The stage and time score of the bounding-box paper (its equation 2), and Welch's test between two scores."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from stairwise.analysis.rates import LEVEL
from stairwise.analysis.trials import Trial
from stairwise.errors import InputError

TIME_WEIGHT = 0.2
"""The paper does not give its weights or its limits of time."""


@dataclass(frozen=True)
class Scoring:
    """S = (1 − λ) · the share of stages reached + λ · clip(1 − (t − fastest) / (slowest − fastest), 0, 1).

    Attributes:
        time_weight: λ. By default it is `TIME_WEIGHT`, or 0 if some policy's successes have no times.
        fastest, slowest: in seconds. By default those of the successes of all the policies together.
    """

    time_weight: float | None = None
    fastest: float | None = None
    slowest: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.time_weight or 0) <= 1:
            raise InputError(f"--time-weight is {self.time_weight}. Give a number from 0 to 1.")
        if not all(0 <= (limit or 0) < math.inf for limit in (self.fastest, self.slowest)):
            raise InputError("--fastest and --slowest are times in seconds. Give numbers from 0 up.")

    def settled(self, groups: Collection[Sequence[Trial]]) -> "Scoring | None":
        """With the defaults filled in from each policy's trials, or None if the score would only repeat success."""
        times = [[trial.seconds for trial in trials if trial.success] for trials in groups]
        known = [seconds for own in times for seconds in own if seconds is not None]
        timed = bool(known) and not any(own and own.count(None) == len(own) for own in times)
        asked = self != Scoring() and self.time_weight != 0
        if asked and not timed and any(times):
            raise InputError("A score with time needs `seconds` for each policy's successes. Add that column.")
        if timed and self.time_weight != 0:
            fastest = min(known) if self.fastest is None else self.fastest
            slowest = max(known) if self.slowest is None else self.slowest
            if fastest < slowest:
                return Scoring(TIME_WEIGHT if self.time_weight is None else self.time_weight, fastest, slowest)
            if asked:
                raise InputError(f"The score's times run from {fastest:g} to {slowest:g} s. Raise --slowest.")
        return Scoring(0) if any(len(trial.stages) > 1 for trials in groups for trial in trials) else None

    def scores(self, trials: Sequence[Trial]) -> list[float]:
        """Each of one policy's trials' scores, from 0 to 1.

        A failure has no time of completion and earns nothing for speed. A success that was not timed earns the mean of
        the others. A trial without stages has success as its one stage.
        """
        weight = self.time_weight or 0
        speeds = {t.seconds: self._speed(t.seconds) for t in trials if weight and t.success and t.seconds is not None}
        usual = fmean(speeds[t.seconds] for t in trials if t.success and t.seconds is not None) if speeds else 0
        return [
            (1 - weight) * (sum(t.stages) / len(t.stages) if t.stages else t.success)
            + weight * t.success * (usual if t.seconds is None else speeds.get(t.seconds, 0))
            for t in trials
        ]

    def _speed(self, seconds: float) -> float:
        assert self.fastest is not None and self.slowest is not None, "call settled() first"
        return min(max(1 - (seconds - self.fastest) / (self.slowest - self.fastest), 0), 1)


@dataclass(frozen=True)
class Mean:
    """A mean score. `variance` is that of the mean, and is 0 for a single trial."""

    value: float
    variance: float
    trials: int

    @classmethod
    def of(cls, scores: Sequence[float]) -> "Mean":
        mean, count = fmean(scores), len(scores)
        spread = fmean((score - mean) ** 2 for score in scores) if min(scores) < max(scores) else 0
        return cls(mean, spread / max(count - 1, 1), count)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval, cut to the score's range, or None if the scores never differed."""
        from scipy.special import stdtrit

        if not self.variance:
            return None
        half = float(stdtrit(self.trials - 1, 1 - LEVEL / 2)) * math.sqrt(self.variance)
        return max(self.value - half, 0.0), min(self.value + half, 1.0)


def welch(a: Mean, b: Mean) -> float | None:
    """Welch's two-sided p, or None if there is no spread to judge by."""
    from scipy.special import stdtr

    variance = a.variance + b.variance
    if min(a.trials, b.trials) < 2 or not variance:
        return None
    freedom = variance**2 / (a.variance**2 / (a.trials - 1) + b.variance**2 / (b.trials - 1))
    return float(2 * stdtr(freedom, -abs(a.value - b.value) / math.sqrt(variance)))
