"""Train on Diffusion Policy's Push-T demonstrations, and test in gym-pusht.

    pip install '.[sim,formats,pusht]'
    python examples/pusht.py pusht.zarr --out out/pusht
    python examples/pusht.py pusht.zarr --out out/pusht-pixels --minutes 45 --pixels

It shows how to derive a policy's inputs from a dataset without rewriting it, and how to evaluate in
someone else's environment.
"""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from stairwise.analysis import save_results, summarise
from stairwise.data.sources import open_dataset
from stairwise.errors import require_extra
from stairwise.evaluate.gym import GymTask, evaluate_in_gym
from stairwise.jobs import is_finished
from stairwise.train import TrainOptions, train

# The corners of the T's two rectangles in its own frame, in the order in which gym-pusht reports them.
CORNERS = np.array([[-60, 0], [60, 0], [60, 30], [-60, 30], [-15, 30], [15, 30], [15, 120], [-15, 120]])

MINUTES = 3
ENV = "gym_pusht:gym_pusht/PushT-v0"
KEYPOINTS = GymTask(
    ENV,
    {"obs_type": "environment_state_agent_pos"},
    {"observation.state": "agent_pos", "observation.environment_state": "environment_state"},
)
PIXELS = GymTask(
    ENV, {"obs_type": "pixels_agent_pos"}, {"observation.state": "agent_pos", "observation.images.img": "pixels"}
)


def columns(episode):
    """The store's `state` is the pusher's position, which is the robot's own, then the block's position and angle."""
    stored = episode.columns()
    pusher, block, angle = np.split(stored["observation.state"], [2, 4], axis=1)
    corners = (CORNERS @ [1, 1j]) * np.exp(1j * angle) + (block @ [1, 1j])[:, None]
    keypoints = np.stack([corners.real, corners.imag], -1).reshape(len(block), -1).astype(np.float32)
    return {"action": stored["action"], "observation.state": pusher, "observation.environment_state": keypoints}


def run(store, out, minutes, pixels=False, episodes=200, seed=0):
    require_extra("pusht", "Push-T", "gym_pusht")
    dataset = open_dataset(store)
    dataset = replace(dataset, fps=10, episodes=[replace(e, columns=partial(columns, e)) for e in dataset.episodes])
    chunks = {"horizon": 16, "execute": 8}
    options = TrainOptions("diffusion", "small", minutes=minutes, cameras=None if pixels else (), seed=seed, **chunks)
    if not is_finished(out / "checkpoint"):
        train(dataset, out / "checkpoint", options)
    results = evaluate_in_gym(out / "checkpoint", PIXELS if pixels else KEYPOINTS, episodes, seed=seed, name="pusht")
    save_results(results, out / "trials.csv")
    return summarise(results).as_json()["policies"]["pusht"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", type=Path, help="pusht.zarr, from the Diffusion Policy project")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=MINUTES)
    parser.add_argument("--pixels", action="store_true", help="learn from images, not keypoints")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    print(json.dumps(run(**vars(parser.parse_args()))))
