import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.design import STRATEGIES, Coverage, Factor, FactorSpace, make_plan
from stairwise.errors import InputError


def space_of(*sizes):
    return FactorSpace("", tuple(Factor(f"f{n}", tuple(map(str, range(k)))) for n, k in enumerate(sizes)))


def walk(plan):
    return [tuple(map(int, step.values.values())) for step in plan.steps]


sizes = st.lists(st.integers(1, 5), min_size=1, max_size=4)


@pytest.mark.parametrize("strategy", ["stair", "l", "diagonal", "random"])
@pytest.mark.parametrize(("factors", "changes"), [(2, 20), (5, 50)])
def test_ten_values_cost_what_the_paper_says(strategy, factors, changes):
    assert make_plan(space_of(*[10] * factors), strategy, 1000).nominal_changes == changes


@pytest.mark.parametrize("strategy", ["stair", "l"])
def test_the_papers_real_datasets_are_16_setups_of_10(strategy):
    assert [step.demos for step in make_plan(space_of(*[4] * 5), strategy, 160).steps] == [10] * 16


def test_shapes_with_unequal_factors():
    space = space_of(3, 2)
    assert walk(make_plan(space, "stair", 9)) == [(0, 0), (1, 0), (1, 1), (2, 1)]
    assert walk(make_plan(space, "l", 9)) == [(0, 0), (1, 0), (2, 0), (0, 1)]
    assert walk(make_plan(space, "diagonal", 9)) == [(0, 0), (1, 1), (2, 1)]
    assert walk(make_plan(space, "single-factor", 9, factor="f1")) == [(0, 0), (0, 1)]
    assert walk(make_plan(space, "no-variation", 9)) == [(0, 0)]


def test_l_really_costs_its_returns_to_the_base():
    assert make_plan(space_of(*[10] * 5), "l", 1000).changes == 54


def test_a_budget_buys_the_papers_number_of_setups_and_the_spare_go_last():
    space = space_of(*[10] * 5)
    assert [len(make_plan(space, name, 100, 23).steps) for name in ("stair", "l", "diagonal", "random")] == [
        19,
        19,
        4,
        4,
    ]
    assert [step.demos for step in make_plan(space, "random", 103, 23).steps] == [25, 25, 25, 28]


@given(sizes, st.sampled_from(sorted(set(STRATEGIES) - {"complete"})), st.integers(1, 60), st.integers(0, 30))
def test_plans_keep_their_budgets_and_repeat_no_setup(sizes, strategy, demos, spare):
    plan = make_plan(space_of(*sizes), strategy, demos, len(sizes) + spare)
    assert plan.demos == demos and min(step.demos for step in plan.steps) >= 1
    assert plan.nominal_changes <= len(sizes) + spare
    assert len(set(walk(plan))) == len(plan.steps)


@given(sizes, st.sampled_from(["stair", "l", "diagonal"]))
def test_compositional_strategies_show_every_value(sizes, strategy):
    plan = make_plan(space_of(*sizes), strategy, 100)
    assert Coverage(plan.steps, plan.space).missing_values() == []


@given(sizes)
def test_complete_visits_everything_one_change_at_a_time(sizes):
    plan = make_plan(space_of(*sizes), "complete", 1000)
    assert len(set(walk(plan))) == math.prod(sizes)
    assert plan.changes == len(sizes) + math.prod(sizes) - 1


def test_a_huge_space_plans_or_is_refused_with_its_size():
    space = space_of(*[10] * 12)
    assert len(make_plan(space, "random", 1000).steps) == 10
    with pytest.raises(InputError, match="1,000,000,000,000 setups"):
        make_plan(space, "complete", 1000)


def test_random_follows_its_seed():
    first, again, other = (walk(make_plan(space_of(9, 9), "random", 50, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_checklist_and_minutes():
    space = FactorSpace("", (Factor("lamp", ("on", "off")), Factor("table_height", ("base", "high"), minutes=5)))
    plan = make_plan(space, "stair", 30)
    assert plan.checklist() == [
        "set lamp to on, table_height to base; record 10",
        "change lamp to off; record 10",
        "change table_height to high; record 10",
    ]
    assert plan.minutes == 10
