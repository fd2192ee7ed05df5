"""LeRobot itself reads what we write."""

import os
import subprocess
from pathlib import Path

import numpy as np

from stairwise.data.checks import usable


def run_lerobot(python, script, *arguments):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": os.environ["STAIRWISE_CACHE"]}
    command = [python, Path(__file__).with_name(script), *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def assert_same_reading(root):
    theirs, ours = np.load(f"{root}.npz"), usable(root, skip_broken=False)
    columns = [episode.columns() for episode in ours.episodes]
    actions = np.concatenate([own["action"] for own in columns])
    np.testing.assert_array_equal(theirs["action"], actions)
    np.testing.assert_allclose(theirs["mean"], actions.mean(0, np.float64), atol=1e-6)
    assert list(theirs["task"]) == list(np.concatenate([own["task"] for own in columns])[theirs["rows"]])
    places = [(episode, step) for episode in ours.episodes for step in range(episode.length)]
    for camera in ours.cameras:
        frames = [next(e.videos[camera].read(t, t + 1)) for e, t in map(places.__getitem__, theirs["rows"])]
        np.testing.assert_array_equal((theirs[camera] * 255).round().transpose(0, 2, 3, 1), frames)


def test_a_collected_dataset(lerobot, collected):
    run_lerobot(lerobot, "read_with_lerobot.py", collected)
    assert_same_reading(collected)
