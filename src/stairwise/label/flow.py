"""Optical flow from a key frame, with a check that a slide of the mask is all that has happened since."""

import cv2
import numpy as np

_PATCH = 96
_CHANGED_LEVEL, _CHANGED_SHARE = 28, 0.08


class KeyFrame:
    """A small picture of the square of `span` pixels round `centre`, and which of its pixels are the object's.

    Args:
        mask: of the crop whose top left is `corner`. It is empty if the object is hidden.
    """

    def __init__(
        self, image: np.ndarray, mask: np.ndarray, corner: np.ndarray, centre: np.ndarray, span: float
    ) -> None:
        self._centre, self._pitch, self._hidden = centre, max(span / _PATCH, 0.5), not mask.any()
        self._patch = self._look(image, centre)
        inside = self._look(mask.view(np.uint8), centre - corner, cv2.BORDER_CONSTANT)
        self._inside, self._near = inside > 0, cv2.dilate(inside, np.ones((7, 7), np.uint8)) > 0
        rows, columns = np.nonzero(cv2.erode(inside, np.ones((5, 5), np.uint8))[::5, ::5])
        self._points = 5 * np.stack([columns, rows], 1).astype(np.float32)

    def flow(self, image: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, bool]:
        """How far the object has moved, in pixels, and whether that explains the image in and round it."""
        in_place = self._changed(image, np.zeros(2))
        if self._hidden:
            return np.zeros(2), bool(in_place.mean() < _CHANGED_SHARE / 16)
        if len(self._points) < 4:
            return guess, False
        ahead, points = self._look(image, self._centre + guess), self._points
        moved, found, _ = cv2.calcOpticalFlowPyrLK(self._patch, ahead, points, points.copy(), winSize=(13, 13))
        if not found.any():
            return guess, False
        shift = guess + self._pitch * np.median((moved - points)[found.ravel() > 0], 0)
        # Outside the mask, a pixel may either move with the object or stay where it was.
        changed = self._changed(image, shift) & (self._inside | in_place)
        return shift, bool(changed[self._near].sum() < _CHANGED_SHARE * self._inside.sum())

    def _changed(self, image: np.ndarray, shift: np.ndarray) -> np.ndarray:
        return cv2.absdiff(self._look(image, self._centre + shift), self._patch).max(-1) > _CHANGED_LEVEL

    def _look(self, image: np.ndarray, centre: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """It is smoothed, so that noise and blur count for little."""
        warp = np.column_stack([np.eye(2) * self._pitch / 2, centre - 0.5 - self._pitch * (_PATCH / 2 - 0.25)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.pyrDown(cv2.warpAffine(image, warp, (2 * _PATCH, 2 * _PATCH), flags=flags, borderMode=border))
