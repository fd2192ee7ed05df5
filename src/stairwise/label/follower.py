"""Following one object from frame to frame, and asking SAM as seldom as that allows.

SAM sees a small crop round the object. Between its key frames, optical flow moves the last mask. It is asked again
as soon as the last key frame, so moved, no longer explains the pixels in and round the mask.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from stairwise.data.boxes import FIELDS, boxes_of_masks
from stairwise.data.labels.tracks import Outline
from stairwise.label.sam import Memory, Sam

_CONTEXT = 3.0
"""The crop's side, in lengths of the object."""

_SMALLEST_CROP = 0.2
_LONGEST_GAP = 12
_CHANGED_LEVEL, _CHANGED_SHARE = 28, 0.08
_PATCH = 96
_SURE_LOGIT = 1.5


@dataclass(frozen=True)
class Sighting:
    """One frame's mask, as its box and outline in fractions of the image."""

    box: np.ndarray
    outline: list[np.ndarray]
    sure: bool

    @classmethod
    def of(cls, mask: np.ndarray, corner: np.ndarray, extent: np.ndarray, sure: bool) -> "Sighting":
        """From a mask of the crop whose top left is `corner`, in an image of `extent` (width, height) pixels."""
        if not mask.any():
            return cls.hidden(sure)
        box = (boxes_of_masks(mask[None]).reshape(3, 2) * mask.shape[::-1] + corner) / extent
        contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        polygons = (cv2.approxPolyDP(contour, 0.7, True)[:, 0] for contour in contours)
        return cls(box.ravel(), [(points + corner + 0.5) / extent for points in polygons if len(points) > 2], sure)

    @classmethod
    def hidden(cls, sure: bool = True) -> "Sighting":
        return cls(np.zeros(len(FIELDS)), [], sure)

    def moved(self, shift: np.ndarray) -> "Sighting":
        if not self.box.any():
            return self
        outline = [(points + shift).clip(0, 1) for points in self.outline]
        return Sighting((self.box + np.tile(shift, 3)).clip(0, 1), outline, self.sure)

    def polygons(self) -> Outline:
        return [points.ravel().tolist() for points in self.outline]


class Follower:
    """
    Args:
        exact: show SAM the whole of every frame.

    Attributes:
        sighting: in the latest frame.
    """

    def __init__(self, sam: Sam, image: np.ndarray, mask: np.ndarray, exact: bool) -> None:
        self._exact, self._extent = exact, np.array(image.shape[1::-1])
        self._length, self._centre, self._velocity, self._widen = 0.0, self._extent / 2, np.zeros(2), 1.0
        self._keep(image, Sighting.of(mask, np.zeros(2), self._extent, True), mask, np.zeros(2, int))
        window = self._window()
        self._memory = Memory(sam, image[window], mask[window])

    def step(self, image: np.ndarray) -> None:
        self._gap += 1
        shift, explained = (np.zeros(2), False) if self._exact else self._flow(image)
        self._velocity, self._shift = shift - self._shift, shift
        self._centre = self._centre + self._velocity
        if explained and self._gap < _LONGEST_GAP:
            self.sighting = self._key.moved(shift / self._extent)
            return
        window = self._window()
        mask, logit = self._memory.find(image[window])
        corner = np.array([window[1].start, window[0].start])
        self._keep(image, Sighting.of(mask, corner, self._extent, abs(logit) > _SURE_LOGIT), mask, corner)

    def _keep(self, image: np.ndarray, sighting: Sighting, mask: np.ndarray, corner: np.ndarray) -> None:
        """Make this the key frame."""
        self.sighting = self._key = sighting
        self._gap, self._shift = 0, np.zeros(2)
        if sighting.box.any():
            low, high = sighting.box[:4].reshape(2, 2) * self._extent
            # A half-hidden object is no smaller, so the crop shrinks only slowly.
            self._length = max(float((high - low).max()), 0.9 * self._length)
            self._centre, self._widen = (low + high) / 2, 1.0
        else:
            self._widen = min(1.25 * self._widen, 20)
        # A hidden object may come out anywhere in the crop, so then all of it is watched.
        span = 2 * self._length if sighting.box.any() else self._side()
        self._patch_centre, self._pitch = self._centre, max(span / _PATCH, 0.5)
        self._patch = self._look(image, self._centre)
        self._inside = self._look(mask.view(np.uint8), self._centre - corner, cv2.BORDER_CONSTANT) > 0
        rows, columns = np.nonzero(cv2.erode(self._inside.view(np.uint8), np.ones((5, 5), np.uint8))[::5, ::5])
        self._points = 5 * np.stack([columns, rows], 1).astype(np.float32)

    def _flow(self, image: np.ndarray) -> tuple[np.ndarray, bool]:
        """How far the object has moved since the key frame, in pixels, and whether that is all that happened."""
        still = self._changed(self._look(image, self._patch_centre))
        if not self._key.box.any():
            return np.zeros(2), still.mean() < _CHANGED_SHARE / 16
        guess = self._shift + self._velocity
        if len(self._points) < 4:
            return guess, False
        ahead = self._look(image, self._patch_centre + guess)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(self._patch, ahead, self._points, self._points.copy(), winSize=(13, 13))
        if not found.any():
            return guess, False
        shift = guess + self._pitch * np.median((moved - self._points)[found.ravel() > 0], 0)
        # Outside the mask, a pixel may either move with the object or stay where it was.
        changed = self._changed(self._look(image, self._patch_centre + shift)) & (self._inside | still)
        near = cv2.dilate(self._inside.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
        box = self._key.box[:4] + np.tile(shift / self._extent, 2)
        # An object that crosses the image's edge changes shape in a way that flow cannot see.
        clipped = min(*box[:2], *self._key.box[:2], *(1 - box[2:]), *(1 - self._key.box[2:4])) <= 0
        settled = np.abs(shift).max() < (0.03 if clipped else 0.5) * self._length
        return shift, bool(settled and changed[near].sum() < _CHANGED_SHARE * self._inside.sum())

    def _changed(self, patch: np.ndarray) -> np.ndarray:
        return cv2.absdiff(patch, self._patch).max(-1) > _CHANGED_LEVEL

    def _look(self, image: np.ndarray, centre: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        """A small picture round `centre`, smoothed so that noise and blur count for little."""
        warp = np.column_stack([np.eye(2) * self._pitch / 2, centre - 0.5 - self._pitch * (_PATCH / 2 - 0.25)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        twice = cv2.warpAffine(image, warp, (2 * _PATCH, 2 * _PATCH), flags=flags, borderMode=border)
        return cv2.pyrDown(twice)

    def _side(self) -> float:
        return min(max(_CONTEXT * self._length, _SMALLEST_CROP * self._extent.max()) * self._widen, self._extent.max())

    def _window(self) -> tuple[slice, slice]:
        size = self._extent if self._exact else np.minimum(round(self._side()), self._extent)
        left, top = (self._centre - size / 2).clip(0, self._extent - size).round().astype(int).tolist()
        return slice(top, top + size[1]), slice(left, left + size[0])
