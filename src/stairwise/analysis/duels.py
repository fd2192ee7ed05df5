"""Two policies' outcomes side by side: start by start if they met the same starts, and otherwise as totals."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from stairwise.analysis.rates import Rate, newcombe
from stairwise.analysis.trials import Trial


@dataclass(frozen=True)
class Duel:
    """
    Attributes:
        a, b: each policy's success; in a paired duel, on the starts that both met.
        wins, losses: in a paired duel, the starts from which only a succeeded, and only b.
    """

    a: Rate
    b: Rate
    paired: bool = False
    wins: int = 0
    losses: int = 0

    @property
    def difference(self) -> float:
        return self.a.share - self.b.share

    @property
    def interval(self) -> tuple[float, float]:
        """Newcombe's 95% interval of the difference."""
        return newcombe(self.a.share, self.a.trials, self.b.share, self.b.trials, self._correlation())

    def test(self) -> tuple[str, float]:
        """An exact two-sided test's name and p."""
        from stairwise.analysis.exact import fisher, mcnemar  # One policy's report has no use for SciPy.

        if self.paired:
            return "mcnemar", mcnemar(self.wins, self.losses)
        return "fisher", fisher(self.a.successes, self.a.trials, self.b.successes, self.b.trials)

    def reversed(self) -> "Duel":
        return Duel(self.b, self.a, self.paired, self.losses, self.wins)

    def _correlation(self) -> float:
        """Between the two outcomes of a start, with Newcombe's correction for continuity."""
        starts, a, b = self.a.trials, self.a.successes, self.b.successes
        spread = math.sqrt(a * (starts - a) * b * (starts - b)) if self.paired else 0
        agreement = (a - self.wins) * (starts - a - self.losses) - self.wins * self.losses
        return (max(agreement - starts / 2, 0) if agreement > 0 else agreement) / spread if spread else 0


def by_policy(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.policy].append(trial)
    return dict(groups)


def duels(groups: Mapping[str, Sequence[Trial]]) -> dict[tuple[str, str], Duel]:
    """A duel for each two policies.

    It is paired if the other also met most of the starts of the one with fewer trials, so that a schedule that was
    cut short, or lost a trial, is still compared start by start.
    """
    if len(groups) < 2:
        return {}
    numbers: dict[object, int] = {}
    starts = {name: _starts(trials, numbers) for name, trials in groups.items()}
    rates = {name: Rate.of(trials) for name, trials in groups.items()}
    found = {}
    for a, b in combinations(groups, 2):
        (met_a, won_a), (met_b, won_b) = starts[a], starts[b]
        shared = met_a & met_b
        if 2 * len(shared) > min(rates[a].trials, rates[b].trials):
            first, second = won_a & shared, won_b & shared
            on_shared = Rate(len(first), len(shared)), Rate(len(second), len(shared))
            found[a, b] = Duel(*on_shared, True, len(first - second), len(second - first))
        else:
            found[a, b] = Duel(rates[a], rates[b])
    return found


def _starts(trials: Sequence[Trial], numbers: dict[object, int]) -> tuple[set[int], set[int]]:
    """The numbers of the starts that a policy met, and of those from which it succeeded.

    A label that comes round again, as on a second day's sheet, is a new start.
    """
    repeats: Counter[int] = Counter()
    met, won = set(), set()
    for trial in trials:
        if trial.trial:
            first = numbers.setdefault((trial.trial, frozenset(trial.setup.items())), len(numbers))
            repeats[first] += 1
            number = numbers.setdefault((first, repeats[first]), len(numbers))
            met.add(number)
            if trial.success:
                won.add(number)
    return met, won
