"""The trials that would settle what these leave open."""

import random
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Literal

from stairwise.analysis.advice.diagnosis import ENOUGH_REPLAYS, Diagnosis, rate_with
from stairwise.analysis.advice.evidence import Evidence, has
from stairwise.analysis.advice.model import Model
from stairwise.design import FactorSpace, Setup

_MOST_SUSPECTS = 4
_TRIALS_EACH = 15
_REPLAYS = 20
_DOUBTFUL = 0.7
"""Under this rate in familiar setups, it is worth asking whether the policy has learned its demonstrations."""
_FIRST_SUSPECT, _FURTHER_SUSPECT = 0.9, 0.1
"""How likely a weakness must be to be worth trials: where nothing has been found, and where something has."""


@dataclass(frozen=True)
class Question:
    """
    Attributes:
        about: "suspect" and "tangled" ask whether `part` is weak, and "cause" whether it fails in the setups that
            showed it. "learned" asks that of the policy as a whole, and "spread" is for trials that say too little
            of any factor.
        setups: one for each trial.
    """

    about: Literal["suspect", "tangled", "cause", "learned", "spread"]
    part: Setup
    setups: list[Setup]


def questions(evidence: Evidence, model: Model, diagnosis: Diagnosis, space: FactorSpace, seed: int) -> list[Question]:
    rng = random.Random(f"further {seed} {len(evidence.trials)}")
    weak = [weakness.part for weakness in diagnosis.weaknesses]
    unsure = [weakness.part for weakness in diagnosis.weaknesses if weakness.cause == "unsure"]
    asked = [
        Question("cause", part, _replays(evidence, space, part, weak, ENOUGH_REPLAYS, rng))
        for part in unsure[:_MOST_SUSPECTS]
    ]
    if _may_be_unlearned(model, diagnosis):
        asked.append(Question("learned", {}, _replays(evidence, space, {}, weak, _REPLAYS, rng)))
    for part in [*diagnosis.tangled, *_suspects(evidence, model, diagnosis)][:_MOST_SUSPECTS]:
        setups = _varied(space, part, [*weak, *diagnosis.tangled], _TRIALS_EACH, rng)
        asked.append(Question("tangled" if part in diagnosis.tangled else "suspect", part, setups))
    if diagnosis.uniform and (lacking := _lacking(evidence, space)):
        asked.append(Question("spread", {}, _varied(space, {}, [], lacking, rng)))
    return [question for question in asked if question.setups]


def _may_be_unlearned(model: Model, diagnosis: Diagnosis) -> bool:
    replays = diagnosis.replays
    rate = replays.share if replays.trials >= ENOUGH_REPLAYS else model.base
    return rate < _DOUBTFUL and replays.trials < 2 * _REPLAYS and not diagnosis.unlearned


def _suspects(evidence: Evidence, model: Model, diagnosis: Diagnosis) -> list[Setup]:
    """Likely weak, but not beyond chance. That may be a pair within a weak value, since it can be the true cause."""
    least = _FIRST_SUSPECT if diagnosis.uniform else _FURTHER_SUSPECT
    known = [*(weakness.part for weakness in diagnosis.weaknesses), *diagnosis.tangled]
    gaps = {gap.factor for gap in diagnosis.gaps}
    likely = sorted((p for p in model.parts if model.term(p).weak > least), key=lambda p: -model.term(p).weak)
    return [
        part
        for part in likely
        if part not in known
        and not any(factor in gaps and evidence.demos({factor: value}) == 0 for factor, value in part.items())
        and rate_with(evidence.trials, part).share < model.base
    ]


def _lacking(evidence: Evidence, space: FactorSpace) -> int:
    """Trials at random that would bring the largest factor to ten a value."""
    varied = [f for f in space.factors if len(f.values) > 1]
    said = min((sum(evidence.tried.values.get(f.name, {}).values()) for f in varied), default=0)
    lacking = min(10 * max((len(f.values) for f in varied), default=0), 200) - said
    return max(lacking, 10) if lacking > 0 else 0


def _replays(
    evidence: Evidence, space: FactorSpace, part: Setup, weak: list[Setup], count: int, rng: random.Random
) -> list[Setup]:
    """Setups that were demonstrated, taken in turn."""
    shown = ({f: v for f, v in step.values.items() if f in space.values} for step in evidence.coverage.steps)
    usable = (setup for setup in shown if has(setup, part) and not space.unknown(setup) and space.possible(setup))
    setups = _clear_of([space.nearest({}, setup) for setup in usable], weak, part)
    return list(islice(cycle(rng.sample(setups, len(setups))), count))


def _varied(space: FactorSpace, part: Setup, weak: list[Setup], count: int, rng: random.Random) -> list[Setup]:
    """`part` with the other factors at random, so that none of them can be the cause."""
    if space.unknown(part) or not space.possible(part):
        return []
    setups = [space.nearest(setup, part) for setup in space.sample(2 * count, rng.getrandbits(32))]
    return list(islice(cycle(_clear_of(setups, weak, part)), count))


def _clear_of(setups: list[Setup], weak: list[Setup], part: Setup) -> list[Setup]:
    """Those with no other known weakness, if there are any. A trial that fails anyway says nothing of `part`."""
    return [s for s in setups if not any(has(s, other) for other in weak if other != part)] or setups
