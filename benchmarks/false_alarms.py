"""`python -m benchmarks.false_alarms [stopping] [effects]`: how often the report's statistics are wrong, and right."""

import sys
from itertools import combinations, permutations, product

import numpy as np
from scipy.special import expit, logit, xlogy

from stairwise.analysis import Trial
from stairwise.analysis.effects import find_effects
from stairwise.analysis.rates import LEVEL
from stairwise.analysis.sequential import paired_evidence, unpaired_evidence
from stairwise.cli.common import table

SEED = 2027


def contests(rates, runs, each, rng, *, spread=0.0, shares=None):
    """Who takes each turn, shaped (runs, turns), and each policy's outcomes, shaped (runs, policies, turns).

    Policies take turns in a new order every round, or are drawn by their `shares`. `spread` is that of the starts'
    difficulty, in log odds.
    """
    count, turns = len(rates), len(rates) * each
    rounds = rng.permuted(np.tile(np.arange(count), (runs, each, 1)), axis=-1).reshape(runs, turns)
    who = rng.choice(count, (runs, turns), p=shares) if shares else rounds
    odds = logit(np.array(rates))[:, None] + spread * rng.normal(size=(runs, 1, turns))
    return who, rng.random(odds.shape) < expit(odds)


def as_trials(who, outcomes, paired):
    """One run of `contests`, in the order in which it happened."""
    numbers = [(who[:turn] == policy).sum() for turn, policy in enumerate(who)]
    return [
        Trial(str(p), bool(outcomes[p, n]), trial=str(n) if paired else "") for p, n in zip(who, numbers, strict=True)
    ]


def declared(who, outcomes, paired):
    """The stopping rule's winner after every trial of every run, or -1. It is `verdict`, for many runs at once."""
    count = outcomes.shape[1]
    needed, done = np.log(count / LEVEL), [(who == policy).cumsum(1) for policy in range(count)]
    beats = np.ones((count, *who.shape), bool)
    for a, b in permutations(range(count), 2):
        first, second = outcomes[:, a], outcomes[:, b]
        if paired:
            shared = np.minimum(done[a], done[b])
            wins, losses = _first(first & ~second, shared), _first(second & ~first, shared)
            beats[a] &= paired_evidence(*np.ogrid[: wins.max() + 1, : losses.max() + 1])[wins, losses] >= needed
        else:
            beats[a] &= _passes(np.stack([_first(first, done[a]), done[a], _first(second, done[b]), done[b]]), needed)
    return np.where(beats.any(0), beats.argmax(0), -1)


def _first(outcomes, counts):
    """The successes among the first `counts` outcomes."""
    return np.take_along_axis(np.pad(outcomes.cumsum(1), ((0, 0), (1, 0))), counts, 1)


def _passes(counts, needed):
    """No bet wins more than the best one in hindsight, so evidence is only worked out where that one would pass."""
    won_a, of_a, won_b, of_b = counts
    whole = xlogy(*[np.arange((of_a + of_b).max() + 1)] * 2)
    fit = [whole[k] + whole[n - k] - whole[n] for k, n in ((won_a, of_a), (won_b, of_b), (won_a + won_b, of_a + of_b))]
    passes = (fit[0] + fit[1] - fit[2] >= needed) & (won_a * of_b > won_b * of_a)
    shape = (len(whole),) * 4
    states, which = np.unique(np.ravel_multi_index(counts[:, passes], shape), return_inverse=True)
    passes[passes] = (unpaired_evidence(*np.unravel_index(states, shape)) >= needed)[which]
    return passes


def stopping():
    rng = np.random.default_rng(SEED)
    rows = [["True rates", "Trials", "Runs", "False winner", "Right winner", "Median trials each"]]
    cases = [((0.5, 0.5), 2000), ((0.9, 0.9), 2000), ((0.7,) * 3, 2000), ((0.8, 0.8, 0.4), 2000)]
    cases += [((0.9, 0.5), 500), ((0.8, 0.6), 500), ((0.95, 0.8), 500), ((0.8, 0.5, 0.5), 500)]
    kinds = {
        "paired": {},
        "unpaired": {},
        "paired, uneven starts": {"spread": 2},
        "unpaired, 1 to 3": {"shares": (0.25, 0.75)},
    }
    for (rates, runs), (kind, options) in product(cases, kinds.items()):
        # Uneven starts pull rates towards a half, so they only suit the cases with no winner.
        if ("shares" in options and len(rates) > 2) or ("spread" in options and rates[0] > rates[1]):
            continue
        winners = declared(*contests(rates, runs, 200, rng, **options), kind.startswith("paired"))
        right = (winners == 0) & (rates[0] > rates[1])
        false = ((winners >= 0) & ~right).any(1).mean()
        turns = np.median(np.where(right.any(1), right.argmax(1) + 1, np.inf)) / len(rates)
        power = [f"{right.any(1).mean():.0%}", f"{turns:.0f}"] if right.any() else ["", ""]
        rows.append([", ".join(f"{rate:.0%}" for rate in rates), kind, str(runs), f"{false:.1%}", *power])
    return rows


def drawn(setups, chances, rng):
    """Trials on rows of value numbers, for factors called a, b, c and so on."""
    outcomes = (rng.random(len(setups)) < chances).tolist()
    named = (dict(zip("abcdefghijkl", map(str, row), strict=False)) for row in setups.tolist())
    return [Trial("policy", success, setup) for success, setup in zip(outcomes, named, strict=True)]


def at_random(trials, rng, values=4):
    return rng.integers(values, size=(trials, 5))


def tied(trials, rng):
    """Factor b copies factor a in four trials of five."""
    setups = at_random(trials, rng)
    setups[:, 1] = np.where(rng.random(trials) < 0.8, setups[:, 0], setups[:, 1])
    return setups


def pair_by_pair(trials, rng):
    """The first paper's 90 trials: two factors at a time leave their base values."""
    cells = product(combinations(np.eye(5, dtype=int), 2), range(1, 4), range(1, 4))
    return np.resize([i * first + j * second for (first, second), i, j in cells], (trials, 5))


def _chances(setups, usual, planted):
    """Each planted setup multiplies the usual rate by its own share."""
    chances = np.full(len(setups), usual)
    for setup, share in planted:
        chances[np.all([setups[:, ord(f) - ord("a")] == int(v) for f, v in setup.items()], 0)] *= share
    return chances


def planting(design, trials, usual, planted, draws, rng):
    """The shares of draws in which all that was planted was found weak, and in which anything else was."""
    found = false = 0
    for _ in range(draws):
        setups = design(trials, rng)
        effects = find_effects(drawn(setups, _chances(setups, usual, planted), rng))
        weak, truth = [effect.setup for effect in effects.found("weak")], [setup for setup, _ in planted]
        touched = {factor for setup in truth for factor in setup}
        strong = [effect for effect in effects.found("strong") if touched.isdisjoint(effect.setup)]
        found += all(setup in weak for setup in truth)
        false += bool(strong) or any(setup not in truth for setup in weak)
    return found / draws, false / draws


def effects():
    rng = np.random.default_rng(SEED)
    value, other, pair = ({"a": "1"}, 4 / 9), ({"c": "2"}, 4 / 9), ({"d": "1", "e": "3"}, 1 / 9)
    cases = [
        ("nothing, 50%", at_random, 100, 0.5, [], 400),
        ("nothing, 95%", at_random, 300, 0.95, [], 400),
        ("nothing, 65%", pair_by_pair, 90, 0.65, [], 400),
        ("value, 90% to 40%", at_random, 100, 0.9, [value], 200),
        ("value, 90% to 40%", at_random, 150, 0.9, [value], 200),
        ("value, 90% to 40%", pair_by_pair, 180, 0.9, [value], 200),
        ("value, 90% to 40%", tied, 400, 0.9, [value], 200),
        ("two such values", at_random, 300, 0.9, [value, other], 200),
        ("pair, 90% to 10%", at_random, 300, 0.9, [pair], 200),
        ("value and pair", at_random, 450, 0.9, [value, pair], 200),
    ]
    rows = [["Planted", "Setups", "Trials", "Draws", "Found", "False alarm"]]
    for name, design, trials, usual, planted, draws in cases:
        found, false = planting(design, trials, usual, planted, draws, rng)
        rows.append([name, design.__name__, str(trials), str(draws), f"{found:.0%}" if planted else "", f"{false:.1%}"])
    return rows


if __name__ == "__main__":
    for part in (stopping, effects):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(*table(part()), "", sep="\n", flush=True)
