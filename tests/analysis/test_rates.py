import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from stairwise.analysis import Results, Trial, summarise
from stairwise.analysis.duels import Duel, duels
from stairwise.analysis.exact import fisher
from stairwise.analysis.exact import mcnemar as our_mcnemar
from stairwise.analysis.power import trials_to_compare, trials_to_measure
from stairwise.analysis.rates import Rate, holm, wilson
from stairwise.analysis.trials import Details
from stairwise.design import Step

counts = st.integers(0, 40)


def duel(a, b):
    return duels({"a": a, "b": b})["a", "b"]


def paired(both, only_a, only_b, neither=0):
    pairs = [(True, True)] * both + [(True, False)] * only_a + [(False, True)] * only_b + [(False, False)] * neither
    return [[Trial(name, pair[side], trial=str(n)) for n, pair in enumerate(pairs)] for side, name in enumerate("ab")]


@given(counts, counts.map(lambda n: n + 1))
def test_wilson_agrees_with_statsmodels(first, second):
    for successes in (first, second, 0, first + second):
        expected = proportion_confint(successes, first + second, method="wilson")
        assert Rate(successes, first + second).interval == pytest.approx(expected, abs=1e-12)


@given(counts, counts, counts)
def test_the_same_starts_get_mcnemars_test(both, only_a, only_b):
    a, b = paired(both + 1, only_a, only_b)
    assert duel(a, b[::-1]).test() == ("mcnemar", pytest.approx(mcnemar([[both, only_a], [only_b, 0]]).pvalue))


@given(counts, counts, counts, counts, st.sampled_from([1, 1, 30]))
def test_fishers_test_and_the_gaps_interval_agree_with_the_libraries(a, b, c, d, scale):
    a, b, c, d = scale * a, scale * (b + (not a)), scale * c, scale * (d + (not c))
    ours = Duel(Rate(a, a + b), Rate(c, c + d))
    assert ours.test() == ("fisher", pytest.approx(stats.fisher_exact([[a, b], [c, d]]).pvalue, rel=1e-7))
    assert ours.interval == pytest.approx(confint_proportions_2indep(a, a + b, c, c + d, method="newcomb"))


def test_other_starts_get_fishers_test():
    a = [Trial("a", n < 1, {"lamp": "on"}, str(n)) for n in range(10)]
    b = [Trial("b", n < 11, {"lamp": "off"}, str(n)) for n in range(14)]
    assert duel(a, b).test() == ("fisher", pytest.approx(0.002759, abs=1e-6))
    assert not duel(a, b[:10]).paired


def test_a_schedule_cut_short_is_compared_on_the_starts_that_both_met():
    a, b = paired(3, 7, 1, 2)
    assert duel(a, b[:-1]) == Duel(Rate(10, 12), Rate(4, 12), True, 7, 1)
    assert duel(a + a, b + b).wins == 14


def test_the_paired_interval_covers_the_true_gap_and_is_narrower_for_pairing():
    tables = np.random.default_rng(0).multinomial(40, [0.5, 0.15, 0.05, 0.3], 2000).tolist()
    sides = [(Rate(both + a, 40), Rate(both + b, 40), a, b) for both, a, b, _ in tables]
    intervals = np.array([Duel(first, second, True, a, b).interval for first, second, a, b in sides])
    assert 0.94 < ((intervals[:, 0] < 0.1) & (intervals[:, 1] > 0.1)).mean() < 0.98
    assert np.diff(intervals).mean() < 0.75 * np.diff([Duel(a, b).interval for a, b, _, _ in sides]).mean()


@settings(max_examples=6)  # statsmodels collects garbage on each call.
@given(st.lists(st.floats(0, 0.3), min_size=1, max_size=8))
def test_holm_agrees_with_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize(("a", "b"), [(0.8, 0.6), (0.9, 0.5), (0.1, 0.4)])
def test_the_trials_needed_give_the_exact_tests_their_power(a, b):
    rng, needed = np.random.default_rng(0), trials_to_compare(a, b)
    draws = rng.binomial(needed, [a, b], (1000, 2))
    assert 0.77 < np.mean([fisher(x, needed, y, needed) < 0.05 for x, y in draws]) < 0.87
    gap = abs(a - b)
    draws = rng.multinomial(trials_to_compare(a, b, disagree=gap + 0.1), [gap + 0.05, 0.05, 0.9 - gap], 1000)
    assert 0.77 < np.mean([our_mcnemar(wins, losses) < 0.05 for wins, losses, _ in draws]) < 0.87


@given(st.floats(0, 1), st.sampled_from([0.1, 0.05]))
def test_the_trials_to_measure_a_rate_are_just_enough(share, margin):
    needed = trials_to_measure(share, margin)
    assert math.dist(*zip(wilson(share, needed))) <= 2 * margin < math.dist(*zip(wilson(share, needed - 1)))


def test_unseen_combinations_need_seen_values_never_shown_together():
    trained = (Step({"a": "0", "b": "0"}, 1), Step({"a": "1", "b": "1"}, 1))
    setups = {("0", "0"): False, ("0", "1"): True, ("1", "0"): False, ("2", "0"): False}
    trials = [Trial("p", won, {"a": a, "b": b, "operator": "x"}) for (a, b), won in setups.items()]
    assert summarise(Results(trials, {"p": Details(trained_on=trained)})).policies["p"].composed == Rate(1, 2)


def test_policies_that_met_different_setups_get_a_warning():
    def said(easy):
        trials = [Trial("a", n < 18, {"table": "wood" if n < easy else "glass"}) for n in range(20)]
        trials += [Trial("b", n < 6, {"table": "wood" if n < 4 else "glass"}) for n in range(20)]
        return " ".join(summarise(Results(trials)).findings.cannot_show)

    assert "a and b met different values of table" in said(17)
    assert "met different values" not in said(6)
