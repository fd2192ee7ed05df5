"""One contract for every preset."""

import shutil

import numpy as np
import pytest

from stairwise.policy.checkpoint import load_policy
from stairwise.policy.learned import LearnedPolicy
from stairwise.train import TrainOptions, run, train
from stairwise.train.presets import PRESETS
from tests import toy

TOLD = ("objects", "bbox-dp", "keypoint-dp", "text-dp", "transmask")
VARIANTS = [{"policy": name, "mask": mask} for name in PRESETS for mask in (None, "softmax")] + [
    {"policy": "bc", "mask": "sparsemax"},
    {"policy": "objects", "crops": True, "head": "diffusion", "batch": 64},
]


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(map(str, variant.values())))
def test_it_learns_and_acts_the_same_when_reloaded(tmp_path, monkeypatch, variant, device):
    models, save = [], run.save_checkpoint
    monkeypatch.setattr(run, "save_checkpoint", lambda model, *rest: models.append(model) or save(model, *rest))
    named = variant["policy"] in TOLD
    # The toy's squares are found in far fewer steps than a detector is given by default.
    options = TrainOptions(size="small", steps=300, detector_steps=200, device=device, **variant)
    result = train(toy.squares(tmp_path / "data", named=named), tmp_path / "out", options)
    assert result.last_loss < result.first_loss / 2
    reloaded, in_memory = (
        load_policy(shutil.move(tmp_path / "out", tmp_path / "moved"), device=device),
        LearnedPolicy(models[0]),
    )
    rng = np.random.default_rng(0)
    for _ in range(3):
        observation = toy.observe(rng)[0]
        np.testing.assert_array_equal(reloaded.act(observation), in_memory.act(observation))
    assert toy.error_of(reloaded, ("red", "green") if named else ("red",)) < 0.12
    assert not [path for path in (tmp_path / "moved").rglob("*") if path.suffix in (".pt", ".pkl", ".bin")]


@pytest.mark.parametrize("name", PRESETS)
def test_the_full_size_takes_a_step(tmp_path, monkeypatch, name, device):
    # Writing a few hundred megabytes would take most of the time, and tell nothing new.
    monkeypatch.setattr(run, "save_checkpoint", lambda *_: None)
    options = TrainOptions(name, "full", steps=1, batch=2, device=device)
    result = train(toy.squares(tmp_path / "data", 2, named=True), tmp_path / "out", options)
    assert result.steps == 1 and result.last_loss != result.first_loss and np.isfinite(result.validation.error)


def test_diffusion_keeps_both_modes_where_regression_settles_for_one_answer(tmp_path):
    rng = np.random.default_rng(0)
    # Half swerve left and half right, from states that say nothing of which.
    actions = np.where(np.arange(200) % 2, 1.0, -1.0)[:, None, None] + rng.normal(0, 0.02, (200, 4, 1))
    dataset = toy.vectors(tmp_path / "data", actions, np.zeros((200, 4, 2)))

    def first_actions(head):
        train(dataset, tmp_path / head, TrainOptions("diffusion", "small", steps=300, head=head, horizon=4, execute=1))
        policy = load_policy(tmp_path / head)
        return np.array([policy.act({"observation.state": np.zeros(2)})[0, 0] for _ in range(100)])

    sampled, regressed = first_actions("diffusion"), first_actions("regression")
    assert min(np.mean(np.abs(sampled - mode) < 0.2) for mode in (-1, 1)) > 0.3
    assert np.ptp(regressed) == 0
