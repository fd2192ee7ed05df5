import gymnasium
import numpy as np
import pytest

from stairwise.errors import InputError
from stairwise.evaluate.gym import GymTask, evaluate_in_gym
from stairwise.train import TrainOptions, train
from tests import toy
from tests.helpers import stairwise


@pytest.fixture(scope="module")
def rocker(tmp_path_factory):
    """A policy cloned from one that rocks Gymnasium's mountain car to the top."""
    folder, env = tmp_path_factory.mktemp("rocker"), gymnasium.make("MountainCarContinuous-v0")
    states = [[] for _ in range(10)]
    for seed, episode in enumerate(states):
        episode.append(env.reset(seed=seed)[0])
        for _ in range(100):
            episode.append(env.step(np.sign(episode[-1][1:] + 1e-9))[0])
    dataset = toy.vectors(folder / "data", np.sign(np.array(states)[..., 1:] + 1e-9), states)
    train(
        dataset,
        folder / "rocker",
        TrainOptions("diffusion", "small", steps=200, head="regression", history=1, horizon=1),
    )
    return folder / "rocker"


def test_someone_elses_environment_with_a_stated_mapping(rocker, tmp_path):
    mapping = ["--env", "MountainCarContinuous-v0", "--map", "observation.state=.", "--env-arg", "goal_velocity=0"]
    result = stairwise(
        "eval", rocker, *mapping, "--success-reward", 90, "--episodes", 3, "--out", tmp_path / "t.csv", "--json"
    )
    assert result["policies"]["rocker"]["successes"] == 3
    assert result["policies"]["rocker"]["mean_best_reward"] == pytest.approx(99.9, abs=0.1)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (GymTask("Nowhere-v0"), "cannot be made"),
        (GymTask("MountainCarContinuous-v0"), "needs observation.state"),
        (GymTask("MountainCarContinuous-v0", keys={"observation.state": "car"}), "Unknown observation key"),
        (GymTask("MountainCarContinuous-v0", keys={"observation.state": "."}), "--success-reward"),
        (GymTask("MountainCar-v0", keys={"observation.state": "."}), "takes actions in Discrete"),
    ],
)
def test_a_mismatch_is_named(rocker, task, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_in_gym(rocker, task, 1)
