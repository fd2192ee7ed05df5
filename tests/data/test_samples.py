"""Other people's datasets give their known values."""

import pytest

from stairwise.data.checks import inspect

SAMPLES = {
    "lerobot-v21-unitree": (4, 1234, 30, 26, 10300.827, 1),
    "lerobot-v20-gr00t": (5, 2096, 20, 44, -17347.797, 1),
    "lerobot-v21-images": (2, 6, 10, 1, 0.3, 1),
    "lerobot-v30-tiny": (2, 6, 10, 1, 0.75, 1),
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
