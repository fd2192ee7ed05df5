"""Forbidden combinations of values, and what they leave possible."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from stairwise.errors import InputError

Values = Mapping[str, str]
"""A value for some of the factors, or for all."""

_MOST_WORK = 300_000


class Rules:
    """Answers questions about forbidden combinations without listing the setups, of which there may be trillions."""

    def __init__(self, values: Mapping[str, Sequence[str]], forbidden: Sequence[Values]) -> None:
        self._values, self._forbidden = values, forbidden
        self._naming: dict[tuple[str, str], list[Values]] = defaultdict(list)
        for rule in forbidden:
            for item in rule.items():
                self._naming[item].append(rule)
        # Any other factor has a value that no rule names, which gets it out of all of them.
        self._tight = {name for name in values if all((name, value) in self._naming for value in values[name])}
        self._known: dict[frozenset[tuple[str, str]], bool] = {}
        self._work = 0

    def broken(self, setup: Values) -> Values | None:
        """A forbidden combination that the setup contains."""
        rules = (rule for item in setup.items() for rule in self._naming.get(item, ()))
        return next((rule for rule in rules if rule.items() <= setup.items()), None)

    def possible(self, part: Values) -> bool:
        """Whether some allowed setup contains these values."""
        if self._tight <= part.keys():
            return self.broken(part) is None
        # Values that no rule names are all alike.
        key = frozenset((name, value if (name, value) in self._naming else "") for name, value in part.items())
        if key not in self._known:
            self._work = 0
            self._known[key] = self._solvable(_given(self._forbidden, part))
        return self._known[key]

    def possible_pairs(self, first: str, second: str) -> int:
        """How many pairs of two factors' values some allowed setup contains."""
        ones, others = (
            Counter(value if (name, value) in self._naming else "" for value in self._values[name])
            for name in (first, second)
        )
        return sum(ones[a] * others[b] for a in ones for b in others if self.possible({first: a, second: b}))

    def completions(self, part: Values, choices: Mapping[str, Sequence[str]]) -> Iterator[Values]:
        """Each allowed setup that contains `part`, by order of preference. The first factors get their way first."""
        if not self.possible(part):
            return
        name = next((name for name in choices if name not in part), None)
        if name is None:
            yield {name: part[name] for name in self._values}
            return
        for value in choices[name]:
            yield from self.completions({**part, name: value}, choices)

    def culprits(self) -> list[Values]:
        """Of rules that leave no setup, some that suffice and of which none can be spared."""
        kept = list(self._forbidden)
        for rule in self._forbidden:
            others = [other for other in kept if other is not rule]
            self._work = 0
            if not self._solvable(others):
                kept = others
        return kept

    def _solvable(self, rules: list[Values]) -> bool:
        self._work += len(rules)
        if self._work > _MOST_WORK:
            raise InputError("The forbidden combinations are too tangled to work through. Remove some of them.")
        if not all(rules):
            return False
        named: dict[str, set[str]] = defaultdict(set)
        banned: dict[str, set[str]] = defaultdict(set)
        for rule in rules:
            for name, value in rule.items():
                named[name].add(value)
                if len(rule) == 1:
                    banned[name].add(value)
        if loose := {name for name in named if len(named[name]) < len(self._values[name])}:
            return self._solvable([rule for rule in rules if loose.isdisjoint(rule)])
        if not rules:
            return True
        name = min(named, key=lambda name: len(self._values[name]) - len(banned[name]))
        values = (value for value in self._values[name] if value not in banned[name])
        return any(self._solvable(_given(rules, {name: value})) for value in values)


def _given(rules: Sequence[Values], part: Values) -> list[Values]:
    """What is left of the rules once `part` is settled. An empty rule is a broken one."""
    return [
        {name: value for name, value in rule.items() if name not in part}
        for rule in rules
        if all(part.get(name, value) == value for name, value in rule.items())
    ]
