"""Exact tests on counts. They use `scipy.special`, since importing `scipy.stats` takes longer than a whole report."""

import numpy as np
from scipy.special import bdtr, gammaln


def mcnemar(wins: int, losses: int) -> float:
    """The two-sided p of the starts from which only one of two policies succeeded."""
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins != losses else 1.0


def fisher(successes_a: int, trials_a: int, successes_b: int, trials_b: int) -> float:
    """The two-sided p: the chance of all tables with these margins that are no likelier than this one."""
    total = successes_a + successes_b
    counts = np.arange(max(0, total - trials_b), min(total, trials_a) + 1)
    chances = _chances(counts, trials_a, total, trials_b)
    return min(1.0, float(chances[chances <= chances[successes_a - counts[0]] * (1 + 1e-8)].sum()))


def tails(successes: np.ndarray, trials: np.ndarray, others: np.ndarray, other_trials: np.ndarray) -> np.ndarray:
    """Fisher's one-sided mid-p of many tables, shaped (2, tables): for so few successes, and for so many.

    The counts of the others need not be whole. Chances under about 1e-20 come out as 0.
    """
    total, everything = successes + others, trials + other_trials
    reach = min(trials.max(), 5 * np.sqrt(np.minimum(trials, other_trials).max()) + 10)
    counts = np.round(total * trials / everything)[:, None] + np.arange(-int(reach), int(reach) + 1)
    chances = _chances(counts, trials[:, None], total[:, None], other_trials[:, None])
    side = np.sign(counts - successes[:, None])
    return np.stack([(chances * (1 - side)).sum(1), (chances * (1 + side)).sum(1)]) / 2


def _chances(
    counts: np.ndarray, trials: np.ndarray | int, total: np.ndarray | int, others: np.ndarray | int
) -> np.ndarray:
    """The hypergeometric chance that each of `counts` out of `total` successes falls among `trials`, not `others`."""
    cells = (counts, trials - counts, total - counts, others - total + counts)
    logs = -sum(gammaln(np.maximum(cell + 1, 0)) for cell in cells)
    weights = np.exp(logs - np.max(logs, -1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)
