"""The search behind a walk: many walks grow side by side, a change at a time, and the most promising are kept.

A walk's promise is what it has cost, plus an estimate of what is left: a share of a change for each pair that is still
to show, and a whole change for each value that it must go to, or come back to. The second part is why a slow factor
stays put until its value is done with.

A focused search also charges each value the square root of its pairs still to show. It then finishes values before it
starts on others, so that the last pairs lie close together: that saves about 45 of 310 changes on five factors of ten
values. It can cost minutes where one factor is slow.

Scores are whole numbers and effort is counted in steps, so a seed gives the same walk on any machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stairwise.design.factors import FactorSpace, Setup
from stairwise.design.plan import MAX_SETUPS
from stairwise.errors import InputError

_EFFORT = 20_000_000
"""Table look-ups for a whole search. They set how many walks are kept."""

_UNIT = 840
"""The cost of the quickest change."""

_DEAREST = 1000
_JUMPS = 32


@dataclass(frozen=True)
class _Beam:
    """Walks, a row each. Values are numbered through all factors, and so are the wanted parts.

    Attributes:
        at: the last setup's values.
        left: whether each part is still to show. One more column, always false, stands for all that is not wanted.
        needed: how many of those parts each value is in.
        idle: changes since anything was shown.
        mark: a hash of `left`.
        trail: the setups so far, as (earlier trail, values).
    """

    at: np.ndarray
    left: np.ndarray
    needed: np.ndarray
    cost: np.ndarray
    score: np.ndarray
    idle: np.ndarray
    mark: np.ndarray
    trail: np.ndarray


class Search:
    def __init__(self, space: FactorSpace, parts: Sequence[Setup], ranked: bool, focused: bool, seed: int) -> None:
        self._space, self._parts, self._rng = space, parts, np.random.default_rng(seed)
        self._items = [(factor.name, value) for factor in space.factors for value in factor.values]
        self._number = {item: number for number, item in enumerate(self._items)}
        factors, values, self._none = len(space.factors), len(self._items), len(parts)
        self._factor = np.repeat(np.arange(factors), space.sizes)

        ends = np.array([[self._number[item] for item in (*part.items(),) * 2][:2] for part in parts])
        self._ends, single = ends, ends[:, 0] == ends[:, 1]
        self._pair = np.full((values, values), self._none, np.int32)
        self._pair[ends[:, 0], ends[:, 1]] = self._pair[ends[:, 1], ends[:, 0]] = np.arange(len(parts))
        self._single = self._pair.diagonal().copy()
        np.fill_diagonal(self._pair, self._none)

        costs = np.array(list(space.costs.values()), float)
        quickest = min(costs[costs > 0], default=1)
        costs = np.rint(_UNIT * np.clip(costs, quickest / 20, quickest * _DEAREST) / quickest).astype(np.int64)
        self._cost = costs[self._factor]
        # A pair falls to a change of its quicker factor, which may serve one pair with each factor that is no quicker.
        quicker, paired = self._cost[ends].min(1), np.unique(self._factor[ends[~single]])
        shares = quicker // np.maximum(len(paired) - np.searchsorted(np.sort(costs[paired]), quicker) - 1, 1)
        self._worth = np.append(np.where(single, 0 if ranked else 2 * _UNIT, shares), 0)
        self._root = np.rint(_UNIT * focused * np.sqrt(np.arange(values + 1))).astype(np.int64)
        self._urgency = _UNIT * np.arange(len(parts), -1, -1) // len(parts) if ranked else None

        self._rules = np.zeros((len(space.forbidden), values), np.float32)
        for row, rule in zip(self._rules, space.forbidden, strict=True):
            row[[self._number[item] for item in rule.items()]] = 1
        self._part_marks = np.append(self._rng.integers(2**50, size=len(parts)), 0)
        self._value_marks = self._rng.integers(2**50, size=values)

        steps = max(len(parts) // max(len(paired) - 1, 1), min(len(parts), values))
        step = factors * values + len(parts) // 16 + self._rules.size // 32
        self._width = max(1, min(_EFFORT // (steps * step), len(parts) ** 2 // 16 + 8))

    def walk(self, first: Setup) -> list[Setup]:
        beam, best = self._jump(None, first), None
        for step in range(2 * MAX_SETUPS):
            done = np.flatnonzero(~beam.needed.any(1))
            if len(done) and (best is None or beam.cost[done].min() < best[0]):
                best = beam.cost[done].min(), beam.trail[done[beam.cost[done].argmin()]]
            if grown := self._grow(beam, step, best[0] if best else np.iinfo(np.int64).max):
                beam = grown
            elif best:
                return self._setups(best[1])
            else:
                beam = self._jump(beam, self._way_out(beam))
        raise InputError(f"The walk would have over {MAX_SETUPS:,} setups. Remove some values.")

    def _grow(self, beam: _Beam, step: int, bound: int) -> _Beam | None:
        """The best of the walks that are one change longer, and cheaper than `bound`."""
        worth = self._worth if self._urgency is None else self._worth + self._urgency * 20 // (10 + step)
        rows = np.arange(len(beam.at))[:, None]
        parts = self._pair[beam.at]
        new = beam.left.take(parts + rows[:, None] * beam.left.shape[1])
        new_single = beam.left[:, self._single]
        gain = np.einsum("wfv,wfv->wv", worth.take(parts), new) + worth[self._single] * new_single
        count, needed = new.sum(1) + new_single, beam.needed > 0
        leaving = beam.at[:, self._factor]
        score = beam.score[:, None] - gain + self._cost * (1 + needed[rows, leaving] - needed)
        held, root = beam.needed[rows, beam.at], self._root
        score -= np.einsum("wf,wfv->wv", root[held] - root[held - 1], new)
        score -= root[beam.needed] - root[beam.needed - count]

        # A pair is at most two changes away, unless forbidden combinations lie between.
        usable = (count > 0) | (beam.idle[:, None] < 2 if len(self._rules) else needed & (beam.idle[:, None] < 1))
        usable &= (beam.cost[:, None] + self._cost < bound) & ~self._barred(beam.at)
        parent, value = np.nonzero(usable)
        if not len(parent):
            return None
        keys = score[parent, value] * len(parent) + self._rng.permutation(len(parent))
        order = np.argpartition(keys, min(2 * self._width, len(keys)) - 1)[: 2 * self._width]
        order = order[keys[order].argsort()]
        parent, value = parent[order], value[order]

        at = beam.at[parent]
        at[np.arange(len(at)), self._factor[value]] = value
        fresh = np.column_stack([new[parent, :, value], new_single[parent, value]])
        shown = np.where(fresh, np.column_stack([parts[parent, :, value], self._single[value]]), self._none)
        mark = beam.mark[parent] + self._part_marks[shown].sum(1)
        kept = np.sort(np.unique(mark + self._value_marks[at].sum(1), return_index=True)[1])[: self._width]
        parent, value, at, fresh, shown = parent[kept], value[kept], at[kept], fresh[kept], shown[kept]

        rows, left, counts = np.arange(len(kept))[:, None], beam.left[parent], beam.needed[parent]
        left[rows, shown] = False
        counts[rows, at] -= fresh[:, :-1]
        counts[rows[:, 0], value] -= fresh.sum(1)
        trail = np.fromiter(zip(beam.trail[parent], value.tolist(), strict=True), object, len(kept))
        idle = np.where(fresh.any(1), 0, beam.idle[parent] + 1)
        cost = beam.cost[parent] + self._cost[value]
        return _Beam(at, left, counts, cost, score[parent, value], idle, mark[kept], trail)

    def _barred(self, at: np.ndarray) -> np.ndarray:
        """The values that each walk has already, or that would complete a forbidden combination."""
        held = np.zeros((len(at), len(self._items)), bool)
        np.put_along_axis(held, at, True, 1)
        if not len(self._rules):
            return held
        one_short = held.astype(np.float32) @ self._rules.T == self._rules.sum(1) - 1
        return held | (one_short.astype(np.float32) @ self._rules > 0)

    def _way_out(self, beam: _Beam) -> Setup:
        """A near setup that shows something more, for when no single change leads anywhere."""
        at = beam.at[0]
        left, here = np.flatnonzero(beam.left[0]), self._setup(at)
        away = (self._cost[self._ends[left]] * ~np.isin(self._ends[left], at)).sum(1)
        near = (self._space.nearest(here, self._parts[part]) for part in left[away.argsort(kind="stable")[:_JUMPS]])
        return min(near, key=lambda setup: self._cost[np.setdiff1d(self._values(setup), at)].sum())

    def _jump(self, beam: _Beam | None, setup: Setup) -> _Beam:
        """The best walk alone, taken on to `setup`. With no rival left, its cost and score can start afresh."""
        at = self._values(setup)
        left = beam.left[0].copy() if beam else np.ones(self._none + 1, bool)
        left[self._shown(at)] = left[self._none] = False
        ends = self._ends[left[:-1]]
        needed = np.bincount(np.append(ends[:, 0], ends[ends[:, 0] != ends[:, 1], 1]), minlength=len(self._items))
        trail = np.fromiter([(beam.trail[0] if beam else None, at)], object)
        cost, score, idle, mark = np.zeros((4, 1), np.int64)
        return _Beam(at[None], left[None], needed[None], cost, score, idle, mark, trail)

    def _setups(self, trail: tuple | None) -> list[Setup]:
        """A trail's setups, less those that show nothing of their own. Leaving one out never adds a change."""
        moves = []
        while trail:
            trail, move = trail
            moves.append(move)
        at, walk = np.zeros(len(self._space.factors), int), []
        for move in reversed(moves):
            at[self._factor[move]] = move
            walk.append(at.copy())
        times = np.zeros(self._none + 1, int)
        for at in walk:
            times[self._shown(at)] += 1
        kept = []
        for at in reversed(walk):
            if (times[shown := self._shown(at)] == 1).any():
                kept.append(self._setup(at))
            else:
                times[shown] -= 1
        return kept[::-1]

    def _shown(self, at: np.ndarray) -> np.ndarray:
        parts = np.append(self._pair[np.ix_(at, at)], self._single[at])
        return parts[parts != self._none]

    def _values(self, setup: Setup) -> np.ndarray:
        return np.array([self._number[name, setup[name]] for name in self._space.names])

    def _setup(self, at: np.ndarray) -> Setup:
        return dict(self._items[value] for value in at.tolist())
