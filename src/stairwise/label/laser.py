"""Finding a laser pointer's dot.

A dot is added light. Its core is brighter than its surroundings and burns towards white, and its rim has more of
the laser's colour than they do, on every side. Red paint fails the first test, and a glint fails the second.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from stairwise.data.frames import read_image, resize
from stairwise.data.video import Video
from stairwise.data.video_files import SUFFIXES
from stairwise.errors import InputError, choose
from stairwise.stored import Record, read_json

Colour = Literal["red", "green"]
Share = Annotated[float, Field(ge=0, le=1)]

_COLOURS: dict[str, Colour] = {"red": "red", "green": "green"}
_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
_FIRST_SECONDS, _LOOKS = 1.0, 5
_FAINTEST = 0.02
_CANDIDATES = 1500
_LONGEST = 16_384
_RADII = np.array([0, 0.7, 1.4, 2.1, 2.8, 3.5, 6, 7.5], np.float32)
_CORE, _RIM, _AROUND = slice(0, 2), slice(0, 6), slice(6, 8)
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False, dtype=np.float32)
_NEAR = 0.01
"""The share of the image's width and height within which two finds are one."""


class Rig(Record):
    """What is known of a laser and its scene. `tune` makes one.

    Attributes:
        threshold: the least score, from 0 to 1, that counts as a dot.
        ignore: fixed lights that look like one, in fractions of the image.
    """

    version: Literal[1] = 1
    colours: tuple[Colour, ...] = Field(("red", "green"), min_length=1)
    threshold: float = Field(0.3, gt=0, le=1)
    ignore: tuple[tuple[Share, Share], ...] = ()


@dataclass(frozen=True)
class Dot:
    """In pixels, with the top left pixel's centre at (0, 0)."""

    x: float
    y: float
    radius: float
    colour: Colour
    score: float
    frame: int = 0


def find_laser(source: str | Path | np.ndarray, rig: Rig | None = None) -> Dot | None:
    """The dot in an RGB image, a photo or the first second of a video, or None if there is none."""
    return dot_in([(0, source)] if isinstance(source, np.ndarray) else _looks(Path(source)), rig or Rig())


def first_frames(count: int, fps: float | None) -> list[int]:
    """The frames of a video to look for the dot in."""
    return np.unique(np.linspace(0, min(count - 1, _FIRST_SECONDS * (fps or 30)), _LOOKS).astype(int)).tolist()


def dot_in(frames: Iterable[tuple[int, np.ndarray]], rig: Rig) -> Dot | None:
    """The first of the clearest dots in some numbered frames. A glint comes and goes, so a faint one must recur."""
    found, looks = [], 0
    for number, image in frames:
        looks += 1
        found += [replace(dot, frame=number) for dot in _dots(image, rig)[:1]]
    best = max((dot.score for dot in found), default=0)
    if looks > 1 and len(found) == 1 and best < 2 * rig.threshold:
        return None
    return next((dot for dot in found if dot.score >= 0.8 * best), None)


def load_rig(path: Path | None, colour: str | None) -> Rig:
    """The settings in a file, or else the defaults, for one colour alone if it is given."""
    rig = read_json(Rig, path, limit_mb=1) if path else Rig()
    return rig if colour is None else rig.model_copy(update={"colours": (choose(_COLOURS, colour, "laser colour"),)})


def tune(lit: Sequence[Path], unlit: Sequence[Path], rig: Rig) -> Rig:
    """Settings for one rig, from photos or videos of it, or folders of them, with the laser on and with it off."""
    rig = Rig(colours=rig.colours, threshold=_FAINTEST)
    off = [
        [(dot, image.shape) for dot in _dots(image, rig)] for path in _files(unlit) for _, image in _looks(path)
    ]
    rig = rig.model_copy(update={"ignore": _fixed_lights(off)})
    dots = {}
    for path in _files(lit):
        if (dot := dot_in(_looks(path), rig)) is None:
            raise InputError(f"{path}: shows no dot, however faint. Dim the room, or aim at a paler surface.")
        dots[path] = dot
    colours = tuple(sorted({dot.colour for dot in dots.values()}))
    spots = (dot for look in off for dot, shape in look if dot.colour in colours and not _ignored(dot, shape, rig))
    clutter = max((dot.score for dot in spots), default=0.0)
    path, faintest = min(dots.items(), key=lambda item: item[1].score)
    if clutter >= faintest.score:
        raise InputError(
            f"{path}: its dot is no clearer than other spots are with the laser off. Dim the room, or use --point."
        )
    # Halfway, but clear dots are no reason to refuse the fainter ones that the defaults would take.
    threshold = min((faintest.score + clutter) / 2, max(Rig().threshold, 1.25 * clutter))
    return Rig(colours=colours, threshold=round(threshold, 4), ignore=rig.ignore)


def _fixed_lights(looks: list[list[tuple[Dot, tuple[int, ...]]]]) -> tuple[tuple[float, float], ...]:
    """Where at least half of the looks have a spot. A camera that moves has no such places."""
    places = [np.array([(dot.x / w, dot.y / h) for dot, (h, w, _) in look]).reshape(-1, 2) for look in looks]
    lights: list[tuple[float, float]] = []
    for place in np.concatenate(places):
        seen = sum(bool((np.abs(others - place).max(1) < _NEAR).any()) for others in places)
        if 2 * seen >= len(looks) and all(np.abs(place - light).max() >= _NEAR for light in lights):
            lights.append((round(float(place[0]), 4), round(float(place[1]), 4)))
    return tuple(lights)


def _ignored(dot: Dot, shape: tuple[int, ...], rig: Rig) -> bool:
    return any(max(abs(dot.x / shape[1] - x), abs(dot.y / shape[0] - y)) < _NEAR for x, y in rig.ignore)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := [f for f in path.iterdir() if f.suffix.lower() in _PICTURES + SUFFIXES and f.name[0] != "."]:
            yield from sorted(found)
        else:
            raise InputError(f"{path}: holds no photos or videos. Give JPEG, PNG, MP4 or MOV files.")


def _looks(path: Path) -> Iterator[tuple[int, np.ndarray]]:
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        yield 0, read_image(path)
        return
    video = Video(path)
    try:
        yield from video.pick(first_frames(video.count(), video.rate()))
    except InputError as error:
        raise InputError(f"{path}: {error}. Check that it plays.") from None


def _dots(image: np.ndarray, rig: Rig) -> list[Dot]:
    """The spots of every colour and size that pass the rig's threshold, best first."""
    if max(image.shape[:2]) > _LONGEST:
        raise InputError(f"A picture may be {_LONGEST:,} pixels a side, not {max(image.shape[:2]):,}. Shrink it.")
    dots = []
    for scale, level in _pyramid(image):
        for colour in rig.colours:
            spots = _bright_spots(level, colour)
            scores = _scores(level, spots, colour)
            for n in np.flatnonzero(scores >= rig.threshold):
                x, y = _centre(image, (spots[n] + 0.5) * scale - 0.5, scale, colour)
                dots.append(Dot(x, y, 3.5 * scale, colour, round(float(scores[n]), 4)))
    return sorted((dot for dot in dots if not _ignored(dot, image.shape, rig)), key=lambda dot: -dot.score)


def _pyramid(image: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The image at full size, half size and so on, down to where a dot would be 4% of its longer side."""
    scale, largest = 1, max(2, max(image.shape[:2]) / 160)
    yield scale, image
    while (scale := 2 * scale) <= largest and min(image.shape[:2]) >= 32:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = resize(image[: 2 * height, : 2 * width], (height, width))
        yield scale, image


def _bright_spots(image: np.ndarray, colour: Colour) -> np.ndarray:
    """(spots, 2): local peaks of the laser's channel."""
    own = cv2.extractChannel(image, int(colour == "green"))
    # The other channels find the middle of a core in which the laser's own is saturated.
    light = cv2.addWeighted(own, 0.7, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 0.3, 0)
    rise = cv2.subtract(cv2.GaussianBlur(light, (3, 3), 0), cv2.blur(light, (11, 11)))
    peaks = np.flatnonzero((rise >= np.maximum(cv2.dilate(rise, np.ones((5, 5), np.uint8)), 4)) & (own >= 170))
    peaks = peaks[np.argsort(-rise.ravel()[peaks].astype(int), kind="stable")[:_CANDIDATES]]
    return np.stack(np.unravel_index(peaks, rise.shape)[::-1], 1).astype(np.float32)


def _tint(pixels: np.ndarray, colour: Colour) -> np.ndarray:
    """How much of the laser's colour is in RGB pixels. Orange, yellow and cyan have none."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    if colour == "red":
        return red - green - np.maximum(green - blue, 0) - np.maximum(blue - red, 0)
    return green - np.maximum(red, blue) - np.abs(red - blue) / 2


def _scores(image: np.ndarray, spots: np.ndarray, colour: Colour) -> np.ndarray:
    if not len(spots):
        return np.zeros(0)
    x, y = (spots[:, [axis]] + np.outer(_RADII, wave(_ANGLES)).ravel() for axis, wave in enumerate((np.cos, np.sin)))
    pixels = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    pixels = pixels.reshape(len(spots), len(_RADII), len(_ANGLES), 3)
    own, grey, tint = pixels[..., int(colour == "green")], pixels.mean(-1), _tint(pixels, colour)
    peak, glow = own[:, _CORE].max((1, 2)), grey[:, _CORE].max((1, 2))
    rise = glow - np.quantile(grey[:, _AROUND].mean(1), 0.8, axis=1)
    rim = np.quantile(tint[:, _RIM].max(1) - tint[:, _AROUND].max(1).clip(0), 0.3, axis=1)
    # A coloured surface gives every glint on it a coloured rim.
    rim -= np.quantile(tint[:, _AROUND].max(1).clip(0), 0.8, axis=1) / 4
    gates = _ramp(peak, 205, 245) * _ramp(glow, 130, 190) * _ramp(rise, 0, 35) * _ramp(rim, 3, 14)
    return gates * (0.7 + 0.3 * _ramp(rim, 14, 120))


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return ((values - low) / (high - low)).clip(0, 1)


def _centre(image: np.ndarray, near: np.ndarray, scale: int, colour: Colour) -> tuple[float, float]:
    """The middle of the brightest part, at full resolution."""
    side = 4 * scale + 1
    patch = cv2.getRectSubPix(image, (side, side), (float(near[0]), float(near[1]))).astype(np.float32)
    light = patch.mean(-1) + patch[..., int(colour == "green")]
    weights = (light - (light.max() + light.min()) / 2).clip(0) + 1e-6
    x, y = (near[axis] + np.average(np.arange(side) - side // 2, weights=weights.sum(axis)) for axis in (0, 1))
    return round(float(x), 1), round(float(y), 1)
