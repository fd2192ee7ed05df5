import subprocess
import sys

import pytest

from tests.helpers import stairwise


def test_each_stage_by_its_command(tmp_path):
    factors, plan, data, policy, trials = (tmp_path / name for name in ("f.yaml", "p.yaml", "data", "ours", "t.csv"))
    stairwise("factors", "door-open", "--values", 2, "--out", factors)
    planned = stairwise("plan", factors, "--strategy", "l", "--demos", 6, "--out", plan, "--json")
    assert (len(planned["setups"]), planned["changes"], planned["nominal_changes"]) == (6, 14, 10)
    collected = stairwise("collect", plan, "--out", data, "--json")
    assert collected == stairwise("inspect", data, "--json")
    assert (collected["format"], collected["episodes"], collected["action_dim"]) == ("lerobot-v3.0", 6, 4)
    trained = stairwise("train", data, "--steps", 30, "--mask", "--out", policy, "--json")
    assert (trained["policy"], trained["steps"]) == ("objects", 30) and trained["last_loss"] < trained["first_loss"]
    evaluated = stairwise("eval", policy, "--factors", factors, "--episodes", 2, "--out", trials, "--json")
    assert evaluated == stairwise("report", trials, "--out", tmp_path / "r.html", "--json")
    assert evaluated["policies"]["ours"]["trials"] == 2
    assert "The learned mask" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "plan {} --demos 5",
        "collect {} --out {}.out",
        "inspect {}",
        "report {}",
        "eval expert --factors {} --out {}.out",
    ],
)
@pytest.mark.parametrize("content", [None, b"\x89PNG\r\n\x1a\n\x00\xff"])
def test_bad_input_exits_2_and_names_the_file(tmp_path, arguments, content):
    path = tmp_path / "input"
    if content is not None:
        path.write_bytes(content)
    assert str(path) in stairwise(*arguments.replace("{}", str(path)).split(), status=2)
    assert not (tmp_path / "input.out").exists()


def test_nothing_is_overwritten_without_force(tmp_path):
    path = tmp_path / "f.yaml"
    path.write_text("mine")
    assert "--force" in stairwise("factors", "--out", path, status=2)
    assert path.read_text() == "mine"
    stairwise("factors", "--out", path, "--force")
    assert "change table_height to high; record 10" in stairwise("plan", path, "--demos", 90)


def test_planning_imports_nothing_heavy():
    code = "import sys, stairwise.cli, stairwise.design, stairwise.report.grids; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "torch", "mujoco", "pyarrow", "av"} & set(loaded)


def test_a_studys_presets_are_checked_without_pytorch():
    code = "import sys, stairwise.study.run, stairwise.train.presets; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
