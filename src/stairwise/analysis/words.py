"""A summary in plain words: what the trials show, what they cannot, and how many more would."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stairwise.analysis.effects import MAX_FACTORS, MAX_VALUES, Effect
from stairwise.analysis.power import POWER, trials_to_compare, trials_to_find, trials_to_measure
from stairwise.analysis.rates import LEVEL
from stairwise.analysis.scores import Scoring
from stairwise.errors import InputError, listing

if TYPE_CHECKING:
    from stairwise.analysis.summary import Comparison, PolicySummary, Summary

_TESTS = {"mcnemar": "McNemar's exact test", "fisher": "Fisher's exact test"}
_MOST_COMPARISONS = 15
_MOST_EFFECTS = 5
_BEYOND_REACH = 5000
_SUSPECT = 0.25


@dataclass(frozen=True)
class Findings:
    """Sentences. `stopping` is for those who chose when to stop by looking at the results."""

    shows: list[str] = field(default_factory=list)
    cannot_show: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    stopping: list[str] = field(default_factory=list)

    def sections(self) -> dict[str, list[str]]:
        """The sentences under their headings."""
        sections = {
            "What the trials show": self.shows,
            "What they cannot show": self.cannot_show,
            "How many trials it would take": self.needs,
            "If you look after each trial and stop when you like": self.stopping,
        }
        return {heading: lines for heading, lines in sections.items() if lines}


def findings(summary: "Summary") -> Findings:
    said, policies = Findings(), list(summary.policies.values())
    best = max(policies, key=lambda policy: policy.overall.share, default=None)
    if best is None:
        return said
    if len(policies) == 1:
        low, high = best.overall.interval
        said.shows.append(f"{best.name} succeeded in {best.overall}. Its true rate is likely {low:.0%} to {high:.0%}.")
    # When there are too many to read, the best policy's comparisons matter most.
    ordered = sorted(summary.comparisons, key=lambda comparison: best.name not in (comparison.a, comparison.b))
    for comparison in ordered[:_MOST_COMPARISONS]:
        _compare(comparison, said)
    if len(ordered) > _MOST_COMPARISONS:
        said.shows.append(f"--json has the other {len(ordered) - _MOST_COMPARISONS:,} comparisons.")
    for policy in policies:
        _effects(policy, said)
        _suspect(policy, said)
    _limits(policies, said)
    _needs(best, said)
    if summary.comparisons:
        said.stopping.append(f"The tests above assume a number of trials fixed beforehand. {summary.stopping.words}")
    return said


def planned(a: float, b: float) -> tuple[int, str]:
    """Trials of each policy to tell two expected success rates apart, and a sentence that says so."""
    # Rates that are both under 1% were meant as shares.
    if not (0 <= a <= 1 and 0 <= b <= 1 and abs(a - b) >= 1e-4 and max(a, b) > 0.01):
        raise InputError("--expect takes two different success rates in percent, such as --expect 60 80.")
    needed = trials_to_compare(a, b)
    return needed, (
        f"Telling {100 * a:g}% from {100 * b:g}% takes about {needed:,} trials of each policy, for an {POWER:.0%} "
        "chance of a significant result. Giving both the same starts lowers that if some starts are harder than others."
    )


def scored(scoring: Scoring) -> str:
    """How the scores were made."""
    if not scoring.time_weight:
        return "The score is the share of stages reached."
    return (
        f"The score is {100 - 100 * scoring.time_weight:g}% stages reached and {100 * scoring.time_weight:g}% speed: "
        f"all of that for a success in {scoring.fastest:g} s, and none from {scoring.slowest:g} s."
    )


def named(effect: Effect) -> str:
    return " and ".join(f"{factor} = {value}" for factor, value in effect.setup.items())


def points(share: float) -> str:
    """A signed difference in percentage points."""
    return f"{round(100 * share):+d}".replace("+0", "0")


def _p(p: float) -> str:
    # Two digits would turn 0.0496, which is significant, into 0.05.
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if round(p, 3) == LEVEL else 2}g}"


def _compare(comparison: "Comparison", said: Findings) -> None:
    a, b, duel = comparison.a, comparison.b, comparison.duel
    if duel.difference < 0:
        a, b, duel = b, a, duel.reversed()
    counts = f"{duel.a} against {duel.b}{' from the same starts' if duel.paired else ''}"
    evidence = f"({_p(comparison.p_adjusted)}; {_TESTS[comparison.test]})"
    gap = "The true gap is likely {} to {} points.".format(*map(points, duel.interval))
    if comparison.significant:
        said.shows.append(f"{a} beats {b}: {counts} {evidence}. {gap}")
    else:
        said.cannot_show.append(f"{a} and {b} cannot be told apart: {counts} is not significant {evidence}. {gap}")
        if needed := comparison.trials_needed:
            amount = f"about {needed:,}" if needed < _BEYOND_REACH else f"over {_BEYOND_REACH:,}"
            said.needs.append(f"To tell {a} from {b}, if the gap is as it seems: {amount} trials of each.")
    if comparison.uneven_factors:
        said.cannot_show.append(
            f"{a} and {b} met different values of {listing(comparison.uneven_factors)}, which may itself make or hide "
            "a gap. Try both on the same setups."
        )
    if score := comparison.score:
        higher, lower = (comparison.a, comparison.b)[:: 1 if score.difference >= 0 else -1]
        size = f"{abs(score.difference):.2g} ({_p(score.p_adjusted)}; Welch's test)"
        if score.p_adjusted < LEVEL:
            said.shows.append(f"{higher} scores higher than {lower}, by {size}.")
        else:
            said.cannot_show.append(f"The scores of {higher} and {lower} do not differ significantly: by {size}.")


def _effects(policy: "PolicySummary", said: Findings) -> None:
    weak = policy.effects.found("weak")
    # Beside a weak value, the factor's other values look strong for that reason alone.
    explained = {factor for effect in weak if len(effect.setup) == 1 for factor in effect.setup}
    found = weak + [effect for effect in policy.effects.found("strong") if explained.isdisjoint(effect.setup)]
    for effect in found[:_MOST_EFFECTS]:
        low, high = map(points, effect.interval or ())
        against = "against its other values" if len(effect.setup) == 1 else "beyond what the two do alone"
        said.shows.append(
            f"{policy.name} is {effect.finding} with {named(effect)}: {effect.rate}, {points(effect.difference or 0)} "
            f"points {against} (likely {low} to {high}; {_p(effect.p_adjusted)})."
        )
    if len(found) > _MOST_EFFECTS:
        said.shows.append(f"{policy.name} has {len(found) - _MOST_EFFECTS:,} more such findings, which --json lists.")
    if tangled := policy.effects.found("tangled"):
        places = listing((f"{named(effect)} ({effect.rate})" for effect in tangled), _MOST_EFFECTS)
        said.cannot_show.append(
            f"{policy.name} fails more with {places}, but factors changed together there, so the cause is unclear. "
            "Try those values in other combinations."
        )


def _suspect(policy: "PolicySummary", said: Findings) -> None:
    below = (e for e in (*policy.effects.values, *policy.effects.pairs) if not e.finding and (e.difference or 0) < 0)
    effect = min(below, key=lambda effect: effect.p_adjusted, default=None)
    if effect and effect.p_adjusted < _SUSPECT:
        said.cannot_show.append(
            f"{policy.name} may be weak with {named(effect)} ({effect.rate}), but with every comparison counted that "
            f"could be chance ({_p(effect.p_adjusted)}). Try it again."
        )


def _limits(policies: list["PolicySummary"], said: Findings) -> None:
    varied = [policy for policy in policies if policy.effects.values]
    if even := [p.name for p in varied if not any(map(p.effects.found, ("weak", "strong", "tangled")))]:
        said.cannot_show.append(
            f"No value or pair is clearly weak for {listing(even)}. That does not prove that none matters."
        )
    if left_out := dict.fromkeys(factor for policy in policies for factor in policy.effects.left_out):
        said.cannot_show.append(
            f"No effects were worked out for {listing(left_out)}. A factor needs two trials a value, and the limits "
            f"are {MAX_FACTORS} factors of {MAX_VALUES} values."
        )
    other = "setups unlike those tried" + (", or about the same method trained again" if len(policies) > 1 else "")
    said.cannot_show.append(f"The trials say nothing about {other}.")


def _needs(policy: "PolicySummary", said: Findings) -> None:
    rate = policy.overall
    low, high = rate.interval
    if margin := next((m for m in (0.1, 0.05) if trials_to_measure((low + high) / 2, m) > rate.trials), None):
        needed = trials_to_measure((low + high) / 2, margin)
        said.needs.append(
            f"To know the success rate of {policy.name} within {100 * margin:.0f} points: about {needed:,} trials."
        )
    sizes = Counter(factor for effect in policy.effects.values for factor in effect.setup)
    if sizes and rate.successes:
        needed = trials_to_find(rate.share / 2, rate.share, max(sizes.values()), sizes.total())
        if rate.trials < needed < _BEYOND_REACH:
            said.needs.append(f"To find any value that halves the success of {policy.name}: about {needed:,} trials.")
