"""Factors: the ways in which a scene can vary."""

import math
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from stairwise.design.rules import Rules
from stairwise.errors import InputError, listing

Setup = Mapping[str, str]
"""One value for each factor, by the factor's name."""

MAX_FACTORS = 64
MAX_VALUES = 1000
MAX_NAME = 200
MAX_FORBIDDEN = 1000

_DRAWS = 100

TRIAL_COLUMN = re.compile(r"policy|success|trial|seconds|notes|stage_\d+", re.IGNORECASE)
"""Columns with a meaning of their own in a trials table, where every other column is a factor."""


def loose(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spacing and Unicode form."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Factor:
    """One way in which the scene varies. The first value is the base.

    Attributes:
        minutes: how long one change takes, if known. At 0 the factor is free, and changes with every demonstration.
        physical: whether the factor changes the motion that the task needs, and not only the view.
        groups: the group of each value, such as an object's shape, if the values have groups.
    """

    name: str
    values: tuple[str, ...]
    minutes: float | None = None
    physical: bool = False
    groups: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_names([self.name], "factor name", 1)
        check_names(self.values, f"value of {self.name}", MAX_VALUES)
        if TRIAL_COLUMN.fullmatch(loose(self.name)):
            raise InputError(f"{self.name!r} is a column of trials files. Give the factor another name.")
        if self.minutes is not None and not 0 <= self.minutes < math.inf:
            raise InputError(f"{self.name} takes {self.minutes} minutes. Give a number from 0 up.")
        if self.groups:
            check_names(dict.fromkeys(self.groups), f"group of {self.name}", MAX_VALUES)
            if len(self.groups) != len(self.values):
                raise InputError(f"Give each value of {self.name} one group, or give none of them any.")

    @property
    def free(self) -> bool:
        return self.minutes == 0


@dataclass(frozen=True)
class FactorSpace:
    """A task and the factors over which its policy should generalise.

    Attributes:
        forbidden: combinations that no setup may contain, each a value for some of the factors.
    """

    task: str
    factors: tuple[Factor, ...]
    forbidden: tuple[Setup, ...] = field(default=(), hash=False)

    def __post_init__(self) -> None:
        check_names(self.names, "factor", MAX_FACTORS)
        if len(self.forbidden) > MAX_FORBIDDEN:
            raise InputError(f"Over {MAX_FORBIDDEN:,} combinations are forbidden. Remove some values instead.")
        for rule in self.forbidden:
            if not rule:
                raise InputError("A forbidden combination is empty. Name the values that never go together.")
            if fault := self.unknown(rule):
                raise InputError(f"Forbidden combination {spell(rule)}: {fault}")
        if not self.possible({}):
            culprits = listing(map(spell, self.rules.culprits()))
            raise InputError(f"Every setup contains one of these forbidden combinations: {culprits}. Remove one.")

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.values, self.forbidden)

    @cached_property
    def values(self) -> dict[str, tuple[str, ...]]:
        return {factor.name: factor.values for factor in self.factors}

    @cached_property
    def costs(self) -> dict[str, float]:
        """What a change of each factor weighs: its minutes, or else one minute, or less if some other factor does."""
        unstated = min([1, *(factor.minutes for factor in self.factors if factor.minutes)])
        return {factor.name: unstated if factor.minutes is None else factor.minutes for factor in self.factors}

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @property
    def sizes(self) -> list[int]:
        return [len(factor.values) for factor in self.factors]

    @property
    def combinations(self) -> int:
        """Forbidden ones included."""
        return math.prod(self.sizes)

    def setup(self, indices: Iterable[int]) -> Setup:
        """The setup with the value at each factor's index."""
        return {factor.name: factor.values[i] for factor, i in zip(self.factors, indices, strict=True)}

    def allows(self, setup: Setup) -> bool:
        """Whether a setup, or part of one, contains no forbidden combination."""
        return self.rules.broken(setup) is None

    def possible(self, part: Setup) -> bool:
        """Whether some allowed setup contains these values. They may be allowed, yet leave another factor no value."""
        return self.rules.possible(part)

    def nearest(self, setup: Setup, keep: Setup | None = None) -> Setup:
        """An allowed setup with the values `keep`, which must be possible, and otherwise close to `setup`.

        Slow factors are the last to move. A factor that `setup` leaves out is at its base if it can be.
        """
        keep = keep or {}
        wish = {name: keep.get(name, setup.get(name, values[0])) for name, values in self.values.items()}
        if self.allows(wish):
            return wish
        slowest_first = sorted(wish, key=lambda name: -self.costs[name])
        choices = {name: sorted(self.values[name], key=wish[name].__ne__) for name in slowest_first}
        return next(self.rules.completions(keep, choices))

    def setups(self) -> Iterator[Setup]:
        """Every allowed setup."""
        return self.rules.completions({}, self.values)

    def sample(self, count: int, seed: int | str) -> list[Setup]:
        """Uniformly random allowed setups. None repeats until each has come up."""
        return list(islice(self.draws(seed), max(count, 0)))

    def draws(self, seed: int | str) -> Iterator[Setup]:
        """The setups of `sample`, without end.

        Where hardly any setup is allowed, they are found by a random search, which is not quite uniform.
        """
        rng, sizes, combinations = random.Random(seed), self.sizes, self.combinations
        drawn: set[tuple[str, ...]] = set()
        misses = 0
        while True:
            setup = self.setup([rng.randrange(size) for size in sizes])
            if self.forbidden and misses >= _DRAWS:
                shuffled = {f.name: rng.sample(f.values, len(f.values)) for f in rng.sample(self.factors, len(sizes))}
                found = self.rules.completions({}, shuffled)
                if not (setup := next((one for one in found if tuple(one.values()) not in drawn), {})):
                    drawn.clear()
            misses += 1
            if setup and tuple(setup.values()) not in drawn and self.allows(setup):
                drawn.add(tuple(setup.values()))
                misses = 0
                yield setup
            if len(drawn) == combinations:
                drawn.clear()

    def unknown(self, part: Setup) -> str:
        """What is wrong with the first factor or value that is not listed. Empty if all are."""
        for name, value in part.items():
            if name not in self.values:
                return f"{name!r} is not a factor. Use: {listing(self.names)}."
            if value not in self.values[name]:
                return f"{value!r} is not a value of {name}. Use: {listing(self.values[name])}."
        return ""

    def check(self, setups: Iterable[Setup], what: str) -> None:
        """Refuse the first setup that is not one allowed value for each factor, calling it `what` and a number."""
        for number, setup in enumerate(setups, 1):
            if setup.keys() != self.values.keys():
                fault = f"it sets {listing(setup)}, but the factors are {listing(self.names)}."
            elif rule := self.rules.broken(setup):
                fault = f"{spell(rule)} is forbidden. Change one of those values."
            else:
                fault = self.unknown(setup)
            if fault:
                raise InputError(f"{what} {number}: {fault}")


def spell(part: Setup) -> str:
    """Some values as they are typed in a file."""
    return "{" + ", ".join(f"{name}: {value}" for name, value in part.items()) + "}"


def check_names(names: Iterable[str], what: str, most: int) -> None:
    names = list(names)
    if not 1 <= len(names) <= most:
        raise InputError(f"There must be at least one {what}, and at most {most:,}; found {len(names):,}.")
    counts = Counter(map(loose, names))
    for name in names:
        if not name.strip() or len(name) > MAX_NAME or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", name):
            raise InputError(f"Each {what} must be one line of 1 to {MAX_NAME} characters: {name[:40]!r}.")
        if counts[loose(name)] > 1:
            raise InputError(f"{name!r} is listed twice as a {what}. Remove or rename one.")
