"""Policies that take another's detector, and frozen features that are computed once."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from stairwise.data.boxes import UNKNOWN
from stairwise.errors import InputError
from stairwise.policy.card import read_card
from stairwise.policy.checkpoint import load_model, load_policy
from stairwise.policy.detector import HeatmapDetector
from stairwise.policy.model import Model
from stairwise.train import TrainOptions, footage, train
from stairwise.train.demonstrations import Demonstrations
from stairwise.train.perception import perceive
from stairwise.train.presets import PRESETS
from stairwise.train.signature import signature_of
from tests import toy


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lender")
    train(toy.squares(folder / "data", 100, named=True), folder / "out", TrainOptions(steps=1, detector_steps=200))
    return folder / "out"


def test_a_policy_acts_on_a_target_that_only_its_detector_has_seen(tmp_path, lender):
    both = toy.squares(tmp_path / "data", 400, named=True, seed=1)
    # Only red is ever the target, and green has no boxes.
    names = {key: tuple(name.replace("green", "gone") for name in own) for key, own in both.names.items()}
    with pytest.raises(InputError, match="does not know gone"):
        train(
            replace(both, names=names, episodes=both.episodes[::2]), tmp_path / "no", TrainOptions(detector_from=lender)
        )
    keep = [*range(6), *range(12, 18)]

    def without_green(episode):
        columns = episode.columns()
        return replace(episode, columns=(columns | {"boxes.top": columns["boxes.top"][:, keep]}).copy)

    names = {"boxes.top": tuple(both.names["boxes.top"][i] for i in keep)}
    reds = replace(both, names=names, episodes=list(map(without_green, both.episodes[::2])))
    train(reds, tmp_path / "out", TrainOptions(steps=200, detector_from=lender))
    assert read_card(tmp_path / "out").signature.targets == ("red", "green")
    assert toy.error_of(load_policy(tmp_path / "out"), ("green",)) < 0.08


@pytest.mark.parametrize(("boxes", "blank"), [(slice(None), 0), (slice(6, 12), UNKNOWN)], ids=["none", "not its own"])
def test_an_episode_whose_target_neither_labels_nor_detector_find_is_refused(tmp_path, lender, capsys, boxes, blank):
    data = toy.squares(tmp_path / "data", 6, named=True)
    names = {key: tuple(name.replace("green", "lime") for name in own) for key, own in data.names.items()}

    def with_boxes_blank_in(*numbers):
        episodes = []
        for episode in data.episodes:
            columns = {key: rows.copy() for key, rows in episode.columns().items()}
            columns["target"][columns["target"] == "green"] = "lime"
            if episode.number in numbers:
                columns["boxes.top"][:, boxes] = blank
            episodes.append(replace(episode, columns=columns.copy))
        return replace(data, names=names, episodes=episodes)

    # Even episodes are about red, which the detector finds.
    options = TrainOptions(steps=1, detector_from=lender)
    with pytest.raises(InputError, match=r"no boxes for their target: 1, 5\. .* does not know lime"):
        train(with_boxes_blank_in(0, 1, 5), tmp_path / "out", options)
    train(with_boxes_blank_in(0), tmp_path / "out", options)
    assert "must be given its box" in capsys.readouterr().err


def test_boxes_and_frozen_features_share_one_decoding(tmp_path, monkeypatch):
    monkeypatch.setenv("STAIRWISE_CACHE_GB", "0")
    monkeypatch.setattr(footage, "_SMALLEST_PART", 1)
    data, preset = toy.squares(tmp_path / "data", 3), PRESETS["transmask"]["small"].seeing(encoder="small")
    demos, decoded, decode = Demonstrations(data, signature_of([data], preset)), [], footage.CachedFrames
    monkeypatch.setattr(footage, "CachedFrames", lambda some, *rest: decoded.extend(some) or decode(some, *rest))
    perceive(Model(demos.signature, preset.architecture), demos)
    assert [episode.number for episode in decoded] == [0, 1, 2] and {"boxes", "features"} <= set(demos.observed)


def test_a_lean_mask_drops_the_image_that_repeats_the_boxes_and_features_are_encoded_once(
    tmp_path, lender, monkeypatch
):
    data = toy.squares(tmp_path / "data", 200, named=True)
    train(data, tmp_path / "lean", TrainOptions("transmask", mask="lean", steps=500, batch=32, detector_from=lender))
    kept = {name for name, weight in read_card(tmp_path / "lean").attention.items() if weight}
    assert {"target box in top", "hand box in top"} <= kept and "top image" not in kept
    monkeypatch.setattr(Model, "features", None)
    train(data, tmp_path / "again", TrainOptions("transmask", steps=1, detector_from=lender))
    means = [load_model(tmp_path / name).network.senses["features"].standardise.mean for name in ("lean", "again")]
    assert torch.equal(*means) and means[0].any()


def test_a_place_that_one_look_alike_surely_holds_goes_to_no_other():
    detector, image = HeatmapDetector(2), torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    logits, features, centres, scale = detector._maps(image)
    logits = torch.full_like(logits, -20)
    logits[0, 0, 9], logits[0, 1, 9], logits[0, 1, 54] = 0, 0.2, 0
    torch.nn.init.zeros_(detector.out.weight)
    detector.out.bias.data = torch.tensor([0.0, -1, -1, 1, 1, 0, 0] * 2)
    detector._maps = lambda _: (logits.clone(), features, centres, scale)
    alone, as_rivals = (detector.detect(image, rivals)[0, :, 4].detach() * 8 for rivals in ((), (0, 1)))
    np.testing.assert_allclose([*alone, *as_rivals], [1.5, 1.5, 1.5, 6.5], atol=1e-4)
