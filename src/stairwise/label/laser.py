"""Finding a laser pointer's dot in photos and videos, and tuning the search to one rig."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from stairwise.data.frames import read_image
from stairwise.data.video import Video
from stairwise.data.video_files import SUFFIXES
from stairwise.errors import InputError, choose
from stairwise.label.spots import bright_spots, odds, pyramid, rays
from stairwise.stored import Record, read_json

Colour = Literal["red", "green"]
Share = Annotated[float, Field(ge=0, le=1)]

_COLOURS: dict[str, Colour] = {"red": "red", "green": "green"}
_PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
_FIRST_SECONDS, _LOOKS = 1.0, 5
_FAINTEST = 0.2
_CHANCE = 0.5
_LONGEST = 16_384
_NEAR = 0.01
"""The share of the image's width and height within which two finds are one."""


class Rig(Record):
    """What is known of a laser and its scene. `tune` makes one.

    Attributes:
        threshold: the least score, from 0 to 1, that counts as a dot.
        ignore: fixed lights that look like one, in fractions of the image.
    """

    version: Literal[1] = 1
    colours: tuple[Colour, ...] = Field(default=("red", "green"), min_length=1)
    threshold: float = Field(default=0.5, gt=0, le=1)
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
    if looks > 1 and len(found) == 1 and best < (1 + rig.threshold) / 2:
        return None
    return next((dot for dot in found if dot.score >= best - 0.05), None)


def load_rig(path: Path | None, colour: str | None) -> Rig:
    """The settings in a file, or else the defaults, for one colour alone if it is given."""
    rig = read_json(Rig, path, limit_mb=1) if path else Rig()
    return rig if colour is None else rig.model_copy(update={"colours": (choose(_COLOURS, colour, "laser colour"),)})


def tune(lit: Sequence[Path], unlit: Sequence[Path], rig: Rig) -> Rig:
    """Settings for one rig, from photos or videos of it, or folders of them, with the laser on and with it off."""
    rig = Rig(colours=rig.colours, threshold=_FAINTEST)
    off = [[(dot, image.shape) for dot in _dots(image, rig)] for path in _files(unlit) for _, image in _looks(path)]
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
    threshold = min((faintest.score + clutter) / 2, max(Rig().threshold, clutter + 0.05))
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
        if (side := max((image := read_image(path)).shape)) > _LONGEST:
            raise InputError(f"{path}: is {side:,} pixels long, and the limit is {_LONGEST:,}. Shrink it.")
        yield 0, image
        return
    video = Video(path)
    try:
        yield from video.pick(first_frames(video.count(), video.rate()))
    except InputError as error:
        raise InputError(f"{path}: {error}. Check that it plays.") from None


def _dots(image: np.ndarray, rig: Rig) -> list[Dot]:
    """The spots of every colour and size that pass the rig's threshold, best first."""
    dots, colours = [], list(_COLOURS.values())
    for scale, level in pyramid(image):
        spots = bright_spots(level)
        # The more spots there are, the likelier it is that one looks like a dot by chance.
        both = odds(rays(level, spots)) - _CHANCE * np.log(1 + len(spots) / 100)
        # Softened, so that clear dots still differ in score.
        scores = 0.5 + 0.5 * np.tanh(both.max(1) / 8)
        for n in np.flatnonzero(scores >= rig.threshold):
            if (colour := colours[both[n].argmax()]) in rig.colours:
                x, y = _centre(image, (spots[n] + 0.5) * scale - 0.5, scale, colour)
                dots.append(Dot(x, y, 3.5 * scale, colour, round(float(scores[n]), 4)))
    return sorted((dot for dot in dots if not _ignored(dot, image.shape, rig)), key=lambda dot: -dot.score)


def _centre(image: np.ndarray, near: np.ndarray, scale: int, colour: Colour) -> tuple[float, float]:
    """The middle of the brightest part, at full resolution."""
    side = 4 * scale + 1
    patch = cv2.getRectSubPix(image, (side, side), (float(near[0]), float(near[1]))).astype(np.float32)
    light = patch.mean(-1) + patch[..., int(colour == "green")]
    weights = (light - (light.max() + light.min()) / 2).clip(0) + 1e-6
    x, y = (near[axis] + np.average(np.arange(side) - side // 2, weights=weights.sum(axis)) for axis in (0, 1))
    return round(float(x), 1), round(float(y), 1)
