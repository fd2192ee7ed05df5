"""A plan: setups in recording order, and the effort of following it."""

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
    space: FactorSpace
    strategy: str
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.steps) <= MAX_SETUPS or self.demos > MAX_DEMOS:
            raise InputError(f"A plan holds 1 to {MAX_SETUPS:,} setups and at most {MAX_DEMOS:,} demonstrations.")
        self.space.check((step.values for step in self.steps), "Setup")

    @property
    def demos(self) -> int:
        return sum(step.demos for step in self.steps)

    @property
    def changes(self) -> int:
        """What the operator really does: every factor for the first setup, then each one that differs."""
        return sum(map(len, self._changed()))

    @property
    def nominal_changes(self) -> int:
        """The count in section A-D of the compositional data collection paper."""
        factors = len(self.space.factors)
        return factors + (len(self.steps) - 1) * (factors if self.strategy in RESAMPLING else 1)

    @property
    def minutes(self) -> float | None:
        """Time spent changing the factors that state their minutes, or None if none does."""
        stated = [f.minutes for changed in self._changed() for f in changed if f.minutes is not None]
        return sum(stated) if stated else None

    def episode_setups(self) -> list[Setup]:
        """The setup of each demonstration, in recording order."""
        return [step.values for step in self.steps for _ in range(step.demos)]

    def checklist(self) -> list[str]:
        """One instruction a setup, such as "change table_height to high; record 10"."""
        lines: list[str] = []
        for step, changed in zip(self.steps, self._changed(), strict=True):
            moves = ", ".join(f"{factor.name} to {step.values[factor.name]}" for factor in changed)
            action = f"{'change' if lines else 'set'} {moves}" if moves else "change nothing"
            lines.append(f"{action}; record {step.demos}")
        return lines

    def _changed(self) -> list[list[Factor]]:
        before: list[Setup] = [{}, *(step.values for step in self.steps)]
        return [
            [factor for factor in self.space.factors if previous.get(factor.name) != step.values[factor.name]]
            for previous, step in zip(before, self.steps, strict=False)
        ]
