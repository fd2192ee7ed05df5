"""Reading a session's demonstrations as a dataset, with a reason for each one that cannot be used."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from pydantic import BaseModel, FiniteFloat

from stairwise.data.cache import cache_folder
from stairwise.data.dataset import Columns, Dataset, Episode, Problem
from stairwise.data.keys import ACTION, STATE, image_key
from stairwise.data.poses import next_poses, pose_names, poses_from_axis_angle
from stairwise.data.umi.gripper import Gripper, Lens, tag_positions, widths
from stairwise.data.umi.trajectory import Trajectory, read_trajectory
from stairwise.data.video import Video
from stairwise.errors import InputError
from stairwise.files import atomic, digest
from stairwise.stored import read_json

CAMERA = image_key("camera0_rgb")
_VIDEO = "raw_video.mp4"
_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _TagFile(BaseModel):
    tx_slam_tag: tuple[_Row, _Row, _Row, _Row]


def open_umi(path: Path, demos: Path) -> Dataset:
    """`demos` holds `mapping`, `gripper_calibration*` and `demo*`. Episodes are numbered by their folders' order."""
    calibrations = sorted(demos.glob("gripper*/gripper_range.json"))
    tag_file = demos / "mapping" / "tx_slam_tag.json"
    if not calibrations or not tag_file.is_file():
        missing = tag_file if calibrations else demos / "gripper_calibration*" / "gripper_range.json"
        raise InputError(f"{missing}: is missing. Run UMI's run_slam_pipeline.py on the session first.")
    slam_from_tag = np.array(read_json(_TagFile, tag_file).tx_slam_tag)
    if not np.allclose(slam_from_tag[:3, :3] @ slam_from_tag[:3, :3].T, np.eye(3), atol=1e-3):
        raise InputError(f"{tag_file}: does not hold a rigid transform. Run UMI's calibration again.")
    grippers = list({g.gripper_id: g for g in (read_json(Gripper, file) for file in calibrations)}.values())
    lens_file = next(iter(sorted([*demos.parent.glob("*intrinsics*.json"), *demos.glob("*intrinsics*.json")])), None)
    lens = read_json(Lens, lens_file) if lens_file else Lens()

    episodes, problems, rates = [], [], {}
    for number, folder in enumerate(sorted(folder for folder in demos.glob("demo*") if folder.is_dir())):
        try:
            trajectory = read_trajectory(folder / "camera_trajectory.csv", np.linalg.inv(slam_from_tag))
            video = _tracked_part(Video(folder / _VIDEO), trajectory)
        except InputError as error:
            problems.append(Problem("error", f"Episode {number}: {folder} {str(error).rstrip('.')}.", number))
            continue
        read = partial(_columns, trajectory, video, lens, grippers)
        episodes.append(Episode(number, len(trajectory.seconds), folder, read, {CAMERA: video}))
        rates[number] = 1 / float(np.median(np.diff(trajectory.seconds)))
    fps = round(median(rates.values()), 2) if rates else None
    for episode in episodes:
        if fps and abs(rates[episode.number] / fps - 1) > 0.05:
            cause = f"is recorded at {rates[episode.number]:.0f} fps, and the others at {fps:.0f}"
            problems.append(Problem("error", f"Episode {episode.number}: {episode.file} {cause}.", episode.number))
    if len(grippers) > 1:
        problems.append(Problem("warning", f"{path}: has {len(grippers)} grippers. Each video is read as one arm's."))
    size = next(filter(None, (episode.videos[CAMERA].size() for episode in episodes)), (0, 0))
    names = dict.fromkeys((ACTION, STATE), pose_names("robot0"))
    return Dataset(path, "umi-folder", fps, {CAMERA: size}, episodes, names, "umi", tuple(problems))


def _tracked_part(video: Video, trajectory: Trajectory) -> Video:
    if not video.file.is_file():
        raise InputError(f"has no {_VIDEO}")
    # SLAM may stop a few frames early, but a longer trajectory belongs to another video.
    if (count := video.count()) < trajectory.frames:
        raise InputError(f"has {count} video frames for {trajectory.frames} poses")
    return video.stretch(trajectory.first, trajectory.first + len(trajectory.seconds))


def _columns(trajectory: Trajectory, video: Video, lens: Lens, grippers: Sequence[Gripper]) -> Columns:
    """Finding the tags means decoding the whole video, so what was found is kept in the cache."""
    kept = cache_folder().with_name("umi") / f"{digest([1, video.identity(), lens, grippers])}.npy"
    if not kept.is_file():
        with atomic(kept) as scratch, scratch.open("wb") as file:
            np.save(file, tag_positions(video.read(0, len(trajectory.seconds)), lens, grippers))
    width = widths(np.load(kept), trajectory.seconds, grippers)
    state = poses_from_axis_angle(trajectory.positions, trajectory.rotations.as_rotvec(), width[:, None])
    return {ACTION: next_poses(state), STATE: state}
