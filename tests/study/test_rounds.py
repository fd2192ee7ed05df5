from collections import Counter
from itertools import cycle, islice

import pytest

from stairwise.analysis.curves import Curve
from stairwise.analysis.rates import Rate
from stairwise.design import Factor, FactorSpace, make_plan
from stairwise.study.executors import pending
from stairwise.study.outcome import gather
from stairwise.study.presets import advising
from stairwise.study.rounds import in_shares, predicted_gain, walk
from stairwise.study.run import cells_of, find_study, save_outcome


def test_scaling_curves_recover_a_known_law_and_split_by_gain():
    sizes = [100, 400, 1600]
    rates = [Rate(round(10**6 * (1 - 5 * size**-0.5)), 10**6) for size in sizes]
    assert predicted_gain(sizes, rates, 4800) == pytest.approx(5 / 40 - 5 / 80)
    assert Counter(islice(in_shares([0.3, -0.2, 0.1]), 8)) == {0: 6, 2: 2}
    assert Counter(islice(in_shares([-0.1, 0.0]), 8)) == {0: 4, 1: 4}


def test_the_walk_in_turn_carries_a_stair_on():
    space = FactorSpace("t", tuple(Factor(name, tuple("0123")) for name in "abc"))
    steps = make_plan(space, "stair", 10).steps
    carried = islice(walk(space, steps[:4], cycle(range(3)), lambda values: values[0]), 6)
    assert list(carried) == [step.values for step in steps[4:]]


def test_a_curve_reaches_its_goal_between_rounds():
    curve = Curve("m", [({"changes": changes}, Rate(won, 100)) for changes, won in ((0, 50), (5, 70), (10, 90))])
    assert [curve.spent_to_reach(goal) for goal in (0.4, 0.95)] == [{"changes": 0}, None]
    assert curve.spent_to_reach(0.75) == pytest.approx({"changes": 6.25})


def test_every_method_spends_the_same_round_and_is_charged_for_what_it_reads(tmp_path, monkeypatch):
    once = {"steps": 1, "detector_steps": 1}
    monkeypatch.setattr(advising, "_REDUCED", advising._Scale(3, 2, 1, 1, once, once))
    for name, value in {"_CHANGES": 2, "_DEMOS_A_SETUP": 1}.items():
        monkeypatch.setattr(advising, name, value)
    study = find_study("advice", seeds=[1])
    cells = cells_of(study)
    for job in pending([cell.trials for cell in cells], tmp_path):
        job.run(tmp_path)
    outcome = gather(study, cells, tmp_path, {})
    spent = {curve.name: curve.rounds[-1][0] for curve in outcome.curves}
    assert all(own["demonstrations"] == 2 and own["scene changes"] <= 2 for own in spent.values())
    read = {name: (own["trials"], own["trainings"]) for name, own in spent.items()}
    assert read == {"advise": (1, 1), "even spread": (0, 1), "stair": (0, 1), "scaling curves": (6, 6)}
    assert spent["stair"]["changes with trials"] == 2 and spent["scaling curves"]["changes with trials"] == 2 + 5 + 5
    save_outcome(outcome, tmp_path)
    assert (tmp_path / "plot.svg").read_text().count("<polyline") == 4
