"""Changing the frame of tool poses: (..., 9) position and first two rows of the rotation matrix."""

import torch
from torch import Tensor
from torch.nn import functional as F

POSE = 9


def relative_to(origin: Tensor, poses: Tensor) -> Tensor:
    """inverse(origin) · poses."""
    back = _rotation(origin).transpose(-1, -2)
    return _pose(_product(back, (poses[..., :3] - origin[..., :3])[..., None]), _product(back, _rotation(poses)))


def placed_at(origin: Tensor, poses: Tensor) -> Tensor:
    """origin · poses. Rows that are not quite a rotation, as a network's are, are made one."""
    turn = _rotation(origin)
    return _pose(_product(turn, poses[..., :3, None]) + origin[..., :3, None], _product(turn, _rotation(poses)))


def _rotation(poses: Tensor) -> Tensor:
    """Gram-Schmidt on the two rows."""
    first = F.normalize(poses[..., 3:6], dim=-1)
    second = F.normalize(poses[..., 6:9] - first * (first * poses[..., 6:9]).sum(-1, keepdim=True), dim=-1)
    return torch.stack([first, second, torch.linalg.cross(first, second)], -2)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """A matrix product that mixed precision does not round to three digits."""
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def _pose(position: Tensor, rotation: Tensor) -> Tensor:
    return torch.cat([position[..., 0], rotation[..., :2, :].flatten(-2)], -1)
