"""Our client against a stand-in for openpi's server, which says nothing of itself and has keys of its own."""

import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner
from websockets.sync.server import serve

from stairwise.analysis import load_results
from stairwise.cli import app
from stairwise.deploy.client import ServerLost
from stairwise.deploy.policies import open_policy
from stairwise.deploy.protocol import pack, unpack
from stairwise.design import save_factors
from stairwise.errors import InputError
from stairwise.policy.interface import Guidance

CHUNK = np.linspace(0, 1, 50 * 8).reshape(50, 8)
SEEN = {"observation.images.front": np.full((30, 60, 3), 200, np.uint8), "observation.state": np.arange(4.0)}
FILE = """
send:
  images: {cam_high: observation.images.front}
  observation/joint_position: observation.state[:3]
  observation/gripper_position: observation.state[-1:]
  prompt: task
image_size: [32, 32]
channels_first: true
action_dim: 4
steps: 40
"""


@pytest.fixture
def stock(tmp_path):
    state = SimpleNamespace(got=[], connections=0, answer=lambda: pack({"actions": CHUNK, "policy_timing": {}}))

    def converse(connection):
        state.connections += 1
        connection.send(pack({}))
        for frame in connection:
            state.got.append(unpack(frame))
            connection.send(state.answer())

    def file(text):
        (tmp_path / "pi0.yaml").write_text(f"url: {state.url}\n{text}")
        return str(tmp_path / "pi0.yaml")

    with serve(converse, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url, state.file, state.stop = f"ws://127.0.0.1:{server.socket.getsockname()[1]}", file, server.shutdown
        yield state


def test_a_server_file_says_what_is_sent_and_kept(stock):
    with open_policy(stock.file(FILE), Guidance(task="tidy up")) as policy:
        np.testing.assert_allclose(policy.act(SEEN), CHUNK[:40, :4], rtol=1e-6)
        policy.whole = True
        assert policy.act(SEEN).shape == (50, 4) and policy.signature is None and not policy.needs_goal
    got = stock.got[0]
    image = got.pop("images")["cam_high"]
    assert image.shape == (3, 32, 32) and image[0, :, 0].tolist() == [0] * 8 + [200] * 16 + [0] * 8
    assert {key: np.asarray(value).tolist() for key, value in got.items()} == {
        "observation/joint_position": [0, 1, 2],
        "observation/gripper_position": [3],
        "prompt": "tidy up",
    }


def test_a_bare_address_gets_our_keys_and_a_connection_for_each_episode(stock):
    stock.answer = lambda: pack({"actions": [1, 2, 3]})
    with open_policy(stock.url) as policy:
        for _ in range(2):
            policy.reset()
            assert policy.act(SEEN | {"task": "wave"}).tolist() == policy.act(SEEN).tolist() == [[1, 2, 3]]
    assert set(stock.got[0]) == {*SEEN, "prompt"} and stock.connections == 2


def test_eval_gives_a_remote_model_the_simulators_views_and_instruction(stock, space, tmp_path):
    save_factors(space, tmp_path / "f.yaml")
    arguments = [
        "eval",
        stock.file(FILE),
        "--factors",
        tmp_path / "f.yaml",
        "--episodes",
        1,
        "--out",
        tmp_path / "t.csv",
    ]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert [trial.policy for trial in load_results([tmp_path / "t.csv"]).trials] == ["pi0"]
    assert stock.got[0]["images"]["cam_high"].std() > 10 and len(stock.got[0]["prompt"].split()) > 2


def test_only_the_first_answer_may_be_slow(stock):
    stock.answer = lambda: time.sleep(0.4) or pack({"actions": CHUNK})
    with open_policy(stock.url) as policy:
        policy.timeout = 0.1
        policy.act(SEEN)
        with pytest.raises(ServerLost, match=r"within 0\.1 s"):
            policy.act(SEEN)


def test_a_server_that_has_stopped_is_an_error_at_once(stock):
    stock.stop()
    with pytest.raises(ServerLost, match=f"{stock.url}: cannot be reached"):
        open_policy(stock.url)


@pytest.mark.parametrize(
    ("text", "answer", "cause"),
    [
        ("", "Traceback (most recent call last):\n  ...\nKeyError: 'state'\x1b\n", "said: KeyError: 'state' If it has"),
        ("", b"\xc1", "does not speak openpi's protocol"),
        ("", pack({"action": CHUNK}), "no array of actions, only action"),
        ("", pack({"actions": CHUNK[None]}), r"shape \(1, 50, 8\)"),
        ("action_dim: 9", pack({"actions": CHUNK}), r"not \(steps, 9\)"),
        ("send: {prompt: task}", b"", "Pass --task"),
        ("send: {image: observation.images.top}", b"", "observation has observation.images.front"),
        ("send:\n  state: observation.state[0:7]", b"", "has 4 numbers"),
        ("send:\n  state: observation.state[a]", b"", r"pi0\.yaml: send: .* must be one key"),
        ("stepz: 3", b"", r"pi0\.yaml: stepz: is not a known key"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_mismatch_is_named(stock, text, answer, cause):
    stock.answer = lambda: answer
    with pytest.raises(InputError, match=cause), open_policy(stock.file(text)) as policy:
        policy.act(SEEN)


def test_an_address_that_is_not_a_websockets_is_refused(stock):
    with pytest.raises(InputError, match="ws://HOST:PORT"):
        open_policy(stock.url.replace("ws", "http"))
