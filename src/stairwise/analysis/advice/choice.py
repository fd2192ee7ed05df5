"""Which values and pairs are worth recording, the best for their cost first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

from stairwise.analysis.advice.diagnosis import Diagnosis
from stairwise.analysis.advice.evidence import Evidence, has
from stairwise.analysis.advice.model import Model
from stairwise.design import FactorSpace, Setup

MOST_WISHES = 200
_LEAST_GAIN = 0.003
_LEAST_BESIDE_BEST = 0.08
_HALVING_DEMOS = 10
"""Once a value has this many demonstrations, more are taken to remove only half of its harm."""
_SHORT = 0.75
"""Of an even share of its factor's demonstrations, under which a value is among the least shown."""
_FREE = 0.05
"""What a change that takes no time is charged, so that gains can be set against it."""


@dataclass(frozen=True)
class Wish:
    """A value or pair to record.

    Attributes:
        gain: in the rate of success over all setups, if recording it removes as much harm as expected.
        ground: "gain" if it was chosen for that, "company" if it varies what a weak value is seen beside, and "even"
            if it is among the least shown.
    """

    part: Setup
    gain: float
    ground: Literal["gain", "company", "even"]


class Chooser:
    def __init__(self, evidence: Evidence, model: Model, diagnosis: Diagnosis, space: FactorSpace, timed: bool) -> None:
        """With `timed`, gains are set against minutes, and otherwise against changes."""
        self._evidence, self._model, self._diagnosis, self._space = evidence, model, diagnosis, space
        self._shares = {f.name: {v: model.term({f.name: v}).share for v in f.values} for f in space.factors}
        self._total = max(sum(step.demos for step in evidence.shown), 1)
        self._costs = {f.name: _FREE if f.free else space.costs[f.name] if timed else 1 for f in space.factors}

    def targeted(self) -> list[Wish]:
        """What is found weak and curable, and whatever else is expected to gain enough to be worth a change."""
        found = [weakness.part for weakness in self._diagnosis.weaknesses if weakness.cause != "shown"]
        wishes = self._by_gain()
        least = max(_LEAST_GAIN, _LEAST_BESIDE_BEST * max((wish.gain for wish in wishes), default=0))
        # A policy that nearly always fails gains few points from any one change, so go by shares of its rate too.
        least = min(least, self._rate() / 50)
        return [wish for wish in wishes if wish.gain >= least or wish.part in found]

    def company(self, part: Setup, setups: list[Setup]) -> list[Wish]:
        """A value beside one more value of each other factor than `setups` give it. The quick factors come first."""
        ((name, value),) = part.items()
        wishes = []
        staged = [factor.name for factor in self._space.factors if factor.name != name and not factor.free]
        for other in sorted(staged, key=self._costs.__getitem__):
            pairs = ({name: value, other: own} for own in self._shares[other])
            if new := [pair for pair in pairs if self._is_open(pair) and not any(has(s, pair) for s in setups)]:
                wishes.append(Wish(min(new, key=self._familiarity), 0, "company"))
        return wishes

    def even(self) -> list[Wish]:
        """The values with well under an even share of their factor's demonstrations, then the pairs never shown.

        The least shown come first, and the expected gain settles ties. If there is neither, it is every value.
        """
        values = [part for part in self._values() if self._is_open(part)] or list(self._values())
        values.sort(key=lambda part: (self._filled(part), -self._worth(part)))
        short = [part for part in values if self._filled(part) < _SHORT]
        pairs = sorted((p for p in self._new_pairs() if self._is_open(p)), key=lambda part: -self._worth(part))
        return [Wish(part, 0, "even") for part in (short or pairs or values)[:MOST_WISHES]]

    def _by_gain(self) -> list[Wish]:
        """Greedily: curing one of a factor's values makes the other factors' values worth more."""
        pairs = [part for part in self._model.parts if len(part) == 2 and self._model.term(part).weak > 0.5]
        if any(gap.factor is None for gap in self._diagnosis.gaps):
            pairs += [part for part in self._new_pairs() if part not in pairs]
        pairs += [w.part for w in self._diagnosis.weaknesses if len(w.part) == 2 and w.part not in pairs]
        left = sorted(filter(self._is_open, [*self._values(), *pairs]), key=lambda part: -self._worth(part))
        harms = [(part, self._curable(part)) for part in left[:MOST_WISHES]]
        shares, wishes = {factor: dict(own) for factor, own in self._shares.items()}, []
        rate = self._rate()
        while harms:
            sums = {factor: sum(own.values()) for factor, own in shares.items()}
            rises = [harm * _reach(part, shares, sums) for part, harm in harms]
            best = max(range(len(harms)), key=lambda n: rises[n] / self._cost(harms[n][0]))
            part, harm = harms.pop(best)
            wishes.append(Wish(part, rate * rises[best], "gain"))
            rate *= 1 + rises[best]
            if len(part) == 1:
                ((factor, value),) = part.items()
                shares[factor][value] += harm
        return wishes

    def _rate(self) -> float:
        """Over all setups, by the values' terms."""
        return self._model.base * math.prod(sum(own.values()) / len(own) for own in self._shares.values())

    def _curable(self, part: Setup) -> float:
        """How far recording it is expected to raise its term."""
        cause = next((w.cause for w in self._diagnosis.weaknesses if w.part == part), None)
        cure = 1 / (1 + (self._evidence.demos(part) or 0) / _HALVING_DEMOS)
        return (1 - self._model.term(part).share) * {None: cure, "unsure": max(cure, 0.5)}.get(cause, 1)

    def _worth(self, part: Setup) -> float:
        cells = math.prod(len(self._shares[factor]) for factor in part)
        return self._curable(part) / cells / self._cost(part)

    def _cost(self, part: Setup) -> float:
        return sum(self._costs[factor] for factor in part)

    def _familiarity(self, pair: Setup) -> tuple[int, int]:
        """Demonstrations of a pair, and then of its second value."""
        return self._evidence.demos(pair) or 0, self._evidence.demos(dict([*pair.items()][1:])) or 0

    def _filled(self, part: Setup) -> float:
        """A value's demonstrations, where 1 is an even share."""
        (factor,) = part
        return (self._evidence.demos(part) or 0) * len(self._shares[factor]) / self._total

    def _is_open(self, part: Setup) -> bool:
        """Whether it can be recorded, and is not what the policy fails on in spite of its demonstrations."""
        futile = any(w.cause == "shown" and has(part, w.part) for w in self._diagnosis.weaknesses)
        return not futile and not self._space.unknown(part) and self._space.possible(part)

    def _values(self) -> Iterator[Setup]:
        varied = [factor for factor in self._space.factors if len(factor.values) > 1] or self._space.factors[:1]
        return ({factor.name: value} for factor in varied for value in factor.values)

    def _new_pairs(self) -> Iterator[Setup]:
        """Of values that were each shown, in factors that were tried."""
        shown, tried = self._evidence.coverage, self._evidence.tried.values
        for first, second in shown.factor_pairs():
            if first in tried and second in tried and len(shown.values[first]) * len(shown.values[second]) <= 1600:
                pairs = ({first: a, second: b} for a, b in product(shown.values[first], shown.values[second]))
                yield from (pair for pair in pairs if not self._evidence.demos(pair))


def _reach(part: Setup, shares: dict[str, dict[str, float]], sums: dict[str, float]) -> float:
    """The share by which the overall rate rises for each unit that this term rises."""
    return math.prod((shares[f][v] if len(part) == 2 else 1) / sums[f] for f, v in part.items())
