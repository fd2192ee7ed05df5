"""A stopping rule that stays valid when it is consulted after every trial.

The evidence that a beats b is the wealth of a gambler who starts with 1 and bets on a at odds that are fair if the two
are equal. If a is no better, the chance that this wealth ever reaches x is at most 1/x (Ville's inequality). Of k
policies, the winner needs evidence of k / 5% against each other one. A false winner has then beaten the true best, or
is the true best and has beaten an equal: k events, each with a chance of at most 5% / k.

The evidence depends on counts alone, so sorting a spreadsheet's rows cannot change it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stairwise.analysis.duels import Duel, by_policy, duels
from stairwise.analysis.rates import LEVEL
from stairwise.analysis.trials import Trial

_SHIFTS = np.array([0, 0.06, 0.15, 0.3, 0.45, 0.65, 0.9, 1.3, 2.2])
"""The unpaired bets: a's log odds lie one of these above a common rate, and b's one of these below it."""

_EVEN = np.array([0, 1, 2, 4, 5, 5, 4, 3, 1]) / 25
_STAKES = 0.7 * np.diag(_EVEN) + 0.3 / len(_SHIFTS) ** 2
"""Most is staked on equal shifts, which win soonest when both policies get about as many trials."""


@dataclass(frozen=True)
class Verdict:
    """Until there is a winner, `words` names no policy, so it may be shown during blind trials."""

    decided: bool
    winner: str | None
    words: str


def verdict(trials: Sequence[Trial]) -> Verdict:
    """Whether one policy has beaten all others. However often this is asked, a false winner's chance is at most 5%."""
    return verdict_of(duels(by_policy(trials)))


def verdict_of(contests: Mapping[tuple[str, str], Duel]) -> Verdict:
    if not contests:
        return Verdict(False, None, "There is nothing to compare until two policies have trials.")
    weakest: dict[str, float] = {}
    for (a, b), duel in contests.items():
        for name, own in ((a, duel), (b, duel.reversed())):
            weakest[name] = min(weakest.get(name, math.inf), _evidence(own) if own.difference > 0 else -math.inf)
    leader, needed = max(weakest, key=weakest.__getitem__), len(weakest) / LEVEL
    if weakest[leader] >= math.log(needed):
        words = f"{leader} is the best on the setups tried so far. You may stop: this holds however often you looked."
        return Verdict(True, leader, words)
    if weakest[leader] == -math.inf:
        return Verdict(False, None, "No winner yet: no policy is ahead of all the others.")
    standing = math.floor(10 * math.exp(weakest[leader])) / 10
    return Verdict(
        False, None, f"No winner yet: the evidence for the leader is {standing}, and must reach {needed:.0f}."
    )


def paired_evidence(wins: ArrayLike, losses: ArrayLike) -> np.ndarray:
    """The log evidence for a policy that alone succeeded from `wins` starts, and alone failed from `losses`.

    It is the mean of (2θ)^wins · (2 − 2θ)^losses over θ from ½ to 1, so starts may differ in difficulty in any way.
    """
    from scipy.special import betainc, betaln

    a, b = np.add(wins, 1), np.add(losses, 1)
    with np.errstate(divide="ignore"):
        return (a + b - 1) * math.log(2) + betaln(a, b) + np.log(betainc(b, a, 0.5))


def unpaired_evidence(
    successes_a: ArrayLike, trials_a: ArrayLike, successes_b: ArrayLike, trials_b: ArrayLike
) -> np.ndarray:
    """The log evidence that a's rate is above b's, whatever the order and the numbers in which they were tried.

    If a is no better, some rate lies at or above a's and at or below b's, and bets that a is above it and b below it
    cannot expect to gain. That rate is unknown, so the evidence is the least wealth over all rates. Log wealth is
    convex in the rate, so narrowing a grid finds the least.
    """
    won_a, of_a, won_b, of_b = (np.asarray(n)[..., None, None] for n in (successes_a, trials_a, successes_b, trials_b))
    best = np.full((*np.broadcast(won_a, of_a, won_b, of_b).shape[:-2], 1), 0.5)
    for step in 0.5 / 4 ** np.arange(1, 9):
        rates = (best + step * np.arange(-4, 5)).clip(0, 1)
        a = won_a * _SHIFTS - of_a * np.log1p(rates[..., None] * np.expm1(_SHIFTS))
        b = -won_b * _SHIFTS - of_b * np.log1p(rates[..., None] * np.expm1(-_SHIFTS))
        top_a, top_b = a.max(-1, keepdims=True), b.max(-1, keepdims=True)
        wealth = np.log((np.exp(a - top_a) @ _STAKES * np.exp(b - top_b)).sum(-1)) + (top_a + top_b)[..., 0]
        best = np.take_along_axis(rates, wealth.argmin(-1)[..., None], -1)
    return wealth.min(-1)


def _evidence(duel: Duel) -> float:
    if duel.paired:
        return float(paired_evidence(duel.wins, duel.losses))
    return float(unpaired_evidence(duel.a.successes, duel.a.trials, duel.b.successes, duel.b.trials))
