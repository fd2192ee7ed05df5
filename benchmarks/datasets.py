"""Rows `write`, `load` and `load-cold`, on 640×480 video, against LeRobot."""

import atexit
import os
import shutil
import sys
import tempfile
from ctypes.util import find_library
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.peers import python_of, run_script
from benchmarks.row import row
from stairwise.data.checks import usable
from stairwise.sim import Expert, TabletopEnv

EPISODES, LENGTH, SIZE = 8, 300, (480, 640)


@cache
def _scratch():
    folder = Path(tempfile.mkdtemp(prefix="stairwise-bench-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@cache
def _frames():
    """One episode of raw frames in a file, and where they are from: a real robot if the samples are at hand."""
    sample = Path(os.environ.get("STAIRWISE_SAMPLES") or "missing") / "lerobot-v21-unitree"
    if sample.exists():
        (video,) = usable(sample, skip_broken=True).episodes[0].videos.values()
        frames, source = list(video.read(0, LENGTH)), "real"
    else:
        env, frames, source = TabletopEnv("pick-place", SIZE, ["front"]), [], "simulated"
        env.reset(seed=0)
        while len(frames) < LENGTH:
            frames.append(env.step(Expert(env).action() * [0.1, 0.1, 0.1, 1])[0]["observation.images.front"])
    np.save(_scratch() / "frames.npy", frames)
    return _scratch() / "frames.npy", source


@cache
def _written(way):
    """A dataset written in one way: its folder, and its frames a second, megabytes and PSNR."""
    root = _scratch() / way
    python, script = (sys.executable, "stairwise") if way == "ours" else (python_of("lerobot"), "lerobot")
    seconds = run_script(python, f"{script}_write.py", _frames()[0], root, EPISODES, way)
    (video,) = usable(root, skip_broken=False).episodes[-1].videos.values()
    pairs = zip(video.read(0, LENGTH), np.load(_frames()[0], mmap_mode="r"), strict=True)
    return root, {
        "frames_a_second": EPISODES * LENGTH / seconds,
        "megabytes": sum(file.stat().st_size for file in root.rglob("*.mp4")) / 1e6,
        "psnr": float(np.mean([cv2.PSNR(decoded, raw) for decoded, raw in pairs])),
    }


def write():
    ways = {way: _written(way)[1] for way in ("ours", "default", "streaming", "h264", "h264-streaming")}
    rates = {way: figures["frames_a_second"] for way, figures in ways.items()}
    same_codec = rates["ours"] / max(rates["h264"], rates["h264-streaming"])
    return row(
        "write", rates["ours"], rates["default"], "frames/s", 4, same_codec=same_codec, ways=ways, video=_frames()[1]
    )


@cache
def _ours(history, pixels):
    """Samples a second in the first epoch and in a later one."""
    cache = str(_scratch() / f"cache-{history}-{pixels}")
    return run_script(
        sys.executable, "stairwise_load.py", _written("default")[0], history, pixels, STAIRWISE_CACHE=cache
    )


@cache
def _peer(history):
    """The same for LeRobot, with and without workers. Its faster decoder needs FFmpeg's shared libraries."""
    backend = "torchcodec" if find_library("avutil") else "pyav"
    if backend == "pyav":
        print("FFmpeg is not installed, so LeRobot is timed on its slower decoder.", file=sys.stderr)
    arguments = (python_of("lerobot"), "lerobot_load.py", _written("default")[0], history, backend)
    return {f"{backend}, {workers} workers": run_script(*arguments, workers) for workers in (0, os.cpu_count())}


def _load_row(name, epoch, target):
    """Two frames a sample, as LeRobot's diffusion policy takes, at the size that `train` picks on a CPU."""
    best = {history: max(rates[epoch] for rates in _peer(history).values()) for history in (1, 2)}
    others = {"one frame": _ours(1, 96)[epoch] / best[1], "224 pixels": _ours(2, 224)[epoch] / best[2]}
    details = {"peer_by_setting": {setting: rates[epoch] for setting, rates in _peer(2).items()}, "video": _frames()[1]}
    return row(name, _ours(2, 96)[epoch], best[2], "samples/s", target, other_ratios=others, **details)


def load():
    return _load_row("load", "warm", 20)


def load_cold():
    return _load_row("load-cold", "cold", 4)
