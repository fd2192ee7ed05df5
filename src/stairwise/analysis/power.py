"""How many trials a question needs."""

import math
from statistics import NormalDist

from stairwise.analysis.rates import LEVEL, Z

POWER = 0.8
"""The chance with which the numbers here show a difference that is really there."""

_quantile = NormalDist().inv_cdf


def trials_to_compare(a: float, b: float, *, disagree: float | None = None, level: float = LEVEL) -> int:
    """Trials of each policy for an exact test to tell two different success rates apart.

    Args:
        disagree: for paired trials, the share of starts from which just one of the two succeeds.
    """
    if disagree is None:
        return _unpaired(a, b, 1, level)
    return _size(abs(a - b), disagree, max(disagree - (a - b) ** 2, 0), 1, level)


def trials_to_find(weak: float, usual: float, values: int, all_values: int) -> int:
    """Trials, spread evenly, for `find_effects` to find one weak value among a factor's `values`.

    Args:
        weak, usual: the success rates with that value and with the others.
        all_values: of all the factors together.
    """
    # Allowing for the other factors uses up about a trial for each value.
    return values * _unpaired(weak, usual, values - 1, LEVEL / 2 / all_values) + all_values


def trials_to_measure(share: float, margin: float) -> int:
    """Trials after which the Wilson interval of a rate near `share` reaches `margin` to each side of its centre."""
    variance = share * (1 - share)
    room = variance + math.sqrt(variance**2 + margin**2 * (1 - 4 * variance))
    return math.ceil(Z**2 * (room / (2 * margin**2) - 1))


def _unpaired(a: float, b: float, ratio: int, level: float) -> int:
    """Trials at rate `a`, beside `ratio` times as many at rate `b`."""
    pooled, both = (a + ratio * b) / (1 + ratio), 1 + 1 / ratio
    return _size(abs(a - b), both * pooled * (1 - pooled), a * (1 - a) + b * (1 - b) / ratio, both / 2, level)


def _size(gap: float, variance_if_equal: float, variance: float, correction: float, level: float) -> int:
    """Solves n · gap − correction = √n · noise. The correction for continuity makes it fit the exact tests."""
    noise = _quantile(1 - level / 2) * math.sqrt(variance_if_equal) + _quantile(POWER) * math.sqrt(variance)
    return math.ceil(((noise + math.sqrt(noise**2 + 4 * gap * correction)) / (2 * gap)) ** 2)
