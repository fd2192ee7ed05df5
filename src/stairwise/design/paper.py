"""The data collection strategies of the compositional data collection paper (sections III-C and A-D)."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from stairwise.design.factors import Setup
from stairwise.design.plan import MAX_SETUPS
from stairwise.design.request import Request
from stairwise.errors import InputError


def stair(request: Request) -> list[Setup]:
    """Move each factor in turn to its next unused value, keeping the others."""
    return request.cut(climb(request, _opening(request, request.start)))


def climb(request: Request, setups: list[Setup]) -> Iterator[Setup]:
    """These setups, and then a stair through the values that they leave lacking."""
    yield from setups
    here, shown = setups[-1] if setups else request.start, {item for setup in setups for item in setup.items()}
    for name, value in request.values_in_turn():
        if (name, value) not in shown:
            here = request.space.nearest(here, {name: value})
            shown.update(here.items())
            yield here


def l_shape(request: Request) -> list[Setup]:
    """Leave the base in one factor at a time.

    A short budget is shared between the factors, and each factor is finished before the next starts.
    """
    space, base = request.space, request.space.nearest({})

    def arms() -> Iterator[Setup]:
        yield from _opening(request, base)
        yield from (space.nearest(base, {name: v}) for name, v in request.values_in_turn() if v != base[name])

    def arm(setup: Setup) -> int:
        return next((number for number, name in enumerate(base) if setup[name] != base[name]), -1)

    return request.cut(arms(), partial(sorted, key=arm))


def diagonal(request: Request) -> list[Setup]:
    """Give every factor a new value each time. One that has run out keeps its last value."""
    space = request.space
    left = {f.name: [value for value in f.values if request.lacks(f.name, value)] for f in request.staged}

    def rows(here: Setup) -> Iterator[Setup]:
        if not any(left.values()):
            yield from _opening(request, here)
        while any(left.values()):
            new: Setup = {}
            for name, values in left.items():
                new = next(filter(space.possible, ({**new, name: value} for value in values)), new)
            here = space.nearest(here, new)
            yield here
            for name, values in left.items():
                if here[name] in values:
                    values.remove(here[name])

    return request.cut(rows(request.start))


def random_setups(request: Request) -> list[Setup]:
    """Draw whole setups without replacement. Where factors state their minutes, the slowest then changes least."""
    space, have = request.space, request.have
    # Draws that differ only in free factors are one scene, so there have to be some to spare.
    count = (min(request.demos, MAX_SETUPS + 1) + len(have.steps)) * (20 if request.free else 1)
    draws = islice(space.draws(f"plan {request.seed}"), min(count, space.combinations))
    timed = any(factor.minutes for factor in space.factors)
    return request.cut((s for s in draws if not have.shows_setup(s)), partial(_gray_order, request) if timed else list)


def complete(request: Request) -> list[Setup]:
    """Every allowed combination, in an order in which each costs one change unless a neighbour is left out."""
    space = request.space
    setups = list(islice((setup for setup in space.setups() if not request.have.shows_setup(setup)), MAX_SETUPS + 1))
    if len(setups) > MAX_SETUPS:
        count = f"over {MAX_SETUPS:,}" if space.forbidden else f"{space.combinations:,}"
        raise InputError(f"'complete' has {count} setups, and a plan holds at most {MAX_SETUPS:,}. Try 'stair'.")
    setups = _gray_order(request, setups)
    if setups and not request.fits(setups):
        time = "" if request.minutes is None else f" ({request.change_minutes(setups):g} minutes)"
        raise InputError(
            f"'complete' has {len(setups):,} setups, and that takes as many demonstrations and "
            f"{request.nominal_changes(setups)} changes{time}. Try 'stair'."
        )
    return setups


def single_factor(request: Request) -> list[Setup]:
    """Vary one factor and keep the rest at the base."""
    space, name = request.space, request.factor.name
    base = space.nearest({})
    return request.cut(space.nearest(base, {name: v}) for v in request.factor.values if request.lacks(name, v))


def no_variation(request: Request) -> list[Setup]:
    """The base setup alone."""
    base = request.space.nearest({})
    return [] if request.have.shows_setup(base) else [base]


def _opening(request: Request, setup: Setup) -> list[Setup]:
    """The setup, if there is anything new to record in it."""
    return [setup] if not request.have.shows_values(setup) or request.lacks_free_value() else []


def _gray_order(request: Request, setups: Iterable[Setup]) -> list[Setup]:
    """Sorted by a reflected Gray code, counted from how the scene stands. The slowest factor is its highest digit."""
    start, digits = request.have.last, []
    for factor in sorted(request.staged, key=lambda factor: request.space.costs[factor.name])[::-1]:
        values = sorted(factor.values, key=lambda value: value != start.get(factor.name))
        digits.append((factor.name, {value: digit for digit, value in enumerate(values)}))

    def rank(setup: Setup) -> int:
        count = 0
        for name, digit in digits:
            count = count * len(digit) + (len(digit) - 1 - digit[setup[name]] if count % 2 else digit[setup[name]])
        return count

    return sorted(setups, key=rank)
