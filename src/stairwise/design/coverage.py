"""Which values, and which pairs of values, a set of demonstrations shows."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from stairwise.design.factors import FactorSpace, Setup, loose
from stairwise.design.plan import Step


class Coverage:
    """Demonstration counts by value and by pair of values.

    Attributes:
        steps: each distinct setup with its number of demonstrations.
        values: each factor's values with their counts. Values of `space` that are never shown count 0.
        last: the setup of the last step, which is how the scene was left.
    """

    def __init__(self, steps: Iterable[Step], space: FactorSpace | None = None) -> None:
        self._space = space
        self.last: Setup = {}
        self._setups: Counter[frozenset[tuple[str, str]]] = Counter()
        self.values: dict[str, dict[str, int]] = {
            factor.name: dict.fromkeys(factor.values, 0) for factor in (space.factors if space else ())
        }
        first: dict[object, Setup] = {}
        for step in steps:
            self.last, key = step.values, frozenset(step.values.items())
            self._setups[key] += step.demos
            first.setdefault(key, step.values)
            for factor, value in step.values.items():
                counts = self.values.setdefault(factor, {})
                counts[value] = counts.get(value, 0) + step.demos
        self.steps = [Step(first[key], demos) for key, demos in self._setups.items()]

    @classmethod
    def of_setups(cls, setups: Iterable[Setup]) -> "Coverage":
        """The coverage of one demonstration in each of `setups`."""
        return cls(Step(setup, 1) for setup in setups if setup)

    def within(self, space: FactorSpace) -> "Coverage":
        """What this shows of `space`, in its spelling. Other factors and values are left out."""
        listed = {(loose(f.name), loose(value)): (f.name, value) for f in space.factors for value in f.values}

        def known(setup: Setup) -> Setup:
            items = ((loose(name), loose(value)) for name, value in setup.items())
            return dict(listed[item] for item in items if item in listed)

        inside = Coverage((Step(known(step.values), step.demos) for step in self.steps), space)
        inside.last = known(self.last)
        return inside

    def factor_pairs(self) -> list[tuple[str, str]]:
        return list(combinations(self.values, 2))

    def pair(self, first: str, second: str) -> Counter[tuple[str, str]]:
        """Demonstrations for each pair of two factors' values that appear together."""
        counts: Counter[tuple[str, str]] = Counter()
        for step in self.steps:
            if first in step.values and second in step.values:
                counts[step.values[first], step.values[second]] += step.demos
        return counts

    def pairs_shown(self) -> tuple[int, int]:
        """How many pairs of values appear together, and how many could."""
        pairs, space = self.factor_pairs(), self._space
        shown = sum(self.possible({a: x, b: y}) for a, b in pairs for x, y in self.pair(a, b))
        possible = sum(len(self.values[a]) * len(self.values[b]) for a, b in pairs)
        if space and space.forbidden:
            for a, b in combinations(space.values, 2):
                possible -= len(space.values[a]) * len(space.values[b]) - space.rules.possible_pairs(a, b)
        return shown, possible

    def missing_values(self) -> list[str]:
        """Those that could be shown, and are not."""
        unseen = ((factor, value) for factor, counts in self.values.items() for value, n in counts.items() if not n)
        return [f"{factor}={value}" for factor, value in unseen if self.possible({factor: value})]

    def shows_values(self, setup: Setup) -> bool:
        """Whether each of the setup's values was demonstrated, in any company."""
        return all(self.values.get(factor, {}).get(value) for factor, value in setup.items())

    def shows_setup(self, setup: Setup) -> bool:
        """Whether the setup's values were demonstrated all together."""
        wanted = frozenset(setup.items())
        return wanted in self._setups or (
            len(wanted) < len(self.values) and any(wanted <= shown for shown in self._setups)
        )

    def possible(self, part: Setup) -> bool:
        """Whether the forbidden combinations leave some setup with these values."""
        return not (self._space and self._space.forbidden) or self._space.possible(part)
