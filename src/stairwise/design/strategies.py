"""The data collection strategies of the compositional data collection paper (sections III-C and A-D)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from stairwise.design.factors import FactorSpace, Setup
from stairwise.design.plan import MAX_SETUPS, RESAMPLING, Plan, Step
from stairwise.errors import InputError, choose


@dataclass(frozen=True)
class Request:
    """What a strategy is asked for: at most `most` setups of `space`."""

    space: FactorSpace
    most: int
    seed: int
    factor: str | None


def stair(request: Request) -> Iterator[Setup]:
    """Move each factor in turn to its next unused value, keeping the others."""
    indices = [0] * len(request.space.factors)
    yield request.space.setup(indices)
    for factor, value in _new_values_in_turn(request.space):
        indices[factor] = value
        yield request.space.setup(indices)


def l_shape(request: Request) -> Iterator[Setup]:
    """Leave the base in one factor at a time.

    A short budget is shared between the factors, and each factor is finished before the next starts.
    """
    space = request.space
    yield space.setup([0] * len(space.factors))
    for factor, value in sorted(islice(_new_values_in_turn(space), request.most - 1)):
        yield space.setup(value if other == factor else 0 for other in range(len(space.factors)))


def diagonal(request: Request) -> Iterator[Setup]:
    """Give every factor a new value each time. One that has run out keeps its last value."""
    sizes = request.space.sizes
    for value in range(max(sizes)):
        yield request.space.setup(min(value, size - 1) for size in sizes)


def random_setups(request: Request) -> Iterator[Setup]:
    """Draw whole setups without replacement."""
    yield from request.space.sample(min(request.most, request.space.combinations), f"plan {request.seed}")


def complete(request: Request) -> Iterator[Setup]:
    """Every combination, in reflected Gray code order so that each costs one change."""
    space = request.space
    if space.combinations > min(request.most, MAX_SETUPS):
        needs = (
            f"a plan holds at most {MAX_SETUPS:,}"
            if space.combinations > MAX_SETUPS
            else f"that takes as many demonstrations and {space.combinations + len(space.factors) - 1} changes"
        )
        raise InputError(f"'complete' has {space.combinations:,} setups, and {needs}. Try 'stair'.")
    for count in range(space.combinations):
        indices = []
        for size in space.sizes:
            count, digit = divmod(count, size)
            indices.append(size - 1 - digit if count % 2 else digit)
        yield space.setup(indices)


def single_factor(request: Request) -> Iterator[Setup]:
    """Vary one factor (by default the first) and keep the rest at the base."""
    factors = request.space.factors
    varied = choose({f.name: f for f in factors}, request.factor or factors[0].name, "factor")
    for value in varied.values:
        yield {f.name: value if f is varied else f.values[0] for f in factors}


def no_variation(request: Request) -> Iterator[Setup]:
    """The base setup alone."""
    yield request.space.setup([0] * len(request.space.factors))


STRATEGIES: dict[str, Callable[[Request], Iterator[Setup]]] = {
    "stair": stair,
    "l": l_shape,
    "diagonal": diagonal,
    "random": random_setups,
    "complete": complete,
    "single-factor": single_factor,
    "no-variation": no_variation,
}


def make_plan(
    space: FactorSpace,
    strategy: str,
    demos: int,
    changes: int | None = None,
    *,
    seed: int = 0,
    factor: str | None = None,
) -> Plan:
    """Spread `demos` demonstrations over as many of a strategy's setups as both budgets allow.

    Args:
        changes: the budget of nominal changes. By default a strategy runs to its end, and `random`
            gets what Stair would cost.
        factor: the factor that `single-factor` varies.
    """
    strategy = strategy.lower().replace("_", "-")
    walk = choose(STRATEGIES, strategy, "strategy")
    factors = len(space.factors)
    if demos < 1:
        raise InputError(f"A plan needs at least one demonstration, not {demos}.")
    if factor is not None and walk is not single_factor:
        raise InputError("--factor applies only to the strategy 'single-factor'.")
    if changes is None and walk is random_setups:
        changes = sum(space.sizes)
    most = min(demos, MAX_SETUPS + 1)
    if changes is not None:
        if changes < factors:
            raise InputError(f"The first setup alone costs {factors} changes. Pass --changes {factors} or more.")
        most = min(most, changes // factors if strategy in RESAMPLING else changes - factors + 1)
    setups = list(islice(walk(Request(space, most, seed, factor)), most))
    each, spare = divmod(demos, len(setups))
    counts = [each] * (len(setups) - 1) + [each + spare]
    return Plan(space, strategy, tuple(map(Step, setups, counts)))


def _new_values_in_turn(space: FactorSpace) -> Iterator[tuple[int, int]]:
    """(factor, value) indices of every value but the bases, cycling through the factors."""
    sizes = space.sizes
    for value in range(1, max(sizes)):
        yield from ((factor, value) for factor, size in enumerate(sizes) if value < size)
