"""What a set of trials shows, by policy, by factor value and by pair of values."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any

from stairwise.analysis.rates import Rate, compare, holm
from stairwise.analysis.trials import Details, Results, Trial
from stairwise.design import Coverage


@dataclass(frozen=True)
class PolicySummary:
    name: str
    trials: list[Trial]
    details: Details

    @cached_property
    def overall(self) -> Rate:
        return Rate.of(self.trials)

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
        count = max(len(trial.stages) for trial in self.trials)
        reached = [[trial.stages[n] for trial in self.trials if n < len(trial.stages)] for n in range(count)]
        return [Rate(sum(stage), len(stage)) for stage in reached]

    def by(self, *factors: str) -> dict[tuple[str, ...], Rate]:
        """Success for each combination of these factors' values that was tried."""
        groups = defaultdict(list)
        for trial in self.trials:
            if all(factor in trial.setup for factor in factors):
                groups[tuple(trial.setup[factor] for factor in factors)].append(trial)
        return {values: Rate.of(trials) for values, trials in groups.items()}


@dataclass(frozen=True)
class Comparison:
    """`p_adjusted` allows for all of the report's comparisons, by Holm's method."""

    a: str
    b: str
    test: str
    p: float
    p_adjusted: float


@dataclass(frozen=True)
class Summary:
    """
    Attributes:
        factors: each factor's values, first in the order of training and then as the trials bring them.
    """

    policies: dict[str, PolicySummary]
    comparisons: list[Comparison]
    factors: dict[str, list[str]]

    def as_json(self) -> dict[str, Any]:
        factors: dict[str, dict[str, Any]] = {f: {value: {} for value in values} for f, values in self.factors.items()}
        policies = {}
        for name, policy in self.policies.items():
            composed = policy.composed.as_json() if policy.composed else None
            policies[name] = policy.overall.as_json() | {"unseen_combinations": composed}
            if policy.details.best_rewards:
                policies[name]["mean_best_reward"] = fmean(policy.details.best_rewards)
            for factor, values in factors.items():
                for (value,), rate in policy.by(factor).items():
                    values[value][name] = rate.as_json()
        return {"policies": policies, "comparisons": [asdict(c) for c in self.comparisons], "factors": factors}


def summarise(results: Results) -> Summary:
    groups = defaultdict(list)
    for trial in results.trials:
        groups[trial.policy].append(trial)
    policies = {name: PolicySummary(name, own, results.details.get(name, Details())) for name, own in groups.items()}
    pairs = list(combinations(groups, 2))
    tests = [compare(groups[a], groups[b]) for a, b in pairs]
    adjusted = holm([p for _, p in tests])
    comparisons = [Comparison(*pair, *test, p) for pair, test, p in zip(pairs, tests, adjusted, strict=True)]
    trained = Coverage(step for details in results.details.values() for step in details.trained_on).values
    factors = {}
    for factor, tried in Coverage.of_setups(trial.setup for trial in results.trials).values.items():
        factors[factor] = [value for value in trained.get(factor, {}) | tried if value in tried]
    return Summary(policies, comparisons, factors)
