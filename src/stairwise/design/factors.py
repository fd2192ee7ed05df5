"""Factors: the ways in which a scene can vary."""

import math
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from stairwise.errors import InputError, listing

Setup = Mapping[str, str]
"""One value for each factor, by the factor's name."""

MAX_FACTORS = 64
MAX_VALUES = 1000
MAX_NAME = 200

TRIAL_COLUMN = re.compile(r"policy|success|trial|seconds|notes|stage_\d+", re.IGNORECASE)
"""Columns with a meaning of their own in a trials table, where every other column is a factor."""


def loose(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spacing and Unicode form."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Factor:
    """One way in which the scene varies. The first value is the base.

    Attributes:
        minutes: how long one change takes, if known.
        physical: whether the factor changes the motion that the task needs, and not only the view.
    """

    name: str
    values: tuple[str, ...]
    minutes: float | None = None
    physical: bool = False

    def __post_init__(self) -> None:
        check_names([self.name], "factor name", 1)
        check_names(self.values, f"value of {self.name}", MAX_VALUES)
        if TRIAL_COLUMN.fullmatch(loose(self.name)):
            raise InputError(f"{self.name!r} is a column of trials files. Give the factor another name.")
        if self.minutes is not None and not 0 <= self.minutes < math.inf:
            raise InputError(f"{self.name} takes {self.minutes} minutes. Give a number from 0 up.")


@dataclass(frozen=True)
class FactorSpace:
    """A task and the factors over which its policy should generalise."""

    task: str
    factors: tuple[Factor, ...]

    def __post_init__(self) -> None:
        check_names(self.names, "factor", MAX_FACTORS)

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @property
    def sizes(self) -> list[int]:
        return [len(factor.values) for factor in self.factors]

    @property
    def combinations(self) -> int:
        return math.prod(self.sizes)

    def setup(self, indices: Iterable[int]) -> Setup:
        """The setup with the value at each factor's index."""
        return {factor.name: factor.values[i] for factor, i in zip(self.factors, indices, strict=True)}

    def sample(self, count: int, seed: int | str) -> list[Setup]:
        """Uniformly random setups. None repeats until every combination has come up."""
        rng, sizes, combinations = random.Random(seed), self.sizes, self.combinations
        setups: list[Setup] = []
        drawn: set[tuple[int, ...]] = set()
        while len(setups) < count:
            indices = tuple(rng.randrange(size) for size in sizes)
            if indices not in drawn:
                drawn.add(indices)
                setups.append(self.setup(indices))
            if len(drawn) == combinations:
                drawn.clear()
        return setups

    def check(self, setup: Setup) -> None:
        """Refuse a setup that is not one listed value for each factor."""
        if set(setup) != set(self.names):
            raise InputError(f"it sets {listing(setup)}, but the factors are {listing(self.names)}.")
        for factor in self.factors:
            if setup[factor.name] not in factor.values:
                raise InputError(
                    f"{setup[factor.name]!r} is not a value of {factor.name}. Use: {listing(factor.values)}."
                )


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
