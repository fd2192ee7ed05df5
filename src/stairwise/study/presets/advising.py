"""Rounds of train, evaluate, advise and collect, against three other ways to spend the same effort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from stairwise.design import FactorSpace, Plan, Setup, Step, make_plan
from stairwise.design.ordering import fewest_changes
from stairwise.study.cells import Cell, Contrast, Study, titled
from stairwise.study.grid import drawn_factors
from stairwise.study.rounds import FSC, NextRecording, steps_of, trials_of
from stairwise.study.work import Recording, Training, Trying

_METHODS = ("advise", "even spread", "stair", FSC)
_CHANGES, _DEMOS_A_SETUP = 5, 10
_ROUND_SEEDS = 1000


@dataclass(frozen=True)
class _Scale:
    """
    Attributes:
        values, shown: how many each factor has, and how many of them the first policy learns from.
        first, later: the options of the first training, and of each fine-tuning.
    """

    values: int
    shown: int
    rounds: int
    episodes: int
    first: dict[str, Any]
    later: dict[str, Any]


_FULL = _Scale(20, 4, 8, 400, {"size": "full"}, {"size": "full", "steps": 20_000})
_REDUCED = _Scale(8, 2, 3, 150, {"steps": 1500, "detector_steps": 1200}, {"steps": 600, "detector_steps": 400})


def advice(full: bool) -> Study:
    scale = _FULL if full else _REDUCED
    last = {"round": str(scale.rounds)}
    return Study(
        "advice",
        lambda seed: _cells(scale, seed),
        (1, 2, 3),
        "From a policy near 50%, advise reaches 80% with at most half the scene changes of an even spread, and no more "
        "than Factored Scaling Curves. This is Stairwise's own aim.",
        tuple(Contrast(last | {"method": "advise"}, last | {"method": other}) for other in _METHODS[1:]),
        spent=_spent,
    )


def _cells(scale: _Scale, seed: int) -> Iterator[Cell]:
    """The first data is an L, since scaling curves need each factor's data apart.

    That leaves a policy well under 50%, so all methods start from it after one round of the even spread.
    """
    space = drawn_factors("pick-place", scale.values, seed, None)
    setups = 1 + len(space.factors) * (scale.shown - 1)
    plan = make_plan(space, "l", 2 * setups * _DEMOS_A_SETUP, setups + len(space.factors) - 1)
    data = Recording(titled(seed, "the L"), plan, seed)
    policy = Training(data.title, data, scale.first | {"policy": "objects"})
    first = Trying(data.title, policy, space, scale.episodes, seed * _ROUND_SEEDS)
    budget = make_plan(space, "no-variation", _CHANGES * _DEMOS_A_SETUP)

    def after(before: Trying, method: str, title: str) -> Trying:
        evidence = {"advise": (before,), FSC: (first, *_with_less(first, scale.shown))}.get(method, ())
        earlier, own_seed = (data, *before.policy.more), before.seed + 1
        settings: dict[str, Any] = {"method": method, "changes": _CHANGES, "earlier": earlier, "evidence": evidence}
        new = NextRecording(title, budget, own_seed, space=space, **settings)
        tuned = Training(title, data, scale.later | {"policy": "objects"}, before.policy, more=(*earlier[1:], new))
        # Each round has starts of its own, so no policy is scored on the trials that chose its data.
        return Trying(title, tuned, space, scale.episodes, own_seed)

    latest = dict.fromkeys(_METHODS, after(first, "even spread", titled(seed, "the start")))
    for number, method in product(range(scale.rounds + 1), _METHODS):
        if number:
            latest[method] = after(latest[method], method, titled(seed, method, f"round {number}"))
        yield Cell({"method": method, "round": str(number)}, seed, latest[method])


def _with_less(start: Trying, shown: int) -> Iterator[Trying]:
    """The first policy, trained again on fewer of each factor's values."""
    setups = start.policy.data.plan.episode_setups()
    for factor, kept in product(start.space.factors, range(1, shown)):
        title = f"{start.title}, with {kept} of {factor.name}"
        without = tuple(number for number, setup in enumerate(setups) if setup[factor.name] in factor.values[kept:])
        yield replace(start, title=title, policy=replace(start.policy, title=title, without=without))


def _spent(cell: Cell, work: Path) -> dict[str, int]:
    """Since the start, and leaving out the trials that only score a round.

    Trials are run in their cheapest order, and every factor is then put back.
    """
    space, (shared, *rounds) = cell.trials.space, cell.trials.policy.more
    steps, standing = steps_of(rounds, work), steps_of([shared], work)[-1]
    changes = _changes(space, [step.values for step in (standing, *steps)]) - len(space.factors)
    read = {trying for own in rounds if isinstance(own, NextRecording) for trying in own.evidence}
    # Policies that meet the same starts are tried one after the other in each.
    scenes = {trying.seed: [trial.setup for trial in trials_of(trying, work)] for trying in read}
    for_trials = sum(_changes(space, fewest_changes(space, own)) + len(space.factors) for own in scenes.values())
    return {
        "scene changes": changes,
        "demonstrations": sum(step.demos for step in steps),
        "trials": sum(trying.episodes for trying in read),
        "trainings": len(rounds) + sum(bool(trying.policy.without) for trying in read),
        "changes with trials": changes + for_trials,
    }


def _changes(space: FactorSpace, setups: Sequence[Setup]) -> int:
    return Plan(space, "custom", tuple(Step(setup, 1) for setup in setups)).changes
