"""Targets, boxes and goals reach a policy, and observations are checked."""

import json
import shutil

import numpy as np
import pytest

from stairwise.errors import InputError
from stairwise.policy.checkpoint import load_policy
from stairwise.policy.interface import Guidance
from stairwise.train import TrainOptions, train
from tests import toy


@pytest.fixture(scope="module")
def boxed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxed")
    train(
        toy.squares(folder / "data", named=True),
        folder / "out",
        TrainOptions("bbox-dp", steps=600, detector_steps=200, size="small"),
    )
    return folder / "out"


@pytest.fixture
def scene():
    observation, _, boxes = toy.observe(np.random.default_rng(3))
    return {key: observation[key] for key in (toy.CAMERA, "observation.state")}, boxes


def test_the_box_comes_by_name_from_a_detector_or_with_the_observation(boxed, scene):
    observation, boxes = scene
    assert np.abs(toy.reach(boxes, "red") - toy.reach(boxes, "green")).max() > 0.3

    class Detector:
        def detect(self, image, name):
            return boxes[{"apple": "red", "pear": "green"}[name]] if image.shape == (32, 32, 3) else None

    for colour, fruit in (("red", "apple"), ("green", "pear")):
        ways = [
            (Guidance(target=colour), {}),
            (Guidance(target="blue"), {"target": colour}),
            (Guidance(target=fruit, detector=Detector()), {}),
            (Guidance(), {"box.top": boxes[colour] + [1, -1, 0, 1]}),
        ]
        for guidance, told in ways:
            np.testing.assert_allclose(
                load_policy(boxed, guidance).act(observation | told)[0], toy.reach(boxes, colour), atol=0.15
            )
    assert np.isfinite(load_policy(boxed).act(observation | {"box.top": None})).all()


def test_what_is_missing_or_renamed_is_named(boxed, scene):
    observation, policy = scene[0], load_policy(boxed, Guidance(target="red"))
    with pytest.raises(InputError, match="needs a target: pass --target with one of red, green"):
        load_policy(boxed).act(observation)
    with pytest.raises(InputError, match="must be 3 finite numbers"):
        policy.act(observation | {"observation.state": [0, np.nan, 0]})
    renamed = {key.replace("top", "above"): value for key, value in observation.items()}
    with pytest.raises(InputError, match=r"needs observation\.images\.top.*--rename"):
        policy.act(renamed)
    # Channels first, as floats, is how LeRobot hands images over.
    renamed["observation.images.above"] = observation[toy.CAMERA].transpose(2, 0, 1) / 255
    told = Guidance(target="red", rename={"above": "top"})
    # The box follows its camera's new name, and an environment's own use of "target" does no harm.
    acted = load_policy(boxed, told).act(renamed | {"box.above": [1, 2, 7, 8], "target": np.zeros(2)})
    np.testing.assert_array_equal(acted, policy.act(observation | {"box.top": [1, 2, 7, 8]}))


def test_a_goal_is_needed_and_changes_the_action(tmp_path, scene):
    train(toy.squares(tmp_path / "data", 8), tmp_path / "out", TrainOptions("gc-diffusion", "small", steps=20))
    observation, goal = scene[0], np.full((48, 64, 3), 255, np.uint8)
    with pytest.raises(InputError, match="--goal"):
        load_policy(tmp_path / "out").act(observation)
    given = load_policy(tmp_path / "out", Guidance(goal={"": goal})).act(observation)
    np.testing.assert_array_equal(given, load_policy(tmp_path / "out").act(observation | {"goal.top": goal}))
    assert (given != load_policy(tmp_path / "out").act(observation | {"goal.top": 0 * goal})).any()


def test_a_damaged_or_newer_checkpoint_is_refused(boxed, tmp_path):
    copy = shutil.copytree(boxed, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes((boxed / "model.safetensors").read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be loaded"):
        load_policy(copy)
    (copy / "policy.json").write_text(json.dumps(json.loads((boxed / "policy.json").read_text()) | {"version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        load_policy(copy)
