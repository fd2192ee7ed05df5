"""Other people's datasets give their known values."""

from dataclasses import replace

import pytest

from stairwise.data.checks import inspect
from stairwise.data.convert import convert
from stairwise.data.sources import open_dataset
from stairwise.errors import InputError
from stairwise.train import TrainOptions, train
from tests.data.test_lerobot_peer import assert_same_reading, run_lerobot

SAMPLES = {
    "lerobot-v21-unitree": (4, 1234, 30, 26, 10300.827, 1),
    "lerobot-v20-gr00t": (5, 2096, 20, 44, -17347.797, 1),
    "lerobot-v21-images": (2, 6, 10, 1, 0.3, 1),
    "lerobot-v30-tiny": (2, 6, 10, 1, 0.75, 1),
    "pusht.zarr": (206, 25650, None, 2, 13395167, 1),
    "rlds-bridge": (25, 250, None, 7, 179.192, 3),
    "rlds-bridge/1.0.0@val": (25, 250, None, 7, 179.192, 3),
    "robosuite-lift.hdf5": (1, 412, None, 7, -291.354, 0),
}


def action_sum(dataset):
    return sum(episode.columns()["action"].sum(dtype=float) for episode in dataset.episodes)


@pytest.mark.parametrize("name", SAMPLES)
def test_known_values(samples, name):
    *counts, total, cameras = SAMPLES[name]
    found = inspect(samples / name, decode=False)
    summary = found.summary()
    assert [summary[key] for key in ("episodes", "frames", "fps", "action_dim")] == counts
    assert action_sum(found.dataset) == pytest.approx(total, rel=1e-7, abs=1e-3)
    assert all(len(episode.videos) == cameras for episode in found.dataset.episodes)


def test_known_quirks(samples):
    groot = [problem.message for problem in inspect(samples / "lerobot-v20-gr00t").problems]
    assert any("egoview has no files" in message for message in groot)
    assert any("25 constant dimension(s) of action" in message for message in groot)
    unitree = inspect(samples / "lerobot-v21-unitree", decode=False)
    assert [episode.number for episode in unitree.dataset.episodes] == [1, 2, 29, 30]
    assert sum(problem.severity == "error" for problem in unitree.problems) == 96


def few(path):
    """The sample, with Push-T cut to a few episodes to keep the tests quick."""
    dataset = open_dataset(path)
    return replace(dataset, episodes=dataset.episodes[:6]) if path.name == "pusht.zarr" else dataset


@pytest.fixture(scope="module")
def converted(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    sources = {name: few(samples / name) for name in SAMPLES if "@" not in name}
    return {
        convert([source], folder / name.replace(".", "-"), fps=None if source.fps else 10, skip_broken=True): source
        for name, source in sources.items()
    }


def test_each_converts_whole_and_lerobot_reads_the_same(converted, lerobot):
    run_lerobot(lerobot, "read_with_lerobot.py", *converted)
    for copy, source in converted.items():
        assert action_sum(open_dataset(copy)) == action_sum(inspect(source, decode=False).dataset)
        assert_same_reading(copy)


@pytest.mark.parametrize("name", [name for name in SAMPLES if "@" not in name and "lift" not in name])
def test_each_with_observations_trains(samples, tmp_path, name):
    result = train(few(samples / name), tmp_path, TrainOptions(steps=25, skip_broken=True))
    assert result.last_loss < result.first_loss


def test_actions_alone_cannot_be_trained_on(samples, tmp_path):
    with pytest.raises(InputError, match="nothing to act on"):
        train(samples / "robosuite-lift.hdf5", tmp_path, TrainOptions(steps=1))
