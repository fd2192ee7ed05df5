"""What a strategy is asked for, and how a plan is cut to its budgets."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from stairwise.design.coverage import Coverage
from stairwise.design.factors import Factor, FactorSpace, Setup
from stairwise.design.plan import MAX_SETUPS, changed, minutes, nominal_changes

ROUNDING = 1e-6
"""Minutes by which a sum such as 0.1 + 0.2 may pass its budget."""


@dataclass(frozen=True)
class Request:
    """
    Attributes:
        demos: the most demonstrations.
        changes: the most nominal changes.
        minutes: the most time, for changes and for demonstrations of `demo_minutes` each.
        have: what is recorded already, within `space`.
        factor: the one factor that the strategy is about.
        free: the factors that will change with every demonstration, and that the strategy may leave alone.
        physical: whether pairs matter only between physical factors.
    """

    space: FactorSpace
    strategy: str
    demos: int
    changes: int | None
    minutes: float | None
    demo_minutes: float
    have: Coverage
    seed: int
    factor: Factor
    free: tuple[Factor, ...]
    physical: bool

    @property
    def staged(self) -> list[Factor]:
        """The factors that stay put from one demonstration to the next."""
        return [factor for factor in self.space.factors if factor not in self.free]

    @property
    def start(self) -> Setup:
        """The allowed setup nearest to how the scene was left, or to the base."""
        return self.space.nearest(self.have.last)

    def lacks(self, name: str, value: str) -> bool:
        return not self.have.values[name][value] and self.space.possible({name: value})

    def lacks_free_value(self) -> bool:
        return any(self.lacks(factor.name, value) for factor in self.free for value in factor.values)

    def values_in_turn(self) -> list[tuple[str, str]]:
        """The lacking values, going round the factors. Under a budget of time, each factor gets an equal share."""
        turns = []
        for factor in self.staged:
            pace = 1 if self.minutes is None else self.space.costs[factor.name] + self.demo_minutes
            values = [value for value in factor.values if self.lacks(factor.name, value)]
            turns += [(turn * pace, factor.name, value) for turn, value in enumerate(values)]
        return [(name, value) for _, name, value in sorted(turns, key=lambda turn: turn[0])]

    def change_minutes(self, setups: Sequence[Setup]) -> float:
        return minutes(changed(self.space, setups, self.have.last))

    def nominal_changes(self, setups: Sequence[Setup]) -> int:
        return nominal_changes(self.space, self.strategy, changed(self.space, setups, self.have.last), self.have.last)

    def fits(self, setups: Sequence[Setup]) -> bool:
        """Whether the budgets allow these setups, with one demonstration in each."""
        recording = self.demo_minutes * len(setups)
        return (
            len(setups) <= self.demos
            and (self.changes is None or self.nominal_changes(setups) <= self.changes)
            and (self.minutes is None or self.change_minutes(setups) + recording <= self.minutes + ROUNDING)
        )

    def cut(self, setups: Iterable[Setup], arrange: Callable[[list[Setup]], list[Setup]] = list) -> list[Setup]:
        """As many of the first setups as fit once arranged, and at least one. A scene is used only once."""
        most = min(self.demos, MAX_SETUPS + 1, MAX_SETUPS + 1 if self.changes is None else self.changes + 1)
        scenes = list(islice(self._distinct(setups), most))
        if not scenes or self.fits(whole := arrange(scenes)):
            return scenes and whole
        count = bisect_left(range(1, len(scenes)), True, key=lambda count: not self.fits(arrange(scenes[:count])))
        return arrange(scenes[: max(count, 1)])

    def _distinct(self, setups: Iterable[Setup]) -> Iterator[Setup]:
        names, seen = [factor.name for factor in self.staged], set()
        for setup in setups:
            if (scene := tuple(setup[name] for name in names)) not in seen:
                seen.add(scene)
                yield setup
