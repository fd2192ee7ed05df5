"""Tool poses from the camera trajectory that ORB-SLAM3 wrote."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, RotationSpline

from stairwise.data.spreadsheet import read_rows
from stairwise.errors import InputError

MOST_LOST, FEWEST_TRACKED = 10, 60
"""UMI's own limits, in frames."""

TOOL = np.array([0, 0.086, 0.21965])
"""Metres from the camera to the point between the fingertips, in the camera's frame."""

_NUMBERS = ("frame_idx", "timestamp", "x", "y", "z", "q_x", "q_y", "q_z", "q_w")
_FASTEST = 5.0
"""Metres a second. A hand is slower, so more than this is SLAM relocalising."""


@dataclass(frozen=True)
class Trajectory:
    """The tool's poses in the table tag's frame, from the first tracked frame to the last.

    Attributes:
        first: the video frame that the poses start at.
        frames: how many rows the whole file has.
    """

    first: int
    frames: int
    seconds: np.ndarray
    positions: np.ndarray
    rotations: Rotation


def read_trajectory(path: Path, tag_from_slam: np.ndarray) -> Trajectory:
    """Lost frames in the middle are filled in. An error gives the reason why the demonstration cannot be used."""
    if not path.is_file():
        raise InputError(f"has no {path.name}: SLAM failed on it, or has not been run")
    rows = read_rows(path, lambda header: {*_NUMBERS, "is_lost"} <= set(header), "ORB-SLAM3's columns")
    try:
        table = np.array([[row.cells[name] for name in _NUMBERS] for row in rows], float).reshape(-1, len(_NUMBERS))
    except ValueError:
        raise InputError(f"has a cut-off or damaged row in {path.name}. Run SLAM on it again") from None
    seconds, lengths = table[:, 1], np.linalg.norm(table[:, 5:], axis=1)
    lost = np.array([row.cells["is_lost"].lower() in ("true", "1") for row in rows], bool)
    tracked = np.flatnonzero(~lost & (lengths > 0.5) & np.isfinite(table).all(1))
    if len(rows) - len(tracked) > MOST_LOST:
        raise InputError(f"was lost by SLAM in {len(rows) - len(tracked)} frames, over the limit of {MOST_LOST}")
    if len(tracked) < FEWEST_TRACKED:
        raise InputError(f"has only {len(tracked)} tracked frames, under the limit of {FEWEST_TRACKED}")
    if (table[:, 0] != np.arange(len(rows))).any() or not (np.diff(seconds) > 0).all():
        raise InputError(f"has rows missing or out of order in {path.name}. Run SLAM on it again")
    speeds = np.linalg.norm(np.diff(table[tracked, 2:5], axis=0), axis=1) / np.diff(seconds[tracked])
    if speeds.max() > _FASTEST:
        raise InputError(f"jumps at {speeds.max():.0f} m/s at frame {tracked[speeds.argmax() + 1]}: SLAM lost its place")

    # Rotations, unlike their quaternions, have no sign to flip.
    times = seconds[tracked[0] : tracked[-1] + 1]
    camera = RotationSpline(seconds[tracked], Rotation.from_quat(table[tracked, 5:]))(times)
    tool = CubicSpline(seconds[tracked], table[tracked, 2:5])(times) + camera.apply(TOOL)
    turn = Rotation.from_matrix(tag_from_slam[:3, :3])
    return Trajectory(int(tracked[0]), len(rows), times, turn.apply(tool) + tag_from_slam[:3, 3], turn * camera)
