"""Tool poses as UMI writes them: position, the first two rows of the rotation matrix, and gripper width."""

import numpy as np

POSE_FIELDS = ("x", "y", "z", "r00", "r01", "r02", "r10", "r11", "r12", "gripper")


def pose_names(robot: str) -> tuple[str, ...]:
    return tuple(f"{robot}_{field}" for field in POSE_FIELDS)


def next_poses(poses: np.ndarray) -> np.ndarray:
    """A handheld recording has no commands, so the action at each step is the pose that came next."""
    return np.concatenate([poses[1:], poses[-1:]])


def poses_from_axis_angle(position: np.ndarray, rotation: np.ndarray, width: np.ndarray) -> np.ndarray:
    """(frames, 10) float32 from (frames, 3) positions, (frames, 3) rotation vectors and (frames, 1) widths."""
    from scipy.spatial.transform import Rotation  # Slow to import, and few datasets need it.

    rows = Rotation.from_rotvec(np.array(rotation)).as_matrix()[:, :2].reshape(-1, 6)
    return np.hstack([position, rows, width]).astype(np.float32)
