"""Working with boxes on images: marking the target, and cropping objects out.

Images are (..., height, width, 3) uint8, and boxes (..., 6) fractions of the image.
"""

import torch
from torch import Tensor

CROP = 16
_MARGIN = 1.5
_COLOUR = (255, 0, 255)


def marked(images: Tensor, boxes: Tensor, mark: str) -> Tensor:
    """The images with a box's outline, or a dot at its centroid. An unseen box leaves its image as it is."""
    height, width = images.shape[-3:-1]
    line = max(1, round(min(height, width) / 100))
    pixels = boxes.float() * boxes.new_tensor([width, height] * 3, dtype=torch.float32)
    left, top, right, bottom, across, down = (value[..., None, None] for value in pixels.unbind(-1))
    x, y = torch.arange(width, device=images.device) + 0.5, torch.arange(height, device=images.device)[:, None] + 0.5
    if mark == "point":
        ink = (x - across).square() + (y - down).square() <= (2 * line) ** 2
    else:
        sides, ends = torch.maximum(left - x, x - right), torch.maximum(top - y, y - bottom)
        ink = (sides <= line) & (ends <= line) & ((sides > 0) | (ends > 0))
    return torch.where((ink & (right > left))[..., None], images.new_tensor(_COLOUR), images)


def cropped(images: Tensor, boxes: Tensor) -> Tensor:
    """(..., objects, CROP, CROP, 3) squares round (..., objects, 6) boxes. An unseen object's is black."""
    height, width = images.shape[-3:-1]
    corners = boxes[..., :4].float().unflatten(-1, (2, 2)) * boxes.new_tensor([width, height], dtype=torch.float32)
    side = (corners[..., 1, :] - corners[..., 0, :]).amax(-1, keepdim=True) * _MARGIN
    steps = (torch.arange(CROP, device=images.device) + 0.5) / CROP - 0.5
    x, y = (corners.mean(-2)[..., None] + side[..., None] * steps).long().unbind(-2)
    index = y.clamp(0, height - 1)[..., None] * width + x.clamp(0, width - 1)[..., None, :]
    pixels = images.flatten(-3, -2).gather(-2, index.flatten(-3)[..., None].expand(*index.shape[:-3], -1, 3))
    return pixels.view(*index.shape, 3) * (boxes[..., 2] > boxes[..., 0])[..., None, None, None]
