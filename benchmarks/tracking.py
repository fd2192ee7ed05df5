"""Row `label`: frames a second from one click, against stock SAM 2.1 on every frame, and how well the boxes agree.

`python -m benchmarks.tracking` measures the boxes against the simulator's truth instead.
"""

import os
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers import HERE, run_script
from benchmarks.row import row
from stairwise.data.boxes import is_seen, object_names, overlap
from stairwise.data.keys import boxes_key
from stairwise.data.labels.folder import Prompt
from stairwise.data.sources import open_dataset
from stairwise.data.video import Video

MODEL = "facebook/sam2.1-hiera-tiny"
TIMED, FILLING = 11, 7
"""Frames on which the peer is timed. It is quicker on the first ones, while its memory fills."""

CLEAR_OF_BASE = 6


class Clip(NamedTuple):
    """Frames `start` to `stop` - 1 of a sample, and a click on the first of them, in pixels."""

    file: str
    start: int
    stop: int
    x: int
    y: int


CLIPS = {
    "cups": Clip("cups.mp4", 0, 300, 655, 420),
    "unitree": Clip(
        "lerobot-v21-unitree/videos/chunk-000/observation.images.cam_high/episode_000029.mp4", 120, 170, 280, 190
    ),
}


def label():
    if not os.environ.get("STAIRWISE_SAMPLES"):
        sys.exit("The row `label` needs STAIRWISE_SAMPLES, the folder that holds cups.mp4.")
    sam = loaded_sam()
    cups, unitree = (compare(sam, name) for name in CLIPS)
    return row("label", cups.pop("ours"), cups.pop("peer"), "frames/s", 10, **cups, unitree=unitree)


def loaded_sam():
    """Loading the weights is timed on neither side."""
    from stairwise.label.sam import Sam
    from stairwise.label.tracking import SIDE
    from stairwise.policy.devices import pick_device

    sam = Sam(MODEL, pick_device(), SIDE)
    _ = sam.image_model, sam.video_model
    return sam


def compare(sam, name):
    clip, expected = CLIPS[name], reference(name)
    stretch = stock(clip._replace(stop=clip.start + TIMED))
    if overlap(np.array(stretch["boxes"]), expected[:TIMED]).min() < 0.95:
        sys.exit(f"The cached boxes are not those that SAM gives now. Delete {cache_of(name)}.")
    seconds, length = stretch["seconds"], len(expected)
    peer = sum(seconds[:FILLING]) + (length - FILLING) * np.median(seconds[FILLING:])
    began = time.perf_counter()
    boxes = ours(sam, clip).boxes
    speed = length / (time.perf_counter() - began)
    return {"ours": speed, "peer": float(length / peer), "frames": length, **agreement(boxes, expected)}


def ours(sam, clip):
    from stairwise.label.tracking import track_objects

    frames = Video(path_of(clip)).stretch(clip.start, clip.stop)
    height, width = frames.size()
    click = Prompt(recording="", camera="", object="it", point=((clip.x + 0.5) / width, (clip.y + 0.5) / height))
    return track_objects(sam, frames, clip.stop - clip.start, [click])["it"]


def reference(name):
    """The peer's boxes. On a CPU they take most of an hour, so they are kept, and an interrupted run resumes."""
    return np.array(stock(CLIPS[name], cache_of(name))["boxes"])


def stock(clip, *cache):
    return run_script(sys.executable, "sam_every_frame.py", MODEL, path_of(clip), *clip[1:], *cache)


def path_of(clip):
    return Path(os.environ["STAIRWISE_SAMPLES"]) / clip.file


def cache_of(name):
    clip = CLIPS[name]
    parts = name, Path(clip.file).stem, *clip[1:], version("transformers")
    return HERE / "out" / "sam" / f"{'-'.join(map(str, parts))}.pt"


def agreement(boxes, expected):
    """Over the frames in which either has a box. One that only one of them has counts as 0."""
    overlaps = overlap(boxes, expected)[is_seen(boxes) | is_seen(expected)]
    return {"mean_iou": float(overlaps.mean()), "frames_under_half": int((overlaps < 0.5).sum())}


def record(task, out, episodes, seed):
    from stairwise.design import make_plan
    from stairwise.sim import collect, draw_factors

    plan = make_plan(draw_factors(task, 3, seed), "random", episodes, seed=seed)
    return collect(plan, out, seed=seed, size=(240, 320), cameras=["front"], workers=1)


def true_prompts(truth):
    """A click on each object's centroid where it is first seen, and a box round the gripper.

    The gripper starts in front of the arm's base, which is as black as it is, so its box comes a few frames later.
    """
    for name, boxes in truth.items():
        frame = CLEAR_OF_BASE if name == "gripper" else int(is_seen(boxes).argmax())
        box = boxes[frame].tolist()
        where = {"box": box[:4]} if name == "gripper" else {"point": box[4:]}
        yield Prompt(recording="", camera="", object=name, frame=frame, **where)


def with_truth(path):
    """Each episode's frames and length, and the true boxes of the objects in it."""
    dataset = open_dataset(path)
    (camera,) = dataset.cameras
    names = object_names(dataset.names[boxes_key(camera)])
    for episode in dataset.episodes:
        boxes = episode.columns()[boxes_key(camera)].reshape(episode.length, len(names), -1).swapaxes(0, 1)
        truth = {name: own for name, own in zip(names, boxes, strict=True) if is_seen(own).any()}
        yield episode.videos[camera], episode.length, truth


def simulated(episodes=6, seed=100):
    from stairwise.label.tracking import track_objects

    sam = loaded_sam()
    for task in ("pick-place", "press"):
        pairs = {}
        with tempfile.TemporaryDirectory() as folder:
            for frames, length, truth in with_truth(record(task, Path(folder) / "data", episodes, seed)):
                for name, track in track_objects(sam, frames, length, list(true_prompts(truth))).items():
                    pairs.setdefault(name.split()[-1], []).append((track.boxes, truth[name]))
        for kind, own in pairs.items():
            boxes, expected = np.concatenate(own, 1)
            print(task, kind, f"{len(boxes)} frames", agreement(boxes, expected), flush=True)


if __name__ == "__main__":
    simulated(*map(int, sys.argv[1:]))
