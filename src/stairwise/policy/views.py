"""What the cameras saw as demonstrations began, and whether a camera has moved since."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from stairwise.data.dataset import Dataset
from stairwise.data.frames import fit_within, resize
from stairwise.data.keys import short_name
from stairwise.errors import InputError
from stairwise.files import atomic, read_bytes

VIEWS = "views.safetensors"

Views = Mapping[str, np.ndarray]
"""(views, height, width) uint8 grey pictures, by camera name."""

TOLERANCE = 0.01
"""The shift, as a share of the picture's width, that is worth a warning: 7 mm at 60 cm through a 60° lens."""

_KEPT, _SIDE = 32, 256
_FEWEST_MATCHES, _SHARE_MATCHED = 12, 0.2
_FEWEST_STILL, _STILL = 6, 0.75


def first_views(datasets: Sequence[Dataset], cameras: Sequence[str]) -> Views:
    """The first frames of up to 32 episodes, from as many different setups as there are."""
    episodes = [episode for dataset in datasets for episode in dataset.episodes]
    one_each = list({tuple(episode.setup.items()): episode for episode in episodes}.values())
    spread = [some[i] for some in (one_each, episodes) for i in np.linspace(0, len(some) - 1, _KEPT).astype(int)]
    chosen = list({id(episode): episode for episode in spread}.values())[:_KEPT]
    views = {}
    for key in cameras:
        size, pictures = fit_within(datasets[0].cameras[key], _SIDE), []
        for episode in chosen:
            with episode.reading(key) as frames:
                pictures += [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames.read(0, 1, size)]
        views[short_name(key)] = np.stack(pictures)
    return views


def save_views(views: Views, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save(dict(views), {"version": "1"}))


def read_views(path: Path) -> Views:
    try:
        views = load(read_bytes(path, limit_mb=100))
    except SafetensorError:
        views = {"": np.empty(0)}
    if not all(own.ndim == 3 and own.size and own.dtype == np.uint8 for own in views.values()):
        raise InputError(f"{path}: is damaged. Copy the checkpoint again, or pass --demos DATASET.")
    return views


def view_warning(camera: str, image: np.ndarray, views: np.ndarray) -> str | None:
    """Why an RGB picture does not line up with any of a camera's training views, or None if it does."""
    (height, width), (trained_height, trained_width) = image.shape[:2], views.shape[1:]
    if abs(np.log(width * trained_height / height / trained_width)) > 0.05:
        return (
            f"The {camera} camera gives {width}×{height} pictures, which is another shape than in the demonstrations. "
            "Set the size that they were recorded at."
        )
    live = _prepared(resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (trained_height, trained_width)))
    known = [_prepared(view) for view in views]
    if (shift := _nearest(live, known)) is not None and np.hypot(*shift) <= TOLERANCE:
        return None
    # A camera on the arm, or one that was moved on purpose, already differs between demonstrations.
    among = (_nearest(known[i], known[:i] + known[i + 1 :]) for i in range(0, len(known), -(-len(known) // 5)))
    usual = np.median([np.inf if own is None else np.hypot(*own) for own in among]) if len(known) > 1 else 0
    if np.isinf(usual) or (shift is not None and np.hypot(*shift) <= 3 * usual):
        return None
    if shift is None:
        return (
            f"The {camera} camera's view matches none in the demonstrations. Unless the scene is new, check its place."
        )
    right, down = shift * width
    ways = ((right, "right", "left"), (down, "down", "up"))
    moves = " and ".join(f"{abs(by):.0f} px {more if by > 0 else less}" for by, more, less in ways if abs(by) >= 0.5)
    return (
        f"The {camera} camera has moved since the demonstrations: its picture has shifted by "
        f"{np.hypot(*shift):.1%} of its width, at most {moves or 'a pixel'}. Put the camera back."
    )


def _prepared(grey: np.ndarray) -> np.ndarray:
    """At one size, with local brightness and contrast evened out, so that a change of light is no change."""
    scale = _SIDE / max(grey.shape)
    picture = cv2.resize(grey.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    detail = cv2.GaussianBlur(picture, (0, 0), 1.5) - cv2.GaussianBlur(picture, (0, 0), 12)
    return (128 + 60 * detail / (np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 12)) + 4)).clip(0, 255).astype(np.uint8)


def _nearest(live: np.ndarray, known: Sequence[np.ndarray]) -> np.ndarray | None:
    """The smallest shift from any known view, or the first that is within tolerance."""
    corners = cv2.goodFeaturesToTrack(live, 120, 0.02, 10)
    shifts, still = [], 0
    for view in known if corners is not None else ():
        before, now = _tracked(live, corners, view)
        still = max(still, int((np.linalg.norm(before - now, axis=-1) < _STILL).sum()))
        if (shift := _shift(before, now, max(_FEWEST_MATCHES, _SHARE_MATCHED * len(corners)), live.shape)) is not None:
            shifts.append(shift)
            if np.hypot(*shift) <= TOLERANCE:
                break
    # On a new tablecloth nothing matches as a whole, but it is no accident if a few corners are where they were.
    unmatched = np.zeros(2) if still >= _FEWEST_STILL else None
    return min(shifts, key=lambda shift: np.hypot(*shift)) if shifts else unmatched


def _tracked(live: np.ndarray, corners: np.ndarray, view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where corners were in `view` and where they are, for those that can be followed there and back."""
    before, found, _ = cv2.calcOpticalFlowPyrLK(live, view, corners, corners.copy())
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(view, live, before, before.copy())
    kept = np.logical_and(found, found_back).ravel() & (np.linalg.norm(back - corners, axis=-1).ravel() < 1)
    return before[kept], corners[kept]


def _shift(before: np.ndarray, now: np.ndarray, needed: float, size: tuple[int, ...]) -> np.ndarray | None:
    """How far (right, down) the scene has moved, in widths, or None if fewer corners than `needed` agree.

    Corners on things that were moved disagree with the rest, and RANSAC drops them. The answer is for the quarter of
    the picture that moved most, so that a turn or a zoom counts too.
    """
    if len(now) < needed:
        return None
    motion, agreed = cv2.estimateAffinePartial2D(before, now, ransacReprojThreshold=1.5)
    if motion is None or agreed.sum() < needed:
        return None
    centres = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) / 4 * size[::-1]
    moves = (centres @ motion[:, :2].T + motion[:, 2] - centres) / size[1]
    return moves[np.linalg.norm(moves, axis=1).argmax()]
