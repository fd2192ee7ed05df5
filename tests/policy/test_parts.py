import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from stairwise.data.poses import pose_names, poses_from_axis_angle
from stairwise.policy import denoisers
from stairwise.policy.card import read_card
from stairwise.policy.checkpoint import load_policy
from stairwise.policy.denoisers import UNet, _Convolution
from stairwise.policy.devices import has_bfloat16
from stairwise.policy.encoders import TimmBackbone
from stairwise.policy.marks import cropped, marked
from stairwise.policy.mask import sparsemax
from stairwise.policy.poses import placed_at, relative_to
from stairwise.policy.spec import Vision
from stairwise.train import TrainOptions, train
from tests import toy


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=8))
def test_sparsemax_is_the_projection_onto_the_simplex(logits):
    threshold = brentq(lambda t: np.maximum(np.subtract(logits, t), 0).sum() - 1, -5, 4)
    np.testing.assert_allclose(
        sparsemax(torch.tensor(logits)), np.maximum(np.subtract(logits, threshold), 0), atol=1e-5
    )


@pytest.mark.parametrize("rows", ["softmax", "sparsemax"])
def test_the_mask_names_what_matters_and_what_does_not(tmp_path, rows):
    states = np.random.default_rng(0).normal(size=(100, 20, 6))
    actions = np.stack([states[..., 4] * states[..., 2], np.sin(states[..., 2])], -1)
    names = {"observation.state": ("lamp", "cloth", "cube", "clock", "hand", "radio")}
    options = TrainOptions("diffusion", "small", rows, steps=600, head="regression", horizon=1, batch=64)
    train(toy.vectors(tmp_path / "data", actions, states, names), tmp_path / "out", options)
    attention = read_card(tmp_path / "out").attention
    assert min(attention.pop("state cube"), attention.pop("state hand")) > 1.5 and max(attention.values()) < 0.67


def as_matrix(pose):
    first, second = pose[3:6], pose[6:9]
    return np.block([[np.array([first, second, np.cross(first, second)]), pose[:3, None]], [np.eye(4)[3]]])


@given(st.integers(0, 1000))
def test_relative_poses_are_products_of_matrices(seed):
    rng = np.random.default_rng(seed)
    now, later = poses_from_axis_angle(rng.normal(size=(2, 3)), rng.normal(size=(2, 3)), np.zeros((2, 0)))
    relative = relative_to(torch.tensor(now), torch.tensor(later))
    np.testing.assert_allclose(as_matrix(relative.numpy()), np.linalg.inv(as_matrix(now)) @ as_matrix(later), atol=1e-4)
    np.testing.assert_allclose(placed_at(torch.tensor(now), relative), later, atol=1e-4)


def test_a_pose_policy_works_in_a_world_frame_that_it_never_saw(tmp_path):
    def glide(rng):
        """Moves 1 cm a step along the tool's own x axis, from anywhere."""
        turn = Rotation.from_rotvec(rng.normal(size=3))
        positions = rng.normal(size=3) + turn.apply(np.arange(21)[:, None] * [0.01, 0, 0])
        return poses_from_axis_angle(positions, np.tile(turn.as_rotvec(), (21, 1)), np.full((21, 1), 0.05))

    paths = np.array([glide(np.random.default_rng(seed)) for seed in range(9)])
    names = dict.fromkeys(("action", "observation.state"), pose_names("robot0"))
    dataset = toy.vectors(tmp_path / "data", paths[:8, 1:], paths[:8, :-1], names)
    train(
        dataset,
        tmp_path / "out",
        TrainOptions("diffusion", "small", steps=100, head="regression", horizon=2, execute=2),
    )
    np.testing.assert_allclose(
        load_policy(tmp_path / "out").act({"observation.state": paths[8, 0]}), paths[8, 1:3], atol=2e-3
    )


@pytest.mark.parametrize(("kernel", "stride"), [(5, 1), (3, 2)])
def test_the_matrix_convolution_is_a_convolution(kernel, stride):
    layer, steps = _Convolution(3, 4, kernel, stride), torch.randn(2, 7, 3)
    weight = layer.weight.view(4, kernel, 3).transpose(1, 2)
    expected = torch.nn.functional.conv1d(steps.transpose(1, 2), weight, layer.bias, stride, kernel // 2)
    torch.testing.assert_close(layer(steps), expected.transpose(1, 2))


@pytest.mark.parametrize("horizon", [1, 5, 16])
def test_the_unet_takes_any_horizon(horizon):
    unet, chunks = UNet(3, (horizon, 2), (16, 32, 64)), torch.randn(4, horizon, 2)
    assert unet(chunks, unet.condition(torch.randn(4, 3), torch.zeros(4, 1))[:, 0]).shape == chunks.shape


def test_marks_and_crops_land_on_the_box():
    image = torch.zeros(20, 40, 3, dtype=torch.uint8)
    image[4:10, 20:26] = 9
    box = torch.tensor([20, 4, 26, 10, 23, 7]) / torch.tensor([40, 20] * 3)
    outline = marked(image, box, "box")[..., 0] == 255
    assert outline.sum() == 28 and outline[3, 19:27].all() and outline[3:11, 26].all()
    assert (marked(image, box, "point")[..., 0] == 255).nonzero().float().mean(0).tolist() == [6.5, 22.5]
    assert (marked(image, 0 * box, "box") == image).all()
    crop, unseen = cropped(image + 1, torch.stack([box, 0 * box]))
    assert (crop[3:13, 3:13] == 10).all() and (crop[0] == 1).all() and not unseen.any()


@pytest.mark.parametrize("halved", [False, True])
def test_a_unet_made_ready_for_acting_gives_nearly_the_same_answer(monkeypatch, halved):
    if halved and not has_bfloat16(torch.device("cpu")):
        monkeypatch.setattr(denoisers, "has_onednn", lambda _: False)  # oneDNN will not emulate bfloat16.
    monkeypatch.setattr(denoisers, "has_bfloat16", lambda _: halved)
    torch.manual_seed(0)
    unet, chunks = UNet(3, (8, 2), (32, 64)).requires_grad_(False), torch.randn(4, 8, 2)
    condition = unet.condition(torch.randn(4, 3), torch.zeros(4, 1))[:, 0]
    exact = unet(chunks, condition)
    unet.for_acting()
    quick = unet(chunks, condition)
    assert quick.dtype == (torch.bfloat16 if halved else torch.float32)
    assert (quick.float() - exact).abs().mean() < (0.03 if halved else 1e-5) * exact.std()


def test_a_pretrained_detector_keeps_its_backbone_and_reloads_with_it(tmp_path, device):
    options = TrainOptions("objects", "small", steps=2, detector="pretrained", device=device)
    train(toy.squares(tmp_path / "data", 2, named=True), tmp_path / "out", options)
    stem = load_policy(tmp_path / "out", device="cpu").model.detector.context.backbone.model.conv1.weight
    assert torch.equal(stem, timm.create_model("resnet18.a1_in1k", pretrained=True).conv1.weight)


def test_training_leaves_a_pre_trained_encoders_batch_statistics_alone():
    # LeViT has BatchNorm over maps and over tokens.
    backbone = TimmBackbone(Vision(encoder="levit_128s", pretrained=True), 3, (64, 64), download=False).train()
    before = [buffer.clone() for buffer in backbone.buffers()]
    backbone(torch.ones(2, 3, 64, 64))
    assert all(map(torch.equal, before, backbone.buffers()))
