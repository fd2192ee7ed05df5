"""The advice in plain words. Only what passed a test is stated as found; the rest is called an estimate."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from stairwise.analysis.advice.choice import Wish
from stairwise.analysis.advice.diagnosis import Diagnosis, Gap, Weakness, rate_with
from stairwise.analysis.advice.evidence import Evidence
from stairwise.analysis.advice.further import Question
from stairwise.analysis.rates import Rate
from stairwise.design import FactorSpace, Setup
from stairwise.design.plan import plural
from stairwise.errors import listing

Kind = Literal["found", "gap", "unlearned", "uniform", "record", "try", "note"]

HEADINGS: dict[str, tuple[Kind, ...]] = {
    "Why it fails": ("unlearned", "found", "gap", "uniform"),
    "What to record": ("record",),
    "What to try, to be sure": ("try",),
    "Worth knowing": ("note",),
}

_CURES = (
    "More scenes are not the cure. Watch those demonstrations for mistakes or mixed styles, check that the cameras "
    "see what matters and stand as they did, then train for longer or a larger policy."
)


@dataclass(frozen=True)
class Reason:
    """
    Attributes:
        kind: "found" is a weak value or pair, "gap" a weak group of them, and "unlearned" a policy that fails in the
            setups that it was shown; each has passed a test. "uniform" says that no value, pair or group has.
            "record" is a part of the plan, and "try" asks for further trials.
        setup: the value or pair that it is about, if any.
        cause: of what was found. See `diagnosis.Weakness`.
        gain: the estimated rise in the rate of success from a part of the plan.
        trials: how many are asked for.
    """

    kind: Kind
    text: str
    setup: dict[str, str] = field(default_factory=dict)
    cause: str | None = None
    gain: float | None = None
    trials: int | None = None


def findings(evidence: Evidence, diagnosis: Diagnosis) -> list[Reason]:
    said = [_weakness(evidence, weakness) for weakness in diagnosis.weaknesses]
    said += [_gap(gap, diagnosis.weaknesses) for gap in diagnosis.gaps]
    if diagnosis.unlearned:
        text = f"It fails in the very setups that it was shown: {_rate(diagnosis.replays)}. {_CURES}"
        said.insert(0, Reason("unlearned", text, cause="shown"))
    if diagnosis.uniform:
        overall = Rate.of(evidence.trials)
        seen = (
            f"All {overall.trials:,} trials succeeded"
            if overall.share == 1
            else f"No value or pair fails clearly more than the rest ({_rate(overall)} in all)"
        )
        text = f"{seen}, so nothing in particular is recommended. The plan is an even one, over what is least shown."
        said.append(Reason("uniform", text))
    return said


def wishes(evidence: Evidence, diagnosis: Diagnosis, granted: list[Wish]) -> list[Reason]:
    """An even plan gets one reason for the whole, since none of its parts stands out."""
    if granted[0].ground != "even":
        return [wish(evidence, diagnosis, own) for own in granted]
    names = listing((_named(own.part) for own in granted), 8)
    return [Reason("record", f"Evenly, what is least shown: {names}.")]


def wish(evidence: Evidence, diagnosis: Diagnosis, wish: Wish) -> Reason:
    part, shown = dict(wish.part), _shown(evidence, wish.part)
    if wish.ground == "even":
        return Reason("record", f"{_named(part)}: {shown}. The plan spreads evenly over what is least shown.", part)
    if wish.ground == "company":
        return Reason("record", f"{_named(part)}: the weak value again, so that it is learned in more scenes.", part)
    rate = rate_with(evidence.trials, part)
    found = any(weakness.part == part for weakness in diagnosis.weaknesses)
    tried = f"weak at {rate}" if found else f"at {rate}, which is no proof alone" if rate.trials else "never tried"
    points = round(100 * wish.gain)
    gain = f"about {plural(points, 'point')}" if points else "under 1 point"
    return Reason("record", f"{_named(part)}: {shown}, and {tried}. Estimated gain: {gain}.", part, gain=wish.gain)


def question(evidence: Evidence, question: Question) -> Reason:
    part, count = dict(question.part), len(question.setups)
    name, rate = _named(part), rate_with(evidence.trials, part)
    text = {
        "suspect": f"{count} trials with {name}, and the other factors varied. Its {rate} may be weakness or chance.",
        "tangled": f"{count} trials with {name}, and the other factors varied. It fails more ({rate}), but so far "
        "something else changed along with it.",
        "cause": f"{count} trials with {name}, in setups that were demonstrated. If it fails there too, more scenes "
        "will not cure it.",
        "learned": f"{count} trials in setups that were demonstrated. If it fails there too, more scenes will not "
        "cure it.",
        "spread": f"{count} trials in random setups, with each factor's value noted. So far there are too few for a "
        "weak value to show.",
    }
    return Reason("try", text[question.about], part, trials=count)


def notes(
    evidence: Evidence, given: FactorSpace | None, planned: FactorSpace, wanted: list[Wish], granted: list[Wish]
) -> list[Reason]:
    shown, tried, said = evidence.coverage.values, evidence.tried.values, []
    if not shown:
        said.append("What the policy was shown is not known, so missing coverage cannot be told. Give --dataset.")
    elif untagged := [factor for factor in tried if factor not in shown]:
        said.append(f"The demonstrations are not tagged with {listing(untagged)}, which the trials note.")
    if untried := [factor for factor in shown if factor not in tried]:
        said.append(f"The trials do not note {listing(untried)}, so they say nothing about that.")
    if foreign := [f for f in shown if f in tried and shown[f].keys().isdisjoint(tried[f])]:
        said.append(f"No value of {listing(foreign)} in the trials was demonstrated. Check that the names agree.")
    if new := _beyond(planned.values, given.values if given else {}):
        said.append(f"Planned for, though only the trials or tags have them: {listing(new, 5)}. Check their spelling.")
    if stray := _beyond(tried, planned.values):
        said.append(f"Tried, but not listed and so not planned for: {listing(stray, 5)}. Check their spelling.")
    if left := [_named(wish.part) for wish in wanted if wish.ground == "gain" and wish not in granted]:
        said.append(f"Next, with a larger budget: {listing(left, 4)}.")
    return [Reason("note", text) for text in said]


def _beyond(values: Mapping[str, Iterable[str]], listed: Mapping[str, Collection[str]]) -> list[str]:
    """The values that `listed` lacks, of the factors that it has."""
    return [_named({factor: v}) for factor in listed for v in values.get(factor, ()) if v not in listed[factor]]


def _weakness(evidence: Evidence, weakness: Weakness) -> Reason:
    part, replays = dict(weakness.part), weakness.replays
    shown = f"It was {_shown(evidence, part)}"
    there = f", and in the demonstrated setups it gets {replays}" if replays.trials else ", in varied scenes"
    verdict = {
        "missing": f"{shown}, so this is missing coverage.",
        "thin": f"{shown}, which is too few.",
        "narrow": f"{shown}{there}. It needs showing beside other values.",
        "shown": f"{shown}{there}. {_CURES}",
        "unsure": f"{shown}. These trials cannot tell whether it fails in those very scenes, or only in others.",
        "untagged": "The demonstrations do not say whether it was shown.",
    }
    against = f", against {_rate(weakness.usual)} elsewhere" if weakness.usual.trials else ""
    text = f"Weak with {_named(part)}: {_rate(weakness.rate)}{against}. {verdict[weakness.cause]}"
    return Reason("found", text, part, weakness.cause)


def _gap(gap: Gap, weaknesses: list[Weakness]) -> Reason:
    other = "other " * any(list(weakness.part) == [gap.factor] for weakness in weaknesses)
    what = f"the {other}unshown values of {gap.factor}" if gap.factor else "new combinations of shown values"
    text = f"Weak with {what}, taken together: {_rate(gap.unshown)}, against {_rate(gap.shown)} with the shown ones."
    return Reason("gap", f"{text} This is missing coverage.", cause="missing")


def _shown(evidence: Evidence, part: Setup) -> str:
    demos = evidence.demos(part)
    if demos is None:
        return "not known to be shown"
    together = " together" * (len(part) > 1)
    return f"shown{together} in {plural(demos, 'demonstration')}" if demos else f"never shown{together}"


def _named(part: Setup) -> str:
    return " and ".join(f"{factor} = {value}" for factor, value in part.items())


def _rate(rate: Rate) -> str:
    return f"{rate} = {rate.share:.0%}"
