import ctypes.util

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from stairwise.errors import InputError
from stairwise.sim import TASKS, Expert, TabletopEnv, draw_factors, render
from stairwise.sim.factors import FACTORS

FRONT = "observation.images.front"


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.parametrize("task", TASKS.values())
def test_gymnasiums_checker_passes(task):
    check_env(gymnasium.make(f"Stairwise/{task.__name__}-v0", render_size=(48, 64)).unwrapped)


@pytest.mark.parametrize("control", ["end-effector", "joints"])
@pytest.mark.parametrize("task", ["pick-place", "door-open", "press"])
def test_experts_solve_random_setups_of_every_factor(task, control):
    expert = Expert(TabletopEnv(task, cameras=(), control=control))
    setups = draw_factors(task, 6, seed=5, names=["all"]).sample(200, 0)
    assert np.mean([expert.solves(setup, seed) for seed, setup in enumerate(setups)]) >= 0.98


def test_the_expert_also_works_by_poses():
    expert = Expert(TabletopEnv("door-open", cameras=(), control="pose"))
    assert all(expert.solves({}, seed) for seed in range(5))


def test_pressing_another_button_first_spoils_the_episode():
    env = TabletopEnv("press", cameras=())
    assert env.reset(seed=0, options={"target": "red button"})[1]["task"] == "press the red button"
    other, named = list(env.task._places)[1], env.task.target
    env.task._places[named], right = env.task._places[other], env.task._places[named]
    for _ in range(15):
        env.advance(Expert(env).action())
    env.task._places[named] = right
    depths = []
    while not any(over := env.advance(Expert(env).action())):
        depths.append(env.world.data.joint(named).qpos[0])
    assert max(depths) > 0.006 and over == (False, True)


@pytest.mark.parametrize("task", ["pick-place", "door-open", "stack", "dispose", "fetch"])
def test_the_task_needs_a_grasp(task):
    env = TabletopEnv(task, cameras=())
    env.reset(seed=0)
    assert env.world.model.neq == 0 and env.world.model.nmocap == 0
    while not any(over := env.advance(np.append(Expert(env).action()[:3], 1))):
        pass
    assert over == (False, True) and env.stages[0]


def test_inverse_kinematics_agree_with_mujocos_forward_kinematics():
    env = TabletopEnv("pick-place", cameras=())
    env.reset(seed=0)
    for move in np.random.default_rng(0).uniform(-1, 1, (10, 3)):
        before = env.world.tool.copy()
        env.advance(np.append(move, 1))
        np.testing.assert_allclose(env.world.tool - before, 0.03 * move, atol=0.005)
    np.testing.assert_allclose(env.world.data.site("tool").xmat[::3], [0, 0, -1], atol=0.02)


@pytest.mark.parametrize("factor", [name for name in FACTORS if FACTORS[name].cosmetic])
def test_a_cosmetic_factor_leaves_the_motion_as_it_was(factor):
    env, ends = TabletopEnv("pick-place", cameras=()), []
    for value in draw_factors("pick-place", 2, names=[factor]).factors[0].values:
        assert Expert(env).solves({factor: value}, seed=0)
        ends.append(env.world.data.qpos.copy())
    np.testing.assert_array_equal(*ends)


@pytest.mark.parametrize("factor", FACTORS)
def test_every_factor_changes_the_picture(factor):
    task = "dispose" if factor in ("target_object", "look_alikes") else "pick-place"
    env = TabletopEnv(task)
    values = draw_factors(task, 2, names=[factor]).factors[0].values
    first, second, again = (env.reset(seed=0, options={"setup": {factor: values[i]}})[0][FRONT] for i in (0, 1, 0))
    assert (first != second).any() and (first == again).all()


def test_boxes_and_centroids_match_the_cameras_projection():
    env = TabletopEnv("pick-place", size=(120, 200), labels=True)
    observation, info = env.reset(seed=3, options={"setup": {"camera_pose": "view-4", "distractors": "clutter-1"}})
    assert observation[FRONT].shape == (120, 200, 3)
    camera = env.world.data.camera("front")
    x, y, z = camera.xmat.reshape(3, 3).T @ (env.world.position("object") - camera.xpos)
    focal = 60 / np.tan(np.radians(env.world.model.camera("front").fovy[0] / 2))
    box = info["boxes"][FRONT][0] * ([200, 120] * 3)
    np.testing.assert_allclose(box[4:], [100 - focal * x / z, 60 + focal * y / z], atol=1)
    rows, columns = np.nonzero(info["masks"][FRONT][0])
    np.testing.assert_allclose(box[:4], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1e-3)


def test_environments_do_not_disturb_each_other():
    first, second = TabletopEnv("pick-place"), TabletopEnv("door-open", size=40)
    before = first.reset(seed=0)[0][FRONT]
    second.reset(seed=0, options={"setup": {"table_texture": "tile-3"}})
    second.close()
    np.testing.assert_array_equal(first.observe()[FRONT], before)


def test_bad_setups_and_actions_are_named():
    env = TabletopEnv("door-open", cameras=())
    with pytest.raises(InputError, match="as in wood-7"):
        env.reset(options={"setup": {"table_texture": "oak"}})
    with pytest.raises(InputError, match="no factor 'container_type'"):
        env.reset(options={"setup": {"container_type": "red-bowl"}})
    env.reset()
    with pytest.raises(InputError, match="finite"):
        env.step(np.full(4, np.nan))


def test_a_missing_gl_library_names_its_package(monkeypatch):
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    monkeypatch.setattr(render.sys, "platform", "linux")
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    with pytest.raises(InputError, match="libegl1"):
        render._gl_context.__wrapped__()
