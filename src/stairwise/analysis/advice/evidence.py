"""A policy's trials beside its demonstrations, in one spelling."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from stairwise.analysis.columns import NOTHING
from stairwise.analysis.trials import Trial
from stairwise.design import Coverage, Setup, Step
from stairwise.design.factors import loose

_REGULAR = 3


@dataclass(frozen=True)
class Evidence:
    trials: list[Trial]
    shown: list[Step]

    @classmethod
    def of(cls, trials: Iterable[Trial], shown: Iterable[Step], listed: dict[str, tuple[str, ...]]) -> "Evidence":
        """Spelt as `listed` spells its factors and values, or else as the demonstrations do. "n/a" is a blank."""
        names = _Names(listed)
        steps = [Step(names.matched(step.values), step.demos) for step in shown if step.values]
        known = {**listed, **{f: (*listed.get(f, ()), *own) for f, own in Coverage(steps).values.items()}}
        names = _Names(known)

        def noted(setup: Setup) -> Setup:
            return {f: v for f, v in names.matched(setup).items() if v.lower() not in NOTHING or v in known.get(f, ())}

        return cls([replace(trial, setup=noted(trial.setup)) for trial in trials], steps)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.shown)

    @cached_property
    def tried(self) -> Coverage:
        return Coverage.of_setups(trial.setup for trial in self.trials)

    def demos(self, part: Setup) -> int | None:
        """Demonstrations of one value or one pair. None if they do not say what such a factor's value was."""
        if not all(factor in self.coverage.values for factor in part):
            return None
        if len(part) == 1:
            return sum(self.coverage.values[factor].get(value, 0) for factor, value in part.items())
        first, second = part
        if (first, second) not in self._pairs:
            self._pairs[first, second] = self.coverage.pair(first, second)
        return self._pairs[first, second][part[first], part[second]]

    def regular(self, factor: str) -> list[str]:
        """The values that were tried, less those so rare beside the others that they may be slips of the hand."""
        counts = self.tried.values.get(factor, {})
        least = min(_REGULAR, median(counts.values() or [0]) / 3)
        return [value for value, count in counts.items() if count >= least]

    def tagged(self, trial: Trial) -> Setup:
        """As much of a trial's setup as the demonstrations speak of."""
        return {factor: value for factor, value in trial.setup.items() if factor in self.coverage.values}

    @cached_property
    def familiar(self) -> list[Trial]:
        """The trials whose values were all demonstrated, in any company."""
        return [t for t in self.trials if (setup := self.tagged(t)) and self.coverage.shows_values(setup)]

    @cached_property
    def replays(self) -> list[Trial]:
        """The trials in setups that were demonstrated."""
        return [trial for trial in self.familiar if self.coverage.shows_setup(self.tagged(trial))]

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], Counter[tuple[str, str]]]:
        return {}


def has(setup: Setup, part: Setup) -> bool:
    return part.items() <= setup.items()


def apart_from(trials: Iterable[Trial], parts: Sequence[Setup]) -> list[Trial]:
    return [trial for trial in trials if not any(has(trial.setup, part) for part in parts)]


class _Known:
    """Matches a name to a known one: by case and spacing, or else by a rougher likeness that only one of them has."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {loose(name): name for name in names}
        counts = Counter(map(_rough, self._exact))
        self._rough = {_rough(key): name for key, name in self._exact.items() if counts[_rough(key)] == 1}

    def __call__(self, name: str) -> str:
        key = loose(name)
        if key not in self._exact:
            self._exact[key] = self._rough.get(_rough(key), name)
        return self._exact[key]


class _Names:
    def __init__(self, known: dict[str, tuple[str, ...]]) -> None:
        self._factor = _Known(known)
        self._values = {factor: _Known(values) for factor, values in known.items()}

    def matched(self, setup: Setup) -> dict[str, str]:
        own = {self._factor(factor): value for factor, value in setup.items()}
        self._values |= {factor: _Known(()) for factor in own.keys() - self._values.keys()}
        return {factor: self._values[factor](value) for factor, value in own.items()}


def _rough(key: str) -> str:
    """Without what typing and spreadsheets change: dark-wood for dark wood, a last full stop, or 1,50 for 1.5."""
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d*|,\d\d?)?(e[+-]\d\d)?", key):
        return str(float(key.replace(",", ".")))
    return re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])|\.$", "", key)
