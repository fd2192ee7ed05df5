"""What an install promises: extras are named when they are missing, and LeRobot's packages stay as they are."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stairwise.errors import InputError, require_extra

HERE = Path(__file__).parent
PROJECT = tomllib.loads((HERE.parent / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]

NEED_AN_EXTRA = {
    "demo --quick --out no": "sim",
    "factors pick-place --out no": "sim",
    "collect plan.yaml --out no": "sim",
    "eval checkpoint --factors f.yaml --out no": "sim",
    "eval checkpoint --env Pendulum-v1 --out no": "sim",
    "study mask --out no": "sim",
    "run checkpoint --robot stairwise_sim": "sim",
    "inspect d.hdf5": "formats",
    "convert d.zarr --out no": "formats",
    "train rlds --out no": "formats",
    "label dataset --point cube=9,9 --out no": "models",
    "train dataset --policy text-dp --out no": "models",
    "train dataset --policy bc --encoder resnet18.a1_in1k --out no": "models",
    "train dataset --detector pretrained --out no": "models",
    "serve checkpoint": "robot",
    "station --plan plan.yaml": "robot",
    "eval server.yaml --factors f.yaml --out no": "robot",
    "run server.yaml --robot stairwise_sim": "robot",
    "eval checkpoint --env gym_pusht:gym_pusht/PushT-v0 --out no": "pusht",
}
NEED_NONE = [
    "factors --out f.yaml",
    "plan f.yaml --demos 90 --out p.yaml",
    "schedule p.yaml --policy a --policy b --out s.yaml",
    "inspect dataset --out i.html",
    "convert dataset --version v2.1 --out copy",
    "tag copy --from dataset --force",
    "export dataset --stride 50 --out yolo",
    "laser dataset/videos/observation.images.front/chunk-000/file-000.mp4",
    "limits dataset --out limits.json",
    "train dataset --steps 1 --batch 2 --out trained",
    "report trials.csv --out r.html",
    "advise counts.csv --dataset p.yaml --demos 20",
    "scaling runs.csv --x objects --score success --out law.svg",
    "cache",
]


def without_extras(folder, lines, *kept):
    command = [sys.executable, HERE / "without_extras.py", *kept]
    done = subprocess.run(command, input="\n".join(lines), cwd=folder, capture_output=True, text=True, timeout=300)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def lay_out_inputs(folder):
    shutil.copytree(HERE / "stored" / "v1", folder, dirs_exist_ok=True)
    (folder / "d.zarr" / "meta" / "episode_ends").mkdir(parents=True)
    (folder / "rlds").mkdir()
    for name in ("d.hdf5", "rlds/dataset_info.json", "server.yaml"):
        (folder / name).write_text("{}")
    (folder / "runs.csv").write_text("objects,success\n1,0.2\n2,0.4\n4,0.6\n8,0.7\n")
    (folder / "counts.csv").write_text("policy,table_height,successes,trials\na,low,9,10\na,high,1,10\n")


def test_with_no_extras_each_command_works_or_names_the_one_it_needs(tmp_path):
    lay_out_inputs(tmp_path)
    ended = without_extras(tmp_path, [*NEED_NONE, *NEED_AN_EXTRA])
    assert {line: ended[line] for line in NEED_NONE if ended[line][0]} == {}
    for line, extra in NEED_AN_EXTRA.items():
        status, said = ended[line]
        assert status == 2 and said.startswith("Error: ") and f"the '{extra}' extra" in said, (line, said)
    assert not (tmp_path / "no").exists()


def test_a_study_asks_for_ray_before_it_begins(tmp_path):
    ((status, said),) = without_extras(tmp_path, ["study mask --ray local --out no"], "mujoco", "gymnasium").values()
    assert status == 2 and "the 'ray' extra" in said and not (tmp_path / "no").exists()


@pytest.mark.parametrize("has_pip", [True, False])
def test_the_install_command_names_this_python_and_the_extras_own_packages(monkeypatch, has_pip):
    monkeypatch.setitem(sys.modules, "pip", os if has_pip else None)
    with pytest.raises(InputError) as refusal:
        require_extra("robot", "This", "absent_package.module")
    words = shlex.split(str(refusal.value).partition("run: ")[2])
    pip, uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python", sys.executable]
    start = pip if has_pip else uv
    assert words[: len(start)] == start
    assert set(map(Requirement, words[len(start) :])) == set(map(Requirement, EXTRAS["robot"]))


def test_our_bounds_admit_whatever_lerobot_has_or_may_install(lerobot):
    (site,) = lerobot.parents[1].glob("lib/python*/site-packages")
    theirs = {canonicalize_name(found.name): found for found in distributions(path=[str(site)])}
    asked = [Requirement(line) for line in theirs["lerobot"].requires]
    stated = [*PROJECT["dependencies"], *(line for extra in EXTRAS if extra != "dev" for line in EXTRAS[extra])]
    compared = set()
    for ours in map(Requirement, stated):
        if (name := canonicalize_name(ours.name)) in theirs:
            assert ours.specifier.contains(theirs[name].version), ours
        for other in (other for other in asked if canonicalize_name(other.name) == name):
            both = ours.specifier & other.specifier
            assert any(both.contains(bound.version) for bound in both if bound.operator == ">="), (ours, other)
            compared.add(name)
    assert {"torch", "av", "transformers"} <= compared
