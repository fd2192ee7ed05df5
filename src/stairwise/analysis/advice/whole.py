"""The advice as a whole: a diagnosis, a plan within the budgets, and the trials that would settle the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stairwise.analysis.advice import words
from stairwise.analysis.advice.budget import STRATEGY, Budget, shared_out, with_free_factors
from stairwise.analysis.advice.choice import Chooser, Wish
from stairwise.analysis.advice.diagnosis import Diagnosis, diagnose
from stairwise.analysis.advice.evidence import Evidence, has
from stairwise.analysis.advice.further import questions
from stairwise.analysis.advice.model import Model
from stairwise.analysis.advice.words import Reason
from stairwise.analysis.columns import DATE
from stairwise.analysis.effects import MAX_FACTORS, Effects, find_effects
from stairwise.analysis.trials import Trial
from stairwise.design import Factor, FactorSpace, Plan, Setup, Step
from stairwise.design.plan import MAX_DEMOS
from stairwise.errors import InputError, listing

MAX_TRIALS = 10_000
_FEWEST_SETUPS = 3
"""For a plan, and for a value that only works in the scenes that showed it. What one scene shows may not carry over."""


@dataclass(frozen=True)
class Advice:
    """
    Attributes:
        further: a setup for each further trial that is asked for.
    """

    policy: str
    plan: Plan
    reasons: list[Reason]
    further: list[Setup]

    def sections(self) -> dict[str, list[str]]:
        """The reasons under their headings."""
        sections = {h: [r.text for r in self.reasons if r.kind in kinds] for h, kinds in words.HEADINGS.items()}
        return {heading: lines for heading, lines in sections.items() if lines}


def advise(
    trials: Sequence[Trial],
    shown: Sequence[Step],
    demos: int,
    *,
    space: FactorSpace | None = None,
    changes: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    standing: bool = True,
    widen: bool = False,
    effects: Effects | None = None,
) -> Advice:
    """Plan `demos` more demonstrations for the one policy that ran `trials`.

    Args:
        shown: what it was trained on, in recording order. It may be empty if that is not known.
        space: the values that may be recorded, with their minutes and forbidden combinations. By default, those that
            were shown or tried.
        changes, minutes: the most that the plan may have as its `nominal_changes` and its `minutes`.
        standing: whether the scene still stands as the last of `shown` left it. If so, that is the plan's `start`,
            and otherwise the first setup costs a change of every factor.
        widen: whether what was shown or tried may be recorded even if `space` does not list it.
        effects: those of `trials`, if they have been found already.
    """
    _check(trials, demos, changes, minutes, space)
    evidence = Evidence.of(trials, shown, space.values if space else {})
    _check_names(evidence, space)
    if effects is None or evidence.trials != list(trials):
        effects = find_effects(evidence.trials)
    diagnosis = diagnose(evidence, effects)
    listed, space = space, space if space and not widen else _widened(space, evidence, effects, diagnosis)
    model = Model(evidence, _modelled(evidence, effects, space))
    timed = minutes is not None or (changes is None and any(f.minutes is not None for f in space.factors))
    chooser = Chooser(evidence, model, diagnosis, space, timed)
    last = evidence.coverage.last if standing else {}
    start = {name: value for name, value in last.items() if not space.unknown({name: value})}
    budget = Budget(space, demos, changes, minutes, start, seed)
    wanted, granted = _wishes(chooser, diagnosis, budget)
    setups, granted = _in_company(chooser, diagnosis, budget, granted)
    steps = _steps(setups, demos, granted, evidence, diagnosis)
    asked = questions(evidence, model, diagnosis, space, seed)
    reasons = [*words.findings(evidence, diagnosis), *words.wishes(evidence, diagnosis, granted)]
    reasons += [words.question(evidence, question) for question in asked]
    return Advice(
        trials[0].policy,
        Plan(space, STRATEGY, tuple(with_free_factors(space, steps, granted)), start),
        reasons + words.notes(evidence, listed, space, wanted, granted),
        [setup for question in asked for setup in question.setups],
    )


def _wishes(chooser: Chooser, diagnosis: Diagnosis, budget: Budget) -> tuple[list[Wish], list[Wish]]:
    """What is worth recording, and what of it fits."""
    wanted = [] if diagnosis.uniform else chooser.targeted()
    granted = budget.affordable(wanted)
    even = [] if granted else chooser.even()
    granted = granted or budget.affordable(even)
    if not granted:
        changes, minutes = min(budget.effort(budget.walk([wish])) for wish in [*wanted, *even][:20])
        short = budget.changes is not None and changes > budget.changes
        raise InputError(
            f"One setup alone takes {changes} change(s). Pass --changes {changes} or more."
            if short
            else f"One setup alone takes {minutes:g} minutes. Raise --minutes by {minutes - (budget.minutes or 0):g}."
        )
    return wanted, granted


def _in_company(
    chooser: Chooser, diagnosis: Diagnosis, budget: Budget, granted: list[Wish]
) -> tuple[list[Setup], list[Wish]]:
    """The walk and its wishes, with what is left of the budget spent on showing weak values in more scenes."""
    setups, wishes = budget.walk(granted), list(granted)
    for weakness in diagnosis.weaknesses:
        part = weakness.part
        if len(part) == 1 and any(wish.part == part for wish in granted):
            for wish in chooser.company(part, setups):
                scenes = sum(has(setup, part) or weakness.cause != "narrow" for setup in setups)
                if scenes < _FEWEST_SETUPS and (longer := budget.with_company(setups, wishes, wish)):
                    setups, wishes = longer, [*wishes, wish]
    return setups, wishes


def _steps(setups: list[Setup], demos: int, wishes: list[Wish], evidence: Evidence, diagnosis: Diagnosis) -> list[Step]:
    """Each gives the reasons for the wishes that it is the first to show."""
    reasons: list[list[str]] = [[] for _ in setups]
    for wish in wishes:
        first = next(n for n, setup in enumerate(setups) if has(setup, wish.part))
        reasons[first].append(words.wish(evidence, diagnosis, wish).text)
    return list(map(Step, setups, shared_out(demos, setups, wishes), map(" ".join, reasons)))


def _check(
    trials: Sequence[Trial], demos: int, changes: int | None, minutes: float | None, space: FactorSpace | None
) -> None:
    if not 1 <= len(trials) <= MAX_TRIALS:
        raise InputError(f"Advice takes 1 to {MAX_TRIALS:,} trials, not {len(trials):,}. Give the latest of them.")
    if len(policies := dict.fromkeys(trial.policy for trial in trials)) > 1:
        raise InputError(f"Advice is for one policy, and the trials have {listing(policies)}. Choose with --policy.")
    if not 1 <= demos <= MAX_DEMOS:
        raise InputError(f"A plan holds 1 to {MAX_DEMOS:,} demonstrations, not {demos:,}. Change --demos.")
    if changes is not None and changes < 1:
        raise InputError(f"--changes must be at least 1, not {changes}.")
    if minutes is not None and not 0 <= minutes < math.inf:
        raise InputError(f"--minutes must be a number from 0 up, not {minutes}.")
    if minutes is not None and not (space and any(factor.minutes is not None for factor in space.factors)):
        raise InputError("--minutes needs to know how long changes take. Give --factors a file that states minutes.")


def _check_names(evidence: Evidence, space: FactorSpace | None) -> None:
    tried, shown = evidence.tried.values, evidence.coverage.values
    for what, names in (("the demonstrations have", list(shown)), ("the factors are", space.names if space else [])):
        if tried and names and tried.keys().isdisjoint(names):
            raise InputError(
                f"The trials note {listing(tried)}, but {what} {listing(names)}. Rename the columns to match."
            )


def _widened(space: FactorSpace | None, evidence: Evidence, effects: Effects, diagnosis: Diagnosis) -> FactorSpace:
    """With the values that were shown or tried.

    A column that only the trials have may be the operator, so it is a factor only if it matters. A date never is.
    """
    shown = evidence.coverage.values
    factors = {factor.name: factor for factor in (space.factors if space else ())}
    parts = [w.part for w in diagnosis.weaknesses] if shown or space else [effect.setup for effect in effects.values]
    noted = [name for part in parts for name in part if not all(map(DATE.fullmatch, evidence.tried.values[name]))]
    for name in dict.fromkeys([*factors, *shown, *noted]):
        own = factors.get(name)
        values = tuple(dict.fromkeys([*(own.values if own else ()), *shown.get(name, ()), *evidence.regular(name)]))
        if not own or values != own.values:
            factors[name] = replace(own, values=values, groups=()) if own else Factor(name, values)
    if not factors:
        raise InputError("Neither trials nor demonstrations vary a factor. Add a column for each factor to the trials.")
    return replace(space, factors=tuple(factors.values())) if space else FactorSpace("", tuple(factors.values()))


def _modelled(evidence: Evidence, effects: Effects, space: FactorSpace) -> list[str]:
    """The factors that were tested, and then any others of the plan that the trials note."""
    tested = (factor for effect in effects.values for factor in effect.setup)
    return list(dict.fromkeys([*tested, *(name for name in space.names if name in evidence.tried.values)]))[
        :MAX_FACTORS
    ]
