"""`python -m benchmarks.scale`: the time to open, and the peak memory of training, at 1,000 and 10,000 episodes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stairwise.data import video
from stairwise.data.lerobot.arrow import to_arrow
from stairwise.data.sources import open_dataset
from stairwise.files import write_json

LENGTH, PER_VIDEO, SIZE, FPS, CAMERA = 25, 100, (96, 96), 10, "observation.images.top"


def build(root, episodes):
    """A LeRobot v3.0 dataset whose video files are all links to one, which is quick to make and as costly to read."""
    rng, numbers = np.random.default_rng(0), np.arange(episodes)
    for folder in ("data/chunk-000", "meta/episodes/chunk-000", f"videos/{CAMERA}/chunk-000"):
        (root / folder).mkdir(parents=True)
    picture = rng.integers(255, size=(12, 12, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    video.encode((np.roll(picture, n, 1) for n in range(LENGTH * PER_VIDEO)), root / "film", FPS, SIZE)
    for file in range(episodes // PER_VIDEO):
        (root / f"videos/{CAMERA}/chunk-000/file-{file:03d}.mp4").hardlink_to(root / "film")
    joints = to_arrow(rng.normal(size=(episodes, LENGTH, 6)).cumsum(1).reshape(-1, 6).astype(np.float32))
    rows = {"action": joints, "observation.state": joints, "episode_index": numbers.repeat(LENGTH)}
    pq.write_table(pa.table(rows), root / "data/chunk-000/file-000.parquet")
    index = {
        "episode_index": numbers,
        "length": 0 * numbers + LENGTH,
        f"videos/{CAMERA}/file_index": numbers // PER_VIDEO,
    }
    index |= dict.fromkeys(("data/chunk_index", "data/file_index", f"videos/{CAMERA}/chunk_index"), 0 * numbers)
    index[f"videos/{CAMERA}/from_timestamp"] = numbers % PER_VIDEO * LENGTH / FPS
    pq.write_table(pa.table(index), root / "meta/episodes/chunk-000/file-000.parquet")
    features = {key: {"dtype": "float32", "shape": [6]} for key in ("action", "observation.state")}
    info = {
        "codebase_version": "v3.0",
        "fps": FPS,
        "features": features | {CAMERA: {"dtype": "video", "shape": [*SIZE, 3]}},
    }
    place = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    write_json(
        root / "meta/info.json",
        info | {"data_path": f"data/{place}.parquet", "video_path": f"videos/{{video_key}}/{place}.mp4"},
    )


def measure(folder, episodes):
    build(folder / "data", episodes)
    began = time.perf_counter()
    open_dataset(folder / "data")
    opened = time.perf_counter()
    command = [sys.executable, "-m", "stairwise", "train", folder / "data", "--size", "small", "--steps", "1000"]
    process = subprocess.Popen(
        [*command, "--out", folder / "out"], env=os.environ | {"STAIRWISE_CACHE": str(folder / "cache")}
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return {"open_s": opened - began, "train_s": time.perf_counter() - opened, "peak_gb": usage.ru_maxrss / 1e6}


if __name__ == "__main__":
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps({"episodes": count, **measure(Path(scratch), count)}), flush=True)
