import json
import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from stairwise.cli import app
from stairwise.deploy import launch
from stairwise.deploy.clock import SimulatedClock
from stairwise.deploy.entrant import enter
from stairwise.deploy.policies import open_local, open_policy
from stairwise.deploy.server import serving
from stairwise.deploy.session import RobotSession
from stairwise.deploy.terminal import run_trials
from stairwise.errors import InputError
from stairwise.policy.description import Input
from stairwise.policy.limits import read_limits, save_limits
from stairwise.sim.arm import joints_for
from stairwise.sim.control import Joints
from stairwise.train import TrainOptions, train
from tests.deploy.rigs import LIMITS, Scripted, Servos, controller_for, rising, started, tick
from tests.helpers import edit_json
from tests.toy import vectors

START = [*joints_for([0.24, 0, 0.19], 0), 1]


def interrupting(state, calls):
    """Ctrl-C, as a terminal sends it, in the middle of a trial."""
    if calls == 10:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    return rising(state, calls)


def test_ctrl_c_holds_the_arm_and_leaves_it_there():
    robot = Servos(start=(-30, 50))
    with RobotSession(controller_for(interrupting, robot, seconds=80_000)) as session:
        outcome = run_trials(session, "secret", trials=3, ask=False)
        held = len(robot.sent)
        assert session.status().activity == "idle"
    assert outcome.status == 130 and len(outcome.trials) == 1 and not robot.connected
    assert not np.ptp(robot.sent[held - 1 :], axis=0).any() and robot.at[0] > 5 and robot.at[1] == pytest.approx(40)


@pytest.mark.parametrize("begun", [0, 1])
def test_ctrl_c_at_the_start_counts_the_trial_only_if_it_began(monkeypatch, begun):
    start = RobotSession.start

    def cut_short(*arguments):
        if begun:
            start(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(RobotSession, "start", cut_short)
    with RobotSession(controller_for(rising, seconds=80_000)) as session:
        outcome = run_trials(session, "secret", trials=3, ask=False)
        assert session.status().activity == "idle"
    assert (outcome.status, len(outcome.trials)) == (130, begun)


def test_a_robot_that_would_go_limp_is_parked_before_it_is_disconnected():
    robot = Servos(start=(-30, 50))
    with RobotSession(controller_for(interrupting, robot, keeps_torque=False, seconds=80_000)) as session:
        run_trials(session, "secret", trials=1, ask=False)
        assert robot.at[0] > 5
    np.testing.assert_allclose(robot.at, [-30, 50], atol=0.8)


def test_each_movement_waits_for_enter(monkeypatch):
    robot, places = Servos(start=(-30, 50)), []
    monkeypatch.setattr("builtins.input", lambda: places.append(round(robot.at[0])))
    with RobotSession(controller_for(lambda *_: [[9, 40]] * 4, robot, seconds=1)) as session:
        assert run_trials(session, "secret", trials=2, ask=True).status == 0
    assert places == [-30, 0, 9, 0, 9] and round(robot.at[0]) == -30


def test_what_the_station_asks_of_a_session():
    needs = dict.fromkeys(("observation.images.top", "goal.top"), Input.image((8, 8)))
    policy = Scripted(rising, observation=needs)
    with RobotSession(controller_for(policy, seconds=80_000)) as session:
        goal = session.capture()
        assert session.needs_goal and goal["top"].shape == (8, 8, 3)
        with pytest.raises(InputError, match="goal image"):
            session.start("secret")
        session.start("secret", goal, "cup")
        assert session.status().activity == "running"
        with pytest.raises(InputError, match="still running"):
            session.start("secret", goal)
        session.stop()
        assert session.status().activity == "idle"
        assert policy.seen[0]["target"] == "cup" and (policy.seen[0]["goal.top"] == goal["top"]).all()
        session.home()
        assert session.wait().message == ""
    with pytest.raises(InputError, match="not connected"):
        session.home()


def test_a_policy_that_hangs_in_its_thread_does_not_hold_up_the_loop():
    class Threaded(SimulatedClock):
        simulated = False

    release = threading.Event()
    policy = Scripted(rising)
    controller = controller_for(policy, clock=Threaded())
    with RobotSession(controller) as session:
        policy.chunk = lambda *_: release.wait()
        session.start("secret")
        assert "server was lost" in session.wait().message
    release.set()


def test_a_robot_that_does_not_connect_is_bad_input():
    robot = Servos()
    robot.connect = lambda: open("/no/such/port")  # noqa: PTH123, SIM115
    with (
        pytest.raises(InputError, match=r"did not connect .*/no/such/port"),
        RobotSession(controller_for(rising, robot)),
    ):
        pass


def test_there_is_no_running_without_limits(tmp_path):
    with pytest.raises(InputError, match="never run without limits. Pass --demos"):  # noqa: RUF043
        enter(Scripted(rising), "ws://server:8000")
    save_limits(LIMITS, tmp_path / "limits.json")
    assert enter(Scripted(rising), "ws://server:8000", limits=tmp_path / "limits.json").limits == LIMITS


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A barely trained policy for the stand-in, from made-up movements about its start."""
    folder = tmp_path_factory.mktemp("trained")
    states = START - np.random.default_rng(0).uniform(0, 0.03, (3, 12, 7)).cumsum(1)
    names = dict.fromkeys(("action", "observation.state"), Joints.action_names)
    train(vectors(folder / "data", states - 0.01, states, names), folder / "mine", TrainOptions(steps=2, batch=4))
    return folder / "mine"


def run(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def simulated_time(monkeypatch):
    monkeypatch.setattr(launch, "WallClock", SimulatedClock)
    monkeypatch.setattr(signal, "signal", lambda *_: None)


def test_the_command_runs_a_checkpoint_on_the_stand_in(trained, simulated_time):
    done = run(trained, "--robot.type=stairwise_sim", "--robot.views", "", "--trials", 2, "--seconds", 0.5, "--json")
    trials = json.loads(done.stdout)["trials"]
    assert done.exit_code == 0 and [(t["ticks"], t["stalls"], t["success"]) for t in trials] == [(16, 0, False)] * 2
    assert "back where it began" in done.stderr


def test_a_served_checkpoint_brings_its_limits_and_losing_the_server_holds_the_arm(trained):
    robot = Servos(tuple(f"{name}.pos" for name in Joints.action_names), START)
    with serving(open_local(trained), port=0) as url:
        policy = open_policy(url)
        controller = started(policy, robot, enter(policy, url).limits, add_latency=0.15, seconds=9)
        tick(controller, 40)
        assert controller.tally.stalls == 0 and len(controller.tally.latencies) > 1
    controller.finish()
    tick(controller, 10)
    assert controller.status.stopped and url in str(controller.tally.stop) and url not in controller.status.message
    assert np.ptp(robot.sent, axis=0).any() and not np.ptp(robot.sent[-12:], axis=0).any()


def test_unnamed_moves_are_not_sent_as_positions(tmp_path):
    moves = np.random.default_rng(0).normal(size=(3, 12, 2))
    train(vectors(tmp_path / "data", moves, 9 + moves.cumsum(1)), tmp_path / "out", TrainOptions(steps=2, batch=4))
    with pytest.raises(InputError, match="actions are moves"):
        controller_for(policy := open_policy(tmp_path / "out"), limits=policy.card.limits)


def test_limits_come_with_a_checkpoint_and_can_be_written_out(trained, tmp_path):
    CliRunner().invoke(app, ["limits", str(trained), "--out", str(tmp_path / "limits.json")], catch_exceptions=False)
    assert read_limits(tmp_path / "limits.json").actions["gripper"].step == pytest.approx(0.03, abs=0.003)
    older = shutil.copytree(trained, tmp_path / "older")
    edit_json(older / "policy.json", lambda card: card.pop("limits"))
    with pytest.raises(InputError, match="never run without limits"):
        enter(policy := open_policy(older), str(older))
    assert enter(policy, str(older), demos=str(trained)).limits == read_limits(tmp_path / "limits.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name the robot"),
        ("--robot so101_follower", "no terminal to ask"),
        ("--robot so101_follower --yes", "needs LeRobot"),
        ("--robot stairwise_sim --robot.prot=1", "Unknown setting of stairwise_sim 'prot'"),
        ("--robot stairwise_sim --robot.seed=x", "--robot.seed"),
        ("--robot stairwise_sim --secnds 3", "no option --secnds"),
        ("--robot stairwise_sim b=other", "--schedule"),
        ("--robot stairwise_sim --limits {}", "is for the actions lift.pos, grip.pos"),
    ],
)
def test_mistakes_in_the_command_are_named(trained, simulated_time, tmp_path, arguments, message):
    save_limits(LIMITS, tmp_path / "limits.json")
    with pytest.raises(InputError, match=message):
        run(trained, *arguments.format(tmp_path / "limits.json").split())


def test_lerobots_own_robots_keep_their_torque(lerobot):
    source = {"PYTHONPATH": str(Path(launch.__file__).parents[2])}
    script = Path(__file__).with_name("drive_with_lerobot.py")
    done = subprocess.run([lerobot, script], env=os.environ | source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "motors": ["shoulder_pan.pos", "gripper.pos"],
        "cameras": ["top"],
        "accepted": [15, 15],
        "held": [15, 15],
        "torque cut": {"default": [False], "asked": [True], "two arms": [False, False], "collected": [False]},
        "keeps torque": {"default": True, "asked": False, "two arms": True},
        "refused": [True, True],
    }
