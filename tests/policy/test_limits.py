import json

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from stairwise.data.poses import pose_names
from stairwise.deploy.entrant import demonstrations
from stairwise.errors import InputError
from stairwise.policy.limits import Bounds, measure_limits, read_limits, save_limits
from stairwise.policy.views import read_views, save_views, view_warning
from stairwise.sim import TabletopEnv
from tests.deploy.rigs import LIMITS, Servos, controller_for, rising
from tests.helpers import number_of, write_dataset
from tests.toy import vectors

FRONT = "observation.images.front"


def test_limits_are_the_range_the_brisk_step_and_a_real_start(tmp_path):
    actions = np.tile(np.arange(10.0)[:, None] * [1, -2], (21, 1, 1)) + np.arange(21)[:, None, None]
    states = actions - 0.5
    actions[3, 5, 0] += 7
    names = dict.fromkeys(("action", "observation.state"), ("a", "b"))
    limits = measure_limits([vectors(tmp_path, actions, states, names)])
    assert limits.actions["a"] == Bounds(low=-0.5, high=29, step=1, home=9.5)  # The glitch of 8 sets no limit.
    assert limits.actions["b"] == Bounds(low=-18, high=20, step=2, home=9.5) and limits.frames == 10


def test_a_tools_limits_do_not_depend_on_the_recordings_world(tmp_path):
    episodes, times = [], np.arange(11)[:, None]
    for world in Rotation.random(5, rng=0):
        turns = (world * Rotation.from_rotvec(times * [0, 0, 0.05])).as_matrix()
        episodes.append(np.hstack([world.apply(times * [0.01, 0, 0] + 3), turns[:, :2].reshape(-1, 6), times / 200]))
    names = dict.fromkeys(("action", "observation.state"), pose_names("robot0"))
    limits = measure_limits([vectors(tmp_path, episodes, episodes, names)])
    tool = limits.tools["robot0_"]
    assert list(limits.actions) == ["robot0_gripper"]
    found = [*tool.low, *tool.high, tool.step, tool.turn, tool.turn_step]
    np.testing.assert_allclose(found, [0, 0, 0, 0.1, 0, 0, 0.01, 0.5, 0.05], atol=1e-4)


def test_a_dataset_gives_limits_and_the_first_frame_of_each_episode(tmp_path):
    limits, views = demonstrations(write_dataset(tmp_path / "data"))
    assert limits.actions["action_0"] == Bounds(low=0, high=2011, step=1, home=1000)
    save_views(views, tmp_path / "views")
    assert {number_of(np.dstack([view] * 3)) for view in read_views(tmp_path / "views")["top"]} == {0, 1000, 2000}
    (tmp_path / "views").write_bytes(b"damaged")
    with pytest.raises(InputError, match="is damaged"):
        read_views(tmp_path / "views")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda actions: actions.pop("grip.pos"), "grip.pos has no limits"),
        (lambda actions: actions["grip.pos"].update(low=500), "low is above high"),
        (lambda actions: actions["grip.pos"].update(step=float("nan")), "step"),
    ],
)
def test_an_edited_limits_file_is_checked(tmp_path, change, message):
    save_limits(LIMITS, path := tmp_path / "limits.json")
    change((content := json.loads(path.read_text()))["actions"])
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        read_limits(path)


@pytest.fixture(scope="module")
def scenes():
    """The front camera's picture of a scene, and the training views of eight others."""
    env = TabletopEnv("pick-place", (120, 160), cameras=["front"])

    def picture(seed, moved=0.0, **setup):
        env.reset(seed=seed, options={"setup": setup})
        env.world.data.cam_xpos[env.world.model.camera("front").id, 1] += moved
        return env.observe()[FRONT]

    trained = [picture(seed, distractors=f"clutter-{seed % 3}") for seed in range(8)]
    return picture, np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in trained])


def test_new_objects_and_light_are_no_shift_of_the_camera(scenes):
    picture, views = scenes
    for seed in range(20, 26):
        live = picture(seed, object_position="x+8y-6", distractors=f"clutter-{seed}", lighting=f"light-{seed}")
        assert view_warning("front", live, views) is None


def test_a_bumped_swapped_or_reshaped_camera_is_warned_of(scenes):
    picture, views = scenes
    # The camera faces the arm, so +y is to its right.
    assert "px left" in view_warning("front", picture(20, moved=0.02), views)
    shifted = np.roll(picture(21), 5, axis=0)
    assert "3.1% of its width, at most 5 px down" in view_warning("front", shifted, views)
    turned = cv2.warpAffine(picture(22), cv2.getRotationMatrix2D((80, 60), 4, 1), (160, 120))
    assert "has moved" in view_warning("front", turned, views)
    assert "matches none" in view_warning("front", picture(23)[::-1, ::-1].copy(), views)
    assert "matches none" in view_warning("front", np.zeros((120, 160, 3), np.uint8), views)
    assert "another shape" in view_warning("front", picture(24)[:90], views)


def test_the_runner_warns_before_it_moves(scenes):
    picture, views = scenes
    robot, live = Servos(), picture(20, moved=0.02)
    read = robot.get_observation
    robot.get_observation = lambda: read() | {"top": live}
    controller = controller_for(rising, robot, views={"top": views})
    controller.prepare()
    assert "The top camera has moved" in controller.status.message and not robot.sent
    live = picture(20)
    controller.home()
    controller.finish()
    assert controller.status.message == ""
