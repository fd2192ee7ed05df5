"""Reasons to stop a robot."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

STALE_SECONDS = 0.3


class SafetyStop(Exception):
    """The robot must hold still.

    Attributes:
        reason: fit for the judge of a blind trial.
        detail: may tell which policy it was.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason} {detail}".strip())
        self.reason, self.detail = reason, detail


@dataclass
class _Picture:
    checksum: int
    command: np.ndarray
    overtaken: float | None = None


class CameraWatch:
    """Notices a camera that keeps giving the same picture, as some drivers do once its cable is out.

    A simulated or heavily denoised camera does that whenever the scene is still, so time counts only once the robot
    has been told to move.

    Args:
        visible: for each motor, a move that is sure to show.
    """

    def __init__(self, visible: np.ndarray) -> None:
        self._visible = visible
        self._last: dict[str, _Picture] = {}

    def check(self, images: Mapping[str, np.ndarray], command: np.ndarray, now: float) -> None:
        for camera, image in images.items():
            checksum, last = zlib.crc32(np.ascontiguousarray(image).data), self._last.get(camera)
            if last is None or last.checksum != checksum:
                self._last[camera] = _Picture(checksum, command)
            elif last.overtaken is None:
                last.overtaken = now if (np.abs(command - last.command) > self._visible).any() else None
            elif now - last.overtaken >= STALE_SECONDS:
                raise SafetyStop(f"The {camera} camera is stale: its picture stays the same. Check its cable.")
