import numpy as np
import pytest
from scipy import stats

from stairwise.analysis import Results, Scoring, Trial, summarise
from stairwise.errors import InputError


def staged(policy, reached, seconds):
    return Trial(policy, reached == 3, stages=tuple(n < reached for n in range(3)), seconds=seconds)


def test_equation_2():
    trials = [staged("a", *own) for own in [(3, 5), (3, 15), (3, 40), (2, 1), (0, None), (3, None)]]
    expected = [1, 0.7 + 0.3 * 0.75, 0.7, 0.7 * 2 / 3, 0, 0.7 + 0.3 * 1.75 / 3]
    assert Scoring(0.3, 10, 30).scores(trials) == pytest.approx(expected)


def test_the_defaults_come_from_all_policies_successes():
    a, b = [staged("a", 3, 8), staged("a", 1, 60)], [staged("b", 3, 20)]
    assert Scoring().settled([a, b]) == Scoring(0.2, 8, 20)
    assert Scoring(slowest=30).settled([a, b]) == Scoring(0.2, 8, 30)
    assert Scoring().settled([a, [staged("b", 3, None)]]) == Scoring(0)
    assert Scoring().settled([[Trial("a", True)]]) is None


@pytest.mark.parametrize(
    ("options", "seconds", "cause"),
    [
        ((1.5,), 5, "0 to 1"),
        ((0.2, -1), 5, "from 0 up"),
        ((0.2, 9, 3), 5, "Raise --slowest"),
        ((0.5,), None, "seconds"),
    ],
)
def test_a_score_that_cannot_be_made_is_refused(options, seconds, cause):
    with pytest.raises(InputError, match=cause):
        summarise(Results([staged("a", 3, seconds)]), Scoring(*options))


@pytest.mark.parametrize("seed", range(4))
def test_welchs_test_and_the_interval_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    sides = (("a", 0.9, 25), ("b", 0.5, 12))
    a, b = ([staged(name, int(rng.binomial(3, p)), rng.uniform(5, 30)) for _ in range(n)] for name, p, n in sides)
    summary = summarise(Results(a + b))
    first, second = map(summary.scoring.scores, (a, b))
    result = summary.as_json()
    assert result["comparisons"][0]["score"]["p"] == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).pvalue
    )
    assert result["policies"]["b"]["score"]["interval"] == pytest.approx(
        stats.ttest_1samp(second, 0).confidence_interval()
    )


def test_scores_without_spread_get_no_test():
    summary = summarise(Results([staged("a", 3, None)] * 2 + [staged("b", 1, None)] * 2))
    assert summary.comparisons[0].score is None and summary.policies["a"].score.interval is None
