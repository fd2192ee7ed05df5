"""Other packages' tasks, written as their authors would, with more of MuJoCo than ours use."""

import sys
from importlib.metadata import EntryPoint

import mujoco
import numpy as np
import pytest

from stairwise import plugins
from stairwise.design import Factor, FactorSpace, make_plan
from stairwise.errors import InputError
from stairwise.sim import TASKS, TabletopEnv, Task, draw_factors, expert
from stairwise.sim.factors import FACTORS
from stairwise.study.work import Recording

BOX, GREEN, FRONT = mujoco.mjtGeom.mjGEOM_BOX, [0, 1, 0, 1], "observation.images.front"
CORNERS = 0.04 * np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


def add_cube(spec, **look):
    body = spec.worldbody.add_body(name="cube", pos=[0.4, 0, 0.04])
    body.add_geom(**(look or {"type": BOX, "size": [0.04] * 3, "rgba": GREEN}))


@pytest.fixture
def task_with(monkeypatch):
    def added(build):
        class Look(Task):
            instruction, objects, max_steps = "look", ("cube",), 2

            def build(self, spec):
                build(spec)

            def room_needed(self):
                return []

            def stages(self, world):
                return [world.tool[2] > 1]

            def expert(self, world):
                return [0, 0, 1, 1]

        monkeypatch.setitem(TASKS.own, "look", Look)
        return "look"

    return added


def behind_hidden_geoms(spec):
    for hidden in ({"group": 3}, {"rgba": [1, 1, 1, 0]}):
        spec.worldbody.add_geom(type=BOX, size=[0.01] * 3, pos=[0.2, 0.3, 0], **hidden)
    add_cube(spec)


def beside_a_site(spec):
    spec.worldbody.add_site(pos=[0.4, 0.2, 0.05], size=[0.04] * 3)
    add_cube(spec)


def as_a_mesh(spec):
    spec.add_mesh(name="cube", uservert=CORNERS.ravel())
    add_cube(spec, type=mujoco.mjtGeom.mjGEOM_MESH, meshname="cube", rgba=GREEN)


def with_a_texture(spec):
    flat, cube = mujoco.mjtBuiltin.mjBUILTIN_FLAT, mujoco.mjtTexture.mjTEXTURE_CUBE
    spec.add_texture(name="own", type=cube, builtin=flat, rgb1=GREEN[:3], rgb2=GREEN[:3], width=4, height=4)
    spec.add_material(name="own").textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "own"
    add_cube(spec, type=BOX, size=[0.04] * 3, material="own")


@pytest.mark.parametrize("build", [behind_hidden_geoms, beside_a_site, as_a_mesh, with_a_texture])
def test_an_objects_mask_is_the_pixels_that_show_it(task_with, build):
    env = TabletopEnv(task_with(build), cameras=["front"], labels=True)
    tables = []
    for seed in range(2):
        seen, info = env.reset(seed=seed, options={"setup": {"distractors": "clutter-1"} if seed else {}})
        red, green, blue = np.moveaxis(seen[FRONT].astype(int), -1, 0)
        shown = green > 2 * np.maximum(red, blue) + 20
        assert shown.sum() > 100 and (info["masks"][FRONT][0] != shown).sum() <= 2
        tables.append(seen[FRONT][65:75].reshape(-1, 3))
    # The table keeps its wood, and a task's lists and NumPy booleans do as well as arrays and Python's.
    assert all((np.median(table, 0) @ [1, 0, -1]) > 20 for table in tables)
    assert env.step(expert.Expert(env).action())[4]["is_success"] is False


def hinged_to_the_table(spec):
    lid = spec.body("table").add_body(name="cube")
    lid.add_joint()
    lid.add_geom(size=[0.01] * 3)


def crowded(spec, geoms=255):
    for _ in range(geoms - 1 - len(spec.geoms) - len(spec.sites)):
        spec.worldbody.add_geom(size=[0.001] * 3)
    add_cube(spec)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda spec: None, "no body called cube"),
        (hinged_to_the_table, "no joint on the table"),
        (lambda spec: crowded(spec, 256), "256 geoms and sites"),
        (lambda spec: add_cube(spec, size=[0, 0, 0]), "MuJoCo cannot build"),
    ],
)
def test_a_scene_that_would_be_misread_is_refused(task_with, build, cause):
    with pytest.raises(InputError, match=cause):
        TabletopEnv(task_with(build), cameras=()).reset()


def test_the_fullest_scene_still_has_its_masks(task_with):
    assert TabletopEnv(task_with(crowded), cameras=["front"], labels=True).reset()[1]["masks"][FRONT].sum() > 100


def test_an_expert_that_never_succeeds_is_blamed(task_with, monkeypatch):
    monkeypatch.setattr(expert, "_PATIENCE", 2)
    with pytest.raises(InputError, match="expert solved no value of lighting"):
        draw_factors(task_with(add_cube), names=["lighting"])


@pytest.mark.parametrize(
    ("value", "cause"),
    [("no_such_lab:Touch", "cannot be loaded"), ("math:pi", "not a subclass"), ("stairwise.sim:Task", "with build")],
)
def test_a_broken_entry_point_is_named_and_stops_nobody_else(value, cause, monkeypatch):
    monkeypatch.setitem(TASKS.added, "touch", EntryPoint("touch", value, "stairwise.tasks"))
    assert "touch" in TASKS and TASKS["press"].max_steps
    with pytest.raises(InputError, match=f"{value}.*{cause}"):
        TASKS["touch"]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The file of an installed factor that moves a body called cube."""
    file = tmp_path / "cube_lab.py"
    file.write_text(
        "from stairwise.sim import SimFactor\n"
        "FACTOR = SimFactor('near', 'near|far', 'near or far', apply=lambda spec, _: spec.body('cube').pos)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FACTORS.added, "reach", EntryPoint("reach", "cube_lab:FACTOR", "stairwise.factors"))
    yield file
    sys.modules.pop("cube_lab", None)


def test_a_factor_that_fails_on_a_task_is_named_with_its_line(lab):
    with pytest.raises(InputError, match=r"reach fails on PickPlace's scene.*cube_lab.py, line 2"):
        TabletopEnv("pick-place", cameras=()).reset(options={"setup": {"reach": "far"}})


def test_a_study_records_again_when_a_factors_code_changes(lab):
    def keys():
        plugins._code.cache_clear()
        spaces = (FactorSpace("pick-place", (Factor(name, ("near", "far")),)) for name in ("reach", "lighting"))
        return [Recording("", make_plan(space, "stair", 2), 0).key for space in spaces]

    before = keys()
    assert keys() == before
    lab.write_text(lab.read_text().replace(".pos", ".quat"))
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [False, True]
