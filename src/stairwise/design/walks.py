"""Cheap walks through setups that show given values and pairs of values."""

from collections.abc import Sequence

from stairwise.design.factors import FactorSpace, Setup, spell
from stairwise.design.plan import changed
from stairwise.errors import InputError

MAX_WANTED = 100_000
MAX_WALK_VALUES = 3000


def walk_through(
    space: FactorSpace, wanted: Sequence[Setup], start: Setup | None = None, seed: int = 0, *, ranked: bool = True
) -> list[Setup]:
    """Allowed setups that show all of `wanted`, in few minutes where those are stated, and else in few changes.

    Each setup shows something wanted that no other does.

    Args:
        wanted: one value or a pair of values each. Those that no allowed setup contains are passed over.
        start: how the scene stands. It is the walk's first setup only if that helps. Values that are not in `space`
            are ignored.
        ranked: whether `wanted` has the most important first, which then come early where that costs little.
            Otherwise single values come early.
    """
    from stairwise.design.beam import Search  # It needs numpy, and the paper's strategies do not.

    if len(wanted) > MAX_WANTED or sum(space.sizes) > MAX_WALK_VALUES:
        raise InputError(
            f"A walk is limited to {MAX_WANTED:,} things to show, among {MAX_WALK_VALUES:,} values in all. "
            "Remove some values, or use the strategy 'stair'."
        )
    for part in wanted:
        if fault := space.unknown(part) if 1 <= len(part) <= 2 else "it must be one value or a pair.":
            raise InputError(f"Cannot plan for {spell(part)}: {fault}")
    parts = [part for part in {frozenset(part.items()): part for part in wanted}.values() if space.possible(part)]
    if not parts:
        return []
    first = {name: value for name, value in (start or {}).items() if not space.unknown({name: value})}
    # A factor that has yet to be set costs the same at any value.
    chosen = first if space.possible(first) else dict(space.nearest(first))
    for part in parts:
        if len(chosen) < len(space.factors) and _agree(part, chosen) and space.possible({**chosen, **part}):
            chosen.update(part)
    # Focus would pull against a ranking.
    searches = (Search(space, parts, ranked, focused, seed) for focused in ([False] if ranked else [True, False]))
    walks = (search.walk(space.nearest({}, chosen)) for search in searches)
    return min(walks, key=lambda walk: sum(space.costs[f.name] for moved in changed(space, walk, first) for f in moved))


def _agree(part: Setup, other: Setup) -> bool:
    return all(other.get(name, value) == value for name, value in part.items())
