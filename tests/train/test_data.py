"""How datasets become batches: what is held out, trimmed, mixed and refused."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st

from stairwise.data.boxes import boxes_of_masks
from stairwise.data.cache import cache_size
from stairwise.data.checks import usable
from stairwise.errors import InputError
from stairwise.policy.card import read_card
from stairwise.policy.checkpoint import load_policy
from stairwise.policy.model import Model
from stairwise.train import TrainOptions, footage, train
from stairwise.train.augment import Augmentation
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.presets import PRESETS
from stairwise.train.sampling import Draw, Mixture, PolicySampler
from stairwise.train.signature import signature_of
from tests import toy
from tests.helpers import number_of, stairwise, write_dataset


@pytest.mark.parametrize("cap", ["20", "0.00006"], ids=["cached", "over the cap"])
def test_history_goals_and_chunks_stay_inside_their_episode(tmp_path, monkeypatch, cap):
    monkeypatch.setenv("STAIRWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("STAIRWISE_CACHE_GB", cap)
    monkeypatch.setattr(footage, "_SMALLEST_PART", 1)
    dataset, preset = usable(write_dataset(tmp_path / "data", 4), skip_broken=False), PRESETS["gc-diffusion"]["small"]
    demos = Demonstrations(dataset, signature_of([dataset], preset))
    sampler, episodes = PolicySampler(demos, demos.training_rows, Model(demos.signature, preset.architecture)), set()
    for progress in np.arange(12) / 12:
        batch = sampler(Draw(np.random.default_rng(int(12 * progress)), 16, progress=progress))
        for images, goal, actions in zip(batch["images"], batch["goal"], batch["actions"][..., 0], strict=True):
            now, first = actions[0], actions[0] // 1000 * 1000
            assert [number_of(views[0]) for views in images] == [max(now - 1, first), now]
            assert list(actions) == [min(now + step, first + 11) for step in range(4)]
            assert min(now + 1, first + 11) <= number_of(goal[0, 0]) <= first + 11
            episodes.add(first / 1000)
    assert episodes == {0, 1, 3} and list(demos.held_out) == [2]
    assert cache_size() <= float(cap) * 1e9


@given(st.integers(0, 1000))
def test_augmented_boxes_follow_their_pixels(seed):
    images = np.zeros((1, 1, 1, 60, 80, 3), np.uint8)
    images[..., 24:34, 30:46, :] = 255
    boxes = boxes_of_masks(images[0, 0, :, ..., 0] > 0)[None, None, None]
    changes = Augmentation(shift=0.15, zoom=(0.7, 1.2), aspect=0.1).draw(np.random.default_rng(seed), (1, 1))
    moved = boxes_of_masks(changes.images(images)[0, 0, :, ..., 0] > 127)
    np.testing.assert_allclose(changes.boxes(boxes)[0, 0, 0] * ([80, 60] * 3), moved * ([80, 60] * 3), atol=0.6)


def test_the_arm_leaves_the_start_because_idle_frames_are_trimmed(tmp_path):
    path = np.maximum(np.arange(61.0) - 40, 0)[:, None] * [1, -1]
    dataset = toy.vectors(tmp_path / "data", [path[1:]] * 4, [path[:-1]] * 4)

    def first_move(trim):
        options = TrainOptions("diffusion", "small", steps=200, head="regression", history=1, trim_idle=trim)
        train(dataset, tmp_path / str(trim), options)
        return load_policy(tmp_path / str(trim)).act({"observation.state": [0, 0]})[-1, 0]

    assert first_move(trim=True) > 5 > 1 > first_move(trim=False)


def test_constant_dimensions_come_back_constant_and_holding_still_is_the_state(tmp_path):
    state = np.stack([np.random.default_rng(0).normal(size=(10, 30)).cumsum(1) * 5, np.full((10, 30), 7.0)], -1)
    dataset = toy.vectors(tmp_path / "data", state + np.array([1.0, -4]), state)
    result = train(dataset, tmp_path / "out", TrainOptions("diffusion", "small", steps=5, horizon=1))
    assert result.validation.hold_still_error == pytest.approx(0.5, abs=1e-4)
    np.testing.assert_allclose(
        load_policy(tmp_path / "out").act({"observation.state": [500, 9]}), [[501, 3]], atol=1e-3
    )


def test_a_mixture_keeps_its_shares_and_splits_between_processes():
    mixture = Mixture([lambda draw, n=n: {"x": (n + draw.rng.random(draw.size))[draw.share]} for n in (0, 1)], [3, 1])
    whole, low, high = (
        mixture(Draw(np.random.default_rng(0), 4000, slice(*s)))["x"] for s in [(4000,), (2000,), (2000, 4000)]
    )
    assert np.mean(whole >= 1) == pytest.approx(0.25, abs=0.02)
    np.testing.assert_array_equal(whole, np.concatenate([low, high]))


def test_pre_training_then_co_fine_tuning_across_camera_names(tmp_path, capsys):
    prior = toy.squares(tmp_path / "prior", camera="observation.images.image_0", seed=1)
    own = toy.squares(tmp_path / "own", 4)
    train(prior, tmp_path / "pre", TrainOptions("bc", "small", steps=300))
    train(own, tmp_path / "tuned", TrainOptions(steps=30, rate=2e-4, init=tmp_path / "pre", prior=[prior]))
    train(own, tmp_path / "scratch", TrainOptions("bc", "small", steps=30))
    assert "camera image_0 stands in for top" in capsys.readouterr().err
    assert toy.error_of(load_policy(tmp_path / "tuned")) < 0.12 < toy.error_of(load_policy(tmp_path / "scratch"))


def test_action_spaces_that_do_not_match_are_refused(tmp_path):
    state = np.random.default_rng(0).normal(size=(3, 40, 2)).cumsum(1)
    targets = toy.vectors(tmp_path / "own", state + 0.1, state, {"action": ("a", "b")})
    others = {
        "has 3 dimensions, not 2": toy.vectors(tmp_path / "prior", np.ones((3, 40, 3)), state),
        "deltas, not targets for the state": toy.vectors(tmp_path / "prior", np.gradient(state, axis=1), state),
        "57 times as large": toy.vectors(tmp_path / "prior", np.degrees(state + 0.1), np.degrees(state)),
        "another order": replace(targets, names={"action": ("b", "a")}),
    }
    train(targets, tmp_path / "pre", TrainOptions(steps=1))
    for cause, other in others.items():
        with pytest.raises(InputError, match=cause):
            train(targets, tmp_path / "out", TrainOptions(steps=1, prior=[other]))
        with pytest.raises(InputError, match=cause):
            train(other, tmp_path / "out", TrainOptions(steps=1, init=tmp_path / "pre"))


def test_each_dataset_brings_its_own_target_and_a_camera_without_boxes_is_still_seen(tmp_path):
    both, wrist = toy.squares(tmp_path / "data", 8, named=True), "observation.images.wrist"
    episodes = [replace(e, videos={**e.videos, wrist: e.videos[toy.CAMERA]}) for e in both.episodes]
    both = replace(both, cameras={**both.cameras, wrist: (32, 32)})
    red, green = (replace(both, episodes=episodes[first::2]) for first in (0, 1))
    train([red, green], tmp_path / "out", TrainOptions("bbox-dp", "small", steps=2))
    signature = read_card(tmp_path / "out").signature
    assert (signature.targets, signature.cameras, signature.unlabelled) == (
        ("red", "green"),
        (toy.CAMERA, wrist),
        (wrist,),
    )
    assert Demonstrations(green, signature).roles(np.array([0])).tolist() == [[1, 2]]


def test_a_frozen_r3m_file_gives_standardised_features_and_is_not_needed_again(tmp_path):
    resnet = timm.create_model("resnet18", num_classes=0, zero_init_last=False).state_dict()
    torch.save({"r3m": {f"module.convnet.{key}": value for key, value in resnet.items()}}, tmp_path / "r3m.pt")
    options = TrainOptions("gc-diffusion", "small", steps=20, encoder=str(tmp_path / "r3m.pt"), frozen=True)
    train(toy.squares(tmp_path / "data", 6), tmp_path / "out", options)
    (tmp_path / "r3m.pt").write_bytes(b"gone")
    policy = load_policy(tmp_path / "out")
    torch.testing.assert_close(dict(policy.model.frozen.model.state_dict()), dict(resnet))
    assert policy.model.network.senses["features"].standardise.deviation.max() > 0
    assert np.isfinite(policy.act({toy.CAMERA: toy.scene(np.random.default_rng(0))[0]})).all()
    with pytest.raises(InputError, match="convnet"):
        train(toy.squares(tmp_path / "data", 6), tmp_path / "again", options)


def test_a_real_robots_video_trains_and_loads_in_a_new_process(samples, tmp_path):
    dataset, out = samples / "lerobot-v21-unitree", tmp_path / "out"
    assert "episode_000000.parquet is missing" in stairwise("train", dataset, "--out", out, status=2)
    printed = stairwise("train", dataset, "--skip-broken", "--steps", 60, "--size", "small", "--out", out)
    assert "for holding still" in printed and "Training diffusion (small) for 60 steps" in printed
    assert set(read_card(out).signature.anchors) != {None}
    code = (
        "import numpy as np, sys; from stairwise.policy.checkpoint import load_policy;"
        "seen = {'observation.state': np.zeros(26), 'observation.images.cam_high': np.zeros((480, 640, 3), 'u1')};"
        "print(list(load_policy(sys.argv[1]).act(seen).shape))"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", code, out])) == [12, 26]
