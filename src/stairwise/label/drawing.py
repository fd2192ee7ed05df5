"""Tracks drawn on their frames: one picture, a contact sheet, or a clip."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from stairwise.data.boxes import is_seen
from stairwise.data.frames import Frames, Size, evenly
from stairwise.data.labels.tracks import Track, unsure_frames
from stairwise.data.video import Codec, encode
from stairwise.errors import InputError
from stairwise.files import atomic

_COLOURS = ((0, 230, 120), (255, 90, 220), (70, 200, 255), (255, 220, 0), (255, 140, 60), (180, 150, 255))
_BLACK, _WHITE, _AMBER = (0, 0, 0), (255, 255, 255), (255, 190, 60)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TILE, _ACROSS, _GAP = 276, 4, 2
RULER = (20, 36)
"""The height of a contact sheet's top ruler, and the width of its left one."""

_SMALLEST_CLIP, _LARGEST_CLIP, _CLIP_FRAMES = 320, 480, 600


def draw_tracks(image: np.ndarray, tracks: Mapping[str, Track], frame: int) -> np.ndarray:
    """A copy of an RGB image, of any size, with each object's box, outline and name. A guess is marked as one."""
    drawn = np.array(image, order="C")
    extent, weight = np.array(drawn.shape[1::-1]), max(round(max(drawn.shape) / 480), 1)
    for place, (name, track) in enumerate(sorted(tracks.items())):
        if not 0 <= frame < len(track.boxes) or not is_seen(track.boxes[frame]):
            continue
        colour, sure = _COLOURS[place % len(_COLOURS)], track.sure[frame]
        for polygon in track.outlines[frame] if frame < len(track.outlines) else ():
            points = (np.reshape(polygon, (-1, 2)) * extent).astype(np.int32)
            cv2.polylines(drawn, [points], True, colour, weight, cv2.LINE_AA)
        left, top, right, bottom = (track.boxes[frame, :4] * np.tile(extent, 2)).round().astype(int).tolist()
        cv2.rectangle(drawn, (left, top), (right - 1, bottom - 1), colour, weight * (2 if sure else 1))
        _tag(drawn, name if sure else f"{name} (guess)", left, top, colour, weight)
    return drawn


def contact_sheet(frames: Frames, tracks: Mapping[str, Track], length: int, count: int = 8) -> np.ndarray:
    """Up to `count` numbered frames in rows of four, as one RGB image. Up to half are taken from the unsure ones.

    Its rulers are in the full-sized frame's pixels, so that a point can be read off it.
    """
    unsure = [frame for frame in unsure_frames(tracks) if frame < length]
    chosen = _evenly(unsure, count // 2)
    chosen += _evenly(sorted(set(range(length)) - set(chosen)), count - len(chosen))
    full = _size(frames)
    tiles = [
        np.pad(_shown(image, tracks, number), ((0, _GAP), (0, _GAP), (0, 0)), constant_values=255)
        for number, image in frames.pick(sorted(chosen), _scaled(full, _TILE, _TILE))
    ]
    if not tiles:
        raise InputError("has no frames")
    return _ruled(tiles, full, with_grid=not tracks)


def write_clip(frames: Frames, tracks: Mapping[str, Track], length: int, fps: float, path: Path) -> None:
    """An MP4 that browsers play. Of a long recording it has 600 frames, from just before the first unsure one."""
    first_doubt = next(iter(unsure_frames(tracks)), 0)
    start = max(min(first_doubt - _CLIP_FRAMES // 10, length - _CLIP_FRAMES), 0)
    size = _scaled(_size(frames), _SMALLEST_CLIP, _LARGEST_CLIP)

    def images() -> Iterator[np.ndarray]:
        for number, image in enumerate(frames.read(start, min(start + _CLIP_FRAMES, length), size), start):
            yield _shown(image, tracks, number)

    with atomic(path) as scratch:
        encode(images(), scratch, fps, size, Codec("h264", "yuv420p"))


def _evenly(numbers: list[int], count: int) -> list[int]:
    return [numbers[place] for place in evenly(len(numbers), count)]


def _ruled(tiles: list[np.ndarray], full: Size, with_grid: bool) -> np.ndarray:
    """The tiles in rows, with rulers above and to the left. A grid has a dot where their marks would cross."""
    height, width = tiles[0].shape[:2]
    step = next(unit * 10**power for power in range(9) for unit in (1, 2, 5) if max(full) <= 7 * unit * 10**power)
    ys, xs = (
        {mark: round(mark * (shown - _GAP) / side) for mark in range(0, side - step // 2, step)}
        for side, shown in zip(full, (height, width), strict=True)
    )
    rows, across = -(-len(tiles) // _ACROSS), min(len(tiles), _ACROSS)
    sheet = np.full((RULER[0] + rows * height, RULER[1] + across * width, 3), 255, np.uint8)
    for place, tile in enumerate(tiles):
        top, left = RULER[0] + place // _ACROSS * height, RULER[1] + place % _ACROSS * width
        sheet[top : top + height, left : left + width] = tile
        for mark, x in xs.items() if top == RULER[0] else ():
            sheet[4:top, left + x] = 0
            cv2.putText(sheet, str(mark), (left + x + 3, top - 6), _FONT, 0.35, _BLACK, 1, cv2.LINE_AA)
        for mark, y in ys.items() if left == RULER[1] else ():
            sheet[top + y, 4:left] = 0
            cv2.putText(sheet, str(mark), (4, top + y + 12), _FONT, 0.35, _BLACK, 1, cv2.LINE_AA)
        for y, x in product([*ys.values()][1:], [*xs.values()][1:]) if with_grid else ():
            sheet[top + y - 1 : top + y + 2, left + x - 1 : left + x + 2] = 0
            sheet[top + y, left + x] = 255
    return sheet


def _size(frames: Frames) -> Size:
    if not (size := frames.size()):
        raise InputError("cannot be read")
    return size


def _scaled(size: Size, least: int, most: int) -> Size:
    """Even sides, as yuv420p needs. Tiny frames are enlarged, so that names can be read on them."""
    scale = min(max(*size, least), most) / max(size)
    height, width = (max(round(side * scale / 2), 1) * 2 for side in size)
    return height, width


def _shown(image: np.ndarray, tracks: Mapping[str, Track], number: int) -> np.ndarray:
    drawn = draw_tracks(image, tracks, number)
    sure = all(track.sure[number : number + 1].all() for track in tracks.values())
    _tag(drawn, f"frame {number}" + ("" if sure else " unsure"), 0, len(drawn), _WHITE if sure else _AMBER, 1)
    return drawn


def _tag(image: np.ndarray, text: str, left: int, bottom: int, colour: tuple[int, int, int], weight: int) -> None:
    """Black text on a patch of colour, moved if need be to stay in the picture."""
    (width, height), below = cv2.getTextSize(text, _FONT, 0.4 * weight, weight)
    left, bottom = max(min(left, image.shape[1] - width - 4), 0), max(bottom, height + below + 2)
    cv2.rectangle(image, (left, bottom - height - below - 2), (left + width + 3, bottom - 1), colour, cv2.FILLED)
    cv2.putText(image, text, (left + 2, bottom - below - 1), _FONT, 0.4 * weight, _BLACK, weight, cv2.LINE_AA)
