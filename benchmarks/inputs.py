"""Made-up inputs of any size, for timing commands."""

import csv
import random

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stairwise.data import video
from stairwise.data.lerobot.arrow import to_arrow
from stairwise.design import Factor, FactorSpace
from stairwise.files import write_json

CAMERA = "observation.images.top"


def panning(count, size):
    """Frames that slide over blotches with some grain, and so take about as many bytes as a real camera's."""
    rng = np.random.default_rng(0)
    picture = cv2.resize(rng.integers(20, 235, (12, 16, 3), np.uint8), size[::-1], interpolation=cv2.INTER_LINEAR)
    grain = rng.integers(8, size=(7, *size, 3), dtype=np.uint8)
    return (np.roll(picture, n, 1) + grain[n % 7] for n in range(count))


def recordings(root, episodes, length, size, per_video, fps=30):
    """A LeRobot v3.0 dataset whose video files are all links to one, which is quick to make and as costly to read."""
    rng, numbers = np.random.default_rng(0), np.arange(episodes)
    for folder in ("data/chunk-000", "meta/episodes/chunk-000", f"videos/{CAMERA}/chunk-000"):
        (root / folder).mkdir(parents=True)
    video.encode(panning(length * per_video, size), root / "film", fps, size)
    for file in range(episodes // per_video):
        (root / f"videos/{CAMERA}/chunk-000/file-{file:03d}.mp4").hardlink_to(root / "film")
    joints = to_arrow(rng.normal(size=(episodes, length, 6)).cumsum(1).reshape(-1, 6).astype(np.float32))
    rows = {"action": joints, "observation.state": joints, "episode_index": numbers.repeat(length)}
    pq.write_table(pa.table(rows), root / "data/chunk-000/file-000.parquet")
    index = {
        "episode_index": numbers,
        "length": 0 * numbers + length,
        f"videos/{CAMERA}/file_index": numbers // per_video,
    }
    index |= dict.fromkeys(("data/chunk_index", "data/file_index", f"videos/{CAMERA}/chunk_index"), 0 * numbers)
    index[f"videos/{CAMERA}/from_timestamp"] = numbers % per_video * length / fps
    pq.write_table(pa.table(index), root / "meta/episodes/chunk-000/file-000.parquet")
    features = {key: {"dtype": "float32", "shape": [6]} for key in ("action", "observation.state")}
    info = {
        "codebase_version": "v3.0",
        "fps": fps,
        "features": features | {CAMERA: {"dtype": "video", "shape": [*size, 3]}},
    }
    place = "chunk-{chunk_index:03d}/file-{file_index:03d}"
    write_json(
        root / "meta/info.json",
        info | {"data_path": f"data/{place}.parquet", "video_path": f"videos/{{video_key}}/{place}.mp4"},
    )


def space_of(factors, values):
    return FactorSpace("", tuple(Factor(f"f{n}", tuple(f"v{m}" for m in range(values))) for n in range(factors)))


def trials(path, space, count):
    """Two policies in the same random setups. Both are weak on one value."""
    rng = random.Random(0)
    rows = [
        [policy, start, int(rng.random() < rate * (0.3 if setup["f0"] == "v1" else 1)), *setup.values()]
        for start, setup in enumerate(space.sample(count // 2, 0))
        for policy, rate in (("a", 0.85), ("b", 0.7))
    ]
    _write(path, ["policy", "start", "success", *space.names], rows)


def scores(path, count):
    rng, objects = random.Random(0), (2 ** (n % 5) for n in range(count))
    _write(path, ["objects", "score"], ([x, 1 - 0.8 * x**-0.7 * rng.uniform(0.8, 1.2)] for x in objects))


def _write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
