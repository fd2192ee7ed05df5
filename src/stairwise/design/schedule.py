"""A trial schedule: the starts to test in, and the order in which the policies meet each."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from pydantic import Field

from stairwise.design.coverage import Coverage
from stairwise.design.factors import Factor, FactorSpace, Setup, check_names
from stairwise.design.plan import Plan, Step
from stairwise.design.yaml_files import FactorsFile, Name, factors_text, read_design
from stairwise.errors import InputError, blaming, choose, listing
from stairwise.stored import Record
from stairwise.typed_yaml import dump_yaml, write_yaml

MAX_STARTS = 2000
MAX_POLICIES = 12
MAX_STAGES = 8
_MAX_CANDIDATES = 100_000


@dataclass(frozen=True)
class Start:
    """One arrangement of the scene, which every policy meets once, in this order."""

    values: Setup
    order: tuple[str, ...]


@dataclass(frozen=True)
class Schedule:
    """
    Attributes:
        stages: the steps of the task, in order. Reaching the last is success.
        seconds: how long an attempt may take, if there is a limit.
    """

    space: FactorSpace
    policies: tuple[str, ...]
    starts: tuple[Start, ...]
    stages: tuple[str, ...] = ()
    seconds: float | None = None

    def __post_init__(self) -> None:
        check_names(self.policies, "policy", MAX_POLICIES)
        if self.stages:
            check_names(self.stages, "stage", MAX_STAGES)
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise InputError(f"An attempt may take {self.seconds} seconds. Give a number above 0.")
        if not 1 <= len(self.starts) <= MAX_STARTS:
            raise InputError(f"A schedule holds 1 to {MAX_STARTS:,} starts, not {len(self.starts):,}.")
        self.space.check((start.values for start in self.starts), "Start")
        for number, start in enumerate(self.starts, 1):
            if sorted(start.order) != sorted(self.policies):
                raise InputError(f"Start {number}: its order must name each of {listing(self.policies)} once.")

    @property
    def attempts(self) -> int:
        return len(self.starts) * len(self.policies)

    @property
    def effort(self) -> Plan:
        """The starts as a plan, for its counts of changes and minutes."""
        return Plan(self.space, "schedule", tuple(Step(start.values, 1) for start in self.starts))


def lacking_pairs(space: FactorSpace, shown: Coverage, _seed: int) -> Iterator[Setup]:
    """Each two values that were shown, but never together, with the other factors at their base (Gao et al., V-B)."""
    base, known = _base(space, shown), {f.name: _shown_values(f, shown) for f in space.factors}
    for first, second in Coverage((), space).factor_pairs():
        together = shown.pair(first, second)
        for a, b in product(known[first], known[second]):
            if (a, b) not in together:
                yield from _around(space, base, known, {first: a, second: b})


def held_out(space: FactorSpace, shown: Coverage, _seed: int) -> Iterator[Setup]:
    """Each value that was never shown, with the other factors at their base."""
    base, known = _base(space, shown), {f.name: _shown_values(f, shown) for f in space.factors}
    for factor in space.factors:
        for value in factor.values:
            if value not in known[factor.name]:
                yield from _around(space, base, known, {factor.name: value})


def random_starts(space: FactorSpace, _shown: Coverage, seed: int) -> Iterator[Setup]:
    yield from space.sample(min(space.combinations, MAX_STARTS), f"schedule {seed}")


KINDS: dict[str, Callable[[FactorSpace, Coverage, int], Iterator[Setup]]] = {
    "pairs": lacking_pairs,
    "random": random_starts,
    "held-out": held_out,
}
_NOTHING = {
    "pairs": "The demonstrations lack no pair of their values. Try --kind held-out or random, with --factors FILE.",
    "held-out": "The demonstrations show every value. List the new ones in a factors file, and give it as --factors.",
}


def make_schedule(
    space: FactorSpace,
    policies: Sequence[str],
    kind: str = "pairs",
    shown: Coverage | None = None,
    *,
    starts: int | None = None,
    repeats: int = 1,
    stages: Sequence[str] = (),
    seconds: float | None = None,
    seed: int = 0,
) -> Schedule:
    """
    Args:
        shown: what the demonstrations cover. Only `random` does without it.
        starts: how many setups to draw at random from those of the kind. By default, all.
        repeats: how many starts each setup gets.
    """
    from stairwise.design.ordering import fewest_changes  # It needs numpy, and reading a schedule does not.

    find, rng = choose(KINDS, kind, "kind of schedule"), random.Random(f"schedule {seed}")
    if find is random_starts and starts is None:
        raise InputError("Say how many random setups to draw, with --starts.")
    if find is not random_starts and not (shown and shown.steps):
        raise InputError(f"A schedule of kind {kind!r} needs a plan or a tagged dataset, to know what was shown.")
    if repeats < 1 or (starts is not None and starts < 1):
        raise InputError("--starts and --repeats must be at least 1.")
    found = list(islice(find(space, shown or Coverage(()), seed), _MAX_CANDIDATES + 1))
    if len(found) > _MAX_CANDIDATES:
        raise InputError(f"There are over {_MAX_CANDIDATES:,} setups of kind {kind!r}. Try --kind random.")
    setups = list({tuple(setup.values()): setup for setup in found}.values())
    if not setups:
        raise InputError(_NOTHING[kind])
    count = starts or len(setups)
    if count * repeats > MAX_STARTS:
        raise InputError(f"That is {count * repeats:,} starts, over the limit of {MAX_STARTS:,}. Lower --starts.")
    # Asked for more than there are, each comes up equally often, give or take one.
    rounds, rest = divmod(count, len(setups))
    chosen = fewest_changes(space, setups * rounds + rng.sample(setups, rest), seed)
    # Each order is drawn afresh, so that no attempt can be foretold from the starts before it.
    listed = (Start(s, tuple(rng.sample(policies, len(policies)))) for s in chosen for _ in range(repeats))
    return Schedule(space, tuple(policies), tuple(listed), tuple(stages), seconds)


def space_of(shown: Coverage, task: str = "") -> FactorSpace:
    """The factors of some demonstrations. The first setup is the base."""
    return FactorSpace(task, tuple(Factor(name, tuple(values)) for name, values in shown.values.items()))


def _around(space: FactorSpace, base: Setup, known: dict[str, list[str]], tested: Setup) -> Iterable[Setup]:
    """The base with the tested values, if they can occur. A factor that must make way takes a known value if it can."""
    if space.allows(setup := {**base, **tested}):
        return [setup]
    choices = {name: list(dict.fromkeys((*known[name], *values))) for name, values in space.values.items()}
    return islice(space.rules.completions(tested, choices), 1)


def _shown_values(factor: Factor, shown: Coverage) -> list[str]:
    return [value for value in factor.values if shown.values.get(factor.name, {}).get(value)]


def _base(space: FactorSpace, shown: Coverage) -> Setup:
    """Each factor's first value that was shown."""
    if unknown := [factor for factor in space.factors if not _shown_values(factor, shown)]:
        tags = listing(f"{factor}={value}" for factor, counts in shown.values.items() for value in counts)
        raise InputError(
            f"The demonstrations show none of the values of {unknown[0].name}, only {tags}. Check the spelling, "
            "add it with `stairwise tag`, or use --kind random."
        )
    return {factor.name: _shown_values(factor, shown)[0] for factor in space.factors}


class _StartEntry(Record):
    values: dict[Name, Name]
    order: list[Name]


class _ScheduleFile(FactorsFile):
    policies: list[Name]
    stages: list[Name] = Field(default_factory=list)
    seconds: float | None = None
    starts: list[_StartEntry]


def load_schedule(path: str | Path) -> Schedule:
    content = read_design(_ScheduleFile, path)
    starts = tuple(Start(start.values, tuple(start.order)) for start in content.starts)
    with blaming(path):
        return Schedule(content.space(), tuple(content.policies), starts, tuple(content.stages), content.seconds)


def save_schedule(schedule: Schedule, path: str | Path) -> None:
    content: dict[str, object] = {"policies": list(schedule.policies), "stages": list(schedule.stages)}
    if schedule.seconds is not None:
        content["seconds"] = schedule.seconds
    content["starts"] = [{"values": dict(start.values), "order": list(start.order)} for start in schedule.starts]
    warning = "# Whoever judges the trials should not read the starts below: they say which policy acts when.\n"
    write_yaml(path, warning + factors_text(schedule.space) + dump_yaml(content), "Lower --starts")
