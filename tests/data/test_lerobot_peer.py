"""LeRobot itself reads and edits what we write, and we read what it leaves after a crash."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from stairwise.data.checks import inspect, usable
from stairwise.data.convert import convert
from stairwise.data.tagging import tag
from stairwise.errors import InputError
from tests.helpers import CAMERA, number_of, write_dataset


def run_lerobot(python, script, *arguments, status=0):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": os.environ["STAIRWISE_CACHE"]}
    command = [python, Path(__file__).with_name(script), *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr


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


def test_setups_and_boxes_stay_with_their_episodes_through_lerobots_editor(lerobot, collected, plan, tmp_path):
    tagged = write_dataset(tmp_path / "tagged", 4)
    (tmp_path / "tags.csv").write_text("episode,table\n0-1,wood\n2,tile\n3,cloth")
    tag(tagged, table=tmp_path / "tags.csv")
    copy = shutil.copytree(collected, tmp_path / "collected")
    run_lerobot(lerobot, "delete_with_lerobot.py", tagged, copy)

    before, after = inspect(collected).dataset.episodes, inspect(copy).dataset.episodes
    assert [episode.setup for episode in after] == [s for n, s in enumerate(plan.episode_setups()) if n not in (0, 2)]
    np.testing.assert_array_equal(after[1].columns()["boxes.side"], before[3].columns()["boxes.side"])

    assert f"--from {tagged}_old" in inspect(tagged).problems[0].message
    tag(tagged, copy_from=f"{tagged}_old")
    assert [episode.setup["table"] for episode in inspect(tagged).dataset.episodes] == ["wood", "cloth"]


def test_a_recording_that_was_killed_is_rescued(lerobot, tmp_path):
    run_lerobot(lerobot, "crash_lerobot.py", tmp_path / "crashed", status=-9)
    with pytest.raises(InputError, match="never closed"):
        convert([tmp_path / "crashed"], tmp_path / "rescued")
    rescued = inspect(convert([tmp_path / "crashed"], tmp_path / "rescued", skip_broken=True))
    assert rescued.problems == () and [episode.length for episode in rescued.dataset.episodes] == [9, 10, 11]
    for index, episode in enumerate(rescued.dataset.episodes):
        expected, columns = list(range(1000 * index, 1000 * index + episode.length)), episode.columns()
        assert columns["action"][:, 0].tolist() == expected and columns["task"][0] == f"task {index}"
        assert columns["next.done"][:, 0].tolist() == [False] * (episode.length - 1) + [True]
        for camera in (CAMERA, "observation.images.still"):
            assert [number_of(frame) for frame in episode.videos[camera].read(0, episode.length)] == expected
