"""How far a plan has got, worked out from what has happened."""

from collections.abc import Iterable
from copy import copy
from itertools import chain, groupby
from typing import Literal

from stairwise.design import Plan, Setup, Step
from stairwise.stored import Record


class Event(Record):
    """
    Attributes:
        step: the setup's place in the plan. A demonstration made after the plan's end has none.
        episode: the key of an episode that was seen on disk. A demonstration counted by a tap has none.
        dataset: the path from the progress file to that episode's dataset.
    """

    kind: Literal["demo", "skip", "discard"]
    step: int | None = None
    episode: str = ""
    dataset: str = ""

    @property
    def is_tap(self) -> bool:
        return self.kind != "demo" or not self.episode


class Progress:
    """
    Attributes:
        step: the setup to record now, or None if the plan is done.
        last_step: the setup of the latest demonstration, which is how the scene was left.
        demos: those that count, in order.
        discarded: those that no longer do, by episode key.
    """

    def __init__(self, plan: Plan, events: Iterable[Event]) -> None:
        self.plan = plan
        self.counts = [0] * len(plan.steps)
        self.skipped: set[int] = set()
        self.demos: list[Event] = []
        self.discarded: dict[str, Event] = {}
        self.step: int | None = 0
        self.last_step: int | None = None
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        if event.kind == "discard":
            # The episode being recorded is already in the present setup, so the loss is made up at the end.
            demo = next(demo for demo in reversed(self.demos) if demo.episode == event.episode)
            self.demos.remove(demo)
            self.discarded[demo.episode] = demo
            self.counts[demo.step or 0] -= 1
        elif event.step is None:
            return
        elif event.kind == "skip":
            self.skipped.add(event.step)
        else:
            self.demos.append(event)
            self.counts[event.step] += 1
            self.step = self.last_step = event.step
        here = self.step or 0
        self.step = next((step for step in chain(range(here, len(self.counts)), range(here)) if self.left(step)), None)

    def left(self, step: int) -> int:
        return 0 if step in self.skipped else max(self.plan.steps[step].demos - self.counts[step], 0)

    def upcoming(self) -> int | None:
        """The setup that follows once the present one is done."""
        ahead = copy(self)
        ahead.skipped = set(self.skipped)
        ahead.add(Event(kind="skip", step=self.step))
        return ahead.step

    def setup(self, step: int | None) -> Setup:
        return {} if step is None else self.plan.steps[step].values

    def as_recorded(self) -> Plan | None:
        """The plan as it was really followed."""
        runs = groupby(demo.step for demo in self.demos)
        steps = tuple(Step(self.setup(step), len(list(run))) for step, run in runs)
        return Plan(self.plan.space, self.plan.strategy, steps) if steps else None
