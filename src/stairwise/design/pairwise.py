"""The strategy that shows every pair of values."""

from collections.abc import Iterator
from itertools import combinations, product

from stairwise.design.factors import Factor, Setup
from stairwise.design.paper import climb, stair
from stairwise.design.plan import MAX_SETUPS
from stairwise.design.request import Request
from stairwise.design.walks import MAX_WANTED, walk_through
from stairwise.errors import InputError


def pairwise(request: Request) -> list[Setup]:
    """A cheap walk through the lacking values and pairs. Under a short budget, pairs are given up before values."""
    wanted = list(_lacking(request))
    walk = walk_through(request.space, wanted, request.have.last, request.seed, ranked=False)
    if not walk:
        return [request.start] if wanted else []
    cut = request.cut(walk, lambda setups: list(climb(request, setups)))
    return cut if request.fits(cut) else stair(request) or cut


def _lacking(request: Request) -> Iterator[Setup]:
    """What the scenes must show. The free factors will go round their values in any scene."""
    space, free = request.space, {factor.name for factor in request.free}
    yield from ({name: value} for name, value in request.values_in_turn())
    parts: list[Setup] = [{f.name: value} for f in request.free for value in f.values if request.lacks(f.name, value)]
    for first, second in _paired(request):
        together = request.have.pair(first.name, second.name)
        pairs = (pair for pair in product(first.values, second.values) if pair not in together)
        parts += filter(space.possible, ({first.name: a, second.name: b} for a, b in pairs))
    tied = {name for rule in space.forbidden for name in rule} & free
    for part in parts:
        # A free factor that some scenes rule out has to be led to one that does not.
        staged = {name: value for name, value in part.items() if name not in free or name in tied}
        yield staged or {(name := next(iter(part))): request.start[name]}


def _paired(request: Request) -> list[tuple[Factor, Factor]]:
    factors = [factor for factor in request.space.factors if factor.physical or not request.physical]
    if request.physical and len(factors) < 2:
        raise InputError(f"--physical needs two factors with `physical: true`, and the file has {len(factors)}.")
    pairs = list(combinations(factors, 2))
    counts = [len(first.values) * len(second.values) for first, second in pairs]
    fix = "Pair fewer factors with --physical, remove some values, or use the strategy 'stair'."
    if (wanted := sum(counts) + sum(request.space.sizes)) > MAX_WANTED:
        raise InputError(f"There are {wanted:,} values and pairs, and 'pairwise' takes {MAX_WANTED:,}. {fix}")
    if max(counts, default=0) > MAX_SETUPS:
        raise InputError(f"The pairs need {max(counts):,} setups, and a plan holds at most {MAX_SETUPS:,}. {fix}")
    return pairs
