"""Advice from a user's files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stairwise.analysis.advice.whole import Advice, advise
from stairwise.analysis.advice.words import Reason
from stairwise.analysis.duels import by_policy
from stairwise.analysis.trials import Details, load_results
from stairwise.data.demonstrated import demonstrated
from stairwise.data.spreadsheet import Spelling
from stairwise.design import load_factors
from stairwise.design.schedule import Schedule, Start
from stairwise.errors import InputError, blaming, listing


def advise_on(
    trials: Sequence[Path],
    demos: int,
    *,
    dataset: str | None = None,
    factors: Path | None = None,
    policy: str | None = None,
    changes: int | None = None,
    minutes: float | None = None,
    demo_minutes: float = 0,
    seed: int = 0,
) -> Advice:
    """Trials have moved the scene since the last recording, so the first setup costs a change of every factor.

    Args:
        dataset: a tagged dataset, or the plan that was followed. By default, what the trials' details say.
        minutes: for changes, and for demonstrations of `demo_minutes` each.
    """
    if demo_minutes and (minutes is None or not 0 < demos * demo_minutes <= minutes):
        raise InputError(
            f"{demos:,} demonstrations take {demos * demo_minutes:g} minutes. Give --minutes as much or more, "
            "or leave out --demo-minutes."
        )
    minutes = None if minutes is None else round(minutes - demos * demo_minutes, 6)
    results, place = load_results(trials), listing(trials)
    groups = by_policy(results.trials)
    if policy is None and len(groups) > 1:
        raise InputError(f"{place}: has the trials of {listing(groups)}. Choose one with --policy.")
    name = next(iter(groups)) if policy is None else Spelling(groups)(policy)
    if name not in groups:
        raise InputError(f"{place}: has no trials of {policy!r}. Choose --policy from: {listing(groups, 50)}.")
    space, shown = None, list(results.details.get(name, Details()).trained_on)
    if dataset is not None:
        space, coverage = demonstrated(dataset)
        shown = coverage.steps
    elif not shown:
        raise InputError(f"{place}: does not say what {name} was trained on. Give its dataset or plan as --dataset.")
    if factors:
        listed = load_factors(factors)
        space = replace(listed, task=listed.task or (space.task if space else ""))
    with blaming(place):
        advice = advise(
            groups[name],
            shown,
            demos,
            space=space,
            changes=changes,
            minutes=minutes,
            seed=seed,
            standing=False,
            widen=True,
        )
    return replace(advice, reasons=[*advice.reasons, *(Reason("note", remark) for remark in results.remarks)])


def further_schedule(advice: Advice, seed: int = 0) -> Schedule:
    """The further trials, of which there must be some, in an order that needs few changes."""
    from stairwise.design.ordering import fewest_changes

    space, order = advice.plan.space, (advice.policy,)
    return Schedule(space, order, tuple(Start(setup, order) for setup in fewest_changes(space, advice.further, seed)))
