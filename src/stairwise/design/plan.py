"""A plan: setups in recording order, and the effort of following it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from stairwise.design.factors import Factor, FactorSpace, Setup
from stairwise.errors import InputError

MAX_SETUPS = 10_000
MAX_DEMOS = 1_000_000

RESAMPLING = ("diagonal", "random")
"""Strategies that the paper charges for every factor at each setup."""


@dataclass(frozen=True)
class Step:
    """Record `demos` demonstrations in one setup. Only plan files keep the `reason`."""

    values: Setup
    demos: int
    reason: Annotated[str, Field(exclude=True)] = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        start: how the scene stands before the first step, as far as that is known.
    """

    space: FactorSpace
    strategy: str
    steps: tuple[Step, ...]
    start: Setup = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 1 <= len(self.steps) <= MAX_SETUPS or self.demos > MAX_DEMOS:
            raise InputError(f"A plan holds 1 to {MAX_SETUPS:,} setups and at most {MAX_DEMOS:,} demonstrations.")
        self.space.check((step.values for step in self.steps), "Setup")
        if fault := self.space.unknown(self.start):
            raise InputError(f"start: {fault}")

    @property
    def demos(self) -> int:
        return sum(step.demos for step in self.steps)

    @property
    def changes(self) -> int:
        """What the operator really does: set each factor that `start` does not have right, then each that differs."""
        return sum(map(len, self._changed()))

    @property
    def nominal_changes(self) -> int:
        """The count that a budget of changes limits."""
        return nominal_changes(self.space, self.strategy, self._changed(), self.start)

    @property
    def minutes(self) -> float | None:
        """Time spent changing the factors that state their minutes, or None if none does."""
        return None if all(f.minutes is None for f in self.space.factors) else minutes(self._changed())

    def changes_in_words(self) -> str:
        """With their minutes, if any are stated."""
        time = "" if self.minutes is None else f" ({self.minutes:g} minutes for those that state a time)"
        return plural(self.changes, "change") + time

    def episode_setups(self) -> list[Setup]:
        """The setup of each demonstration, in recording order."""
        return [step.values for step in self.steps for _ in range(step.demos)]

    def checklist(self) -> list[str]:
        """One instruction a scene, such as "change table_height to high; record 10".

        Single demonstrations that differ only in free factors share a line, which lists those factors' values in order.
        """
        scenes: list[tuple[list[Factor], list[Step]]] = []
        free = [factor for factor in self.space.factors if factor.free]
        for step, moved in zip(self.steps, self._changed(), strict=True):
            if free and scenes and step.demos == scenes[-1][1][-1].demos == 1 and all(f.free for f in moved):
                scenes[-1][1].append(step)
            else:
                scenes.append((moved, [step]))
        lines: list[str] = []
        for moved, steps in scenes:
            turns = {f.name: [step.values[f.name] for step in steps] for f in free}
            turns = {name: values for name, values in turns.items() if len(set(values)) > 1}
            # The first line gives the whole scene, in case it no longer stands as `start` says.
            named = [f.name for f in (moved if lines else self.space.factors) if f.name not in turns]
            moves = ", ".join(f"{name} to {steps[0].values[name]}" for name in named)
            action = f"{'change' if lines else 'set'} {moves}" if moves else "change nothing"
            each = "".join(f"; {name} {_in_turn(values)}" for name, values in turns.items())
            lines.append(f"{action}; record {sum(step.demos for step in steps)}{each}")
        return lines

    def _changed(self) -> list[list[Factor]]:
        return changed(self.space, [step.values for step in self.steps], self.start)


def changed(space: FactorSpace, setups: Sequence[Setup], start: Setup) -> list[list[Factor]]:
    """For each setup, the factors that differ from the one before."""
    return [
        [factor for factor in space.factors if previous.get(factor.name) != setup[factor.name]]
        for previous, setup in zip([start, *setups], setups, strict=False)
    ]


def nominal_changes(space: FactorSpace, strategy: str, moves: Sequence[Sequence[Factor]], start: Setup) -> int:
    """The count in section A-D of the compositional data collection paper. Once set, a free factor costs nothing.

    It is the real count, except that a new setup of L costs one change, and one of a resampling strategy costs all.
    """
    first, *later = (sum(not factor.free for factor in moved) for moved in moves)
    flat = sum(not factor.free for factor in space.factors) if strategy in RESAMPLING else int(strategy == "l")
    unset = sum(factor.free and factor.name not in start for factor in space.factors)
    return unset + first + sum(flat or count for count in later if count)


def minutes(moves: Sequence[Sequence[Factor]]) -> float:
    return sum(factor.minutes or 0 for moved in moves for factor in moved)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _in_turn(values: list[str]) -> str:
    """Values in order, with an ending that repeats given once."""
    lead, listed = len(values), len(values)
    for period in range(1, len(values)):
        if period >= listed:
            break
        last = len(values) - 1
        while last >= period and values[last] == values[last - period]:
            last -= 1
        # After a lead-in, a cycle is worth naming only if it comes round in full.
        if last + 1 < listed and (last < period or last + period < len(values)):
            lead, listed = last + 1 - period, last + 1
    once, cycle = ", ".join(values[:lead]), ", ".join(values[lead:listed])
    return ", then ".join([f"goes {once}"] * bool(once) + [f"cycles through {cycle}"] * bool(cycle))
