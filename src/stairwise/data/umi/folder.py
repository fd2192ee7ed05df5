"""Reading a session's demonstrations as a dataset, with a reason for each one that cannot be used."""

from functools import partial
from pathlib import Path
from statistics import median_high
from typing import Literal, NamedTuple

import numpy as np

from stairwise.data.cache import cache_folder
from stairwise.data.dataset import Columns, Dataset, Episode, Problem, natural_order
from stairwise.data.keys import ACTION, STATE, image_key
from stairwise.data.poses import next_poses, pose_names, poses_from_axis_angle
from stairwise.data.umi.calibration import Calibration, read_calibration
from stairwise.data.umi.gripper import tag_positions, widths
from stairwise.data.umi.trajectory import MOST_LOST, Trajectory, read_trajectory
from stairwise.data.video import Video
from stairwise.errors import InputError
from stairwise.files import atomic, digest, read_bytes

CAMERA = image_key("camera0_rgb")
_VIDEO, _VERDICT = "raw_video.mp4", "check_result.txt"
_CACHE_VERSION = 1


class _Demo(NamedTuple):
    trajectory: Trajectory
    video: Video


def open_umi(path: Path, demos: Path) -> Dataset:
    """`demos` holds `mapping`, `gripper_calibration*` and `demo*`. Episodes are numbered by their folders' order."""
    calibration = read_calibration(demos)
    folders = sorted((f for f in demos.glob("demo*") if f.is_dir()), key=lambda folder: natural_order(folder.name))
    kept, reasons = {}, {}
    for number, folder in enumerate(folders):
        try:
            kept[number] = _read_demo(folder, calibration)
        except InputError as error:
            reasons[number] = str(error)
        except OSError as error:
            reasons[number] = f"cannot be read ({error.strerror})"
    fps = round(median_high(demo.trajectory.fps for demo in kept.values()), 2) if kept else None
    episodes = []
    for number, demo in kept.items():
        if fps and abs(demo.trajectory.fps / fps - 1) > 0.01:
            reasons[number] = f"is recorded at {demo.trajectory.fps:.4g} fps, and the session at {fps:g}"
        else:
            read = partial(_columns, demo, calibration)
            episodes.append(Episode(number, len(demo.trajectory), folders[number], read, {CAMERA: demo.video}))
    # SLAM loses some demonstrations of most sessions, so that alone stops nothing.
    severity: Literal["warning", "error"] = "warning" if episodes else "error"
    problems = [
        Problem(severity, f"Episode {number} is dropped: {folders[number]} {reasons[number]}.", number)
        for number in sorted(reasons)
    ]
    if (count := len(calibration.grippers)) > 1:
        problems.append(Problem("warning", f"{path}: has {count} grippers. Each video is read as one arm's."))
    size = next(filter(None, (episode.videos[CAMERA].size() for episode in episodes)), (0, 0))
    names = dict.fromkeys((ACTION, STATE), pose_names("robot0"))
    return Dataset(path, "umi-folder", fps, {CAMERA: size}, episodes, names, "umi", tuple(problems))


def _read_demo(folder: Path, calibration: Calibration) -> _Demo:
    if (folder / _VERDICT).is_file() and not read_bytes(folder / _VERDICT, limit_mb=1).startswith(b"true"):
        raise InputError(f"is marked as bad: its {_VERDICT} does not start with 'true'")
    trajectory = read_trajectory(folder / "camera_trajectory.csv", calibration.tag_from_slam)
    video = Video(folder / _VIDEO)
    if not video.file.is_file():
        raise InputError(f"has no {_VIDEO}")
    try:
        count = video.count()
    except InputError as error:
        raise InputError(f"has a {_VIDEO} that {error}. Copy it from the camera again") from None
    # SLAM may stop a few frames early. Any other difference means a cut-off file, or another video's trajectory.
    if not 0 <= count - trajectory.rows <= MOST_LOST:
        raise InputError(f"has {count} video frames for {trajectory.rows} poses. Run SLAM on it again")
    if len(trajectory) < count:
        video = video.stretch(trajectory.first, trajectory.first + len(trajectory))
    return _Demo(trajectory, video)


def _columns(demo: _Demo, calibration: Calibration) -> Columns:
    """Finding the tags means decoding the whole video, so what was found is kept in the cache."""
    (trajectory, video), lens, grippers = demo, calibration.lens, calibration.grippers
    kept = cache_folder().with_name("umi") / f"{digest([_CACHE_VERSION, video.identity(), lens, grippers])}.npy"
    try:
        positions = np.load(kept)
    except (OSError, ValueError, EOFError):
        positions = tag_positions(video.read(0, len(trajectory)), lens, grippers)
        with atomic(kept) as scratch, scratch.open("wb") as file:
            np.save(file, positions)
    width = widths(positions, grippers)
    state = poses_from_axis_angle(trajectory.positions, trajectory.rotations.as_rotvec(), width[:, None])
    return {ACTION: next_poses(state), STATE: state}
