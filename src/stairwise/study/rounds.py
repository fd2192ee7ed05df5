"""Datasets whose plans wait on earlier rounds: by `advise`, and by the methods that it is held against."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from stairwise.analysis import load_results
from stairwise.analysis.advice import advise
from stairwise.analysis.rates import Rate
from stairwise.analysis.trials import Trial
from stairwise.design import Coverage, FactorSpace, Plan, Setup, Step, load_plan
from stairwise.study.work import TRIALS, Recording, Trying

FSC = "scaling curves"


@dataclass(frozen=True, eq=False)
class NextRecording(Recording):
    """The next round's data. `plan` gives only the number of demonstrations.

    Attributes:
        earlier: the datasets so far, in order.
        evidence: the trials that the method reads. For scaling curves, they are the first policy's, then for each
            factor in turn those of as many policies trained on less of that factor.
    """

    space: FactorSpace = field(kw_only=True)
    method: str = ""
    changes: int = 0
    earlier: tuple[Recording, ...] = ()
    evidence: tuple[Trying, ...] = ()

    def planned(self, work: Path) -> Plan:
        space, demos = self.space, self.plan.demos
        shown = steps_of(self.earlier, work)
        if self.method == "advise":
            trials = trials_of(self.evidence[-1], work)
            return advise(trials, shown, demos, space=space, changes=self.changes, seed=self.seed).plan
        turns = in_shares(self._gains(work)) if self.method == FSC else cycle(range(len(space.factors)))
        # Only Stair takes the values in their listed order.
        pick = (lambda values: values[0]) if self.method == "stair" else random.Random(self.seed).choice
        done = sum(isinstance(own, NextRecording) and own.method == self.method for own in self.earlier)
        turns = islice(turns, self.changes * done, None)
        setups = list(islice(walk(space, shown, turns, pick), self.changes))
        return Plan(space, "custom", tuple(Step(setup, demos // len(setups)) for setup in setups))

    def _gains(self, work: Path) -> list[float]:
        whole, *parts = self.evidence
        total, each = whole.policy.data.plan.demos, len(parts) // len(self.space.factors)
        gains = []
        for first in range(0, len(parts), each):
            own = [whole, *parts[first : first + each]]
            sizes = [total - len(trying.policy.without) for trying in own]
            gains.append(predicted_gain(sizes, [Rate.of(trials_of(trying, work)) for trying in own], self.plan.demos))
        return gains


def steps_of(recordings: Sequence[Recording], work: Path) -> list[Step]:
    return [step for recording in recordings for step in load_plan(recording.plan_file(work)).steps]


def trials_of(trying: Trying, work: Path) -> list[Trial]:
    return load_results([trying.folder(work) / TRIALS]).trials


def predicted_gain(sizes: Sequence[int], rates: Sequence[Rate], more: int) -> float:
    """Factored Scaling Curves (Zha et al.): fit success = 1 − a·size^b, and look `more` demonstrations ahead.

    A size is their n + n₀: the demonstrations of the factor that were kept, and all the others.
    """
    gaps = [max(rate.trials - rate.successes, 0.5) / rate.trials for rate in rates]
    b, log_a = np.polyfit(np.log(sizes), np.log(gaps), 1)
    return float(np.exp(log_a) * (max(sizes) ** b - (max(sizes) + more) ** b))


def in_shares(gains: Sequence[float]) -> Iterator[int]:
    """Factors' indices, each as often as its share of the gains. If none is predicted to gain, all share alike."""
    weights = np.clip(gains, 0, None) + 1e-9
    counts = np.zeros(len(weights))
    while True:
        turn = int((weights / (counts + 0.5)).argmax())
        counts[turn] += 1
        yield turn


def walk(
    space: FactorSpace, shown: Sequence[Step], turns: Iterator[int], pick: Callable[[list[str]], str]
) -> Iterator[Setup]:
    """From the last setup, move each factor whose turn it is to one of its least shown values, and never go back."""
    counts, setup = Coverage(shown, space).values, dict(shown[-1].values)
    for turn in turns:
        name = space.factors[turn].name
        others = {value: count for value, count in counts[name].items() if value != setup[name]}
        setup[name] = pick([value for value, count in others.items() if count == min(others.values())])
        counts[name][setup[name]] += shown[-1].demos
        yield dict(setup)
