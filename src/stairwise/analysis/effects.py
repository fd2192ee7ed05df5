"""What each factor value, and each pair of values, does to one policy's success."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import TYPE_CHECKING, Literal

import numpy as np

from stairwise.analysis.rates import LEVEL, Rate, holm, newcombe
from stairwise.analysis.trials import Trial

if TYPE_CHECKING:
    from stairwise.analysis.contrasts import Background, Contrasts

MAX_FACTORS = 12
MAX_VALUES = 40
_FEWEST = 3
"""Fewer trials than this can show next to nothing, so they do not count among the tests to correct for."""
_MOST_PAIRS = 12
"""The clearest weak pairs, which other effects allow for."""


@dataclass(frozen=True)
class Effect:
    """
    Attributes:
        setup: one factor's value, or two factors' values.
        difference: in the share of successes, with other factors held equal. A value is set against its factor's other
            values, and a pair against the sum of its two values' effects. None if the trials cannot separate it from
            the other factors.
        interval: the difference's 95% interval, which does not allow for the number of effects.
        p_adjusted: allows for all of the policy's values and pairs.
        finding: "weak" or, for a value, "strong", if `p_adjusted` is under the level. "tangled" if these trials do
            fail more, but something else that changed with them could be the cause.
    """

    setup: dict[str, str]
    rate: Rate
    difference: float | None
    interval: tuple[float, float] | None
    p: float
    p_adjusted: float = 1.0
    finding: Literal["weak", "strong", "tangled"] | None = None

    def as_json(self) -> dict[str, object]:
        own = {name: getattr(self, name) for name in ("difference", "interval", "p", "p_adjusted", "finding")}
        return {"setup": self.setup, "trials": self.rate.trials, "successes": self.rate.successes} | own


@dataclass(frozen=True)
class Effects:
    """`left_out` lists the factors past the limits, and those that have a new value in most trials."""

    values: list[Effect] = field(default_factory=list)
    pairs: list[Effect] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def found(self, finding: str) -> list[Effect]:
        """The values and pairs with this finding, the clearest first."""
        return sorted((e for e in (*self.values, *self.pairs) if e.finding == finding), key=lambda e: e.p)

    def as_json(self) -> dict[str, object]:
        lists = {"values": self.values, "pairs": self.pairs}
        return {name: [effect.as_json() for effect in own] for name, own in lists.items()} | {"left_out": self.left_out}


def find_effects(trials: Sequence[Trial], level: float = LEVEL) -> Effects:
    """The effect of every value and pair of values that one policy met.

    `level` bounds the chance of any false finding. Values and pairs each get half of it, shared out by Holm's method.
    Values are judged after weak pairs have been allowed for, so that one weak pair is not also two weak values.
    """
    factors, left_out = _factors(trials)
    if not factors:
        return Effects(left_out=left_out)
    from stairwise.analysis.contrasts import Background  # Trials without factors have no use for SciPy.

    success = np.array([trial.success for trial in trials], float)
    pairs, causes = _pair_effects(success, factors, level)
    families = 2 if any(map(_testable, pairs)) else 1
    adjusted, plain, nothing = [], [], Background(success)
    for factor in factors:
        others = [other.groups for other in factors if other is not factor]
        own = Background(success, [*others, *causes, *factor.blanks()]).contrasts(factor.groups)
        raw = nothing.contrasts(factor.groups)
        adjusted += _effects(factor, own, 2 * np.minimum(own.p_low, own.p_high))
        # A plain difference is only worth a mention if the other factors took most of the evidence with them.
        blurred = own.weight / (own.weight + own.trials) < raw.weight / (raw.weight + raw.trials) / 2
        plain += _effects(factor, raw, np.where(blurred, 2 * raw.p_low, 1))
    values = []
    for effect, unadjusted in zip(_corrected(adjusted, families), _corrected(plain, families), strict=True):
        if effect.p_adjusted < level:
            effect = replace(effect, finding="weak" if (effect.difference or 0) < 0 else "strong")
        elif unadjusted.p_adjusted < level:
            effect = replace(effect, finding="tangled")
        values.append(effect)
    return Effects(values, pairs, left_out)


@dataclass(frozen=True)
class _Grouping:
    """Each trial's group, and each group's setup, which is None where a cell was left blank."""

    groups: np.ndarray
    setups: list[dict[str, str] | None]

    def blanks(self) -> list[np.ndarray]:
        return [self.of(None)] if None in self.setups else []

    def of(self, setup: dict[str, str] | None) -> np.ndarray:
        return (self.groups == self.setups.index(setup)).astype(int)


def _factors(trials: Sequence[Trial]) -> tuple[list[_Grouping], list[str]]:
    factors: list[_Grouping] = []
    left_out = []
    for name in dict.fromkeys(name for trial in trials for name in trial.setup):
        column = [trial.setup.get(name) for trial in trials]
        numbers = {value: number for number, value in enumerate(dict.fromkeys(column))}
        count = len(numbers) - (None in numbers)
        if count < 2:
            continue
        # A column of row numbers or clock times would explain every trial, and leave nothing for the real factors.
        if count > min(MAX_VALUES, len(trials) / 2) or len(factors) == MAX_FACTORS:
            left_out.append(name)
        else:
            setups = [None if value is None else {name: value} for value in numbers]
            factors.append(_Grouping(np.array([numbers[value] for value in column]), setups))
    return factors, left_out


def _pair_effects(success: np.ndarray, factors: list[_Grouping], level: float) -> tuple[list[Effect], list[np.ndarray]]:
    """The pairs' effects, and for each of the clearest weak pairs, which trials had it."""
    from stairwise.analysis.contrasts import Background

    singles = [factor.groups for factor in factors]
    background = Background(success, singles)
    tested = [own for first, second in combinations(factors, 2) for own in _crossed(success, first, second, background)]
    effects = _corrected([effect for effect, _ in tested], 2)
    weak = sorted((n for n, effect in enumerate(effects) if effect.p_adjusted < level), key=lambda n: effects[n].p)
    causes = {n: tested[n][1].of(effects[n].setup) for n in weak[:_MOST_PAIRS]}
    for n in weak:
        # With few distinct setups, one bad setup makes all of its pairs look weak. Each must stand given the others.
        rivals = [had for other, had in causes.items() if tested[other][1] is not tested[n][1]] if n in causes else []
        stands = not rivals or Background(success, singles + rivals).contrasts(causes[n]).p_low[1] < level
        effects[n] = replace(effects[n], finding="weak" if stands else "tangled")
    return effects, list(causes.values())


def _crossed(
    success: np.ndarray, first: _Grouping, second: _Grouping, background: "Background"
) -> Iterator[tuple[Effect, _Grouping]]:
    """Two factors' pairs. To be weak, a pair must also do worse than each of its values does in other company.

    Rates cannot add up past 0 or 1, so without that condition two weak values would make other pairs look weak.
    """
    from stairwise.analysis.exact import tails

    cells = first.groups * len(second.setups) + second.groups
    met = np.bincount(cells) > 0
    rows, columns = np.divmod(np.flatnonzero(met), len(second.setups))
    halves = ((first.setups[row], second.setups[column]) for row, column in zip(rows, columns, strict=True))
    pairs = _Grouping((np.cumsum(met) - 1)[cells], [a | b if a and b else None for a, b in halves])
    own = background.contrasts(pairs.groups)
    p = own.p_low
    for line in (rows, columns):
        others = (np.bincount(line, counts)[line] - counts for counts in (own.successes, own.trials))
        p = np.maximum(p, tails(own.successes, own.trials, *others)[0])
    return ((effect, pairs) for effect in _effects(pairs, own, p))


def _effects(grouping: _Grouping, contrasts: "Contrasts", p_values: np.ndarray) -> list[Effect]:
    arrays = contrasts.successes, contrasts.trials, contrasts.expected, contrasts.weight, np.minimum(p_values, 1)
    effects = []
    for setup, successes, trials, expected, weight, p in zip(
        grouping.setups, *(a.tolist() for a in arrays), strict=True
    ):
        if setup:
            rate = Rate(round(successes), trials)
            interval = newcombe(rate.share, trials, expected, weight) if weight else None
            effects.append(Effect(setup, rate, rate.share - expected if weight else None, interval, p))
    return effects


def _testable(effect: Effect) -> bool:
    return effect.rate.trials >= _FEWEST and effect.difference is not None


def _corrected(effects: list[Effect], families: int) -> list[Effect]:
    adjusted = iter(holm([families * effect.p for effect in effects if _testable(effect)]))
    corrected = ((effect, next(adjusted) if _testable(effect) else 1.0) for effect in effects)
    return [replace(effect, p_adjusted=p) if p < 1 else effect for effect, p in corrected]
