import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from benchmarks.false_alarms import at_random, drawn, pair_by_pair, planting, tied
from stairwise.analysis import Results, Trial, summarise
from stairwise.analysis.effects import find_effects


def effect_of(effects, **setup):
    return next(effect for effect in (*effects.values, *effects.pairs) if effect.setup == setup)


def test_differences_are_the_coefficients_of_least_squares():
    rng = np.random.default_rng(0)
    setups = tied(300, rng)
    trials = drawn(setups, 0.8 - 0.1 * setups[:, 0], rng)
    effects, success = find_effects(trials), [float(trial.success) for trial in trials]
    dummies = [setups[:, factor] == value for factor in range(5) for value in (1, 2, 3)]
    for setup, columns in (
        ({"a": "2"}, [dummies[1], *dummies[3:]]),
        ({"a": "1", "c": "3"}, [dummies[0] & dummies[8], *dummies]),
    ):
        fit = sm.OLS(success, np.column_stack([*columns, np.ones(300)])).fit()
        assert effect_of(effects, **setup).difference == pytest.approx(fit.params[0])
        assert effect_of(effects, **setup).interval == pytest.approx(fit.conf_int()[0], abs=0.06)


@pytest.mark.parametrize(("won", "of", "other", "others"), [(3, 12, 25, 30), (0, 5, 5, 5), (700, 2000, 1150, 3000)])
def test_one_factor_gets_fishers_mid_p_and_newcombes_interval(won, of, other, others):
    trials = [Trial("p", n < won, {"lamp": "off"}) for n in range(of)]
    effect = find_effects(trials + [Trial("p", n < other, {"lamp": "on"}) for n in range(others)]).values[0]
    chance = stats.hypergeom(of + others, won + other, of)
    assert effect.p == pytest.approx(2 * chance.cdf(won) - chance.pmf(won))
    assert effect.interval == pytest.approx(confint_proportions_2indep(won, of, other, others, method="newcomb"))


def small(trials, rng):
    return rng.integers(3, size=(trials, 3))


def test_a_planted_value_and_a_planted_pair_are_found_and_little_else():
    rng = np.random.default_rng(1)
    for trials, planted in ((120, ({"a": "1"}, 0.4)), (200, ({"b": "0", "c": "2"}, 0.1))):
        found, false = planting(small, trials, 0.9, [planted], 30, rng)
        assert found >= 0.9 and false <= 0.1


@pytest.mark.parametrize("usual", [0.5, 0.93])
def test_false_alarms_stay_within_the_level(usual):
    assert planting(small, 80, usual, [], 120, np.random.default_rng(2))[1] <= 0.05


def test_a_value_that_merely_keeps_bad_company_is_not_blamed():
    rng = np.random.default_rng(3)
    setups = tied(600, rng)
    effects = find_effects(drawn(setups, np.where(setups[:, 0] == 1, 0.2, 0.9), rng))
    assert [effect.setup for effect in effects.found("weak")] == [{"a": "1"}]
    companion = effect_of(effects, b="1")
    assert companion.rate.share < 0.4 and companion.interval[0] < 0 < companion.interval[1]


def test_factors_that_always_change_together_are_called_tangled():
    trials = [Trial("p", n % 2 == 0, {"table": "ab"[n % 2], "day": "xy"[n % 2], "row": str(n)}) for n in range(30)]
    effects = find_effects(trials)
    assert [effect.setup for effect in effects.found("tangled")] == [{"table": "b"}, {"day": "y"}]
    assert not effects.found("weak") and effects.values[0].difference is None and effects.left_out == ["row"]


def test_one_bad_setup_is_not_three_weak_pairs():
    setups = np.repeat([(i, j, (i + j) % 4) for i in range(4) for j in range(4)], 40, 0)
    effects = find_effects(drawn(setups, np.where(setups.any(1), 0.95, 0), np.random.default_rng(4)))
    assert not effects.found("weak") and len(effects.found("tangled")) == 3


@pytest.mark.parametrize("design", [at_random, pair_by_pair])
def test_the_report_names_the_weak_value(design):
    rng = np.random.default_rng(5)
    setups = design(180, rng)
    shown = summarise(Results(drawn(setups, np.where(setups[:, 2] == 3, 0.1, 0.9), rng))).findings.shows
    assert [line.split(":")[0] for line in shown[1:]] == ["policy is weak with c = 3"]


setups = st.dictionaries(st.sampled_from("fgh"), st.sampled_from("xyz"))
stages = st.lists(st.booleans(), max_size=2).map(tuple)
trial = st.builds(
    Trial, st.sampled_from("ab"), st.booleans(), setups, st.sampled_from(["", "1"]), stages, st.none() | st.floats(0, 9)
)


@settings(max_examples=30)
@given(st.lists(st.tuples(trial, st.integers(1, 9)), min_size=1, max_size=12))
@pytest.mark.filterwarnings("error")
def test_any_trials_give_finite_figures(groups):
    summary = summarise(Results([trial for trial, repeats in groups for _ in range(repeats)]))
    for own in json.loads(json.dumps(summary.as_json(), allow_nan=False))["effects"].values():
        for effect in own["values"] + own["pairs"]:
            assert 0 <= effect["p"] <= effect["p_adjusted"] <= 1
            assert not effect["interval"] or effect["interval"][0] <= effect["difference"] <= effect["interval"][1]
