"""What a new user starts from: the wheel, and the examples at sizes too small to learn anything."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from examples import handheld, new_table
from stairwise.data.checks import inspect
from stairwise.data.labels.tracks import Track
from stairwise.design import load_plan
from stairwise.label import spreading
from stairwise.policy.card import read_card
from tests import umi

MY_LAB = Path(new_table.__file__).with_name("my_lab")
USE = f"""
from stairwise.design import make_plan, save_plan
from stairwise.sim import collect
from stairwise.study.run import cells_of, find_study

ends_first, stair = cells_of(find_study({str(MY_LAB / "grid.yaml")!r}))
save_plan(plan := make_plan(ends_first.trials.space, "ends-first", 3, changes=5), "plan.yaml")
collect(plan, "data", size=32, workers=2)
"""


def install(package, site):
    """Build its wheel and unpack that, without its dependencies."""
    uv = [sys.executable, "-m", "uv", "--quiet", "--system-certs", "pip", "install", "--python", sys.executable]
    subprocess.run([*uv, "--no-deps", "--target", site, package], check=True)


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    install(MY_LAB.parents[1], tmp_path)
    built, source = (
        {path.relative_to(root) for path in root.rglob("*.*") if path.suffix != ".pyc"}
        for root in (tmp_path / "stairwise", MY_LAB.parents[1] / "src/stairwise")
    )
    assert built == source and (tmp_path / "bin/stairwise").exists()


def test_a_new_table(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    new_table.main(tmp_path, demos=3, steps=2, trials=2)
    tables = [
        {step.values["table_texture"] for step in read_card(tmp_path / name).trained_on} for name in ("before", "after")
    ]
    assert tables[0] == {"wood-0"} < tables[1] and "after:" in capsys.readouterr().out


def test_another_packages_task_factor_and_strategy_reach_the_workers(tmp_path):
    install(MY_LAB, tmp_path / "site")
    subprocess.run(
        [sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True
    )
    plan = load_plan(tmp_path / "plan.yaml")
    assert [step.values for step in plan.steps] == [plan.space.setup([0, 0]), plan.space.setup([3, 3])]
    for episode in inspect(tmp_path / "data", decode=False).dataset.episodes:
        aside = int(episode.setup["sideways"].removesuffix("cm")) / 100
        assert episode.columns()["observation.state"][-1, 1] == pytest.approx(aside, abs=0.04)


def test_a_handheld_session(tmp_path, monkeypatch):
    box = np.float32([0.1, 0.2, 0.3, 0.4, 0.2, 0.3])

    def in_place_of_sam(sam, frames, length, *_):
        return {"object": Track(np.tile(box, (length, 1)), np.ones(length, bool))}

    monkeypatch.setattr(spreading, "track_objects", in_place_of_sam)
    umi.write_session(tmp_path / "session", 1)
    handheld.main(tmp_path / "session", tmp_path / "policy", click=(9, 9), steps=1)
    signature = read_card(tmp_path / "policy").signature
    assert signature.targets == ("object",) and signature.action_kind == "tool poses"
