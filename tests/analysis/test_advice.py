import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import advising
from benchmarks.advising import space_of
from stairwise.analysis import Trial
from stairwise.analysis.advice import advise
from stairwise.analysis.advice.evidence import Evidence, has
from stairwise.analysis.advice.model import Model
from stairwise.design import Coverage, Factor, FactorSpace, Step, make_plan
from stairwise.errors import InputError

SPACE = space_of(4)
WHOLE = make_plan(SPACE, "stair", 160).steps
HALF = make_plan(SPACE, "stair", 120, 10).steps
REPLAYS = [step.values for step in WHOLE]


def tried(setups, usual, *planted):
    return advising.tried(setups, usual, planted, random.Random(0))


def said(advice, kind):
    return [reason for reason in advice.reasons if reason.kind == kind]


def causes(advice):
    return [(reason.setup, reason.cause) for reason in said(advice, "found")]


def planned(advice, part):
    return sum(step.demos for step in advice.plan.steps if has(step.values, part))


def test_the_model_recovers_the_shares_that_trials_were_drawn_from():
    planted = [({"a": "3"}, 0.2), ({"b": "2"}, 0.6), ({"c": "1", "d": "0"}, 0.3)]
    model = Model(Evidence.of(tried(SPACE.sample(3000, 0), 0.85, *planted), HALF, {}), SPACE.names)
    assert model.base == pytest.approx(0.85, abs=0.05)
    for part in model.parts:
        truth = next((share for own, share in planted if own == part), 1)
        assert model.term(part).share == pytest.approx(truth, abs=0.1), part


def test_an_untried_value_is_judged_by_its_factors_other_unshown_values():
    setups = [setup for setup in space_of(8).sample(300, 0) if "7" not in (setup["a"], setup["b"])]
    trials = tried(setups, 0.95, *(({"a": value}, 0.1) for value in "23456"))
    advice = advise(trials, HALF, 100, space=space_of(8), changes=6)
    assert [planned(advice, {"a": value}) > 0 for value in "01234567"] == [False] * 2 + [True] * 6
    assert "a = 7: never shown, and never tried" in str(advice.sections())


def test_missing_values_are_walked_through_one_change_at_a_time_from_the_standing_scene():
    weak = [{"a": "2"}, {"a": "3"}, {"d": "3"}]
    advice = advise(tried(SPACE.sample(200, 0), 0.95, *((part, 0.1) for part in weak)), HALF, 60, changes=3)
    assert all((part, "missing") in causes(advice) and planned(advice, part) >= 15 for part in weak)
    walk = pairwise([HALF[-1].values, *(step.values for step in advice.plan.steps)])
    moves = [dict(after.items() - before.items()) for before, after in walk]
    assert sorted(moves, key=str) == weak and advice.plan.changes == 3
    for move, step in zip(moves, advice.plan.steps, strict=True):
        assert step.reason.startswith("{} = {}: never shown, and weak".format(*move.popitem()))


def test_minutes_go_to_the_quick_factor_and_changes_to_the_weakest():
    space = FactorSpace("", tuple(Factor(f.name, f.values, 30 if f.name == "a" else 1) for f in SPACE.factors))
    trials = tried(SPACE.sample(300, 0), 0.95, ({"a": "3"}, 0), ({"b": "2"}, 0.5), ({"c": "2"}, 0.5))
    quick = advise(trials, HALF, 60, space=space, minutes=30)
    assert planned(quick, {"b": "2"}) and planned(quick, {"c": "2"}) and not planned(quick, {"a": "3"})
    assert "Next, with a larger budget: a = 3" in str(quick.sections())
    assert planned(advise(trials, HALF, 60, space=space, changes=1), {"a": "3"}) == 60


def test_a_free_factor_keeps_moving_and_its_weak_value_comes_up_most():
    space = FactorSpace("", tuple(Factor(f.name, f.values, 0 if f.name == "a" else 1) for f in SPACE.factors))
    trials = tried(SPACE.sample(300, 0), 1, ({"a": "3"}, 0), ({"b": "2"}, 0.2))
    advice = advise(trials, HALF, 60, space=space, changes=1)
    *others, weak = (planned(advice, {"a": value}) for value in "0123")
    assert min(others) >= 5 and weak >= 2 * max(others) and len(advice.plan.steps) == 60
    assert planned(advice, {"b": "2"}) >= 30 and advice.plan.nominal_changes == 1


def test_unshown_values_can_be_weak_together_where_none_is_alone():
    trials = tried(space_of(8).sample(160, 0), 0.9, *(({"c": value}, 0.45) for value in "234567"))
    advice = advise(trials, HALF, 60, changes=4)
    assert not causes(advice) and ["values of c," in gap.text for gap in said(advice, "gap")] == [True]
    assert [list(reason.setup) for reason in said(advice, "record")] == [["c"]] * 4


def test_a_policy_that_does_not_compose_gets_new_pairs():
    shown = make_plan(SPACE, "l", 160).steps
    advice = advise(tried([step.values for step in shown] * 2, 1) + tried(SPACE.sample(60, 0), 0.4), shown, 60)
    assert "new combinations" in said(advice, "gap")[0].text
    assert Coverage([*shown, *advice.plan.steps]).pairs_shown()[0] >= Coverage(shown).pairs_shown()[0] + 6


@pytest.mark.parametrize(("share", "cause"), [(0.1, "shown"), (1, "narrow")])
def test_a_shown_value_that_fails_is_settled_by_the_trials_that_are_asked_for(share, cause):
    part = {"b": "2"}
    trials = tried([setup for setup in SPACE.sample(150, 0) if setup not in REPLAYS], 0.95, (part, 0.1))
    first = advise(trials, WHOLE, 60)
    asked = first.further[: said(first, "try")[0].trials]
    assert causes(first) == [(part, "unsure")] and all(setup in REPLAYS and has(setup, part) for setup in asked)
    second = advise(trials + tried(asked, 0.95, (part, share)), WHOLE, 60)
    assert causes(second) == [(part, cause)]
    assert ("More scenes are not the cure" in said(second, "found")[0].text) == (cause == "shown")
    assert sum(has(step.values, part) for step in second.plan.steps) >= 3 if share == 1 else not planned(second, part)


def test_a_policy_that_fails_everywhere_is_asked_about_and_then_not_sent_to_record():
    trials = tried(SPACE.sample(100, 0), 0.3)
    first = advise(trials, WHOLE, 60)
    assert not said(first, "unlearned") and first.further and all(setup in REPLAYS for setup in first.further)
    second = advise(trials + tried(first.further, 0.3), WHOLE, 60)
    assert "train for longer" in said(second, "unlearned")[0].text and not second.further


def test_factors_that_changed_together_are_to_be_tried_apart():
    setups = [{**setup, "b": setup["a"]} for setup in SPACE.sample(120, 0)]
    advice = advise(tried(setups, 0.95, ({"a": "3"}, 0)), HALF, 60)
    assert not causes(advice) and [reason.setup for reason in said(advice, "try")][:2] == [{"a": "3"}, {"b": "3"}]
    assert all(has(setup, {"a": "3"}) != has(setup, {"b": "3"}) for setup in advice.further[:30])


@pytest.mark.parametrize("usual", [0, 0.6, 1])
def test_uniform_failures_get_an_even_plan_over_what_is_least_shown(usual):
    advice = advise(tried(SPACE.sample(150, 0), usual), HALF, 100)
    assert said(advice, "uniform") and not any(reason.setup for reason in advice.reasons)
    assert all(planned(advice, {factor: value}) for factor in "abcde" for value in "23")
    assert {step.demos for step in advice.plan.steps} == {10}


def test_a_planted_value_and_pair_are_found_and_uniform_failures_name_nothing():
    found = advising.finding(range(10))
    assert found["both"] >= 0.9 > found["both_at_first"] and found["anything_else"] <= 0.1
    assert advising.uniform(0.7, 10, range(10))["named"] <= 0.1


def test_names_match_across_spellings_but_lookalike_values_stay_apart():
    shown = [Step({"table_top": "dark wood", "size": "1", "place": place}, 5) for place in ("x+1y-1", "x+1y+1")]
    typed = [{"Table-Top": "Dark-Wood.", "SIZE": "1,0", "place": place} for place in ("X+1Y-1", "x-1y+1")]
    typed[0]["lamp"] = "N/A"
    evidence = Evidence.of([Trial("p", True, setup) for setup in typed], shown, {})
    assert [trial.setup for trial in evidence.trials] == [shown[0].values, {**shown[0].values, "place": "x-1y+1"}]


def test_a_slip_of_the_hand_is_pointed_out_and_not_planned():
    trials = tried([*SPACE.sample(60, 0), {**REPLAYS[0], "a": "#DIV/0!"}], 0.7)
    advice = advise(trials, HALF, 200)
    assert sorted(advice.plan.space.values["a"]) == list("0123") and "a = #DIV/0!" in said(advice, "note")[0].text


def test_a_column_that_the_demonstrations_lack_is_planned_only_if_it_matters():
    setups = [{**s, "day": str(n % 3), "lamp": "off" if n % 2 else "on"} for n, s in enumerate(SPACE.sample(120, 0))]
    advice = advise(tried(setups, 0.9, ({"lamp": "off"}, 0.2)), WHOLE, 30)
    assert causes(advice) == [({"lamp": "off"}, "untagged")] and advice.plan.space.names == [*"abcde", "lamp"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": []}, "1 to 10,000 trials"),
        ({"trials": [Trial("p", True), Trial("q", True)]}, "--policy"),
        ({"trials": [Trial("p", True, {"place": "0"})]}, "note place, but the demonstrations have a, b"),
        ({"trials": [Trial("p", True)], "shown": []}, "Add a column for each factor"),
        ({"demos": 0}, "--demos"),
        ({"minutes": 5}, "states minutes"),
        ({"minutes": float("nan")}, "from 0 up"),
        ({"changes": 4, "standing": False}, "--changes 5 or more"),
    ],
)
def test_bad_input_says_what_to_do(arguments, message):
    with pytest.raises(InputError, match=message):
        advise(**{"trials": tried(SPACE.sample(20, 0), 0.5), "shown": HALF, "demos": 10} | arguments)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.integers(1, 4), min_size=1, max_size=4),
    st.integers(1, 150),
    st.integers(1, 60),
    st.none() | st.integers(4, 9),
    st.none() | st.integers(12, 30),
    st.booleans(),
    st.integers(0, 999),
)
def test_any_advice_keeps_to_its_budgets_and_rules(sizes, count, demos, changes, minutes, standing, seed):
    rng = random.Random(seed)
    factors = [Factor(f, tuple("0123"[:size]), rng.choice([0, 1, 3])) for f, size in zip("abcd", sizes, strict=False)]
    forbidden = ({"a": "1", "b": "1"},) if len(sizes) > 1 and min(sizes[:2]) > 1 else ()
    free, space = FactorSpace("", tuple(factors)), FactorSpace("", tuple(factors), forbidden)
    shown = [Step(setup, rng.randint(1, 20)) for setup in free.sample(rng.randrange(6), seed)]
    setups = [{f: v for f, v in setup.items() if rng.random() > 0.05} for setup in free.sample(count, seed)]
    trials = tried(setups, rng.choice([0.5, 1]), ({"a": "1"}, rng.choice([0, 1])))
    advice = advise(trials, shown, demos, space=space, changes=changes, minutes=minutes, standing=standing)
    walk = [shown[-1].values if shown and standing else {}, *(step.values for step in advice.plan.steps)]
    moved = [f for before, after in pairwise(walk) for f in factors if before.get(f.name) != after[f.name]]
    assert advice.plan.changes == len(moved) and advice.plan.nominal_changes <= (changes or len(moved))
    assert sum(not factor.free for factor in moved) <= (changes or len(moved))
    assert minutes is None or sum(factor.minutes for factor in moved) <= minutes
    assert advice.plan.demos == demos and all(step.demos > 0 and step.reason for step in advice.plan.steps)
    assert not any(has(setup, rule) for setup in [*walk[1:], *advice.further] for rule in forbidden)
    assert len(advice.further) == sum(reason.trials for reason in said(advice, "try"))
