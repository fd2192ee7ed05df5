"""The row `advise`: how often advice is right about trials that are drawn from a known model.

A trial's chance of success is the usual rate times a share for each planted value or pair that its setup has.
"""

import math
import random
from statistics import fmean

from benchmarks.row import figure
from stairwise.analysis import Trial
from stairwise.analysis.advice import advise
from stairwise.design import Coverage, Factor, FactorSpace, make_plan

SEED = 1000
"""The first draw's. Thresholds were chosen on lower seeds."""
DRAWS = 200
FIRST_TRIALS, MOST_TRIALS = 180, 300
USUAL, WEAK_VALUE, WEAK_PAIR = 0.9, 0.4, 0.1


def space_of(values):
    return FactorSpace("", tuple(Factor(name, tuple(map(str, range(values)))) for name in "abcde"))


def chance(setup, usual, planted):
    return usual * math.prod(share for part, share in planted if part.items() <= setup.items())


def tried(setups, usual, planted, rng):
    return [Trial("policy", rng.random() < chance(setup, usual, planted), setup) for setup in setups]


def followed(shown, usual, planted, seed):
    """Random trials, then those that each advice asks for while there is room. Gives each advice, and the trials."""
    rng, space, given = random.Random(f"trials {seed}"), space_of(4), []
    trials, setups = [], space.sample(FIRST_TRIALS, seed)
    while setups:
        trials += tried(setups, usual, planted, rng)
        given.append(advise(trials, shown, 30, space=space, seed=seed))
        setups = given[-1].further[: MOST_TRIALS - len(trials)]
    return given, len(trials)


def finding(seeds):
    """One weak value and one weak pair, each anywhere, after a Stair that showed every value."""
    shown, draws = make_plan(space_of(4), "stair", 160).steps, []
    for seed in seeds:
        rng = random.Random(seed)
        value = pair = {rng.choice("abcde"): rng.choice("0123")}
        while value.items() <= pair.items():
            pair = {factor: rng.choice("0123") for factor in rng.sample("abcde", 2)}
        given, trials = followed(shown, USUAL, [(value, WEAK_VALUE / USUAL), (pair, WEAK_PAIR / USUAL)], seed)
        first, last = ([r.setup for r in given[n].reasons if r.kind == "found"] for n in (0, -1))
        draws.append(
            {
                "both": value in last and pair in last,
                "value": value in last,
                "pair": pair in last,
                "both_at_first": value in first and pair in first,
                "anything_else": any(part not in (value, pair) for part in last),
                "mean_trials": trials,
                "mean_batches": len(given),
            }
        )
    return {key: fmean(draw[key] for draw in draws) for key in draws[0]}


def uniform(usual, changes, seeds):
    """The shares of draws in which any advice stated a finding, and in which any so much as named a suspect."""
    shown, stated, named = make_plan(space_of(4), "stair", 160, changes).steps, [], []
    for seed in seeds:
        given, _ = followed(shown, usual, [], seed)
        stated.append(not all(any(reason.kind == "uniform" for reason in advice.reasons) for advice in given))
        named.append(stated[-1] or any(reason.setup for advice in given for reason in advice.reasons))
    return {"stated": fmean(stated), "named": fmean(named)}


def choosing(seeds, changes=6):
    """The mean rate of success, if recording a value removes its harm, after each way of choosing `changes` values.

    Three of each factor's eight values were shown. The unshown ones do harm with a chance that differs by factor.
    """
    space, draws = space_of(8), []
    shown = make_plan(space, "stair", 150, 15).steps
    unshown = [(factor, value) for value in "34567" for factor in "abcde"]
    for seed in seeds:
        rng = random.Random(seed)
        odds = dict(zip("abcde", rng.sample([0.8, 0.3, 0.1, 0.1, 0], 5), strict=True))
        shares = {(f, value): rng.uniform(0, 0.7) for f, value in unshown if rng.random() < odds[f]}
        trials = tried(space.sample(FIRST_TRIALS, seed), 0.95, [(dict([k]), s) for k, s in shares.items()], rng)
        plan = advise(trials, shown, 80, space=space, changes=changes, seed=seed).plan
        rates = {(f, value): fmean(t.success for t in trials if t.setup[f] == value) for f, value in unshown}
        chosen = {
            "before": [],
            "even": unshown[:changes],
            "lowest_rates": sorted(unshown, key=rates.get)[:changes],
            "advice": [(f, value) for f, own in Coverage(plan.steps).values.items() for value in own],
            "truly_weakest": sorted(shares, key=shares.get)[:changes],
        }
        draws.append({name: _rate(shares, own) for name, own in chosen.items()})
    return {key: fmean(draw[key] for draw in draws) for key in draws[0]}


def _rate(shares, cured):
    left = {item: share for item, share in shares.items() if item not in cured}
    return 0.95 * math.prod(fmean(left.get((factor, value), 1) for value in "01234567") for factor in "abcde")


def advice():
    seeds = range(SEED, SEED + DRAWS)
    found = finding(seeds)
    cases = {"90%, all shown": (0.9, None), "70%, half shown": (0.7, 10), "50%, half shown": (0.5, 10)}
    nothing = {
        name: uniform(*case, range(n * SEED, n * SEED + DRAWS)) for n, (name, case) in enumerate(cases.items(), 2)
    }
    unit = f"share of {DRAWS} draws with both found, in at most {MOST_TRIALS} trials"
    return figure("advise", found["both"], unit, 0.9, found=found, uniform=nothing, choosing=choosing(seeds[:100]))
