import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from stairwise.errors import InputError
from stairwise.policy.checkpoint import load_policy
from stairwise.policy.network import Network
from stairwise.train import TrainOptions, loop, train
from stairwise.train.learner import Learner
from tests import toy


def weights(folder):
    return load_file(folder / "model.safetensors")


class Killed(BaseException):
    pass


def kill():
    raise Killed


@pytest.mark.parametrize("update", [7, 33], ids=["in the detector", "in the policy"])
@pytest.mark.parametrize("stop", [kill, lambda: os.kill(os.getpid(), signal.SIGINT)], ids=["kill", "ctrl-c"])
def test_an_interrupted_run_ends_with_exactly_the_same_weights(tmp_path, monkeypatch, capsys, update, stop, device):
    dataset, options = (
        toy.squares(tmp_path / "data", 20, named=True),
        TrainOptions("bbox-dp", "small", steps=20, device=device),
    )
    train(dataset, tmp_path / "whole", options)
    updates, step = [], Learner.update

    def interrupting(learner, *arguments):
        updates.append(step(learner, *arguments))
        if len(updates) == update:
            stop()
        return updates[-1]

    with monkeypatch.context() as patch, pytest.raises((Killed, KeyboardInterrupt)):
        patch.setattr(Learner, "update", interrupting)
        patch.setattr(loop, "_SAVE_SECONDS", 0 if stop is kill else 1000)
        train(dataset, tmp_path / "resumed", options)
    assert train(dataset, tmp_path / "resumed", options).steps == 20
    assert "Carrying on" in capsys.readouterr().err
    slack = 0 if device == "cpu" else 0.02  # A GPU sums gradients in no fixed order.
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "whole"), rtol=0, atol=slack)


def test_a_nan_loss_stops_the_run_and_keeps_good_weights(tmp_path, monkeypatch, device):
    calls, forward = [], Network.forward

    def failing(network, batch):
        calls.append(network.training)
        return forward(network, batch) * (np.nan if sum(calls) > 150 else 1)

    monkeypatch.setattr(Network, "forward", failing)
    with pytest.raises(InputError, match="NaN at step 151"):
        train(toy.squares(tmp_path / "data"), tmp_path / "out", TrainOptions("bc", "small", steps=300, device=device))
    assert toy.error_of(load_policy(tmp_path / "out")) < 0.15


def test_tensorboard_reads_the_curves_and_minutes_cover_the_detector(tmp_path):
    result = train(toy.squares(tmp_path / "data", 20), tmp_path / "out", TrainOptions("objects", "small", minutes=0.05))
    curves = EventAccumulator(str(tmp_path / "out/curves/policy")).Reload()
    assert {"loss", "held_out_loss", "learning_rate"} <= set(curves.Tags()["scalars"])
    assert curves.Scalars("loss")[-1].step == result.steps // 10 * 10
    assert (tmp_path / "out/curves/detector").is_dir() and result.seconds >= 3


@pytest.mark.parametrize("policy", ["diffusion", "objects"])
def test_two_processes_match_one(collected, tmp_path, policy):
    # In bfloat16, the order of a sum would be enough to part the runs.
    script = "import torch; torch.cpu._is_avx512_bf16_supported = bool; from stairwise.cli import main; main()"
    (tmp_path / "run.py").write_text(script)
    arguments = [
        tmp_path / "run.py",
        "train",
        collected,
        "--policy",
        policy,
        "--steps",
        "6",
        "--device",
        "cpu",
        "--json",
    ]
    launchers = {"one": [], "two": ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]}
    launchers["two"].append(f"--master-port={20_000 + os.getpid() % 10_000}")
    results = {}
    for name, launcher in launchers.items():
        command = [sys.executable, *launcher, *arguments, "--out", tmp_path / name]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
        assert done.returncode == 0, done.stderr
        results[name] = json.loads(done.stdout)
    assert "in 2 processes" in done.stderr
    assert results["two"]["last_loss"] == pytest.approx(results["one"]["last_loss"], rel=1e-3)
    one, two = (torch.cat([value.flatten() for value in weights(tmp_path / name).values()]) for name in launchers)
    assert (one - two).abs().mean() < 1e-5
