"""Success against effort, round by round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from stairwise.analysis.rates import Rate


@dataclass(frozen=True)
class Curve:
    """Each round's success, with what had been spent by then. The first kind of spending is the one that is drawn."""

    name: str
    rounds: Sequence[tuple[Mapping[str, float], Rate]]

    def spent_to_reach(self, goal: float) -> dict[str, float] | None:
        """Where the straight lines between the rounds first reach a success rate, or None if they never do."""
        for (before, low), (after, high) in pairwise([self.rounds[0], *self.rounds]):
            if high.share >= goal:
                share = (goal - low.share) / (high.share - low.share) if low.share < goal else 0
                return {kind: before[kind] + share * (after[kind] - before[kind]) for kind in after}
        return None

    def words(self, goal: float) -> str:
        reached, (last, rate) = self.spent_to_reach(goal), self.rounds[-1]
        costs = ", ".join(f"{kind} {amount:,.0f}" for kind, amount in (reached or last).items())
        return f"{self.name} " + (f"reaches {goal:.0%}" if reached else f"ends at {rate.share:.1%}") + f": {costs}."
