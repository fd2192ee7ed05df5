from collections import Counter

import pytest

from stairwise.design import Coverage
from stairwise.sim.catalogue import ROOMS, classes_of, group_of
from stairwise.sim.collect import task_of
from stairwise.study.executors import pending
from stairwise.study.presets import PRESETS
from stairwise.study.run import cells_of, estimate, find_study
from stairwise.study.work import Recording, Training
from stairwise.train import TrainOptions


def cells(name, full=False, seed=4):
    return cells_of(find_study(name, full=full, seeds=[seed]))


def shown(recording, factor):
    return {step.values.get(factor) for step in recording.plan.steps}


@pytest.mark.parametrize("name", PRESETS)
def test_every_job_of_a_preset_is_valid_and_the_reduced_grid_is_the_smaller(name, tmp_path):
    reduced, full = cells(name), cells(name, full=True)
    for job in pending([cell.trials for cell in reduced + full], tmp_path):
        if isinstance(job, Training):
            TrainOptions(**job.options)
        elif isinstance(job, Recording):
            task_of(job.plan.space)
    assert estimate(reduced, tmp_path).core_hours < min(2, estimate(full, tmp_path).core_hours)


def test_the_full_law_has_the_papers_76_cells():
    policies = {cell.trials.policy for cell in cells("objects-law", full=True)}
    counts = Counter(len(shown(policy.data, "target_object")) for policy in policies)
    assert counts == {1: 10, 2: 15, 4: 20, 8: 25, 16: 6} and len(policies) == 76
    assert min(policy.data.plan.demos for policy in policies) == 50


def test_the_reduced_law_sets_one_shape_group_against_all():
    groups = {
        cell.labels["chosen"]: Counter(map(group_of, shown(cell.trials.policy.data, "target_object")))
        for cell in cells("objects-law")
    }
    assert [*groups["from one group"].values()] == [8] and [*groups["from all groups"].values()] == [2] * 4


@pytest.mark.parametrize("name", ["instructions", "objects-law"])
def test_no_policy_sees_a_held_out_object_and_nothing_sees_a_held_out_room(name):
    for cell in cells(name):
        policy, space = cell.trials.policy, cell.trials.space
        assert shown(policy.data, "target_object").isdisjoint(classes_of(space.task)["held-out"])
        for training in filter(None, (policy, policy.detector)):
            assert shown(training.data, "room").isdisjoint(space.factors[1].values)
        assert shown(policy.data, "room") <= set(ROOMS["training"])
        assert cell.trials.oracle == ("oracle" in cell.labels.get("guidance", ""))


def test_the_prior_study_tests_on_what_the_l_never_showed():
    # On this seed the prior draws the camera pose of a test.
    tests = {
        cell.labels["test"]: cell.trials for cell in cells("prior-data", seed=2) if "co-" in cell.labels["training"]
    }
    trained = Coverage(tests["pairs"].policy.data.plan.steps)
    assert len(tests["pairs"].setups) == 90
    assert all(trained.shows_values(setup) and not trained.shows_setup(setup) for setup in tests["pairs"].setups)
    for name in ("new room", "distractors", "camera and table"):
        assert not any(map(trained.shows_values, tests[name].setups))
    new = {"room": "new room", "distractors": "distractors"}
    for factor, name in (new | dict.fromkeys(["camera_pose", "table_texture"], "camera and table")).items():
        assert shown(tests[name].policy.prior, factor).isdisjoint(setup[factor] for setup in tests[name].setups)
