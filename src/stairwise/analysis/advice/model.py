"""A model of success that shares strength between values with few trials each.

    chance of success = base × a term for each value × a term for each pair of values

A term is the share of successes that its value or pair leaves: 1 if it does no harm. The terms of a factor's shown
values come from one distribution and those of its unshown values from another, and likewise for two factors' pairs.
The trials choose among candidates for each distribution. So if most unshown textures are harmless, one that failed a
little is taken for unlucky, and if most unshown positions fail, one that was hardly tried is taken to fail too.

Terms lie on a grid, and are inferred by belief propagation. A success multiplies a term's likelihood by the term, and
a failure by 1 − term × rest, where `rest` is the product of the trial's other terms as the other trials have them.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stairwise.analysis.advice.evidence import Evidence
from stairwise.design import Setup

_GRID = np.linspace(0, 1, 21).clip(0.01)
_CEILING = 0.995
"""No setup is sure to succeed, so that no failure is impossible."""
_WEAK = _GRID < 0.675
_SWEEPS_OF_VALUES, _SWEEPS_OF_ALL = 6, 5
_STEP = 0.7
"""The share of each update that is taken. Less than all keeps terms that occur together from swapping the blame."""

# Each candidate is (the share of terms that do harm, their mean) with its weight before any trial.
_Candidates = dict[tuple[float, float], float]
_SHOWN_VALUES: _Candidates = {(0.02, 0.5): 0.7, (0.15, 0.5): 0.2, (0.5, 0.75): 0.1}
_UNSHOWN_VALUES: _Candidates = {(0.04, 0.5): 0.28} | {(s, m): 0.08 for s in (0.3, 0.6, 0.95) for m in (0.2, 0.5, 0.8)}
_SHOWN_PAIRS: _Candidates = {(0.002, 0.35): 0.8, (0.02, 0.35): 0.2}
_UNSHOWN_PAIRS: _Candidates = {(0.002, 0.35): 0.7, (0.02, 0.35): 0.24, (0.2, 0.35): 0.04, (0.7, 0.5): 0.02}


@dataclass(frozen=True)
class Term:
    """
    Attributes:
        share: of successes that the value or pair is expected to leave.
        weak: the probability that it costs a third of them or more.
    """

    share: float
    weak: float


class Model:
    """
    Attributes:
        base: the chance of success where nothing does harm.
        parts: the values and pairs that were tried.
    """

    def __init__(self, evidence: Evidence, factors: list[str]) -> None:
        self._evidence = evidence
        outcomes = Counter((tuple(map(t.setup.get, factors)), t.success) for t in evidence.trials)
        setups = list(dict.fromkeys(setup for setup, _ in outcomes))
        wins, losses = (np.array([outcomes[setup, success] for setup in setups]) for success in (True, False))
        by_factor = dict(zip(factors, zip(*setups, strict=True), strict=True))
        self._columns: dict[frozenset[str], _Column] = {}
        self._terms: dict[frozenset[tuple[str, str]], Term] = {}
        own_parts = []
        for names in [(), *combinations(factors, 1), *combinations(factors, 2)]:
            keys = list(zip(*(by_factor[name] for name in names), strict=True)) or [()] * len(setups)
            numbers = {key: n for n, key in enumerate(dict.fromkeys(keys))}
            parts = [None if None in key else dict(zip(names, key, strict=True)) for key in numbers]
            kinds = np.array([_BLANK if part is None else self._kind(part) for part in parts])
            column = _Column(np.array([numbers[key] for key in keys]), kinds, _PRIORS[len(names)], wins, losses)
            self._columns[frozenset(names)] = column
            own_parts.append(parts)
        columns = list(self._columns.values())
        chance = np.full(np.count_nonzero(losses), _CEILING)
        for sweep in [columns[: len(factors) + 1]] * _SWEEPS_OF_VALUES + [columns] * _SWEEPS_OF_ALL:
            for column in sweep:
                chance = column.update(chance)
        for parts, column in zip(own_parts, columns, strict=True):
            terms = zip(parts, _terms(column.beliefs), strict=True)
            self._terms |= {frozenset(part.items()): term for part, term in terms if part is not None}
        self.base = _CEILING * self._terms.pop(frozenset()).share
        self.parts: list[Setup] = [part for parts in own_parts for part in parts if part]

    def term(self, part: Setup) -> Term:
        """Of a value or a pair. One that was never tried is taken to be like the others of its kind."""
        if known := self._terms.get(frozenset(part.items())):
            return known
        column, prior = self._columns.get(frozenset(part)), _PRIORS[len(part)]
        weights = (column.weights if column else np.exp(prior.log_weights))[self._kind(part)]
        return _terms((weights @ prior.shapes)[None])[0]

    def _kind(self, part: Setup) -> int:
        demos = self._evidence.demos(part) if part else None
        return _UNKNOWN if demos is None else _SHOWN if demos else _UNSHOWN


_SHOWN, _UNSHOWN, _UNKNOWN, _BLANK = range(4)


@dataclass(frozen=True)
class _Prior:
    """Candidate distributions, shaped (candidates, grid), and each kind of term's weights for them."""

    shapes: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def of(cls, shown: _Candidates, unshown: _Candidates) -> "_Prior":
        # A cell that was left blank has no term of its own, which is a term of 1.
        harmless = {(0.0, 0.5): 1.0}
        candidates = list(shown | unshown | harmless)
        own, other, blank = (np.array([kind.get(c, 0) for c in candidates]) for kind in (shown, unshown, harmless))
        weights = np.stack([own, other, 0.8 * own + 0.2 * other, blank])
        return cls(np.stack([_shape(*candidate) for candidate in candidates]), np.log(weights.clip(1e-300)))


def _shape(harmful: float, mean: float) -> np.ndarray:
    """A spike at 1, and a broad beta distribution below it."""
    inner = _GRID[:-1].clip(0.025)
    slab = inner ** (4 * mean - 1) * (1 - inner) ** (3 - 4 * mean)
    return np.append(harmful * slab / slab.sum(), 1 - harmful)


_PRIORS = (
    _Prior(np.full((1, len(_GRID)), 1 / len(_GRID)), np.zeros((4, 1))),
    _Prior.of(_SHOWN_VALUES, _UNSHOWN_VALUES),
    _Prior.of(_SHOWN_PAIRS, _UNSHOWN_PAIRS),
)


class _Column:
    """The terms of the base, of one factor or of two. Each distinct setup that was tried has exactly one of them."""

    def __init__(self, terms: np.ndarray, kinds: np.ndarray, prior: _Prior, wins: np.ndarray, losses: np.ndarray):
        self._kinds, self._prior = kinds, prior
        self._failed, self._losses = terms[losses > 0], losses[losses > 0, None]
        self._cells = (self._failed[:, None] * len(_GRID) + np.arange(len(_GRID))).ravel()
        self._from_wins = np.bincount(terms, wins)[:, None] * np.log(_GRID)
        self._members = (kinds == np.arange(len(prior.log_weights))[:, None]).astype(float)
        self._shares = np.ones(len(self._failed))

    def update(self, chance: np.ndarray) -> np.ndarray:
        """Take in, and give back, each failed setup's chance of success as the other trials have it."""
        rest, prior = chance / self._shares, self._prior
        failure = 1 - rest[:, None] * _GRID
        from_losses = np.bincount(self._cells, (self._losses * np.log(failure)).ravel(), self._from_wins.size)
        likelihood = _normalised(self._from_wins + from_losses.reshape(self._from_wins.shape)).clip(1e-200)
        fits = np.log(likelihood @ prior.shapes.T)
        totals = prior.log_weights + self._members @ fits
        self.weights = _normalised(totals)
        beliefs = likelihood * (_normalised(totals[self._kinds] - fits) @ prior.shapes)
        self.beliefs = beliefs / beliefs.sum(1, keepdims=True)
        without = self.beliefs[self._failed] / failure
        self._shares += _STEP * (without @ _GRID / without.sum(1) - self._shares)
        return rest * self._shares


def _normalised(logs: np.ndarray) -> np.ndarray:
    weights = np.exp(logs - logs.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def _terms(beliefs: np.ndarray) -> list[Term]:
    return list(map(Term, (beliefs @ _GRID).tolist(), (beliefs @ _WEAK).tolist()))
