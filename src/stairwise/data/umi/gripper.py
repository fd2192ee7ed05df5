"""The gripper's width, from the ArUco tags on its fingers."""

from collections.abc import Iterable, Sequence
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, PositiveFloat, PositiveInt

from stairwise.data.frames import Size
from stairwise.errors import InputError

TAG_SIDE = 0.016
TAG_DEPTH, _DEPTH_TOLERANCE = 0.072, 0.008
"""Metres from the camera to the tags. One that seems to be elsewhere is a reflection, or another gripper's."""

_FEWEST_SEEN = 0.8
_CORNERS = TAG_SIDE / 2 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]])


class _Fisheye(BaseModel):
    focal_length: PositiveFloat = 796.8544625
    principal_pt_x: float = 1354.4265246
    principal_pt_y: float = 1011.4847310
    radial_distortion_1: float = -0.0219611796
    radial_distortion_2: float = -0.0189597170
    radial_distortion_3: float = 0.0016938808
    radial_distortion_4: float = -0.0001680723


class Lens(BaseModel):
    """A calibration file as UMI keeps them. The defaults are UMI's figures for a GoPro with the Max Lens Mod."""

    intrinsic_type: Literal["FISHEYE"] = "FISHEYE"
    image_height: PositiveInt = 2028
    image_width: PositiveInt = 2704
    intrinsics: _Fisheye = _Fisheye()

    def for_size(self, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """OpenCV's K and D. Another resolution keeps the whole height, and crops or pads both sides alike."""
        own, scale = self.intrinsics, size[0] / self.image_height
        focal, x = own.focal_length * scale, (own.principal_pt_x - self.image_width / 2) * scale + size[1] / 2
        distortion = [getattr(own, f"radial_distortion_{n}") for n in range(1, 5)]
        return np.array([[focal, 0, x], [0, focal, own.principal_pt_y * scale], [0, 0, 1]]), np.array(distortion)


class Gripper(BaseModel):
    """`gripper_range.json`."""

    gripper_id: int
    left_finger_tag_id: int
    right_finger_tag_id: int
    min_width: float
    max_width: float


def tag_positions(frames: Iterable[np.ndarray], lens: Lens, grippers: Sequence[Gripper]) -> np.ndarray:
    """(frames, grippers, 2): the x of each left and right finger's tag in the camera's frame, or NaN if unseen."""
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    finder = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), settings)
    wanted = np.array([[gripper.left_finger_tag_id, gripper.right_finger_tag_id] for gripper in grippers])
    rows = []
    for frame in frames:
        matrix, distortion = lens.for_size((frame.shape[0], frame.shape[1]))
        # The fingers are in the lower half, and the mirrors at the sides show the same tags again.
        top, left = frame.shape[0] // 2, frame.shape[1] // 5
        corners, ids, _ = finder.detectMarkers(cv2.cvtColor(frame[top:, left:-left], cv2.COLOR_RGB2GRAY))
        row = np.full(wanted.shape, np.nan)
        for points, tag in zip(corners, () if ids is None else ids.ravel(), strict=True):
            flat = cv2.fisheye.undistortPoints(points + np.array([left, top], np.float32), matrix, distortion)
            x, _, z = cv2.solvePnP(_CORNERS, flat.reshape(4, 1, 2), np.eye(3), np.zeros(4))[2].ravel()
            if abs(z - TAG_DEPTH) < _DEPTH_TOLERANCE:
                row[wanted == tag] = x
        rows.append(row)
    return np.array(rows)


def widths(positions: np.ndarray, seconds: np.ndarray, grippers: Sequence[Gripper]) -> np.ndarray:
    """Metres between the fingers in each frame, for the gripper whose tags are in view."""
    which = int(np.isfinite(positions).all(2).sum(0).argmax())
    left, right = positions[:, which].T
    both, either = np.isfinite(left + right), np.isfinite(np.fmax(left, right))
    if either.mean() < _FEWEST_SEEN or not both.any():
        raise InputError(
            f"shows a calibrated gripper's tags, {1000 * TAG_DEPTH:.0f} mm from the camera, in only {both.mean():.0%} of "
            "its frames. Check that they are clean and in view, and the camera's intrinsics.json"
        )
    # The fingers move alike, so one tag is enough.
    middle = np.median((left + right)[both]) / 2
    gap = np.where(both, right - left, 2 * np.fmax(right - middle, middle - left))
    gripper = grippers[which]
    return np.interp(seconds, seconds[either], gap[either]).clip(gripper.min_width, gripper.max_width) - gripper.min_width
