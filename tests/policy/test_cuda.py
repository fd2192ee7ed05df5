"""What only a GPU does, checked against the CPU. Run with `pytest --cuda`."""

import numpy as np
import pytest
import torch

from stairwise.errors import InputError
from stairwise.policy.checkpoint import load_policy
from stairwise.policy.learned import LearnedPolicy, act_together
from stairwise.train import TrainOptions, train
from tests import toy


@pytest.fixture(autouse=True)
def only_on_cuda(device):
    if device != "cuda":
        pytest.skip("needs --cuda")


@pytest.mark.parametrize(
    "variant",
    [
        {"policy": "objects"},
        {"policy": "objects", "mask": "lean", "size": "small"},
        {"policy": "bbox-dp", "size": "small"},
        {"policy": "diffusion", "steps": 1000},
    ],
    ids=lambda variant: "-".join(map(str, variant.values())),
)
def test_a_policy_from_a_gpu_acts_as_it_does_on_a_cpu_in_batches_of_any_size(tmp_path, variant):
    options = TrainOptions(**{"steps": 300, "detector_steps": 200} | variant)
    result = train(toy.squares(tmp_path / "data"), tmp_path / "out", options)
    assert (result.device, result.size) == ("cuda", variant.get("size", "full"))
    models, rng = (
        [load_policy(tmp_path / "out", device=name).model for name in ("cuda", "cpu")],
        np.random.default_rng(0),
    )
    for size in (3, 1, 3, 1):
        seen = [toy.observe(rng)[0] for _ in range(size)]
        ours, exact = (act_together([LearnedPolicy(model, seed=i) for i in range(size)], seen) for model in models)
        np.testing.assert_allclose(ours, exact, atol=0.02)
    assert toy.error_of(LearnedPolicy(models[0])) < 0.12


def test_a_compiled_run_learns_as_a_plain_one_does(tmp_path):
    data = toy.squares(tmp_path / "data")
    for compiled in (False, True):
        out = tmp_path / str(compiled)
        train(data, out, TrainOptions("objects", "small", steps=300, detector_steps=200, compile=compiled))
        assert toy.error_of(load_policy(out)) < 0.12


def test_a_batch_that_does_not_fit_is_named_as_the_cause(tmp_path, request):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2e9 / torch.cuda.get_device_properties(0).total_memory)
    request.addfinalizer(lambda: torch.cuda.set_per_process_memory_fraction(1.0))
    with pytest.raises(InputError, match="Memory ran out with a batch of 20,000"):
        train(toy.squares(tmp_path / "data", 2), tmp_path / "out", TrainOptions("diffusion", steps=1, batch=20_000))
