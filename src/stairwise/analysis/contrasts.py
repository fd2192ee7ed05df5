"""Each group of trials against the rest, once other groupings of the trials have been allowed for.

A grouping is an array with each trial's group number. The difference in success is the group's coefficient in a
least-squares fit beside the other groupings. Tests that take it for normal raise false alarms when failures are rare,
so it is restated as a 2×2 table: the group's own counts, against as many imagined trials, at the rate expected of the
group, as would make the difference just as uncertain. With nothing to allow for, those are the real other trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stairwise.analysis.exact import tails

_CERTAIN = 0.02
"""No trial is taken to be nearer than this to sure success or sure failure."""


@dataclass(frozen=True)
class Contrasts:
    """Arrays with an entry for each group.

    Attributes:
        expected: the success rate that the group would have if it made no difference.
        weight: the number of trials that `expected` is worth. It is 0 if the other groupings tell who is in the group.
        p_low, p_high: one-sided, for so few successes and for so many.
    """

    successes: np.ndarray
    trials: np.ndarray
    expected: np.ndarray
    weight: np.ndarray
    p_low: np.ndarray
    p_high: np.ndarray


class Background:
    """The fit of success to some groupings, against which others are tested."""

    def __init__(self, success: np.ndarray, groupings: Sequence[np.ndarray] = ()) -> None:
        self._success = success
        self._groupings = [(groups, groups.max() + 1) for groups in groupings or [np.zeros(len(success), int)]]
        self._inverse = np.linalg.pinv(self._square(None), rcond=1e-11, hermitian=True)
        sums = np.concatenate([np.bincount(groups, success) for groups, _ in self._groupings])
        effects = np.split(self._inverse @ sums, np.cumsum([size for _, size in self._groupings]))
        self._fit = sum((own[groups] for own, (groups, _) in zip(effects, self._groupings, strict=False)), 0 * success)
        self._noise = _noise(self._fit)
        self._noise_square = self._square(self._noise)

    def contrasts(self, groups: np.ndarray) -> Contrasts:
        """Every number up to the highest in `groups` must occur."""
        trials, successes, fitted, noise = (
            np.bincount(groups, weights) for weights in (None, self._success, self._fit, self._noise)
        )
        overlap = self._overlap(groups, None)
        # Take from each group's indicator what the background predicts of it. The test rests on what is left.
        predicted = overlap @ self._inverse
        left = trials - (predicted * overlap).sum(1)
        separable = left > 1e-6 * trials
        left = np.where(separable, left, 1)
        expected = (successes / trials - (successes - fitted) / left).clip(0, 1)
        # The trials that settle the difference may be noisier than the group's own. Go by the worse of the two.
        noise += (predicted * (predicted @ self._noise_square - 2 * self._overlap(groups, self._noise))).sum(1)
        variance = np.maximum(1 / left, noise / left**2 / _noise(fitted / trials))
        weight = separable / np.maximum(variance - 1 / trials, 1 / len(groups))
        p_low, p_high = np.where(separable, tails(successes, trials, expected * weight, weight), 1)
        return Contrasts(successes, trials, expected, weight, p_low, p_high)

    def _overlap(self, groups: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The trials, or their weights, that each of `groups` shares with each group of the background."""
        count = groups.max() + 1
        return np.hstack(
            [np.bincount(groups * size + own, weights, count * size).reshape(-1, size) for own, size in self._groupings]
        )

    def _square(self, weights: np.ndarray | None) -> np.ndarray:
        return np.vstack([self._overlap(groups, weights) for groups, _ in self._groupings]).astype(float)


def _noise(rates: np.ndarray) -> np.ndarray:
    rates = rates.clip(_CERTAIN, 1 - _CERTAIN)
    return rates * (1 - rates)
