"""Tool poses from the camera trajectory that ORB-SLAM3 wrote."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from stairwise.data.spreadsheet import read_rows
from stairwise.errors import InputError

MOST_LOST, FEWEST_TRACKED = 10, 60
"""UMI's own limits, in frames."""

TOOL = np.array([0, 0.086, 0.21965])
"""Metres from the camera to the point between the fingertips, in the camera's frame."""

_NUMBERS = ("frame_idx", "timestamp", "x", "y", "z", "q_x", "q_y", "q_z", "q_w")
_FASTEST = 5.0
"""Metres a second. A hand is slower, so more than this is SLAM relocalising."""

_NEIGHBOURS, _DEGREE = 8, 4


@dataclass(frozen=True)
class Trajectory:
    """The tool's poses in the table tag's frame, one a video frame, from the first tracked frame to the last.

    Attributes:
        first: the video frame that the poses start at.
        rows: how many the whole file has.
    """

    first: int
    rows: int
    fps: float
    positions: np.ndarray
    rotations: Rotation

    def __len__(self) -> int:
        return len(self.positions)


def read_trajectory(path: Path, tag_from_slam: np.ndarray) -> Trajectory:
    """Lost frames in the middle are filled in. An error gives the reason why the demonstration cannot be used."""
    table, tracked = _read_table(path)
    if (lost := len(table) - len(tracked)) > MOST_LOST:
        raise InputError(f"was lost by SLAM in {lost} frames, over the limit of {MOST_LOST}")
    if len(tracked) < FEWEST_TRACKED:
        raise InputError(f"has only {len(tracked)} tracked frames, under the limit of {FEWEST_TRACKED}")
    seconds, positions, quaternions = table[tracked, 1], table[tracked, 2:5], table[tracked, 5:]
    if (table[:, 0] != np.arange(len(table))).any() or (np.diff(seconds) <= 0).any():
        raise InputError(f"has rows missing or out of order in {path.name}. Run SLAM on it again")
    speeds = np.linalg.norm(np.diff(positions, axis=0), axis=1) / np.diff(seconds)
    if speeds.max() > _FASTEST:
        frame = tracked[speeds.argmax() + 1]
        raise InputError(f"jumps at {speeds.max():.0f} m/s at frame {frame}: SLAM lost its place")

    # A quaternion and its negative are one rotation, and the table flips between them.
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1)
    poses = _filled(tracked, np.hstack([positions, quaternions * np.cumprod([1, *flips])[:, None]]))
    camera = Rotation.from_quat(poses[:, 3:])
    tool = poses[:, :3] + camera.apply(TOOL)
    turn = Rotation.from_matrix(tag_from_slam[:3, :3])
    fps = float((len(poses) - 1) / (seconds[-1] - seconds[0]))
    return Trajectory(int(tracked[0]), len(table), fps, turn.apply(tool) + tag_from_slam[:3, 3], turn * camera)


def _filled(frames: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A row for each frame from the first to the last. Missing ones lie on a polynomial fitted to their neighbours.

    A straight line would cut a curve by millimetres, and a spline through the rows would magnify their jitter.
    """
    whole = np.empty((frames[-1] - frames[0] + 1, rows.shape[1]))
    whole[frames - frames[0]] = rows
    for frame in np.setdiff1d(np.arange(frames[0], frames[-1]), frames):
        after = int(np.searchsorted(frames, frame))
        near = slice(max(after - _NEIGHBOURS, 0), after + _NEIGHBOURS)
        whole[frame - frames[0]] = np.polyfit(frames[near] - frame, rows[near], _DEGREE)[-1]
    return whole


def _read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The columns in `_NUMBERS`, and the numbers of the rows that hold a pose."""
    if not path.is_file():
        raise InputError(f"has no {path.name}: SLAM failed on it, or has not been run")
    try:
        rows = read_rows(path, lambda header: {*_NUMBERS, "is_lost"} <= set(header), "ORB-SLAM3's columns")
        table = np.array([[row.cells[name] for name in _NUMBERS] for row in rows], float).reshape(-1, len(_NUMBERS))
    except ValueError:
        raise InputError(f"has a cut-off or damaged {path.name}. Run SLAM on it again") from None
    lost = np.array([row.cells["is_lost"].lower() in ("true", "1") for row in rows], bool)
    # With no pose for a frame, ORB-SLAM3 repeats the last one and its time, and may not yet call itself lost.
    repeated = np.diff(table[:, 1], prepend=-np.inf) == 0
    whole = np.isfinite(table).all(1) & (np.abs(np.linalg.norm(table[:, 5:], axis=1) - 1) < 0.01)
    return table, np.flatnonzero(whole & ~lost & ~repeated)
