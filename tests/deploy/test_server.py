"""One `stairwise serve` process, with a policy that has a history, sampling noise and a goal."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import msgpack
import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from stairwise.deploy.client import RemotePolicy, ServerLost
from stairwise.deploy.policies import open_local, open_policy
from stairwise.deploy.protocol import MAX_BYTES, pack, unpack
from stairwise.deploy.server import MAX_CLIENTS, serving
from stairwise.deploy.server_file import ServerFile
from stairwise.errors import InputError
from stairwise.evaluate.simulated import evaluate
from stairwise.policy.checkpoint import load_policy
from stairwise.policy.interface import Guidance
from stairwise.train import TrainOptions, train
from tests import toy
from tests.helpers import stairwise

TOKEN, STATE = "open-sesame", "observation.state"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    options = TrainOptions("gc-diffusion", "small", steps=30, state=[STATE], batch=8)
    train(toy.squares(root / "data", 12), root / "pointer", options)
    return root / "pointer"


@pytest.fixture(scope="module")
def server(folder):
    command = [sys.executable, "-m", "stairwise", "serve", folder, "--port", "0", "--token", TOKEN, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            yield SimpleNamespace(url=url, port=int(url.rpartition(":")[2]), process=psutil.Process(process.pid))
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=30)[1] and process.returncode == 0
        finally:
            process.kill()


def episode(seed, length=3):
    rng = np.random.default_rng(seed)
    return [toy.observe(rng)[0] for _ in range(length)]


def played(policy, observations):
    policy.reset()
    return np.array([policy.act(observation) for observation in observations])


def raw(server):
    return connect(server.url, additional_headers={"Authorization": f"Api-Key {TOKEN}"}, proxy=None, ping_interval=None)


def test_openpis_own_client_gets_the_actions_of_the_policy_in_process(server, folder, openpi, tmp_path):
    steps, wide = episode(0), np.random.default_rng(0).integers(256, size=(45, 70, 3), dtype=np.uint8)
    keys = {"images": toy.CAMERA, "goals": "goal.top", "states": STATE}
    np.savez(tmp_path / "steps.npz", wide=wide, **{name: [step[key] for step in steps] for name, key in keys.items()})
    command = [openpi, Path(__file__).with_name("ask_with_openpi.py"), str(server.port), TOKEN, tmp_path / "steps.npz"]
    got = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout)
    expected = played(load_policy(folder), steps).tolist()
    assert got["actions"] == {"ours": expected, "slashes": expected, "nested": expected}
    assert got["observation"][toy.CAMERA] == got["observation"]["goal.top"] == {"shape": [32, 32, 3], "dtype": "uint8"}
    assert got["timing"]["infer_ms"] > 0 and got["timing"]["prev_total_ms"] > 0
    ours = ServerFile(url="", image_size=(32, 24)).message({toy.CAMERA: wide})[toy.CAMERA]
    assert ours.tolist() == got["padded"]


def test_eight_clients_at_once_each_have_their_own_history(server, folder):
    local, episodes = load_policy(folder), [episode(seed) for seed in range(8)]
    expected = [played(local, steps) for steps in episodes]
    assert not np.array_equal(played(local, [episodes[1][0], episodes[0][1]])[1], expected[0][1])
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        clients = [stack.enter_context(open_policy(server.url, token=TOKEN)) for _ in episodes]
        for _ in range(2):  # The second time round shows that reset works.
            np.testing.assert_array_equal(list(pool.map(played, clients, episodes)), expected)


def test_a_served_policy_is_described_and_guided_as_a_local_one(server, folder):
    (step,) = episode(1, 1)
    guidance = Guidance(goal={"": step.pop("goal.top")}, rename={"desk": "top"})
    step["observation.images.desk"] = step.pop(toy.CAMERA)
    with open_policy(server.url, token=TOKEN) as unguided:
        assert unguided.needs_goal
        with pytest.raises(InputError, match=r"needs observation.images.top, but .*desk"):
            unguided.act(step)
    with open_policy(server.url, guidance, token=TOKEN) as remote, open_policy(folder, guidance) as local:
        assert remote.description == local.description and remote.signature.cameras == (toy.CAMERA,)
        assert not remote.needs_goal and remote.description.cameras == ["observation.images.desk"]
        for whole, steps in ((False, 1), (True, 4)):
            remote.whole = local.whole = whole
            np.testing.assert_array_equal(played(remote, [step]), expected := played(local, [step]))
            assert expected.shape == (1, steps, 2)


def test_a_thousand_malformed_messages_leave_the_memory_flat(server, folder):
    rng, (step,) = np.random.default_rng(0), episode(2, 1)
    ballast = {"unused": bytes(200_000)}  # To keep these would take 200 MB.
    good = pack(step | ballast)
    kinds = [
        lambda: rng.bytes(200_000),
        lambda: good[: -rng.integers(1, 1000)],
        lambda: "text" * 50_000,
        lambda: b"\x91" * 200_000,
        lambda: good.replace(b"|u1", b"|O8"),
        lambda: pack(ballast),
        lambda: pack(step | ballast | {toy.CAMERA: np.zeros((0, 5, 3), np.uint8)}),
        lambda: pack(step | ballast | {toy.CAMERA: "picture"}),
        lambda: pack(step | ballast | {STATE: np.full(3, np.nan)}),
        lambda: pack(step | ballast | {STATE: [[1], "a"]}),
    ]
    with open_policy(server.url, token=TOKEN) as bystander:
        first, held = bystander.act(step), []
        for number in range(1000):
            with raw(server) as connection:
                connection.recv()
                connection.send(kinds[number % len(kinds)]())
                assert isinstance(error := connection.recv(timeout=30), str) and "Traceback" not in error
                with pytest.raises(ConnectionClosed) as closed:
                    connection.recv()
                assert closed.value.rcvd.code == 1011
            if number % 100 == 99:
                held.append((server.process.memory_info().rss / 2**20, server.process.num_fds()))
        np.testing.assert_array_equal([first, bystander.act(step)], played(load_policy(folder), [step, step]))
    print(f"Megabytes and open files after each 100: {held}")
    megabytes, files = np.ptp(held, axis=0)
    assert megabytes < 10 and files < 5


def test_the_size_of_a_message_and_the_number_of_clients_are_limited(server):
    with raw(server) as connection, pytest.raises(ConnectionClosed) as closed:
        connection.recv()
        connection.send(bytes(MAX_BYTES + 1))
        connection.recv(timeout=30)
    assert closed.value.rcvd is None or closed.value.rcvd.code == 1009  # The close may cut the sending short.
    with ExitStack() as stack, pytest.raises(ServerLost, match=f"limit of {MAX_CLIENTS} clients"):
        for _ in range(MAX_CLIENTS + 1):
            stack.enter_context(open_policy(server.url, token=TOKEN))


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 101),
        ("/healthz", {"Authorization": ""}, 200),
        ("/", {"Authorization": ""}, 401),
        ("/", {"Authorization": "Api-Key guess"}, 401),
        ("/", {"Origin": "http://site.example"}, 403),
        ("/", {"Host": "site.example", "Origin": "http://site.example"}, 403),
        ("/healthz", {"Host": "site.example"}, 403),
    ],
)
def test_who_gets_in(server, path, headers, status):
    usual = {"Upgrade": "websocket", "Connection": "Upgrade", "Authorization": f"Api-Key {TOKEN}"}
    usual |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": "13"}
    connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("GET", path, headers=usual | headers)
    assert connection.getresponse().status == status
    connection.close()


def test_it_listens_on_loopback_and_mistakes_are_named(server, folder):
    listening = [c.laddr.ip for c in server.process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]
    assert "needs a token" in stairwise("serve", "nothing", "--host", "0.0.0.0", status=2, STAIRWISE_TOKEN="")
    with pytest.raises(ServerLost, match=r"401.*STAIRWISE_TOKEN"):
        open_policy(server.url)
    with pytest.raises(InputError, match=r"in use.*--port"), serving(open_local(folder), port=server.port):
        pass


def test_the_client_imports_no_torch(server):
    code = "import sys; from stairwise.deploy.policies import open_policy as o; o(*sys.argv[1:2], token=sys.argv[2])"
    command = [sys.executable, "-c", code + ".close(); print(*sys.modules)", server.url, TOKEN]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "stairwise.deploy.client" in loaded and "torch" not in loaded


def test_a_frozen_server_is_given_up_on_even_while_sending(server):
    (step,) = episode(3, 1)
    with open_policy(server.url, token=TOKEN) as client:
        expected = client.act(step)
        for image in (step[toy.CAMERA], np.zeros((3000, 3000, 3), np.uint8)):
            server.process.suspend()
            os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WNOWAIT)  # A signal takes a moment to arrive.
            try:
                client.timeout = 0.2
                with pytest.raises(ServerLost, match=r"did not answer within 0\.2 s"):
                    client.act(step | {toy.CAMERA: image})
            finally:
                server.process.resume()
            client.timeout = 30
            with pytest.raises(ServerLost, match="connection was lost"):
                client.act(step)
            np.testing.assert_array_equal(played(client, [step])[0], expected)


def test_a_restarted_server_must_have_the_same_policy(folder):
    (step,), same, other = episode(4, 1), open_local(folder), open_local(folder)
    other.description = other.description.model_copy(update={"weights": "retrained"})
    with serving(same, port=0) as url:
        client, port = RemotePolicy(url), int(url.rpartition(":")[2])
        expected = client.act(step)
    with pytest.raises(ServerLost, match="connection was lost"):
        client.act(step)
    with serving(other, port=port), pytest.raises(ServerLost, match="another policy"):
        played(client, [step])
    with serving(same, port=port), client:
        np.testing.assert_array_equal(played(client, [step])[0], expected)


def test_a_servers_guidance_fills_in_for_a_client_that_knows_only_its_own_keys(folder):
    (step,) = episode(5, 1)
    policy = open_local(folder, Guidance(goal={"": step["goal.top"]}, rename={"wrist_image": "top"}))
    with serving(policy, port=0) as url, connect(url, proxy=None) as connection:
        assert set(msgpack.unpackb(connection.recv())["observation"]) == {STATE, "observation.images.wrist_image"}
        connection.send(pack({"observation/wrist_image": step[toy.CAMERA], "observation/state": step[STATE]}))
        np.testing.assert_array_equal(unpack(connection.recv())["actions"], load_policy(folder).act(step))


def test_eval_of_a_served_checkpoint_is_that_of_its_folder(checkpoint, space):
    with serving(open_local(checkpoint), port=0) as url, open_policy(url) as remote:
        assert evaluate(remote, space, 1) == evaluate(checkpoint, space, 1, workers=1)
