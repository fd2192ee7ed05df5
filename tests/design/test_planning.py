"""Every strategy against brute force, on spaces small enough to list."""

from collections import Counter
from itertools import combinations, pairwise, product

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from stairwise.design import STRATEGIES, Coverage, Factor, FactorSpace, Plan, Step, make_plan
from stairwise.design.schedule import make_schedule
from stairwise.design.walks import walk_through
from stairwise.errors import InputError


def space_of(*sizes, minutes=None, forbidden=(), physical=()):
    minutes = minutes or [None] * len(sizes)
    factors = (Factor(f"f{n}", tuple(map(str, range(k))), minutes[n], n in physical) for n, k in enumerate(sizes))
    return FactorSpace("", tuple(factors), tuple(forbidden))


def allowed(factors, forbidden):
    setups = (dict(zip((f.name for f in factors), row, strict=True)) for row in product(*(f.values for f in factors)))
    return [setup for setup in setups if not any(rule.items() <= setup.items() for rule in forbidden)]


def parts(setups, size):
    return {frozenset(part) for setup in setups for part in combinations(setup.items(), size)}


def moves(setups, start=None):
    return [name for a, b in pairwise([start or {}, *setups]) for name in b if a.get(name) != b[name]]


@st.composite
def factors_and_rules(draw, times=(None, 0, 0.1, 1, 10)):
    sizes = draw(st.lists(st.integers(1, 4), min_size=1, max_size=4))
    factors = space_of(*sizes, minutes=[draw(st.sampled_from(times)) for _ in sizes]).factors
    named = st.lists(st.sampled_from(factors), min_size=min(2, len(sizes)), max_size=3, unique=True)
    rule = named.flatmap(lambda named: st.fixed_dictionaries({f.name: st.sampled_from(f.values) for f in named}))
    return factors, tuple(draw(st.lists(rule, max_size=8)))


def spaces(**options):
    return factors_and_rules(**options).filter(lambda drawn: allowed(*drawn)).map(lambda d: FactorSpace("", *d))


@settings(max_examples=30)
@given(factors_and_rules(), st.integers(0, 9))
def test_samples_and_coverage_know_what_is_allowed(drawn, seed):
    truth = allowed(*drawn)
    if not truth:
        with pytest.raises(InputError, match="Every setup contains"):
            FactorSpace("", *drawn)
        return
    space = FactorSpace("", *drawn)
    rows = sorted(tuple(setup.values()) for setup in truth)
    sampled = [tuple(setup.values()) for setup in space.sample(2 * len(truth), seed)]
    assert sorted(sampled[: len(truth)]) == rows == sorted(sampled[len(truth) :])
    nothing = Coverage((), space)
    assert nothing.pairs_shown() == (0, len(parts(truth, 2)))
    assert len(nothing.missing_values()) == len(parts(truth, 1))


def test_samples_stay_as_published_results_drew_them():
    assert ["".join(setup.values()) for setup in space_of(3, 2).sample(8, "trials 0")] == [
        "20",
        "11",
        "01",
        "00",
        "21",
        "10",
        "21",
        "01",
    ]


def test_a_space_with_hardly_any_allowed_setup_is_sampled():
    unequal = [{f"f{n}": a, f"f{n + 1}": b} for n in range(19) for a in "012" for b in "012" if a != b]
    sampled = space_of(*[3] * 20, forbidden=unequal).sample(3, 0)
    assert sorted("".join(setup.values()) for setup in sampled) == ["0" * 20, "1" * 20, "2" * 20]


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=20)
@given(spaces(), st.integers(1, 80), st.none() | st.integers(4, 30), st.none() | st.integers(41, 90), st.integers(0, 3))
def test_every_strategy_keeps_its_budgets_and_rules(strategy, space, demos, changes, minutes, held):
    truth, have = allowed(space.factors, space.forbidden), space.sample(held, 0)
    try:
        plan = make_plan(
            space, strategy, demos, changes, minutes=minutes, demo_minutes=1, have=Coverage.of_setups(have)
        )
    except InputError as error:
        assert (strategy == "complete" and "takes as many" in str(error)) or (held and "already shows" in str(error))
        return
    setups, factors = plan.episode_setups(), {factor.name: factor for factor in space.factors}
    moved = [factors[name] for name in moves(setups, have[-1] if have else {})]
    spent = sum(factor.minutes or 0 for factor in moved) + len(setups)
    assert all(setup in truth for setup in setups) and min(step.demos for step in plan.steps) >= 1
    assert plan.changes == len(moved)
    assert len(setups) == demos or (len(setups) < demos and spent > minutes - 1)
    assert spent <= (minutes or spent) + 1e-6
    if changes:
        assert plan.nominal_changes <= changes
        assert strategy == "l" or sum(not factor.free for factor in moved) <= changes


@pytest.mark.parametrize("strategy", ["stair", "l", "diagonal", "complete", "pairwise"])
@settings(max_examples=12)
@given(spaces(times=(None, 1, 10)), st.integers(0, 4))
def test_with_what_is_held_a_full_plan_shows_all_that_can_occur(strategy, space, held):
    size = {"pairwise": min(2, len(space.factors)), "complete": len(space.factors)}.get(strategy, 1)
    have, wanted = space.sample(held, 0), parts(allowed(space.factors, space.forbidden), size)
    if parts(have, size) == wanted:
        with pytest.raises(InputError, match="already shows"):
            make_plan(space, strategy, 300, have=Coverage.of_setups(have))
        return
    setups = [step.values for step in make_plan(space, strategy, 300, have=Coverage.of_setups(have)).steps]
    assert parts(have + setups, size) == wanted
    assert all(parts([setup], size) - parts(have, size) for setup in setups)


@pytest.mark.parametrize(("values", "most"), [(4, 50), (10, 310)])
def test_pairwise_is_short_and_good_all_along(values, most):
    setups = [step.values for step in make_plan(space_of(*[values] * 5), "pairwise", 1000, seed=5).steps]
    total, shown = 10 * values**2, set()
    assert len(parts(setups, 2)) == total and len(moves(setups)) <= most
    assert len(parts(setups[: 5 * values - 4], 1)) == 5 * values
    for count, setup in enumerate(setups, 1):
        shown |= parts([setup], 2)
        # The first setup shows ten pairs, and a change can add four.
        assert len(shown) >= 0.9 * min(10 + 4 * (len(moves(setups[:count])) - 5), total)


def test_pairwise_follows_its_seed():
    first, again, other = (make_plan(space_of(3, 3, 3), "pairwise", 50, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert {step.demos for step in first.steps} <= {50 // len(first.steps), 50 // len(first.steps) + 1}


def test_a_slow_factor_takes_each_value_once():
    space = space_of(3, 3, 3, 3, minutes=[1, 10, 1, 1])
    for strategy in ("pairwise", "complete", "random", "stair"):
        assert moves(make_plan(space, strategy, 99, 99).episode_setups()).count("f1") == 3
    short = make_plan(space, "pairwise", 99, minutes=42)
    assert short.minutes <= 42 and len(parts(short.episode_setups(), 1)) == 12


def test_pairwise_can_keep_to_the_physical_factors():
    plan = make_plan(space_of(3, 5, 3, 5, physical=(0, 2)), "pairwise", 99, physical=True)
    setups = plan.episode_setups()
    assert len({(setup["f0"], setup["f2"]) for setup in setups}) == 9 and len(parts(setups, 1)) == 16
    assert plan.changes == 4 + 8 + 4 + 4


@pytest.mark.parametrize(
    ("space", "options", "cause"),
    [
        (space_of(*[10] * 64), {}, "202,240 values and pairs"),
        (space_of(200, 200), {}, "40,000 setups"),
        (space_of(2, 2), {"physical": True}, "two factors"),
        (space_of(2, 2), {"minutes": 5}, "nothing to count"),
        (space_of(2, 2), {"minutes": float("nan")}, "above 0"),
        (space_of(2, 2, minutes=[3, 4]), {"minutes": 5}, "takes 7 minutes"),
        (space_of(2, 2), {"have": Coverage.of_setups([{"lamp": "on"}])}, "lamp=on"),
    ],
)
def test_what_cannot_be_planned_is_refused(space, options, cause):
    with pytest.raises(InputError, match=cause):
        make_plan(space, "pairwise", 100, **options)


@settings(max_examples=25)
@given(spaces(), st.data())
def test_a_walk_shows_what_is_wanted_with_no_idle_setup(space, data):
    anything, truth = allowed(space.factors, ()), allowed(space.factors, space.forbidden)
    every = sorted(parts(anything, 1) | parts(anything, 2), key=sorted)
    wanted = data.draw(st.lists(st.sampled_from(every), max_size=12))
    walk = walk_through(space, [dict(sorted(p)) for p in wanted], data.draw(st.none() | st.sampled_from(anything)))

    def shown(setups):
        return (parts(setups, 1) | parts(setups, 2)) & set(wanted)

    assert all(setup in truth for setup in walk) and shown(walk) == shown(truth)
    assert all(shown(walk[:n] + walk[n + 1 :]) < shown(walk) for n in range(len(walk)))


def test_a_walk_leaves_from_its_start_for_the_most_important_first():
    walk = walk_through(space_of(5, 4), [{"f0": value} for value in "3041"], {"f0": "2", "f1": "2"})
    assert ["".join(setup.values()) for setup in walk] == ["32", "02", "42", "12"]


@settings(max_examples=20)
@given(st.lists(st.integers(2, 4), max_size=2), st.lists(st.integers(2, 4), min_size=1, max_size=2))
@example([], [2, 2])
def test_free_factors_change_every_time_and_meet_everything(staged, free):
    space = space_of(*staged, *free, minutes=[1] * len(staged) + [0] * len(free))
    plan = make_plan(space, "pairwise", 80)
    setups, counts = plan.episode_setups(), Counter(moves(plan.episode_setups()))
    assert parts(setups, 2) == parts(allowed(space.factors, ()), 2)
    assert free == [2, 2] or all(counts[name] == 80 for name in space.names[len(staged) :])
    assert len(plan.checklist()) == (staged[0] if staged else 1) * (staged[1] if staged[1:] else 1)


@given(st.lists(st.sampled_from("012"), min_size=2, max_size=14))
def test_the_checklist_gives_a_free_factors_exact_order(values):
    assume(len(set(values)) > 1)
    [line] = Plan(space_of(3, minutes=[0]), "", tuple(Step({"f0": value}, 1) for value in values)).checklist()
    once, _, cycle = line.split("; f0 ")[1].partition("cycles through")
    read = [c for c in once + cycle * 14 if c.isdigit()]
    assert read[: len(values)] == values and f"record {len(values)};" in line


def test_a_free_factor_adds_no_line_to_the_checklist():
    assert make_plan(space_of(2, 3, minutes=[5, 0]), "stair", 12, changes=3).checklist() == [
        "set f0 to 0; record 6; f1 cycles through 0, 1, 2",
        "change f0 to 1; record 6; f1 cycles through 0, 1, 2",
    ]


def test_objects_go_round_their_groups_and_lose_demonstrations_first():
    names = tuple(f"{group}{n}" for group, size in zip("abcd", (12, 8, 8, 1), strict=True) for n in range(size))
    space = FactorSpace("", (Factor("lamp", ("on",)), Factor("thing", names, 1, groups=tuple(n[0] for n in names))))

    def taken(demos, **options):
        steps = make_plan(space, "objects", demos, **options).steps
        return Counter(step.values["thing"][0] for step in steps), {step.demos for step in steps}

    even = {"a": 5, "b": 5, "c": 5, "d": 1}
    assert taken(None) == (even, {50})
    assert taken(40) == (even, {2, 3})
    assert taken(None, minutes=96, demo_minutes=0.5) == (even, {10})
    assert taken(4) == (dict.fromkeys("abcd", 1), {1})
    assert taken(950) == ({"a": 6, "b": 6, "c": 6, "d": 1}, {50})
    held = Coverage.of_setups({"thing": name} for name in names[:9])
    assert taken(None, have=held) == ({"b": 3, "c": 3, "d": 1}, {50})


@pytest.mark.parametrize("kind", ["pairs", "held-out", "random"])
def test_schedules_keep_to_the_rules(kind):
    space = space_of(3, 3, 2, forbidden=[{"f0": "0", "f1": "2"}, {"f0": "1", "f2": "0"}, {"f1": "1", "f2": "1"}])
    shown = Coverage.of_setups(space.setup(row) for row in [(0, 0, 0), (1, 0, 1), (0, 1, 0)])
    schedule = make_schedule(space, ["a"], kind, shown, starts=9 if kind == "random" else None)
    assert all(start.values in allowed(space.factors, space.forbidden) for start in schedule.starts)
