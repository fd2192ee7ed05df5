"""A UMI session with known poses and widths comes back as a dataset."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from stairwise.data.checks import inspect, usable
from stairwise.data.convert import convert
from stairwise.data.sources import open_dataset
from stairwise.data.umi.calibration import read_calibration
from stairwise.data.umi.folder import CAMERA
from stairwise.data.umi.gripper import tag_positions, widths
from stairwise.data.umi.trajectory import read_trajectory
from stairwise.errors import InputError
from tests import umi
from tests.helpers import edit_json, number_of, stairwise

CSV, VIDEO = "camera_trajectory.csv", "raw_video.mp4"
TAG_FROM_SLAM = np.linalg.inv(umi.SLAM_FROM_TAG)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """The folder, and the truth about the frames that are kept. The second demonstration has every lesser fault."""
    root = tmp_path_factory.mktemp("umi") / "session"
    (whole,) = umi.write_session(root, 1)
    hidden = {*range(10, 18), 50, 51}, {*range(20, 28), 50, 51}
    patchy = umi.write_demo(root, 1, lost={0, 1, *range(30, 37), 71}, hidden=hidden)
    return root, [whole, replace(patchy, poses=patchy.poses[2:71], widths=patchy.widths[2:71])]


@pytest.fixture
def copy(session, tmp_path):
    return shutil.copytree(session[0], tmp_path / "session")


def assert_poses(positions, rotations, truth):
    assert np.linalg.norm(positions - truth[:, :3, 3], axis=1).max() < 0.001
    assert np.degrees((rotations.inv() * Rotation.from_matrix(truth[:, :3, :3])).magnitude()).max() < 0.5


def assert_episode(episode, demo, first):
    columns = episode.columns()
    state = columns["observation.state"]
    rows = state[:, 3:6], state[:, 6:9]
    assert_poses(state[:, :3], Rotation.from_matrix(np.stack([*rows, np.cross(*rows)], 1)), demo.poses)
    # In pictures this small, a tag is 20 pixels wide.
    assert np.abs(state[:, 9] - demo.widths).max() < 0.003
    assert np.array_equal(columns["action"][:-1], state[1:])
    ends = episode.videos[CAMERA].spread(episode.length, 2)
    assert [number_of(frame[:32, :48]) for frame in ends] == [first, first + len(demo.poses) - 1]


@pytest.mark.parametrize("converted", [False, True])
def test_poses_widths_and_frames_come_back(session, tmp_path, converted):
    root, demos = session
    dataset = usable(convert([root], tmp_path / "out") if converted else root, skip_broken=False)
    assert (dataset.fps, dataset.cameras) == (59.94, {CAMERA: umi.SIZE})
    for episode, demo, first in zip(dataset.episodes, demos, (0, 1002), strict=True):
        assert_episode(episode, demo, first)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(0, 80), st.integers(0, 10), st.sets(st.integers(0, 89), max_size=10))
def test_any_ten_lost_frames_are_filled_in(tmp_path_factory, seed, start, run, scattered):
    lost = {*range(start, start + run), *list(scattered)[: 10 - run]}
    tracked, truth = sorted({*range(90)} - lost), umi.hand_motion(seed, 90)
    umi.write_trajectory(path := tmp_path_factory.getbasetemp() / CSV, truth, lost)
    trajectory = read_trajectory(path, TAG_FROM_SLAM)
    assert trajectory.first == tracked[0]
    assert_poses(trajectory.positions, trajectory.rotations, truth[tracked[0] : tracked[-1] + 1])


def test_jitter_is_not_magnified_across_a_gap(tmp_path):
    truth = umi.hand_motion(0, 90)
    shaky = truth.copy()
    shaky[:, :3, 3] += 0.0002 * (-1) ** np.arange(90)[:, None]
    umi.write_trajectory(tmp_path / CSV, shaky, range(40, 50))
    trajectory = read_trajectory(tmp_path / CSV, TAG_FROM_SLAM)
    assert_poses(trajectory.positions, trajectory.rotations, truth)


def test_the_tool_is_below_and_ahead_of_the_camera(tmp_path):
    """Worked by hand: the camera is 0.5 m above the tag and looks straight down, with its right along the tag's x."""
    rows = (f"{n},{n / 60},2,false,false,1,2,3.5,{(-1) ** n},0,0,0" for n in range(60))
    header = "frame_idx,timestamp,state,is_lost,is_keyframe,x,y,z,q_x,q_y,q_z,q_w"
    (tmp_path / CSV).write_text("\n".join([header, *rows]))
    trajectory = read_trajectory(tmp_path / CSV, umi.transform([-1, -2, -3], Rotation.identity()))
    assert np.allclose(trajectory.positions, [0, -0.086, 0.5 - 0.21965])


def test_widths_are_within_a_millimetre_at_half_a_gopros_resolution(tmp_path):
    umi.write_session(tmp_path, 0)
    calibration, truth = read_calibration(tmp_path / "demos"), [0.004, 0.03, 0.055, 0.078]
    frames = (umi.draw_fingers(np.full((1014, 1352, 3), 110, np.uint8), width) for width in truth)
    found = widths(tag_positions(frames, calibration.lens, calibration.grippers), calibration.grippers)
    assert found == pytest.approx(truth, abs=0.001)


def edit_lines(path, change):
    path.write_text("\n".join(change(path.read_text().splitlines())))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def test_a_stale_row_that_is_not_marked_as_lost_is_filled_in(tmp_path):
    umi.write_trajectory(tmp_path / CSV, truth := umi.hand_motion(0, 70))
    edit_lines(tmp_path / CSV, lambda lines: [*lines[:31], "30" + lines[30][2:], *lines[32:]])
    trajectory = read_trajectory(tmp_path / CSV, TAG_FROM_SLAM)
    assert_poses(trajectory.positions, trajectory.rotations, truth)


def _jump(folder):
    poses = umi.hand_motion(0, 72)
    poses[40:, 0, 3] += 0.3
    umi.write_trajectory(folder / CSV, poses)


def _slam(frames, **options):
    return lambda folder: umi.write_trajectory(folder / CSV, umi.hand_motion(0, frames), **options)


FAULTS = [
    ("has no camera_trajectory.csv", lambda folder: (folder / CSV).unlink()),
    ("lost by SLAM in 11 frames", _slam(72, lost=range(20, 31))),
    ("only 59 tracked frames", _slam(65, lost=range(6))),
    ("only 0 tracked frames", lambda folder: edit_lines(folder / CSV, lambda lines: lines[:1])),
    ("at frame 40: SLAM lost its place", _jump),
    ("cut-off or damaged camera_trajectory.csv", lambda folder: cut(folder / CSV, -50)),
    ("cut-off or damaged camera_trajectory.csv", lambda folder: cut(folder / CSV, 0)),
    ("cut-off or damaged camera_trajectory.csv", lambda folder: shutil.copy(folder / VIDEO, folder / CSV)),
    ("rows missing or out of order", lambda folder: edit_lines(folder / CSV, lambda lines: lines[:9] + lines[10:])),
    ("72 video frames for 73 poses", _slam(73)),
    ("72 video frames for 61 poses", _slam(61)),
    ("recorded at 30 fps, and the session at 59.94", _slam(72, fps=30)),
    ("has no raw_video.mp4", lambda folder: (folder / VIDEO).unlink()),
    ("raw_video.mp4 that cannot be decoded", lambda folder: cut(folder / VIDEO, 9000)),
    ("is marked as bad", lambda folder: (folder / "check_result.txt").write_text("false")),
]


def test_each_dropped_demonstration_has_its_reason_and_the_rest_go_on(copy):
    (umi.demo_folder(copy, 0) / "check_result.txt").write_text("true\n")
    for number, (_, damage) in enumerate(FAULTS, 2):
        damage(shutil.copytree(umi.demo_folder(copy, 0), umi.demo_folder(copy, number)))
    found = stairwise("inspect", copy, "--quick", "--json")
    assert (found["format"], found["episodes"], found["frames"], found["action_dim"]) == ("umi-folder", 2, 141, 10)
    for number, (problem, (reason, _)) in enumerate(zip(found["problems"], FAULTS, strict=True), 2):
        assert (problem["episode"], problem["severity"]) == (number, "warning")
        assert reason in problem["message"] and umi.demo_folder(copy, number).name in problem["message"]


def test_a_session_with_nothing_left_says_why(copy):
    for number in (0, 1):
        FAULTS[1][1](umi.demo_folder(copy, number))
    with pytest.raises(InputError, match=r"(?s)no usable episode.*lost by SLAM in 11 frames"):
        usable(copy, skip_broken=True)


def test_each_video_gets_its_own_gripper_and_unseen_tags_are_an_error(tmp_path):
    umi.write_session(tmp_path, 0)
    umi.write_gripper(tmp_path, 1)
    second = umi.write_demo(tmp_path, 0, frames=60, gripper=1)
    umi.write_demo(tmp_path, 1, frames=60, hidden=(range(15, 60), range(15, 60)))
    umi.write_demo(tmp_path, 2, frames=60, hidden=((), range(60)))
    few, one, grippers = (problem.message for problem in inspect(tmp_path, decode=False).problems)
    assert "in only 25% of its frames" in few and "never shows both" in one and "has 2 grippers" in grippers
    (episode,) = usable(tmp_path, skip_broken=True).episodes
    assert_episode(episode, second, 0)


def test_another_lens_needs_its_file(tmp_path):
    lens = umi.GOPRO | {"focal_length": 1050, "principal_pt_x": 1300, "radial_distortion_1": 0.04}
    (demo,) = umi.write_session(tmp_path, 1, frames=60, lens=lens, size=(432, 768))
    with pytest.raises(InputError, match="the lens file"):
        open_dataset(tmp_path).episodes[0].columns()
    content = {"intrinsic_type": "FISHEYE", "image_height": 2028, "image_width": 2704, "intrinsics": lens}
    (tmp_path / "my_intrinsics.json").write_text(json.dumps(content))
    assert_episode(open_dataset(tmp_path / "demos").episodes[0], demo, 0)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("tx_slam_tag.json", None, "is missing. Run UMI's run_slam_pipeline.py"),
        ("tx_slam_tag.json", {"tx_slam_tag": np.diag([1, 1, -1, 1]).tolist()}, "rigid transform"),
        ("tx_slam_tag.json", {"tx_slam_tag": np.diag([1, 1, 1, 0]).tolist()}, "rigid transform"),
        ("gripper_range.json", None, "is missing"),
        ("gripper_range.json", {"min_width": float("nan")}, "finite"),
        ("gripper_range.json", {"min_width": 0.2}, "not above min_width"),
    ],
)
def test_a_bad_calibration_is_named(copy, file, change, message):
    (path,) = copy.rglob(file)
    if change:
        edit_json(path, lambda content: content.update(change))
    else:
        path.unlink()
    with pytest.raises(InputError, match=f"{file}.*{message}"):
        open_dataset(copy)


def test_a_policy_trains_on_the_folder(session, tmp_path):
    from stairwise.train import TrainOptions, train

    train(session[0], tmp_path / "policy", TrainOptions(policy="bc", steps=2, batch=4))
    assert "robot0_gripper" in "".join(file.read_text() for file in (tmp_path / "policy").glob("*.json"))
