import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, a core each.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--cuda", action="store_true", help="Run the tests that take `device` on a GPU.")


def pytest_configure(config):
    # Where there is a GPU, `train` picks the full sizes, which most tests do not expect.
    if not config.getoption("cuda"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_modifyitems(config, items):
    if config.getoption("cuda"):
        items[:] = [item for item in items if "device" in item.fixturenames]


@pytest.fixture(scope="session")
def device(request):
    return "cuda" if request.config.getoption("cuda") else "cpu"


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    os.environ["STAIRWISE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def _from_environment(name):
    if not os.environ.get(name):
        pytest.skip(f"{name} is not set")
    return Path(os.environ[name])


@pytest.fixture(scope="session")
def samples():
    """The folder of public sample files."""
    return _from_environment("STAIRWISE_SAMPLES")


@pytest.fixture(scope="session")
def lerobot():
    """An interpreter that has LeRobot 0.7."""
    return _from_environment("STAIRWISE_LEROBOT")


@pytest.fixture(scope="session")
def openpi():
    """An interpreter that has openpi-client."""
    return _from_environment("STAIRWISE_OPENPI")


@pytest.fixture(scope="session")
def lerobot_sim():
    """An interpreter that has LeRobot 0.7 with Stairwise beside it."""
    return _from_environment("STAIRWISE_LEROBOT_SIM")


@pytest.fixture(scope="session")
def space():
    from stairwise.sim import draw_factors

    return draw_factors("pick-place", 2, seed=0)


@pytest.fixture(scope="session")
def plan(space):
    from stairwise.design import make_plan

    return make_plan(space, "stair", 12)


@pytest.fixture(scope="session")
def collected(plan, tmp_path_factory):
    """Twelve simulated demonstrations. Copy it before changing it."""
    from stairwise.sim import collect

    return collect(plan, tmp_path_factory.mktemp("collected") / "data", workers=1)


@pytest.fixture(scope="session")
def checkpoint(collected, tmp_path_factory):
    """A barely trained `objects` policy with a mask."""
    from stairwise.train import TrainOptions, train

    out = tmp_path_factory.mktemp("checkpoint") / "barely"
    train(collected, out, TrainOptions(steps=20, mask="softmax"))
    return out
