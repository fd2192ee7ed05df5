"""Rough seconds for each kind of job, on one AVX2 core. A running study rescales them by what its jobs really take."""

from collections.abc import Mapping
from typing import Any

_START = 2.0
_FRAMES = 25
"""Of a demonstration. A trial lasts nearly twice as long."""

_PHYSICS = 0.001
_DRAWING = 0.0014
_SMALL_NETWORK, _RESNET = 0.06e-6, 0.8e-6
"""One forward pass, for each pixel. Training on an image costs three."""

_DETECTOR = 1.5
"""In small networks."""

_HEAD, _DENOISER = 0.01, 0.04
_ACCELERATED = 0.1
"""A full-size step on a GPU. This one is a guess, and has not been measured."""


def recording_seconds(demos: int, stride: int, cameras: int, size: int) -> float:
    return _START + demos * _FRAMES * (_PHYSICS + cameras * _drawing(size) / stride)


def training_seconds(options: Mapping[str, Any], demos: int, cameras: int, size: int, own_detector: bool) -> float:
    if options.get("minutes"):
        return _START + 60 * options["minutes"]
    if options.get("size") == "full":
        return _START + options.get("steps", 50_000) * _ACCELERATED
    policy, steps, view = options["policy"], options.get("steps", 3000), cameras * options.get("pixels", size) ** 2
    # A marked policy encodes two pictures, each a quarter of the size.
    encoded = 0 if policy == "objects" or _is_frozen(options) else 0.5 if policy in ("bbox-dp", "keypoint-dp") else 1
    head = _DENOISER if policy.endswith(("-dp", "diffusion")) else _HEAD
    seconds = steps * (head + 3 * options.get("batch", 32) * encoded * view * _SMALL_NETWORK)
    if own_detector and policy in ("objects", "bbox-dp", "keypoint-dp", "transmask"):
        images = 3 * 16 * options.get("detector_steps", steps) + demos * _FRAMES
        seconds += images * view * _SMALL_NETWORK * _DETECTOR
    return _START + seconds + _is_frozen(options) * demos * _FRAMES * view * _RESNET


def trying_seconds(options: Mapping[str, Any], episodes: int, cameras: int, size: int) -> float:
    network = (_RESNET / 2 if _is_frozen(options) else _SMALL_NETWORK) * size**2
    return _START + episodes * 1.8 * _FRAMES * (_PHYSICS + cameras * (_drawing(size) / 3 + network))


def _drawing(size: int) -> float:
    return _DRAWING * (0.7 + 0.3 * (size / 84) ** 2)


def _is_frozen(options: Mapping[str, Any]) -> bool:
    return bool(options.get("frozen")) or options["policy"] == "transmask"
