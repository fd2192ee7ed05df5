"""What the trials show beyond chance, and whether more demonstrations would cure it."""

from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from stairwise.analysis.advice.evidence import Evidence, apart_from, has
from stairwise.analysis.contrasts import Background
from stairwise.analysis.effects import Effects
from stairwise.analysis.rates import LEVEL, Rate
from stairwise.analysis.trials import Trial
from stairwise.design import Setup

Cause = Literal["missing", "thin", "narrow", "shown", "unsure", "untagged"]

RELIABLE = 0.8
"""A policy that has learned its demonstrations should reach this in their own setups."""
ENOUGH_REPLAYS = 12
_FEW_DEMOS = _FEW_TRIALS = 5
_GAP_LEVEL = LEVEL / 5
"""The tests of single values and pairs are one-sided or conservative, and leave about this much of their level."""


@dataclass(frozen=True)
class Weakness:
    """A value or pair that is weak beyond chance.

    Attributes:
        cause: "missing" if it was never demonstrated, and "thin" if hardly. "narrow" if it works in the setups that
            were demonstrated and not in others, "shown" if it fails there too, and "unsure" if the trials cannot
            tell. "untagged" if the demonstrations do not say.
        usual: success without it or any other weakness.
        replays: success with it in the setups that were demonstrated.
    """

    part: Setup
    cause: Cause
    rate: Rate
    usual: Rate
    replays: Rate


@dataclass(frozen=True)
class Gap:
    """A factor's unshown values, taken together, do worse than its shown ones. With no factor: new combinations do."""

    factor: str | None
    unshown: Rate
    shown: Rate


@dataclass(frozen=True)
class Diagnosis:
    """
    Attributes:
        tangled: values and pairs that fail more, but only ever changed along with something else.
        replays: success in the setups that were demonstrated, apart from the weaknesses.
    """

    weaknesses: list[Weakness]
    gaps: list[Gap]
    tangled: list[Setup]
    replays: Rate

    @property
    def uniform(self) -> bool:
        return not (self.weaknesses or self.gaps or self.tangled)

    @property
    def unlearned(self) -> bool:
        """Whether the policy clearly fails in the very setups that it was shown."""
        return _bounds(self.replays)[1] < RELIABLE


def diagnose(evidence: Evidence, effects: Effects) -> Diagnosis:
    parts: list[Setup] = [effect.setup for effect in effects.found("weak")]
    return Diagnosis(
        [_weakness(evidence, part, [other for other in parts if other is not part]) for part in parts],
        _gaps(evidence, parts),
        [effect.setup for effect in effects.found("tangled")],
        Rate.of(apart_from(evidence.replays, parts)),
    )


def rate_with(trials: list[Trial], part: Setup) -> Rate:
    return Rate.of(trial for trial in trials if has(trial.setup, part))


def _weakness(evidence: Evidence, part: Setup, others: list[Setup]) -> Weakness:
    rate, usual = rate_with(evidence.trials, part), Rate.of(apart_from(evidence.trials, [part, *others]))
    replays = rate_with(apart_from(evidence.replays, others), part)
    return Weakness(part, _cause(evidence, part, rate, usual, replays), rate, usual, replays)


def _cause(evidence: Evidence, part: Setup, rate: Rate, usual: Rate, replays: Rate) -> Cause:
    demos = evidence.demos(part)
    if not demos:
        return "untagged" if demos is None else "missing"
    typical = median(evidence.coverage.values[next(iter(part))].values()) if len(part) == 1 else 0
    if demos < max(_FEW_DEMOS, typical / 3):
        return "thin"
    # The replays are nearer either to how it does in all, or to how the policy does without it.
    between = (rate.share + max(RELIABLE, usual.share if usual.trials else 0)) / 2
    low, high = (replays.share,) * 2 if replays.trials >= ENOUGH_REPLAYS else _bounds(replays)
    if low > between:
        return "narrow"
    return "shown" if high <= between or _widely_shown(evidence, part) else "unsure"


def _bounds(rate: Rate) -> tuple[float, float]:
    """Wilson's interval is too narrow on a handful of trials: it puts 0/1 under 80%."""
    return rate.interval if rate.trials >= _FEW_TRIALS else (0, 1)


def _widely_shown(evidence: Evidence, part: Setup) -> bool:
    """Whether it was demonstrated beside most of the values that it failed beside."""
    company = {item for step in evidence.coverage.steps if has(step.values, part) for item in step.values.items()}
    failures = (evidence.tagged(t) for t in evidence.trials if not t.success and has(t.setup, part))
    met = [item in company for setup in failures for item in setup.items() if item[0] not in part]
    return sum(met) >= 0.75 * len(met)


def _gaps(evidence: Evidence, weak: list[Setup]) -> list[Gap]:
    """Each is tested on the trials that no weakness explains, and with the other factors' gaps allowed for."""
    trials, shown = apart_from(evidence.trials, weak), evidence.coverage.values
    factors = [factor for factor in shown if factor in evidence.tried.values]
    # 0 is shown, 1 is not, and 2 is a blank cell.
    kinds = {f: np.array([int(t.setup[f] not in shown[f]) if f in t.setup else 2 for t in trials]) for f in factors}
    kinds = {factor: own for factor, own in kinds.items() if 0 in own and 1 in own}
    tests: list[tuple[str | None, list[Trial], np.ndarray, list[np.ndarray]]] = [
        (factor, trials, own, [(own == 2).astype(int), *(other for other in kinds.values() if other is not own)])
        for factor, own in kinds.items()
    ]
    familiar, replayed = apart_from(evidence.familiar, weak), set(map(id, evidence.replays))
    if len(set(new := [int(id(trial) not in replayed) for trial in familiar])) == 2:
        tests.append((None, familiar, np.array(new), []))
    gaps = []
    for factor, own, groups, others in tests:
        found = Background(np.array([trial.success for trial in own], float), others).contrasts(groups)
        if found.p_low[1] < _GAP_LEVEL / len(tests):
            gaps.append(Gap(factor, *(Rate(round(found.successes[n]), int(found.trials[n])) for n in (1, 0))))
    return gaps
