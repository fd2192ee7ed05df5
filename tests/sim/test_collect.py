from importlib import import_module

import numpy as np
import pytest

from stairwise.data.boxes import is_seen, object_names
from stairwise.data.checks import inspect
from stairwise.data.lerobot.write import Writer
from stairwise.design import Factor, FactorSpace, make_plan
from stairwise.errors import InputError
from stairwise.sim import collect
from stairwise.sim.collect import _workers_for
from stairwise.sim.env import Rig


def actions(path):
    return np.concatenate([episode.columns()["action"] for episode in inspect(path, decode=False).dataset.episodes])


def test_episodes_carry_their_setups_and_boxes(collected, plan):
    found = inspect(collected)
    assert found.problems == ()
    assert [episode.setup for episode in found.dataset.episodes] == plan.episode_setups()
    assert found.dataset.names["boxes.front"][3:7] == ("object.bottom", "object.x", "object.y", "container.left")
    boxes = found.dataset.episodes[0].columns()["boxes.front"].reshape(-1, 3, 6)
    thing, container = boxes[-1, 0], boxes[-1, 1]
    assert container[0] < thing[4] < container[2] < boxes[0, 0, 4]


def test_an_interrupted_run_carries_on_to_the_same_dataset(collected, plan, tmp_path, monkeypatch):
    extend = Writer.extend

    def stop_after_five(writer, episodes):
        extend(writer, [next(episodes) for _ in range(5)])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "extend", stop_after_five)
        collect(plan, tmp_path, workers=1)
    assert len(inspect(tmp_path).dataset.episodes) == 5
    collect(plan, tmp_path, workers=2)
    np.testing.assert_array_equal(actions(tmp_path), actions(collected))


@pytest.mark.parametrize(
    ("demos", "size", "workers"), [(0, 84, 1), (10, 84, 1), (50, 84, 3), (1000, 84, 8), (10, 480, 4), (2, 4096, 2)]
)
def test_workers_start_only_where_they_repay_it(monkeypatch, demos, size, workers):
    monkeypatch.setattr(import_module("stairwise.sim.collect"), "cores", lambda: 8)
    assert _workers_for(demos, Rig("pick-place", (size, size))) == workers


def test_a_real_world_plan_is_refused_before_anything_is_written(tmp_path):
    plan = make_plan(FactorSpace("fold the towel", (Factor("towel", ("red",)),)), "stair", 1)
    with pytest.raises(InputError, match="pick-place"):
        collect(plan, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def recorded(out, task, factors, **options):
    space = FactorSpace(task, tuple(Factor(name, values) for name, values in factors.items()))
    path = collect(make_plan(space, "stair", 2), out, size=48, workers=1, **options)
    return inspect(path, decode=False).dataset


def test_only_the_plans_targets_get_boxes_and_a_stride_keeps_every_nth_frame(tmp_path):
    factors = {"target_object": ("red can", "blue can"), "look_alikes": ("shape",)}
    full, thinned = (recorded(tmp_path / str(n), "pour", factors, cameras=["hand"], stride=n) for n in (1, 4))
    assert object_names(full.names["boxes.hand"]) == ("red can", "blue can", "cup")
    assert (full.fps, thinned.fps) == (10, 2.5)
    for every, some in zip(full.episodes, thinned.episodes, strict=True):
        assert is_seen(every.columns()["boxes.hand"][0].reshape(3, 6)).all()
        for key in ("boxes.hand", "action", "observation.state"):
            kept = sorted({0, *range(every.number % 4, every.length, 4)})
            np.testing.assert_array_equal(every.columns()[key][kept], some.columns()[key])
    with pytest.raises(InputError, match="stride"):
        recorded(tmp_path / "none", "pour", factors, stride=0)


def test_distractors_can_be_labelled(tmp_path):
    dataset = recorded(tmp_path, "scoop", {"distractors": ("clutter-7x2",)}, label_distractors=True, stride=20)
    assert object_names(dataset.names["boxes.front"])[3:5] == ("gripper", "distractor 1")
    boxes = [episode.columns()[f"boxes.{view}"][0] for episode in dataset.episodes for view in ("front", "side")]
    assert is_seen(np.reshape(boxes, (-1, 8, 6))).any(0).tolist() == [True] * 6 + [False] * 2
