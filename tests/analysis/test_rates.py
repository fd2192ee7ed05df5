import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from stairwise.analysis import Results, Trial, summarise
from stairwise.analysis.rates import Rate, compare, holm
from stairwise.analysis.trials import Details
from stairwise.design import Step

counts = st.integers(0, 40)


@given(counts, counts.map(lambda n: n + 1))
def test_wilson_agrees_with_statsmodels(first, second):
    for successes in (first, second, 0, first + second):
        expected = proportion_confint(successes, first + second, method="wilson")
        assert Rate(successes, first + second).interval == pytest.approx(expected, abs=1e-12)


@given(counts, counts, counts)
def test_the_same_starts_get_mcnemars_test(both, only_a, only_b):
    pairs = [(True, True)] * (both + 1) + [(True, False)] * only_a + [(False, True)] * only_b
    a, b = ([Trial("", pair[side], trial=str(n)) for n, pair in enumerate(pairs)] for side in (0, 1))
    assert compare(a, b[::-1]) == ("mcnemar", pytest.approx(mcnemar([[both, only_a], [only_b, 0]]).pvalue))


def test_other_starts_get_fishers_test():
    a = [Trial("a", n < 1, {"lamp": "on"}, str(n)) for n in range(10)]
    b = [Trial("b", n < 11, {"lamp": "off"}, str(n)) for n in range(14)]
    assert compare(a, b) == ("fisher", pytest.approx(0.002759, abs=1e-6))
    assert compare(a, b[:10])[0] == "fisher"


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_agrees_with_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_unseen_combinations_need_seen_values_never_shown_together():
    trained = (Step({"a": "0", "b": "0"}, 1), Step({"a": "1", "b": "1"}, 1))
    setups = {("0", "0"): False, ("0", "1"): True, ("1", "0"): False, ("2", "0"): False}
    trials = [Trial("p", won, {"a": a, "b": b, "operator": "x"}) for (a, b), won in setups.items()]
    assert summarise(Results(trials, {"p": Details(trained_on=trained)})).policies["p"].composed == Rate(1, 2)
