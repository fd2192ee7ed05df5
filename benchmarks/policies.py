"""Rows `infer`, `latency`, `train`, `train-pixels`, `closed-loop` and `pusht`."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import python_of, run_script
from benchmarks.row import figure, row
from examples import pusht as example
from stairwise.design import make_plan, save_factors
from stairwise.evaluate.simulated import evaluate
from stairwise.parallel import in_processes
from stairwise.policy.checkpoint import load_policy
from stairwise.sim import TabletopEnv, collect, draw_factors
from stairwise.train import TrainOptions, train
from stairwise.train.presets import PRESETS

SUCCESS, EPISODES = 0.9, 50
PUBLISHED_PUSHT = 0.955


def infer():
    """Diffusion Policy at its usual size: ResNet-18, U-Net (256, 512, 1024), two 96×96 frames, 16 DDIM steps."""
    ours, peer = run_script(sys.executable, "stairwise_infer.py"), run_script(python_of("lerobot"), "lerobot_infer.py")
    weights = {"ours": ours["weights"], "peer": peer["weights"]}
    return row("infer", ours["ms"], peer["ms"], "ms a chunk", 2, lower_is_better=True, weights=weights)


def latency():
    """Through `act`, with two 84×84 cameras and any detector. The row is that of the slowest preset."""
    with tempfile.TemporaryDirectory() as folder:
        dataset = collect(make_plan(draw_factors("press", 2), "stair", 48), Path(folder, "data"))
        observation, info = TabletopEnv("press").reset(seed=0)
        observation |= {key: info[key] for key in ("task", "target")}
        observation |= {f"goal.{camera}": observation[f"observation.images.{camera}"] for camera in ("front", "side")}
        variants = {name: {"policy": name} for name in PRESETS}
        variants["frozen resnet18"] = {"policy": "diffusion", "encoder": "resnet18.a1_in1k", "frozen": True}
        times = {}
        for name, variant in variants.items():
            train(dataset, Path(folder, name), TrainOptions(size="small", steps=2, device="cpu", **variant))
            policy, calls = load_policy(Path(folder, name), device="cpu"), []
            for _ in range(30):
                began = time.perf_counter()
                policy.act(observation)
                calls.append(1000 * (time.perf_counter() - began))
            times[name] = statistics.median(calls)
    slowest = max(times[name] for name in PRESETS)
    return figure("latency", slowest, "ms a chunk", 30, lower_is_better=True, presets=times)


def train_to_success(title="train", preset="objects", steps=500):
    """Seconds to the success that `steps` of ours reach, or to 90% if that is less.

    The task is pick-place with the object in six regions. At test, both sides see only pixels and state. `objects`,
    which `train` picks for this dataset, also learns from its boxes; `bc` and the peers do not.
    """
    with tempfile.TemporaryDirectory() as name:
        folder, space = Path(name), draw_factors("pick-place", 6, seed=21, names=["object_position"])
        save_factors(space, folder / "factors.yaml")
        dataset = collect(make_plan(space, "stair", 120), folder / "data", seed=21)
        os.environ["STAIRWISE_CACHE"] = str(folder / "cache")
        began = time.perf_counter()
        train(dataset, folder / "ours", TrainOptions(preset, "small", steps=steps, seed=1, device="cpu"))
        seconds = time.perf_counter() - began
        success = statistics.fmean(trial.success for trial in evaluate(folder / "ours", space, EPISODES).trials)
        print(f"Ours: {success:.0%} after {seconds:.0f} s", file=sys.stderr)
        del os.environ["STAIRWISE_CACHE"]
        limits = (5 * seconds, min(success, SUCCESS), EPISODES)
        peers = {
            kind: run_script(python_of("lerobot-sim"), "lerobot_train.py", folder, kind, *limits)
            for kind in ("act", "diffusion")
        }
    best = min(peers.values(), key=lambda peer: (not peer["reached"], peer["seconds"], -peer["success"]))
    details = {"lower_bound": not best["reached"], "success": success, "steps": steps, "peers": peers}
    return row(title, seconds, best["seconds"], "s", 5, lower_is_better=True, **details)


def closed_loop():
    """Success of two small presets on 100 random combinations, from Stair data on five factors of six values."""
    cases = {
        "bbox-dp": ("press", {}),
        "objects": ("pick-place", {"cameras": ("front", "wrist"), "control": "joints"}),
    }
    success = dict(zip(cases, in_processes(_closed_loop, cases.items()), strict=True))
    return figure("closed-loop", min(success.values()), "success", 0.9, **success)


def _closed_loop(case, seed=1):
    policy, (task, rig) = case
    with tempfile.TemporaryDirectory() as folder:
        space = draw_factors(task, 6, seed)
        dataset = collect(make_plan(space, "stair", 312), Path(folder, "data"), seed=seed, workers=1, **rig)
        train(dataset, Path(folder, "out"), TrainOptions(policy, "small", seed=seed, device="cpu"))
        return statistics.fmean(t.success for t in evaluate(Path(folder, "out"), space, seed=seed, workers=1).trials)


def pusht():
    """Mean best reward from keypoints on 200 starts, beside that of LeRobot's published pixel policy."""
    store = Path(os.environ.get("STAIRWISE_SAMPLES") or ".") / "pusht.zarr"
    with tempfile.TemporaryDirectory() as folder:
        result = example.run(store, Path(folder), example.MINUTES)
    score, details = result["mean_best_reward"], {"successes": result["successes"], "minutes": example.MINUTES}
    return figure("pusht", score, "reward", 0.9, peer=PUBLISHED_PUSHT, **details)
