"""The gripper's width, from the ArUco tags on its fingers."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from stairwise.data.umi.calibration import Gripper, Lens
from stairwise.errors import InputError

_TAG_SIDE = 0.016
_TAG_DEPTH, _DEPTH_TOLERANCE = 0.072, 0.008
"""Metres from the camera to the tags. One that seems to be elsewhere is a reflection, or another gripper's."""

_FEWEST_SEEN = 0.8
_CORNERS = _TAG_SIDE / 2 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])


def tag_positions(frames: Iterable[np.ndarray], lens: Lens, grippers: Sequence[Gripper]) -> np.ndarray:
    """(frames, grippers, 2): the x of each left and right finger's tag in the camera's frame, or NaN if unseen."""
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    finder = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), settings)
    wanted = np.array([[gripper.left_finger_tag_id, gripper.right_finger_tag_id] for gripper in grippers])
    rows = []
    for frame in frames:
        matrix, distortion = lens.for_size((frame.shape[0], frame.shape[1]))
        # The fingers are in the lower half, between the mirrors.
        top, left = frame.shape[0] // 2, frame.shape[1] // 5
        part = frame[top:, left : frame.shape[1] - left]
        corners, ids, _ = finder.detectMarkers(cv2.cvtColor(part, cv2.COLOR_RGB2GRAY))
        row = np.full(wanted.shape, np.nan)
        for points, tag in zip(corners, () if ids is None else ids.ravel(), strict=True):
            flat = cv2.fisheye.undistortPoints(points + np.array([left, top], np.float32), matrix, distortion)
            x, _, z = cv2.solvePnP(_CORNERS, flat.reshape(4, 1, 2), np.eye(3), np.zeros(4))[2].ravel()
            if abs(z - _TAG_DEPTH) < _DEPTH_TOLERANCE:
                row[wanted == tag] = x
        rows.append(row)
    return np.array(rows)


def widths(positions: np.ndarray, grippers: Sequence[Gripper]) -> np.ndarray:
    """Metres between the fingers in each frame, for the gripper whose tags are in view."""
    which = int(np.isfinite(positions).sum((0, 2)).argmax())
    left, right = positions[:, which].T
    both, either = np.isfinite(left + right), np.isfinite(np.fmax(left, right))
    if either.mean() < _FEWEST_SEEN:
        raise InputError(
            f"shows a calibrated gripper's tags, {1000 * _TAG_DEPTH:.0f} mm from the camera, in only "
            f"{either.mean():.0%} of its frames. Check that they are clean and in view, and that the lens file is "
            "this camera's"
        )
    if not both.any():
        raise InputError("never shows both of the gripper's tags at once. Check that they are clean and in view")
    # The fingers move alike, so one tag is enough.
    middle = np.median((left + right)[both]) / 2
    gap = np.where(both, right - left, 2 * np.fmax(right - middle, middle - left))
    filled = np.interp(np.arange(len(gap)), np.flatnonzero(either), gap[either])
    gripper = grippers[which]
    return filled.clip(gripper.min_width, gripper.max_width) - gripper.min_width
