"""The box paper's recipe for objects: many of them, evenly over their shapes, before many demonstrations of each."""

from collections import Counter

from stairwise.design.coverage import Coverage
from stairwise.design.factors import Factor, FactorSpace, Setup
from stairwise.design.request import Request

OBJECTS = 16
DEMOS_EACH = 50


def object_factor(space: FactorSpace) -> Factor:
    """The first factor with groups, or else the first with the most values."""
    return max(space.factors, key=lambda factor: (bool(factor.groups), 0 if factor.groups else len(factor.values)))


def objects_wanted(factor: Factor, have: Coverage) -> int:
    """How many more objects the recipe asks for. A dataset that has its 16 gets one more of each group."""
    held = sum(map(bool, have.values[factor.name].values()))
    return OBJECTS - held if held < OBJECTS else len(set(factor.groups)) or 1


def objects(request: Request) -> list[Setup]:
    """Take the next object from the group that has given the fewest. The other factors stay as they are.

    Demonstrations beyond 50 an object go to more objects, while there are any.
    """
    factor, start = request.factor, request.start
    group_of = dict(zip(factor.values, factor.groups or [""] * len(factor.values), strict=True))
    taken = Counter(group_of[value] for value, shown in request.have.values[factor.name].items() if shown)
    turns = {}
    for value in factor.values:
        if request.lacks(factor.name, value):
            turns[value] = taken[group_of[value]]
            taken[group_of[value]] += 1
    count = max(objects_wanted(factor, request.have), request.demos // DEMOS_EACH)
    chosen = sorted(turns, key=turns.__getitem__)[:count]
    return request.cut(request.space.nearest(start, {factor.name: value}) for value in chosen)
