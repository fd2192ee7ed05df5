"""Turning wishes into a walk that fits the budgets, and sharing out the demonstrations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, cycle, pairwise, takewhile

import numpy as np

from stairwise.analysis.advice.choice import Wish
from stairwise.analysis.advice.evidence import has
from stairwise.design import FactorSpace, Setup, Step
from stairwise.design.plan import MAX_SETUPS, changed, minutes, nominal_changes
from stairwise.design.walks import walk_through

STRATEGY = "advice"
DEMOS_A_WISH = 10
"""With no other budget, each thing to record should have this many demonstrations to be worth its change."""
_SKIPS = 6
"""How many wishes that do not fit are passed over in search of a cheaper one."""
_EVENLY = 0.4


@dataclass(frozen=True)
class Budget:
    """
    Attributes:
        start: how the scene stands, as far as that is known. Each other factor costs a change.
    """

    space: FactorSpace
    demos: int
    changes: int | None
    minutes: float | None
    start: Setup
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
        """Nominal changes, which leave out those of free factors, and minutes."""
        moves = changed(self.space, setups, self.start)
        return nominal_changes(self.space, STRATEGY, moves, self.start), round(minutes(moves), 6)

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
        joined = [{**setup, other: joining} for setup in staying]
        longer = [*setups[: last + 1], *joined, *setups[last + len(staying) :]]
        sound = all(map(self.space.allows, joined)) and all(any(has(s, w.part) for s in longer) for w in wishes)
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
        changes, time = self.effort(setups)
        return (self.changes is None or changes <= self.changes) and (self.minutes is None or time <= self.minutes)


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


def with_free_factors(space: FactorSpace, steps: list[Step], wishes: Sequence[Wish]) -> list[Step]:
    """A step for each demonstration, if some factor is free. Every other one gets one of its wished-for values.

    A free factor stays put where it is half of a weak pair.
    """
    turns = {}
    for factor in (factor for factor in space.factors if factor.free and len(factor.values) > 1):
        gains = {wish.part[factor.name]: wish.gain for wish in wishes if list(wish.part) == [factor.name]}
        # A value comes up once for each quarter of the best gain that its own reaches into.
        best = max(gains.values(), default=0)
        wished = [value for n in range(4) for value, gain in gains.items() if gain >= best * n / 4]
        others = [value for value in factor.values if value not in wished]
        turns[factor.name] = chain.from_iterable(zip(*map(cycle, filter(None, (others, wished))), strict=False))
    if not turns or sum(step.demos for step in steps) > MAX_SETUPS:
        return steps
    dealt, pairs = [], [wish.part for wish in wishes if len(wish.part) > 1 and wish.ground == "gain"]
    for step in steps:
        held = {name for pair in pairs if has(step.values, pair) for name in pair}
        setups = [step.values]
        while len(setups) < step.demos:
            setup = setups[-1]
            for name in (name for name in turns if name not in held):
                moved = {**setup, name: next(turns[name])}
                setup = moved if space.allows(moved) else setup
            setups.append(setup)
        dealt += [Step(setup, 1, step.reason) for setup in setups]
    return dealt
