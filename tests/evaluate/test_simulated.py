import base64
import io

import numpy as np
import pytest
from PIL import Image

from stairwise.design import Factor, FactorSpace
from stairwise.errors import InputError
from stairwise.evaluate.simulated import evaluate
from stairwise.train import TrainOptions, train
from tests.helpers import write_dataset


class Spy:
    def __init__(self):
        self.keys, self.resets = set(), 0

    def reset(self):
        self.resets += 1

    def act(self, observation):
        self.keys |= set(observation)
        return np.zeros((40, 4))


def test_every_policy_meets_the_same_starts_and_sees_only_what_a_robot_would(space):
    spy = Spy()
    still, expert = evaluate(spy, space, 3, seed=4).trials, evaluate("expert", space, 3, seed=4, workers=1).trials
    assert [(t.trial, t.setup) for t in still] == [(t.trial, t.setup) for t in expert]
    assert [t.success for t in still + expert] == [False] * 3 + [True] * 3
    seen = {"observation.state", "observation.images.front", "observation.images.side"}
    assert spy.keys == seen | {"task", "goal.front", "goal.side"}
    assert spy.resets == 3


def test_results_do_not_depend_on_the_number_of_workers(checkpoint, space):
    alone, shared = (evaluate(checkpoint, space, 11, workers=workers) for workers in (1, 2))
    assert alone == shared
    details = alone.details["barely"]
    assert details.trained_on and details.attention
    assert Image.open(io.BytesIO(base64.b64decode(details.clips[0].webp))).n_frames > 1


def test_a_policy_for_another_robot_is_refused(space, tmp_path):
    train(write_dataset(tmp_path / "data"), tmp_path / "policy", TrainOptions(steps=1))
    with pytest.raises(InputError, match="another robot"):
        evaluate(tmp_path / "policy", space)


def test_only_an_oracle_is_given_the_targets_box_and_setups_are_gone_round_in_order():
    space, spy = FactorSpace("dispose", (Factor("room", ("room-1", "room-2")),)), Spy()
    setups = [{"room": "room-5"}, {"room": "room-6"}]
    assert [trial.setup for trial in evaluate(spy, space, 3, setups=setups).trials] == [*setups, setups[0]]
    assert not any(key.startswith("box") for key in spy.keys)
    evaluate(spy, space, 1, oracle=True)
    assert {"box.front", "box.side"} <= spy.keys
