"""The power law gap = β·x^α, where gap = 1 − score / maximum (section V-C of the bounding-box paper)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from stairwise.analysis.rates import LEVEL
from stairwise.errors import InputError, listing

MIN_POINTS = 3
MAX_ROWS = 2_000
DRAWS = 5_000
TARGET = 0.9
POOR_R = 0.9
# An x past e to this power counts as never.
_FAR = 100.0
# Both were chosen by simulation, for intervals that cover about as often as they claim.
_ENOUGH_RUNS = 5
_NOISE = 0.1

Interval = tuple[float, float]


@dataclass(frozen=True)
class Point:
    """The runs at one x. `gap` is their mean gap or, if all were perfect, the most that it is taken to be."""

    x: float
    gaps: tuple[float, ...]
    gap: float
    fitted: bool = True

    @property
    def perfect(self) -> bool:
        return not any(self.gaps)


@dataclass(frozen=True)
class Law:
    """A fitted law. Intervals are 95%.

    Attributes:
        r: the correlation of ln gap with ln x, or 0 if the gap never changes.
        target: a score, in the units of `maximum`.
        draws: (DRAWS, 2) lines that the data allow, as ln β and α.
    """

    alpha: float
    beta: float
    r: float
    points: tuple[Point, ...]
    maximum: float
    target: float
    draws: np.ndarray = field(repr=False, compare=False)

    @property
    def alpha_interval(self) -> Interval:
        return _interval(self.draws[:, 1])

    @property
    def beta_interval(self) -> Interval:
        return self.gap_interval(1)

    def gap(self, x: float) -> float:
        return _exp(math.log(self.beta) + self.alpha * math.log(x))

    def gap_interval(self, x: float) -> Interval:
        low, high = _interval(self.draws @ [1, math.log(x)])
        return _exp(low), _exp(high)

    @property
    def target_gap(self) -> float:
        return 1 - self.target / self.maximum

    @property
    def needed(self) -> float:
        """The x at which the law reaches the target: infinite if it never does."""
        return float(self._crossings(np.array([[math.log(self.beta), self.alpha]]))[0])

    @property
    def needed_interval(self) -> Interval:
        return _interval(self._crossings(self.draws))

    @property
    def extrapolated(self) -> bool:
        """Whether `needed` lies outside the x that were measured."""
        return not self.points[0].x * (1 - 1e-9) <= self.needed <= self.points[-1].x * (1 + 1e-9)

    def _crossings(self, lines: np.ndarray) -> np.ndarray:
        falls = lines[:, 1] < 0
        logs = (math.log(self.target_gap) - lines[:, 0]) / np.where(falls, lines[:, 1], 1)
        return np.where(falls & (logs < _FAR), np.exp(np.minimum(logs, _FAR)), np.inf)

    def formula(self, x: str = "x") -> str:
        return f"gap = {self.beta:.4g} · {x}^{self.alpha:.3f}"

    def answer(self, x: str = "x") -> str:
        """How large x must be for the target, in words."""
        goal = f"{self.target / self.maximum * 100:.4g}%"
        goal += "" if self.maximum in (1, 100) else f" ({self.target:.4g} of {self.maximum:g})"
        if math.isinf(self.needed):
            return f"By this fit, raising {x} does not lead to a score of {goal}."
        low, high = map(self._amount, self.needed_interval)
        span = f"{low} to {high}" if high else f"{low} or more, perhaps never"
        text = f"A score of {goal} takes {x} = {self._amount(self.needed)} (95% interval: {span})."
        measured = f"the measured range, {self.points[0].x:g} to {self.points[-1].x:g}"
        if self.extrapolated:
            return f"{text} That is an extrapolation: it is outside {measured}."
        if self.needed_interval[1] > self.points[-1].x * (1 + 1e-9):
            return f"{text} The interval runs past {measured}."
        return text

    def _amount(self, x: float) -> str:
        """Counts are rounded up."""
        if x < 1e7 and all(point.x.is_integer() for point in self.points):
            return f"{max(math.ceil(x * (1 - 1e-9)), 1):,}"
        return f"{x:.3g}" if math.isfinite(x) else ""

    def remarks(self, x: str = "x") -> list[str]:
        """What a reader must know before trusting the fit."""
        said = []
        if self.alpha >= 0:
            said.append(f"The gap does not shrink as {x} grows.")
        elif self.alpha_interval[1] >= 0:
            said.append(f"The gap may not shrink as {x} grows: the interval of α includes 0.")
        if abs(self.r) < POOR_R and len({point.gap for point in self.points}) > 1:
            said.append(f"The fit is poor: a power law explains {self.r**2:.0%} of the variation in ln gap.")
        if perfect := [point for point in self.points if point.perfect]:
            unused = listing(f"{point.x:g}" for point in perfect if not point.fitted)
            said.append(
                f"The score is perfect at {x} = {listing(f'{point.x:g}' for point in perfect)}. A gap of 0 has no "
                f"logarithm, so it counts as at most {perfect[0].gap:.3g}, half the smallest gap measured."
                + ("" if all(p.fitted for p in perfect) else f" Left out, as the line is under that: {unused}.")
            )
        reached = [point.x for point in self.points if fmean(point.gaps) <= self.target_gap + 1e-12]
        if reached and reached[0] < self.needed * (1 - 1e-9):
            said.append(f"The measured score already reached the target at {x} = {reached[0]:g}.")
        return said

    def as_json(self, x: str = "x") -> dict[str, Any]:
        """Null stands for never, or for no bound."""

        def finite(number: float) -> float | None:
            return number if math.isfinite(number) else None

        return {
            "alpha": self.alpha,
            "beta": self.beta,
            "r": self.r,
            "alpha_interval": list(self.alpha_interval),
            "beta_interval": list(map(finite, self.beta_interval)),
            "max": self.maximum,
            "target": self.target,
            "needed": finite(self.needed),
            "needed_interval": list(map(finite, self.needed_interval)),
            "extrapolated": self.extrapolated,
            "points": [
                {"x": p.x, "runs": len(p.gaps), "gap": p.gap, "perfect": p.perfect, "fitted": p.fitted}
                for p in self.points
            ],
            "remarks": self.remarks(x),
        }


def fit_law(
    x: Sequence[float], scores: Sequence[float], maximum: float = 1.0, *, target: float | None = None, seed: int = 0
) -> Law:
    """Least squares of ln gap on ln x, once the runs at each x are averaged.

    Args:
        x, scores: one of each for every run. Scores run from 0 to `maximum`.
        target: the score to reach. By default 90% of the maximum.
    """
    check_maximum(maximum)
    target = TARGET * maximum if target is None else target
    if not 0 < target < maximum:
        raise InputError(
            f"The target is {target:g}, but must be above 0 and below the maximum, {maximum:g}, which a power law "
            "never reaches. Give a score, or a share such as 90%."
        )
    if len(x) > MAX_ROWS:
        raise InputError(f"There are {len(x):,} scores, over the limit of {MAX_ROWS:,}. Give one row for each run.")
    runs = defaultdict(list)
    for number, (at, score) in enumerate(zip(x, scores, strict=True), 1):
        check_run(f"Run {number}", "x", at, "the score", score, maximum)
        runs[float(at)].append(1 - float(score) / maximum)
    points = _points(runs)
    fitted = [point for point in points if point.fitted]
    logs = np.log([(point.x, point.gap) for point in fitted]).T
    line = _line(fitted)
    if abs(line[0]) > _FAR:
        raise InputError("The values of x are too close together for a power law. Measure over a wider range.")
    r = float(np.corrcoef(logs)[0, 1]) if line[1] else 0.0
    draws = _bootstrap(fitted, np.random.default_rng(seed))
    return Law(float(line[1]), math.exp(line[0]), r, tuple(points), maximum, target, draws)


def check_maximum(maximum: float) -> None:
    if not 0 < maximum < math.inf:
        raise InputError(f"The maximum is {maximum:g}. Give --max the best possible score, a number above 0.")


def check_run(place: str, x_name: str, x: float, score_name: str, score: float, maximum: float) -> None:
    if not 0 < x < math.inf:
        raise InputError(f"{place}: {x_name} is {x:g}, but a power law needs a number above 0. Remove that run.")
    if score > maximum:
        raise InputError(f"{place}: {score_name} is {score:g}, above the maximum of {maximum:g}. Correct it, or --max.")
    if not score >= 0:
        raise InputError(f"{place}: {score_name} is {score:g}. Scores must run from 0 up to the maximum.")


def _points(runs: dict[float, list[float]]) -> list[Point]:
    """A perfect score bounds the gap from above. It pulls the line down to that bound, and never up to it."""
    if len(runs) < MIN_POINTS:
        raise InputError(
            f"A fit needs scores at {MIN_POINTS} or more different values of x, not {len(runs)}. Add some."
        )
    means = {x: fmean(gaps) for x, gaps in runs.items() if any(gaps)}
    if len(means) < 2:
        raise InputError("A fit needs 2 or more values of x with an imperfect score. Add smaller x, or harder trials.")
    bound = min(means.values()) / 2
    points = [Point(x, tuple(sorted(runs[x])), means.get(x, bound)) for x in sorted(runs)]
    while len(fitted := [point for point in points if point.fitted]) > MIN_POINTS:
        line = _line(fitted)
        heights = {point: line @ [1, math.log(point.x)] for point in fitted if point.perfect}
        if not heights or min(heights.values()) >= math.log(bound):
            break
        lowest = min(heights, key=heights.__getitem__)
        points[points.index(lowest)] = replace(lowest, fitted=False)
    return points


def _design(points: Sequence[Point]) -> np.ndarray:
    return np.array([(1, math.log(point.x)) for point in points])


def _line(points: Sequence[Point]) -> np.ndarray:
    """ln β and α. A slope that is only rounding error is 0."""
    line = np.linalg.pinv(_design(points)) @ np.log([point.gap for point in points])
    return line * [1, abs(line[1]) > 1e-12]


def _bootstrap(points: Sequence[Point], rng: np.random.Generator) -> np.ndarray:
    """Lines from a studentised bootstrap. Plain percentiles would be far too narrow with so few points.

    A replicate's error in ln gap has two parts. One comes from resampling the runs at that x, or those at every x if
    it has few. The other is whatever scatter about the line the runs leave unexplained. That part is drawn from a
    normal distribution, as there are too few residuals to resample. With no repeats, this gives Student's intervals.
    """
    design, line = _design(points), _line(points)
    solve = np.linalg.pinv(design)
    counts = np.array([len(point.gaps) for point in points])

    def scatter(logs: np.ndarray) -> np.ndarray:
        return np.sum((logs - logs @ solve.T @ design.T) ** 2, axis=-1) / (len(points) - 2)

    # A run's relative departure from its mean is, to first order, its departure in ln gap.
    departures = {
        i: (np.array(point.gaps) / point.gap - 1) * math.sqrt(counts[i] / (counts[i] - 1))
        for i, point in enumerate(points)
        if counts[i] > 1 and not point.perfect
    }
    pooled = np.concatenate(list(departures.values())) if departures else np.zeros(1)
    noise = np.mean(pooled**2) * np.mean(1 / counts)
    errors, drawn_noise = np.zeros((DRAWS, len(points))), np.zeros(DRAWS)
    for i, count in enumerate(counts):
        drawn = rng.choice(departures.get(i, pooled) if count >= _ENOUGH_RUNS else pooled, (DRAWS, count))
        errors[:, i] = drawn.mean(axis=1)
        if i in departures:
            drawn_noise += drawn.var(axis=1, ddof=1) * count / len(pooled) * np.mean(1 / counts)
    observed = scatter(np.log([point.gap for point in points]))
    errors += rng.normal(0, math.sqrt(max(observed - noise, 0)), errors.shape)
    # The yardstick is the scatter about the line. Means may line up by luck, so some of the runs' noise is added.
    ratios = np.sqrt((observed + _NOISE * noise) / np.maximum(scatter(errors) + _NOISE * drawn_noise, 1e-24))
    return line - errors @ solve.T * ratios[:, None]


def _interval(draws: np.ndarray) -> Interval:
    low, high = np.quantile(draws, [LEVEL / 2, 1 - LEVEL / 2], method="nearest")
    return float(low), float(high)


def _exp(log: float) -> float:
    return math.exp(log) if log < 700 else math.inf
