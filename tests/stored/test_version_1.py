"""A release wrote the files in v1/, and they are never written again. The figures are what that release read."""

from pathlib import Path

import numpy as np
import pytest

from stairwise.analysis import Trial, load_results
from stairwise.data.checks import inspect
from stairwise.data.sources import open_dataset
from stairwise.design import Factor, Step, load_plan
from stairwise.policy.checkpoint import load_policy

STORED = Path(__file__).with_name("v1")
CAMERA = "observation.images.front"
SETUPS = [
    {"table_texture": table, "object_position": place}
    for table, place in (("wood-1", "x+0y+0"), ("tile-2", "x+0y+0"), ("tile-2", "x+4y-7"))
]


@pytest.fixture(scope="module")
def first():
    """The first frame's columns, with its image."""
    episode = open_dataset(STORED / "dataset").episodes[0]
    with episode.reading(CAMERA) as video:
        return {key: rows[0] for key, rows in episode.columns().items()} | {CAMERA: next(video.read(0, 1, (32, 32)))}


def test_the_plan():
    plan = load_plan(STORED / "plan.yaml")
    assert plan.steps == tuple(Step(setup, 1) for setup in SETUPS) and (plan.changes, plan.minutes) == (4, 10)
    assert plan.space.factors[1] == Factor("object_position", ("x+0y+0", "x+4y-7"), physical=True)


def test_the_dataset_with_its_tags_and_boxes(first):
    found = inspect(STORED / "dataset")
    # Only the tags file knows of the lamp.
    assert [episode.setup for episode in found.dataset.episodes] == [setup | {"lamp": "on"} for setup in SETUPS]
    assert [episode.length for episode in found.dataset.episodes] == [25, 26, 18]
    assert not [problem for problem in found.problems if problem.severity == "error"]
    np.testing.assert_allclose(first["action"], [0.128, 0.8101, -1, 1], atol=1e-4)
    np.testing.assert_allclose(first["boxes.front"][:6], [0.5625, 0.5, 0.6562, 0.5625, 0.6094, 0.5312], atol=1e-4)
    assert first[CAMERA].mean() == pytest.approx(139.6, abs=0.5)


def test_the_checkpoint_acts_as_it_did(first):
    chunk = load_policy(STORED / "checkpoint", device="cpu").act(first)
    np.testing.assert_allclose(chunk, [[0.1516, 0.7473, -1.015, 1.0036]], atol=5e-3)


def test_the_trials_with_their_details():
    results = load_results([STORED / "trials.csv"])
    assert results.trials[1:] == [Trial("checkpoint", False, SETUPS[1], "2", (False,) * 3, 8.0)]
    details = results.details["checkpoint"]
    assert len(details.trained_on) == 2 and len(details.clips) == 1 and "object box in front" in details.attention
