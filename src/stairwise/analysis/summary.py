"""What a set of trials shows, by policy, by factor value and by pair of values."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress, zip_longest
from statistics import fmean
from typing import TYPE_CHECKING, Any

from stairwise.analysis.duels import Duel, by_policy, duels
from stairwise.analysis.effects import Effects, find_effects
from stairwise.analysis.power import trials_to_compare
from stairwise.analysis.rates import LEVEL, Rate, holm
from stairwise.analysis.scores import Mean, Scoring, welch
from stairwise.analysis.sequential import Verdict, verdict_of
from stairwise.analysis.trials import Details, Results, Trial
from stairwise.analysis.words import Findings, findings
from stairwise.design import Coverage
from stairwise.errors import InputError

if TYPE_CHECKING:
    from stairwise.analysis.advice import Advice

ADVISED_POLICIES = 4
ADVISED_DEMOS = 50


@dataclass(frozen=True)
class PolicySummary:
    name: str
    trials: list[Trial]
    details: Details
    score: Mean | None = None

    @cached_property
    def overall(self) -> Rate:
        return Rate.of(self.trials)

    @cached_property
    def effects(self) -> Effects:
        return find_effects(self.trials)

    @cached_property
    def advice(self) -> "Advice | str":
        """For `ADVISED_DEMOS` more demonstrations, or why there is none."""
        from stairwise.analysis.advice import advise  # Trials without factors have no use for SciPy.

        try:
            return advise(self.trials, self.details.trained_on, ADVISED_DEMOS, standing=False, effects=self.effects)
        except InputError as error:
            return str(error)

    @cached_property
    def trained(self) -> Coverage | None:
        """What the policy was trained on, if that is known."""
        return Coverage(self.details.trained_on) if self.details.trained_on else None

    @cached_property
    def composed(self) -> Rate | None:
        """Success on unseen combinations of seen values: the paper's compositional success rate."""
        trained = self.trained
        if trained is None:
            return None
        setups = ({f: v for f, v in trial.setup.items() if f in trained.values} for trial in self.trials)
        unseen = (bool(s) and trained.shows_values(s) and not trained.shows_setup(s) for s in setups)
        return Rate.of(trial for trial, counts in zip(self.trials, unseen, strict=True) if counts)

    @cached_property
    def stages(self) -> list[Rate]:
        reached = zip_longest(*(trial.stages for trial in self.trials))
        return [Rate(stage.count(True), len(stage) - stage.count(None)) for stage in reached]

    @cached_property
    def columns(self) -> dict[str, list[str | None]]:
        """Each factor's value in each trial."""
        factors = dict.fromkeys(factor for trial in self.trials for factor in trial.setup)
        return {factor: [trial.setup.get(factor) for trial in self.trials] for factor in factors}

    def by(self, *factors: str) -> dict[tuple[str, ...], Rate]:
        """Success for each combination of these factors' values that was tried."""
        columns = (self.columns.get(factor, ()) for factor in factors)
        keys = list(zip(*columns, strict=False))
        successes = Counter(compress(keys, self._successes))
        return {key: Rate(successes.get(key, 0), count) for key, count in Counter(keys).items() if None not in key}

    @cached_property
    def _successes(self) -> list[bool]:
        return [trial.success for trial in self.trials]

    def as_json(self) -> dict[str, Any]:
        figures = self.overall.as_json() | {
            "unseen_combinations": self.composed.as_json() if self.composed else None,
            "stages": [stage.as_json() for stage in self.stages],
            "score": {"mean": self.score.value, "interval": self.score.interval} if self.score else None,
        }
        return figures | ({"mean_best_reward": fmean(self.details.best_rewards)} if self.details.best_rewards else {})


@dataclass(frozen=True)
class ScoreComparison:
    difference: float
    p: float
    p_adjusted: float
    test: str = "welch"


@dataclass(frozen=True)
class Comparison:
    """
    Attributes:
        p_adjusted: allows for all of the report's comparisons, by Holm's method.
        trials_needed: of each policy, to show a difference of the size seen. None if none was seen.
        uneven_factors: those whose values the two policies met in clearly different shares.
    """

    a: str
    b: str
    test: str
    p: float
    p_adjusted: float
    duel: Duel
    trials_needed: int | None
    uneven_factors: list[str]
    score: ScoreComparison | None

    @property
    def significant(self) -> bool:
        return self.p_adjusted < LEVEL

    def as_json(self) -> dict[str, Any]:
        shared = self.duel.a.trials if self.duel.paired else None
        gap = {"difference": self.duel.difference, "interval": self.duel.interval, "shared_starts": shared}
        own = {key: value for key, value in asdict(self).items() if key != "duel"}
        return own | {"significant": self.significant} | gap


@dataclass(frozen=True)
class Summary:
    """
    Attributes:
        factors: each factor's values, first in the order of training and then as the trials bring them.
        scoring: how the scores were made, if the trials have stages or times.
        stopping: the stopping rule's verdict.
        remarks: on how the files were read.
    """

    policies: dict[str, PolicySummary]
    comparisons: list[Comparison]
    factors: dict[str, list[str]]
    scoring: Scoring | None
    stopping: Verdict
    remarks: list[str]

    @cached_property
    def findings(self) -> Findings:
        return findings(self)

    @property
    def advised(self) -> list[PolicySummary]:
        """The best few policies whose trials vary a factor."""
        varied = (policy for policy in self.policies.values() if policy.effects.values)
        return sorted(varied, key=lambda policy: -policy.overall.share)[:ADVISED_POLICIES]

    def as_json(self) -> dict[str, Any]:
        factors: dict[str, dict[str, Any]] = {f: {value: {} for value in values} for f, values in self.factors.items()}
        for name, policy in self.policies.items():
            for factor, values in factors.items():
                for (value,), rate in policy.by(factor).items():
                    values[value][name] = rate.as_json()
        return {
            "policies": {name: policy.as_json() for name, policy in self.policies.items()},
            "comparisons": [comparison.as_json() for comparison in self.comparisons],
            "factors": factors,
            "effects": {name: policy.effects.as_json() for name, policy in self.policies.items()},
            "scoring": asdict(self.scoring) if self.scoring else None,
            "stopping": asdict(self.stopping),
            "findings": asdict(self.findings),
            "remarks": self.remarks,
        }


def summarise(results: Results, scoring: Scoring | None = None) -> Summary:
    groups = by_policy(results.trials)
    scoring = (scoring or Scoring()).settled(groups.values())
    scores = {name: Mean.of(scoring.scores(own)) for name, own in groups.items()} if scoring else {}
    policies = {
        name: PolicySummary(name, own, results.details.get(name, Details()), scores.get(name))
        for name, own in groups.items()
    }
    trained = Coverage(step for details in results.details.values() for step in details.trained_on).values
    tried: dict[str, dict[str, int]] = {}
    for policy in policies.values():
        for factor, column in policy.columns.items():
            tried.setdefault(factor, {}).update({value: 0 for value in dict.fromkeys(column) if value is not None})
    factors = {f: [value for value in trained.get(f, {}) | own if value in own] for f, own in tried.items()}
    contests = duels(groups)
    return Summary(policies, _comparisons(policies, contests), factors, scoring, verdict_of(contests), results.remarks)


def _comparisons(policies: dict[str, PolicySummary], contests: dict[tuple[str, str], Duel]) -> list[Comparison]:
    tests = [duel.test() for duel in contests.values()]
    scores = _score_comparisons({name: own.score for name, own in policies.items() if own.score}, list(contests))
    met = {name: {f: Counter(column) for f, column in own.columns.items()} for name, own in policies.items()}
    comparisons = []
    for ((a, b), duel), test, adjusted in zip(contests.items(), tests, holm([p for _, p in tests]), strict=True):
        disagree = (duel.wins + duel.losses) / duel.a.trials if duel.paired else None
        rates, level = (duel.a.share, duel.b.share), LEVEL / len(contests)
        needed = trials_to_compare(*rates, disagree=disagree, level=level) if duel.difference else None
        uneven = [] if duel.paired else _uneven(met[a], met[b], level)
        comparisons.append(Comparison(a, b, *test, adjusted, duel, needed, uneven, scores.get((a, b))))
    return comparisons


def _score_comparisons(means: dict[str, Mean], pairs: list[tuple[str, str]]) -> dict[tuple[str, str], ScoreComparison]:
    tests = {(a, b): p for a, b in pairs if means and (p := welch(means[a], means[b])) is not None}
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))
    return {(a, b): ScoreComparison(means[a].value - means[b].value, p, adjusted[a, b]) for (a, b), p in tests.items()}


def _uneven(a: dict[str, Counter[str | None]], b: dict[str, Counter[str | None]], level: float) -> list[str]:
    """The factors for which Pearson's test finds that two policies met the values in different shares."""
    from scipy.special import chdtrc

    uneven = []
    for factor in filter(b.__contains__, a):
        first, second = a[factor], b[factor]
        m, n, both = first.total(), second.total(), first + second
        statistic = sum((first[value] * n - second[value] * m) ** 2 / count for value, count in both.items()) / (m * n)
        if len(both) > 1 and chdtrc(len(both) - 1, statistic) < level / len(a):
            uneven.append(factor)
    return uneven
