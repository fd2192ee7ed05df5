"""Free factors: giving each demonstration of a scene its own values of them."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, groupby, product

from stairwise.design.factors import Factor, Setup
from stairwise.design.plan import Step
from stairwise.design.request import Request

_CANDIDATES = 32


def varied(request: Request, scenes: Iterable[Step]) -> Iterator[Step]:
    """A step for each demonstration, in which each free factor has a new value if it can.

    Values that make new pairs come first. After that a factor goes round its values, which keeps the checklist short.
    """
    chooser = _Chooser(request)
    for scene in scenes:
        chooser.used.clear()
        staged = {factor.name: scene.values[factor.name] for factor in request.staged}
        yield from (Step(chooser.next(staged), 1) for _ in range(scene.demos))


def dealt(request: Request, steps: Iterable[Step]) -> Iterator[Step]:
    """The same demonstrations, going round the setups that differ only in free factors."""
    names = [factor.name for factor in request.staged]
    for _, run in groupby(steps, lambda step: [step.values[name] for name in names]):
        scene = list(run)
        for turn in range(max(step.demos for step in scene)):
            yield from (Step(step.values, 1) for step in scene if turn < step.demos)


class _Chooser:
    """
    Attributes:
        used: when each free value was last used in the present scene.
    """

    def __init__(self, request: Request) -> None:
        self._space, self._free, self._last, self._time = request.space, request.free, request.have.last, 0
        self.used: dict[tuple[str, str], int] = {}
        self._demos: Counter[tuple[str, str]] = Counter()
        self._met: dict[tuple[str, str, str], set[str]] = defaultdict(set)
        for step in request.have.steps:
            self._note(step.values, step.demos)
        # A pair that cannot occur is not one to wait for.
        for first, second in combinations(self._free, 2) if self._space.forbidden else ():
            for a, b in product(first.values, second.values):
                if not self._space.possible({first.name: a, second.name: b}):
                    self._met[first.name, a, second.name].add(b)

    def next(self, staged: Setup) -> Setup:
        setup = dict(staged)
        for number, factor in enumerate(self._free):
            setup[factor.name] = self._choose(factor, setup, self._free[number + 1 :])
            self.used[factor.name, setup[factor.name]] = self._time
        self._note(setup, 1)
        self._last, self._time = {name: setup[name] for name in self._space.names}, self._time + 1
        return self._last

    def _choose(self, factor: Factor, setup: Setup, later: Sequence[Factor]) -> str:
        name, space = factor.name, self._space

        def wear(value: str) -> tuple[int, int]:
            return self.used.get((name, value), -1), self._demos[name, value]

        def merit(value: str) -> tuple[bool, int]:
            new = [other for other in setup if setup[other] not in self._met[name, value, other]]
            hoped = sum(len(self._met[name, value, f.name] | {self._last.get(f.name)}) < len(f.values) for f in later)
            # Two factors of two values that both changed every time would never show half of their pairs.
            excused = len(factor.values) == 2 and any(f.name in new and len(f.values) == 2 for f in self._free)
            return value != self._last.get(name) or excused, len(new) + hoped

        allowed = (value for value in factor.values if not space.forbidden or space.possible({**setup, name: value}))
        return max(heapq.nsmallest(_CANDIDATES, allowed, key=wear), key=merit)

    def _note(self, setup: Setup, demos: int) -> None:
        for name in (factor.name for factor in self._free if factor.name in setup):
            self._demos[name, setup[name]] += demos
            for other, value in setup.items():
                self._met[name, setup[name], other].add(value)
