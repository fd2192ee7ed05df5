import random
from collections import Counter
from itertools import combinations, pairwise, permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stairwise.data.demonstrated import demonstrated
from stairwise.data.tagging import tag
from stairwise.design import Coverage, Factor, FactorSpace, make_plan, save_factors, save_plan
from stairwise.design.ordering import fewest_changes
from stairwise.design.schedule import lacking_pairs, load_schedule, make_schedule, save_schedule
from stairwise.errors import InputError
from tests.helpers import stairwise, write_dataset


def grid(*sizes):
    return FactorSpace("test", tuple(Factor(f"f{n}", tuple(map(str, range(size)))) for n, size in enumerate(sizes)))


def changes(setups):
    return sum(a[factor] != b[factor] for a, b in pairwise(setups) for factor in a)


def shown(space, strategy):
    return Coverage(make_plan(space, strategy, 100).steps)


def test_l_on_five_by_four_lacks_the_papers_ninety():
    space = grid(4, 4, 4, 4, 4)
    schedule = make_schedule(space, ["a", "b"], "pairs", shown(space, "l"))
    off_base = [tuple(f for f, value in start.values.items() if value != "0") for start in schedule.starts]
    assert Counter(off_base) == dict.fromkeys(combinations(space.names, 2), 9)
    assert len({tuple(start.values.values()) for start in schedule.starts}) == 90
    # No order does better: each start costs a change, and each of the nine moves to another pair costs a second.
    assert schedule.effort.changes == 5 + 89 + 9


@given(st.lists(st.integers(2, 4), min_size=2, max_size=4), st.sampled_from(["stair", "l", "diagonal", "random"]))
def test_demonstrations_and_lacking_pairs_together_show_every_pair(sizes, strategy):
    space = grid(*sizes)
    steps = [step.values for step in make_plan(space, strategy, 100).steps]
    starts = list(lacking_pairs(space, Coverage.of_setups(steps), 0))
    values = {item for setup in steps for item in setup.items()}
    wanted = {frozenset(pair) for pair in combinations(values, 2) if pair[0][0] != pair[1][0]}
    assert {frozenset(pair) for setup in steps + starts for pair in combinations(setup.items(), 2)} == wanted
    assert not any(start in steps for start in starts)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_order_is_as_good_as_trying_them_all(seed, count):
    space = grid(3, 3, 2, 4)
    setups = random.Random(seed).choices(space.sample(10, seed), k=count)
    ordered = fewest_changes(space, setups)
    assert sorted(map(str, ordered)) == sorted(map(str, setups))
    assert changes(ordered) == min(map(changes, permutations(setups)))


def test_of_equal_orders_the_quicker_wins():
    space = FactorSpace("", (Factor("lamp", ("on", "off")), Factor("height", ("low", "mid", "high"), minutes=5)))
    effort = make_schedule(space, ["a"], "random", starts=6).effort
    assert (effort.changes, effort.minutes) == (2 + 5, 3 * 5)


def test_every_policy_meets_every_start_in_an_even_random_order():
    make = lambda seed: make_schedule(grid(2), ["a", "b", "c"], "random", starts=2, repeats=300, seed=seed)  # noqa: E731
    orders = Counter(start.order for start in make(0).starts)
    assert orders.keys() == set(permutations("abc"))
    assert all(70 < count < 130 for count in orders.values())
    assert make(0) == make(0) != make(1)


def test_a_tagged_dataset_gives_its_held_out_values(tmp_path):
    dataset = write_dataset(tmp_path / "data", 3, cameras={})
    tag(dataset, plan=make_plan(grid(2, 2), "l", 3))
    space, coverage = demonstrated(dataset)
    assert [s.values for s in make_schedule(space, ["a"], "pairs", coverage).starts] == [{"f0": "1", "f1": "1"}]
    starts = make_schedule(grid(3, 4), ["a"], "held-out", coverage).starts
    assert sorted("".join(start.values.values()) for start in starts) == ["02", "03", "20"]
    with pytest.raises(InputError, match="show every value"):
        make_schedule(space, ["a"], "held-out", coverage)
    with pytest.raises(InputError, match="none of the values of f2"):
        make_schedule(grid(2, 2, 2), ["a"], "pairs", coverage)


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        (["a", "A"], {"kind": "random", "starts": 1}, "listed twice"),
        (["a"], {"kind": "random"}, "--starts"),
        (["a"], {"kind": "pairs"}, "needs a plan"),
        (["a"], {"kind": "random", "starts": 1001, "repeats": 2}, "over the limit"),
        (["a"], {"kind": "random", "starts": 1, "seconds": float("nan")}, "above 0"),
    ],
)
def test_bad_requests_are_refused(policies, options, message):
    with pytest.raises(InputError, match=message):
        make_schedule(grid(2, 2), policies, **options)


def test_the_file_keeps_names_as_typed_and_is_checked(tmp_path):
    space, file = FactorSpace("t", (Factor("lamp", ("on", "010", "a: b")),)), tmp_path / "schedule.yaml"
    schedule = make_schedule(space, ["no", "=SUM(A1)"], "random", starts=3, stages=["1", "<b>"], seconds=2.5)
    save_schedule(schedule, file)
    assert load_schedule(file) == schedule
    text = file.read_text()
    for old, new, message in (("version: 1", "version: 2", "Upgrade"), ("order: [", "order: [x, ", "Start 1")):
        file.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=message):
            load_schedule(file)


def test_the_command_does_not_give_the_order_away(tmp_path):
    save_plan(make_plan(grid(3, 3), "l", 10), tmp_path / "plan.yaml")
    save_factors(grid(3, 3), tmp_path / "factors.yaml")
    out = tmp_path / "schedule.yaml"
    result = stairwise("schedule", tmp_path / "plan.yaml", "--policy", "a", "--policy", "b", "--out", out, "--json")
    assert result["starts"] == [{"values": start.values} for start in load_schedule(out).starts]
    assert (result["attempts"], result["changes"]) == (8, 5)
    assert not demonstrated(tmp_path / "factors.yaml", or_factors=True)[1].steps
