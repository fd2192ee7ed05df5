"""Turning wishes into a walk that fits the budgets, and sharing out the demonstrations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np

from stairwise.analysis.advice.choice import Wish
from stairwise.analysis.advice.evidence import has
from stairwise.design import FactorSpace, Setup
from stairwise.design.walks import walk_through

DEMOS_A_WISH = 10
"""With no other budget, each thing to record should have this many demonstrations to be worth its change."""
_SKIPS = 6
"""How many wishes that do not fit are passed over in search of a cheaper one."""
_EVENLY = 0.4


@dataclass(frozen=True)
class Budget:
    """
    Attributes:
        start: how the scene stands. Without it, the first setup costs a change of every factor.
    """

    space: FactorSpace
    demos: int
    changes: int | None
    minutes: float | None
    start: Setup | None
    seed: int

    def walk(self, wishes: Sequence[Wish]) -> list[Setup]:
        """As a Stair, which shows more pairs for its changes, unless another walk is cheaper."""
        cheapest = self._cheapest(wishes)
        setups = [] if self.start else cheapest[:1]
        here = self.space.nearest(self.start or cheapest[0])
        for part in sorted(_in_turn(wishes), key=lambda part: not has(here, part)):
            if not any(has(setup, part) for setup in setups):
                setups.append(here := self.space.nearest(here, part))
        return setups if np.less_equal(self.effort(setups), self.effort(cheapest)).all() else cheapest

    def effort(self, setups: Sequence[Setup]) -> tuple[int, float]:
        """Changes, and the minutes of those that state a time."""
        steps = pairwise([self.start or {}, *setups])
        changed = [f for before, after in steps for f in self.space.factors if before.get(f.name) != after[f.name]]
        return len(changed), round(sum(factor.minutes or 0 for factor in changed), 9)

    def affordable(self, wishes: Sequence[Wish]) -> list[Wish]:
        """As many of the first wishes as fit, and then any cheaper ones that still do."""
        low, high = 0, len(wishes)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self._fits(wishes[:middle]) else (low, middle - 1)
        chosen = list(wishes[:low])
        # Each set of factors gets one try, since its other wishes cost about the same.
        others = {frozenset(wish.part): None for wish in wishes[low:]}
        for factors in list(others)[:_SKIPS]:
            for wish in (wish for wish in wishes[low:] if wish.part.keys() == factors):
                if wish is wishes[low] or not self._fits([*chosen, wish]):
                    break
                chosen.append(wish)
        return chosen

    def with_company(self, setups: list[Setup], wishes: Sequence[Wish], wish: Wish) -> list[Setup] | None:
        """One more setup, in which the pair's second value joins its first, and then stays. None if it does not fit."""
        (name, value), (other, joining) = wish.part.items()
        last = max(n for n, setup in enumerate(setups) if setup[name] == value)
        staying = list(takewhile(lambda setup: setup[other] == setups[last][other], setups[last:]))
        changed = [{**setup, other: joining} for setup in staying]
        longer = [*setups[: last + 1], *changed, *setups[last + len(staying) :]]
        sound = all(map(self.space.allows, changed)) and all(any(has(s, w.part) for s in longer) for w in wishes)
        distinct = all(before != after for before, after in pairwise(longer))
        return longer if sound and distinct and len(wishes) < self._most and self._within(longer) else None

    @property
    def _unlimited(self) -> bool:
        return self.changes is None and self.minutes is None

    @property
    def _most(self) -> int:
        return max(self.demos // DEMOS_A_WISH, min(self.demos, 3)) if self._unlimited else self.demos

    def _cheapest(self, wishes: Sequence[Wish]) -> list[Setup]:
        return walk_through(self.space, [wish.part for wish in wishes], self.start, self.seed)

    def _fits(self, wishes: Sequence[Wish]) -> bool:
        return len(wishes) <= self._most and (self._unlimited or self._within(self._cheapest(wishes)))

    def _within(self, setups: Sequence[Setup]) -> bool:
        changes, minutes = self.effort(setups)
        return (self.changes is None or changes <= self.changes) and (self.minutes is None or minutes <= self.minutes)


def _in_turn(wishes: Sequence[Wish]) -> list[Setup]:
    """Each factor's changes spread evenly through the walk, so that a value stays for as long as it can."""
    parts = [wish.part for wish in wishes]
    totals, places = Counter(next(iter(part)) for part in parts), []
    done: Counter[str] = Counter()
    for factor in (next(iter(part)) for part in parts):
        places.append(done[factor] / totals[factor])
        done[factor] += 1
    return [parts[n] for n in sorted(range(len(parts)), key=places.__getitem__)]


def shared_out(demos: int, setups: Sequence[Setup], wishes: Sequence[Wish]) -> list[int]:
    """Evenly if nothing has a gain. Otherwise most go so that each wish's total follows the root of its gain."""
    shares = np.full(len(setups), 1 / len(setups))
    if gaining := [wish for wish in wishes if wish.gain > 0]:
        shows = np.array([[has(setup, wish.part) for setup in setups] for wish in gaining], float)
        weights = np.sqrt([wish.gain for wish in gaining])
        # This converges on the shares with the largest sum of weight × log(demonstrations).
        for _ in range(10):
            shares *= (weights / weights.sum() / (shows @ shares)) @ shows
        shares = _EVENLY / len(setups) + (1 - _EVENLY) * shares
    ends = np.rint(np.cumsum(shares) * (demos - len(setups))).astype(int)
    return (1 + np.diff(ends, prepend=0)).tolist()
