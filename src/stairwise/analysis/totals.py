"""Finding the totals in a table of counts, which must not count twice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from stairwise.design.factors import loose
from stairwise.errors import InputError

_TOTAL = r"(?:(?:grand|sub)[_-]?)?totals?|overall|sum"
_AVERAGE = r"average|avg|mean|success_rate"
_PERHAPS = re.compile(rf"(?<![a-z])(?:{_TOTAL}|{_AVERAGE}|all|both|combined)(?![a-z])")


@dataclass(frozen=True, eq=False)
class Count:
    """`labels` holds the factors' values and, if the table names one, the policy."""

    place: str
    labels: dict[str, str]
    successes: int
    trials: int

    def __post_init__(self) -> None:
        if not 0 <= self.successes <= self.trials:
            raise InputError(f"{self.place}: has {self.successes} successes in {self.trials} trials. Correct that.")

    @cached_property
    def given(self) -> set[tuple[str, str]]:
        """The labels that are neither blank nor a word that could stand for many rows."""
        labels = ((name, loose(value)) for name, value in self.labels.items())
        return {(name, value) for name, value in labels if value and not _PERHAPS.search(value)}


def is_total(label: str) -> bool:
    return _is(_TOTAL, label)


def sums_up(label: str) -> bool:
    """Whether a label says that its row is a total or an average."""
    return _is(f"{_TOTAL}|{_AVERAGE}", label)


def without_totals(counts: list[Count]) -> tuple[list[Count], list[str]]:
    """The counts that are not totals, and remarks on what was left out or looks doubtful.

    A row is a total if it is called one. A label that is blank, or could also be a value, such as "all", only makes it
    one if the numbers agree.
    """
    called = [count for count in counts if any(map(is_total, count.labels.values()))]
    kept = dict.fromkeys(count for count in counts if count not in called)
    doubts = []

    def above(count: Count) -> list[Count]:
        return [row for row in counts[: counts.index(count)] if row in kept]

    for count in [count for count in kept if len(count.given) < len(count.labels)]:
        parts, worded = _parts(count, list(kept)), len(count.given) < sum(map(bool, count.labels.values()))
        if (len(parts) > 1 and _sums(count, parts)) or (worded and _ends_run(count, above(count))):
            del kept[count]
    for count in called:
        parts = _parts(count, list(kept))
        if not parts:
            kept[count] = None
        elif not (_sums(count, parts) or _ends_run(count, above(count))):
            stated, found = f"{count.successes}/{count.trials}", "{}/{}".format(*_sum(parts))
            doubts.append(f"{count.place}: the total is {stated}, but its rows add up to {found}. The rows were used.")
    # A last row that adds up the others is a total in any language, but with only two others that may be chance.
    for policy in dict.fromkeys([None, *(count.labels.get("policy") for count in kept)]):
        own = [count for count in kept if policy in (None, count.labels.get("policy"))]
        if len(own) > 3 and _sums(own[-1], own[:-1]):
            del kept[own[-1]]
        elif len(own) == 3 and _sums(own[-1], own[:-1]):
            doubts.append(f"{own[-1].place}: adds up two other rows, and was counted. If it is a total, call it Total.")
    if places := list(dict.fromkeys(count.place for count in counts if count not in kept)):
        more = f" and {len(places) - 1} more" if len(places) > 1 else ""
        doubts.insert(0, f"{places[0]}{more}: left out totals, so that no trial counts twice.")
    return [count for count in counts if count in kept], doubts


def _is(words: str, label: str) -> bool:
    return bool(re.fullmatch(rf"[\W_]{{0,9}}(?:{words})[\W_]{{0,9}}(?:\(.*\))?", loose(label)))


def _parts(total: Count, rows: list[Count]) -> list[Count]:
    return [row for row in rows if row is not total and total.given <= row.given]


def _sums(total: Count, parts: Sequence[Count]) -> bool:
    """Whether a row is the sum of others or, if it is called their average, that."""
    successes, trials = _sum(parts)
    mean = max(abs(total.successes - successes / len(parts)), abs(total.trials - trials / len(parts))) <= 0.5
    averages = mean and any(_is(_AVERAGE, label) for label in total.labels.values())
    return averages or (total.successes, total.trials) == (successes, trials)


def _ends_run(total: Count, above: list[Count]) -> bool:
    """Whether a row adds up two or more rows just above it, as a subtotal does."""
    sums = zip(accumulate(r.successes for r in above[::-1]), accumulate(r.trials for r in above[::-1]), strict=True)
    return (total.successes, total.trials) in list(sums)[1:]


def _sum(counts: Sequence[Count]) -> tuple[int, int]:
    return sum(count.successes for count in counts), sum(count.trials for count in counts)
