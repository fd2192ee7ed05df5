import os
import subprocess
import sys
from importlib.metadata import EntryPoint

import pytest

from stairwise.data.checks import inspect
from stairwise.errors import InputError
from stairwise.sim import TASKS

PACKAGE = """
import numpy as np
from stairwise.sim import SimFactor, Task
from stairwise.sim.props import add_object
from stairwise.sim.tasks.moves import grasp

class Touch(Task):
    instruction = "touch the cube"
    objects = ("cube",)

    def build(self, spec):
        add_object(spec, "cube", "cube", 0.04, [*(self.offset + [0.3, 0]), self.table_height], 0)

    def room_needed(self):
        return [(self.offset + [0.3, 0], 0.06)]

    def stages(self, world):
        return (world.fingers_on("cube") > 0,)

    def expert(self, world):
        return grasp(world, world.position("cube"))

def shift(spec, parameters):
    spec.body("cube").pos[1] += int(parameters[0]) / 100

SHIFT = SimFactor("0cm", r"(\\d\\d?)cm", "centimetres, as in 9cm", choices=("0cm", "15cm"), apply=shift)
"""
USE = """
import my_lab
from stairwise.design import make_plan
from stairwise.sim import collect, draw_factors

collect(make_plan(draw_factors("touch", names=["shift"]), "stair", 2), "data", size=32, workers=2)
"""


def test_another_packages_task_and_factor_reach_the_workers(tmp_path):
    (tmp_path / "my_lab.py").write_text(PACKAGE)
    (record := tmp_path / "my_lab-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: my-lab\nVersion: 1\n")
    points = "[stairwise.tasks]\ntouch = my_lab:Touch\n[stairwise.factors]\nshift = my_lab:SHIFT\n"
    (record / "entry_points.txt").write_text(points)
    subprocess.run(
        [sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True
    )
    episodes = inspect(tmp_path / "data", decode=False).dataset.episodes
    ends = {episode.setup["shift"]: episode.columns()["observation.state"][-1, 1] for episode in episodes}
    assert ends == pytest.approx({"0cm": 0, "15cm": 0.15}, abs=0.04)


@pytest.mark.parametrize(("value", "cause"), [("no_such_lab:Touch", "cannot be loaded"), ("math:pi", "not a subclass")])
def test_a_broken_entry_point_is_named_and_stops_nobody_else(value, cause, monkeypatch):
    monkeypatch.setitem(TASKS.added, "touch", EntryPoint("touch", value, "stairwise.tasks"))
    assert "touch" in TASKS and TASKS["press"].max_steps
    with pytest.raises(InputError, match=f"{value}.*{cause}"):
        TASKS["touch"]
