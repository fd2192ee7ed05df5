"""`train`, `eval` and `collect` name what is wrong with their input."""

import shutil
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from stairwise.cli import app
from stairwise.errors import InputError
from stairwise.policy.checkpoint import load_policy
from stairwise.train import loop
from stairwise.train.learner import Learner
from tests.helpers import edit_json

STORED = Path(__file__).parents[1] / "stored/v1"
TRAIN, COLLECT = "train dataset --out out --steps 1 --batch 2", "collect plan.yaml --out out"
EVAL = "eval checkpoint --factors plan.yaml --episodes 1 --out out.csv"
GYM = "eval checkpoint --env stairwise.sim:Stairwise/PickPlace-v0 --episodes 1 --out out.csv"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "files"))
    Path("empty.pt").touch()


def refusal(line):
    with pytest.raises(InputError) as caught:
        CliRunner().invoke(app, line.split(), catch_exceptions=False)
    return str(caught.value)


REFUSED = {
    f"{TRAIN} --steps 0": "--steps must be from 1 to",
    f"{TRAIN} --history 65": "from 1 to 64, not 65",
    f"{TRAIN} --rate nan": "--rate must be above 0",
    f"{TRAIN} --prior-share 1": "below 1,",
    f"{TRAIN} --horizon 2 --execute 3": "more than the --horizon",
    f"{TRAIN} --device cpu:": "no device 'cpu:'",
    f"{TRAIN} --state action": "Unknown state column",
    f"{TRAIN} --policy bc --target object": "--target object has no effect",
    f"{TRAIN} --policy bc --encoder empty.pt": "empty.pt: is not a file of plain tensors",
    f"{TRAIN} --init checkpoint/policy.json": "is not a folder",
    f"{TRAIN} --detector-from dataset": "dataset: has no policy.json",
    f"{TRAIN} --prior checkpoint": "checkpoint: is not a dataset",
    f"{TRAIN} --out checkpoint": "--force",
    f"{COLLECT} --width 0": "not 0×84",
    f"{COLLECT} --size 4097": "16 to 4096",
    f"{COLLECT} --out dataset": "--force",
    "collect empty.pt --out out": "empty.pt",
    f"{EVAL} --episodes 100001": "from 1 to 100,000",
    f"{EVAL} --rename side=frnot": "'frnot'. Choose from: front",
    f"{EVAL} --goal empty.pt": "empty.pt",
    f"{GYM} --success-reward nan": "finite",
    f"{GYM} --env-arg max_episode_steps=0": "cannot be made",
    f"{GYM} --map observation.state=.": "observation.state must be 4 finite numbers",
    f"{GYM} --map observation.images.front=observation.state": "observation.images.front: an image must be",
}


@pytest.mark.parametrize("line", REFUSED)
def test_a_bad_option(line):
    assert REFUSED[line] in refusal(line)


DAMAGE = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "foreign": lambda path: shutil.copy("checkpoint/views.safetensors", path),
    "ending in NaN": lambda path: path.write_bytes(path.read_bytes()[:-100] + b"\xff" * 100),
}


@pytest.mark.parametrize("name", ["policy.json", "model.safetensors"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint(name, damage):
    DAMAGE[damage](Path("checkpoint", name))
    assert name in refusal(EVAL)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("version", 2, "Upgrade"),
        ("signature.anchors", [0, 1, 2, 4], "anchors do not fit"),
        ("signature.poses", [[0, 0]], "poses do not fit"),
        ("signature.targets", ["cup"], "targets do not fit"),
        ("signature.cameras", [], "do not fit the architecture"),
        ("signature.image_size", [10**6, 32], "image_size"),
        ("architecture.execute", 5, "more than the horizon"),
        ("architecture.head.depth", 10**8, "depth"),
        ("architecture.head.dropout", 5, "dropout"),
    ],
)
def test_an_edited_checkpoint(key, value, cause):
    *outer, inner = key.split(".")
    edit_json(Path("checkpoint/policy.json"), lambda card: reduce(dict.get, outer, card).update({inner: value}))
    assert cause in refusal(EVAL)


def test_a_last_step_that_ruins_the_weights_is_undone(monkeypatch):
    update = Learner.update
    monkeypatch.setattr(Learner, "update", lambda learner, loss, pace: update(learner, loss, 1e33))
    assert "holds the last good weights" in refusal(f"{TRAIN} --cameras none")
    assert np.abs(load_policy("out").act({"observation.state": np.zeros(4)})).max() < 10


def test_too_large_a_batch_and_a_damaged_resume_file(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(loop, "to_tensors", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        assert "lower --batch" in refusal(TRAIN)
    Path("out/resume").mkdir()
    Path("out/resume/detector.safetensors").write_bytes(b"half")
    assert "detector.safetensors: is damaged" in refusal(TRAIN)
