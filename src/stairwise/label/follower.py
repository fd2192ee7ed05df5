"""Following one object from frame to frame, and asking SAM as seldom as that allows.

SAM sees a small crop round the object. Between its key frames, optical flow moves the last mask. It is asked again
as soon as the last key frame, so moved, no longer explains the pixels in and round the mask.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from stairwise.data.boxes import FIELDS, boxes_of_masks
from stairwise.data.labels.tracks import Outline
from stairwise.label.flow import KeyFrame
from stairwise.label.sam import Sam

_CONTEXT = 3.0
"""The crop's side, in lengths of the object."""

_SMALLEST_CROP = 0.2
_LONGEST_GAP = 12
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
        key: in the latest frame that SAM saw.
    """

    _shift: np.ndarray
    _key_frame: KeyFrame

    def __init__(self, sam: Sam, image: np.ndarray, mask: np.ndarray, exact: bool) -> None:
        self._exact, self._extent = exact, np.array(image.shape[1::-1])
        self._length, self._centre, self._velocity, self._widen = 0.0, self._extent / 2, np.zeros(2), 1.0
        self._keep(image, Sighting.of(mask, np.zeros(2), self._extent, True), mask, np.zeros(2))
        window = self._window()
        self._memory = sam.remember(image[window], mask[window])

    def step(self, image: np.ndarray) -> Sighting:
        """Where the object is in the next frame."""
        self._gap += 1
        before, guess = self._centre, self._shift + self._velocity
        shift, explained = (guess, False) if self._exact else self._key_frame.flow(image, guess)
        self._velocity, self._shift = shift - self._shift, shift
        self._centre = before + self._velocity
        if explained and self._gap < _LONGEST_GAP and self._may_slide(shift):
            return self.key.moved(shift / self._extent)
        was_seen = self.key.box.any()
        if not self._ask(image) and not self._exact:
            self._ask(image)
        # Frames without the object would crowd out those that show what it looks like.
        if self._exact or self.key.box.any():
            self._memory.keep()
        self._velocity = (self._centre - before) * (was_seen and self.key.box.any())
        return self.key

    def _may_slide(self, shift: np.ndarray) -> bool:
        """Far from the key frame or across the image's edge, an object changes shape in ways that flow cannot see."""
        box = self.key.box[:4]
        if not box.any():  # It could come out anywhere, so the search goes on until all of the image is watched.
            return self._side() == self._extent.max()
        edges = np.append(box, box + np.tile(shift / self._extent, 2))
        return np.abs(shift).max() < (0.5 if edges.min() > 0 and edges.max() < 1 else 0.03) * self._length

    def _ask(self, image: np.ndarray) -> bool:
        """Make this a key frame. Returns whether the crop suited what SAM found: it held all of it, closely enough."""
        window, side = self._window(), self._side()
        low, high = np.array([(part.start, part.stop) for part in window[::-1]]).T
        mask, logit = self._memory.find(image[window])
        self._keep(image, Sighting.of(mask, low, self._extent, abs(logit) > _SURE_LOGIT), mask, low)
        touched = np.array([edge.any() for edge in (mask[:, 0], mask[0], mask[:, -1], mask[-1])])
        return not (touched & np.append(low > 0, high < self._extent)).any() and side < 1.5 * self._side()

    def _keep(self, image: np.ndarray, sighting: Sighting, mask: np.ndarray, corner: np.ndarray) -> None:
        self.key, self._gap, self._shift = sighting, 0, np.zeros(2)
        if sighting.box.any():
            low, high = sighting.box[:4].reshape(2, 2) * self._extent
            # A half-hidden object is no smaller, so the crop shrinks only slowly.
            self._length = max(float((high - low).max()), 0.9 * self._length)
            self._centre, self._widen = (low + high) / 2, 1.0
        else:
            self._widen = min(1.15 * self._widen, 20)
        # A hidden object may come out anywhere in the crop, so then all of it is watched.
        span = 2 * self._length if sighting.box.any() else self._side()
        self._key_frame = KeyFrame(image, mask, corner, self._centre, span)

    def _side(self) -> float:
        longest = int(self._extent.max())
        return min(max(_CONTEXT * self._length, _SMALLEST_CROP * longest) * self._widen, longest)

    def _window(self) -> tuple[slice, slice]:
        size = self._extent if self._exact else np.minimum(round(self._side()), self._extent)
        left, top = (self._centre - size / 2).clip(0, self._extent - size).round().astype(int).tolist()
        return slice(top, top + size[1]), slice(left, left + size[0])
