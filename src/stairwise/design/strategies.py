"""Making a plan: a strategy's setups, cut to the budgets, with the demonstrations shared between them."""

import math
from collections.abc import Callable, Iterable

from stairwise.design import free, paper
from stairwise.design.coverage import Coverage
from stairwise.design.factors import Factor, FactorSpace, Setup
from stairwise.design.objects import DEMOS_EACH, object_factor, objects, objects_wanted
from stairwise.design.pairwise import pairwise
from stairwise.design.plan import MAX_DEMOS, MAX_SETUPS, Plan, Step
from stairwise.design.request import ROUNDING, Request
from stairwise.errors import InputError, choose, listing
from stairwise.plugins import Extensible

_OWN: dict[str, Callable[[Request], Iterable[Setup]]] = {
    "stair": paper.stair,
    "l": paper.l_shape,
    "diagonal": paper.diagonal,
    "random": paper.random_setups,
    "complete": paper.complete,
    "single-factor": paper.single_factor,
    "no-variation": paper.no_variation,
    "pairwise": pairwise,
    "objects": objects,
}
STRATEGIES = Extensible("stairwise.strategies", _OWN, "a function", callable)


def make_plan(
    space: FactorSpace,
    strategy: str,
    demos: int | None,
    changes: int | None = None,
    *,
    seed: int = 0,
    factor: str | None = None,
    physical: bool = False,
    minutes: float | None = None,
    demo_minutes: float | None = None,
    have: Coverage | None = None,
) -> Plan:
    """Spread demonstrations over as many of a strategy's setups as the budgets allow.

    Args:
        demos: how many to record, unless time runs out. If None, what `minutes` leaves room for, or else the recipe's
            number for `objects`.
        changes: the budget of nominal changes. By default a strategy runs to its end, and `random`
            gets what Stair would cost.
        factor: the factor that `single-factor` or `objects` varies.
        physical: limit `pairwise` to pairs of physical factors.
        minutes: the budget of time. It goes to setups first, and what is left to more demonstrations in each.
        demo_minutes: the time that one demonstration takes.
        have: what is recorded already. The plan adds what that lacks, starting from its last setup.
    """
    strategy = strategy.lower().replace("_", "-")
    walk = choose(STRATEGIES, strategy, "strategy")
    if factor is not None and strategy not in ("single-factor", "objects"):
        raise InputError("--factor applies only to the strategies 'single-factor' and 'objects'.")
    if physical and walk is not pairwise:
        raise InputError("--physical applies only to the strategy 'pairwise'.")
    _check_time(space, minutes, demo_minutes)
    held = _held(space, have)
    subject = object_factor(space) if walk is objects else space.factors[0]
    subject = choose({f.name: f for f in space.factors}, factor or subject.name, "factor")
    recipe = demos is None and walk is objects
    if recipe:
        demos = DEMOS_EACH * objects_wanted(subject, held)
    elif demos is None and minutes and demo_minutes:
        demos = max(int(min(minutes / demo_minutes + ROUNDING, MAX_DEMOS)), 1)
    if demos is None:
        raise InputError("Say how much to record: give --demos, or --minutes with --demo-minutes.")
    if demos < 1:
        raise InputError(f"A plan needs at least one demonstration, not {demos}.")
    if changes is None and minutes is None and strategy == "random":
        changes = sum(1 if f.free else len(f.values) for f in space.factors)
    if changes is not None and changes < 0:
        raise InputError(f"--changes is {changes}. Give a number from 0 up.")

    moving = _moving(space, strategy, subject)
    request = Request(
        space, strategy, demos, changes, minutes, demo_minutes or 0, held, seed, subject, moving, physical
    )
    # Another package's strategy need only propose setups.
    setups = list(walk(request)) if strategy in _OWN else request.cut(filter(space.allows, walk(request)))
    _check_affordable(request, setups)
    if recipe:
        demos = DEMOS_EACH * len(setups)
    if minutes and demo_minutes:
        demos = int(min(demos, (minutes + ROUNDING - request.change_minutes(setups)) / demo_minutes))
    return Plan(space, strategy, _steps(request, setups, demos), held.last)


def _check_time(space: FactorSpace, minutes: float | None, demo_minutes: float | None) -> None:
    for option, value in (("--minutes", minutes), ("--demo-minutes", demo_minutes)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{option} is {value:g}. Give a number above 0.")
    if minutes and not demo_minutes and not any(factor.minutes for factor in space.factors):
        raise InputError("--minutes has nothing to count. Give the factors their `minutes`, or pass --demo-minutes.")


def _held(space: FactorSpace, have: Coverage | None) -> Coverage:
    held = (have or Coverage(())).within(space)
    if have and have.steps and not any(step.values for step in held.steps):
        shown = listing(f"{name}={value}" for name, counts in have.values.items() for value in counts)
        raise InputError(f"What --have holds has none of these factors' values. Check their spelling against: {shown}.")
    return held


def _moving(space: FactorSpace, strategy: str, subject: Factor) -> tuple[Factor, ...]:
    """The free factors, but for those that the strategy itself holds still or picks from."""
    factors = {
        "no-variation": [],
        "single-factor": [subject],
        "objects": [factor for factor in space.factors if factor is not subject],
    }.get(strategy, list(space.factors))
    return tuple(factor for factor in factors if factor.free and len(factor.values) > 1)


def _check_affordable(request: Request, setups: list[Setup]) -> None:
    if not setups:
        raise InputError(f"What --have holds already shows all that {request.strategy!r} would. Try another strategy.")
    first = setups[:1]
    if request.changes is not None and (cost := request.nominal_changes(first)) > request.changes:
        raise InputError(f"The first setup alone costs {cost} changes. Pass --changes {cost} or more.")
    if not request.fits(first):
        time = request.change_minutes(first) + request.demo_minutes
        raise InputError(f"The first setup alone takes {time:g} minutes. Pass --minutes {time:g} or more.")


def _steps(request: Request, setups: list[Setup], demos: int) -> tuple[Step, ...]:
    each, spare = divmod(demos, len(setups))
    if request.strategy in ("pairwise", "objects"):
        counts = [each + (number < spare) for number in range(len(setups))]
    else:
        counts = [each] * (len(setups) - 1) + [each + spare]  # As in the paper.
    steps = map(Step, setups, counts)
    if not request.free:
        return tuple(steps)
    if demos > MAX_SETUPS:
        raise InputError(
            f"{request.free[0].name} is free, so each demonstration is a setup, and a plan holds at most "
            f"{MAX_SETUPS:,}. Lower --demos."
        )
    return tuple((free.dealt if request.strategy == "complete" else free.varied)(request, steps))
