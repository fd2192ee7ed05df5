"""Tool poses as UMI writes them: position, the first two rows of the rotation matrix, and gripper width."""

from collections.abc import Sequence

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


def pose_starts(names: Sequence[str]) -> dict[str, int]:
    """Where each run of names such as robot0_x … robot0_r12 starts, by its prefix."""
    fields = POSE_FIELDS[:-1]
    runs = ((name.removesuffix("x"), start) for start, name in enumerate(names))
    return {prefix: i for prefix, i in runs if list(names[i : i + len(fields)]) == [prefix + field for field in fields]}


def rotation_of(poses: np.ndarray) -> np.ndarray:
    """(..., 3, 3) from (..., 9) poses. Rows that are not quite a rotation are made one."""
    first = _unit(poses[..., 3:6])
    second = _unit(poses[..., 6:9] - first * (first * poses[..., 6:9]).sum(-1, keepdims=True))
    return np.stack([first, second, np.cross(first, second)], -2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
