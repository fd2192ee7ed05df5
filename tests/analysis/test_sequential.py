import random

import numpy as np
import pytest
from scipy import integrate, stats

from benchmarks.false_alarms import as_trials, contests, declared
from stairwise.analysis import Trial
from stairwise.analysis.sequential import paired_evidence, unpaired_evidence, verdict


@pytest.mark.parametrize(
    ("rates", "paired", "options"),
    [
        ((0.5, 0.5), True, {"spread": 1.5}),
        ((0.5, 0.5), False, {}),
        ((0.9, 0.9), False, {"shares": (0.25, 0.75)}),
        ((0.7, 0.7, 0.2), True, {}),
    ],
)
def test_looking_after_every_trial_of_equal_policies_seldom_finds_a_winner(rates, paired, options):
    winners = declared(*contests(rates, 2000, 100, np.random.default_rng(1), **options), paired)
    assert 0 < (winners >= 0).any(1).mean() <= 0.05


@pytest.mark.parametrize("paired", [True, False])
def test_a_better_policy_wins_soon(paired):
    winners = declared(*contests((0.5, 0.9), 200, 60, np.random.default_rng(2)), paired)
    assert (winners == 1).any(1).mean() > 0.85 and not (winners == 0).any()


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("rates", [(0.4, 0.95), (0.95, 0.3, 0.2)])
def test_the_simulations_apply_the_very_rule_that_verdict_does(rates, paired):
    who, outcomes = contests(rates, 1, 30, np.random.default_rng(3))
    trials, expected = as_trials(who[0], outcomes[0], paired), declared(who, outcomes, paired)[0]
    assert [int(verdict(trials[: n + 1]).winner or -1) for n in range(len(trials))] == expected.tolist()
    assert expected[-1] == np.argmax(rates)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (8, 0), (3, 9), (40, 22)])
def test_paired_evidence_is_the_mean_wealth_of_the_bets(wins, losses):
    wealth = 2 * integrate.quad(lambda bet: (2 * bet) ** wins * (2 - 2 * bet) ** losses, 0.5, 1)[0]
    assert np.exp(paired_evidence(wins, losses)) == pytest.approx(wealth)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (0.03, 0.03), (0.9, 0.9), (0.6, 0.7)])
def test_unpaired_evidence_cannot_expect_to_grow_unless_the_policy_is_better(a, b):
    won_a, won_b = np.ogrid[:21, :13]
    chances = stats.binom.pmf(won_a, 20, a) * stats.binom.pmf(won_b, 12, b)
    assert (chances * np.exp(unpaired_evidence(won_a, 20, won_b, 12))).sum() <= 1


def test_the_order_of_rows_is_no_evidence_and_no_name_is_given_away():
    trials = [Trial(name, n < won) for name, won in (("stair", 31), ("ell", 24)) for n in range(40)]
    result = verdict(trials)
    assert result == verdict(random.Random(0).sample(trials, 80))
    assert not result.decided and result.winner is None and "stair" not in result.words
    assert not verdict([]).decided and not verdict(trials[:40]).decided


def test_eight_straight_wins_decide_and_a_start_in_progress_changes_nothing():
    trials = [Trial(name, name == "new", trial=str(n)) for n in range(9) for name in ("old", "new")]
    assert [verdict(trials[:count]).winner for count in (14, 15, 16, 17)] == [None, None, "new", "new"]
