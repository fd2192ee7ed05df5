from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.deploy.body import Body
from stairwise.deploy.controller import GENTLE
from stairwise.deploy.timeline import Timeline, resample
from stairwise.errors import InputError
from stairwise.policy.description import Input
from stairwise.policy.interface import Guidance
from stairwise.policy.limits import Bounds
from tests.deploy.rigs import LIMITS, STATE, Scripted, Servos, controller_for, ran, rising, started, tick


def test_resampling_keeps_the_timing():
    chunk, none = np.array([[0.0], [3], [6]]), np.zeros(1)
    np.testing.assert_allclose(resample(chunk, 10, 10, none), chunk)
    np.testing.assert_allclose(resample(chunk, 10, 30, none).ravel(), [0, 0, 1, 2, 3, 4, 5, 6, 6], atol=1e-9)
    np.testing.assert_allclose(resample(chunk, 10, 10, none + 0.1).ravel(), [3, 6])


def test_stale_actions_are_dropped_and_overlaps_blended():
    timeline = Timeline(blend=3)
    timeline.merge(np.zeros((8, 1)), since=0)
    timeline.pop(), timeline.pop()
    timeline.merge(np.array([[99.0], [99], [8], [8], [8], [8]]), since=0)
    assert [timeline.pop()[0] for _ in range(len(timeline))] == [2, 4, 6, 8]


@pytest.mark.parametrize("rate", [10, 30, 100])
def test_latency_neither_stalls_the_arm_nor_sends_it_back(rate):
    tally, sent = ran(partial(rising, steps=6), rate=rate, add_latency=0.15)
    assert tally.stalls == 0 and min(tally.latencies) >= 0.15 - 1e-6 and tally.ticks == pytest.approx(3 * rate, abs=1)
    assert (np.diff(sent[:, 0]) >= 0).all()
    assert 25 < sent[-1, 0] < 36  # Ten a second. Waiting for each chunk of one step would give 12.


def test_chunks_of_one_step_are_each_carried_out_in_turn():
    controller = started(partial(rising, steps=1), add_latency=0.15)
    controller.finish()
    states = [seen[STATE][0] for seen in controller.pilots["secret"].policy.seen]
    assert controller.tally.stalls > 0 and states == list(range(len(states))) and len(states) > 8
    assert "the arm will pause" in controller.warnings[0]


def test_the_policy_is_asked_as_often_as_it_would_look():
    policy = Scripted(partial(rising, steps=16), execute=5)
    ran(policy, add_latency=0.05)
    assert len(policy.seen) == pytest.approx(3 / 0.5, abs=1)


@given(st.integers(0, 2**32), st.sampled_from([10, 30, 50]), st.floats(-90, 90), st.floats(0, 0.3))
def test_no_policy_can_leave_the_range_or_exceed_a_step(seed, rate, start, latency):
    rng, robot = np.random.default_rng(seed), Servos(start=(start, 100))
    _, sent = ran(lambda *_: rng.normal(0, 1000, (4, 2)), robot, rate=rate, add_latency=latency, seconds=1)
    path = np.vstack([[start, 100], sent])
    assert (np.abs(np.diff(path, axis=0)) <= np.array([6, 30]) * 1.1 * 10 / rate + 1e-9).all()
    assert (path >= [min(-60, start), -10]).all() and (path <= [max(60, start), 110]).all()


def test_the_range_is_reached_and_counted():
    tally, sent = ran(lambda *_: [[500, 50]] * 4, margin=0)
    assert sent[-1].tolist() == [50, 50] and tally.limited >= tally.ticks - 1


def _lose_server(controller):
    def lost(*_):
        raise ConnectionError("ws://secret:8000 is gone")

    controller.pilots["secret"].policy.chunk = lost


FAULTS = {
    "NaN": lambda c: setattr(c.pilots["secret"].policy, "chunk", lambda *_: [[1, 2], [np.nan, 2]]),
    "infinity": lambda c: setattr(c.pilots["secret"].policy, "chunk", lambda *_: [[np.inf, 2]]),
    "wrong shape": lambda c: setattr(c.pilots["secret"].policy, "chunk", lambda *_: [[1, 2, 3]]),
    "server was lost": _lose_server,
    "top camera is stale": lambda c: setattr(c.body.robot, "frozen", True),
    "A camera is stale": lambda c: setattr(c.body.robot, "fault", TimeoutError("latest frame is too old")),
    "could not be read": lambda c: setattr(c.body.robot, "fault", OSError("no status packet")),
    "reported NaN": lambda c: setattr(c.body.robot, "sag", np.nan),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_stops_the_arm_where_it_is(reason):
    robot = Servos(sag=0.2)
    controller = started(rising, robot, add_latency=0.05)
    tick(controller, 20)
    FAULTS[reason](controller)
    controller.finish()
    status, stopped_at = controller.status, len(robot.sent)
    assert status.activity == "idle" and reason in status.message and "secret" not in status.message
    assert status.seconds < 20 / 30 + 0.6
    tick(controller, 30)
    # The last target is repeated. Repeating the measured position would let the arm sag further at each tick.
    assert len(robot.sent) == stopped_at + 30 and not np.ptp(robot.sent[stopped_at - 2 :], axis=0).any()
    assert robot.sent[-1][0] > 4 and robot.sent[-1][1] == pytest.approx(40) and np.isfinite(robot.sent).all()


def test_a_server_that_falls_silent_is_given_up_on():
    controller = started(rising, add_latency=0.1)
    tick(controller, 20)
    controller.pilots["secret"]._predictor._added_latency = np.inf
    controller.finish()
    assert "No answer in 1 s" in str(controller.tally.stop) and controller.status.seconds < 2
    assert np.ptp(controller.body.robot.sent[-15:], axis=0).max() == 0


def test_a_still_picture_of_a_still_arm_is_no_fault():
    robot = Servos()
    robot.frozen = True
    tally, _ = ran(lambda *_: [[0, 100]] * 4, robot)
    assert tally.stop is None and tally.seconds == pytest.approx(3)


def test_a_mobile_base_is_held_by_zero_speed():
    motors = ("lift.pos", "x.vel")
    limits = LIMITS.model_copy(update={"names": motors})
    limits = limits.model_copy(update={"actions": LIMITS.actions | {"x.vel": Bounds(low=0, high=50, step=9, home=7)}})
    controller = started(rising, Servos(motors, (0, 0)), limits)
    tick(controller, 30)
    sent = controller.body.robot.sent
    assert sent[-1][1] == pytest.approx(40)
    controller.stop()
    assert sent[-1].tolist() == [sent[-2][0], 0]
    stopped_at = len(sent)
    controller.home()
    controller.finish()
    assert not np.array(sent[stopped_at:])[:, 1].any()


def test_a_robot_that_cannot_be_held_is_refused():
    robot = Servos()
    robot.action_features = {"token_0": float}
    with pytest.raises(InputError, match="could not be held still"):
        Body(robot)
    robot.supports_command_hold, robot.hold, robot.send_action = True, lambda: robot.sent.append("hold"), dict
    body = Body(robot)
    body.send(np.ones(1))
    body.hold()
    assert robot.sent == ["hold"]


@pytest.mark.parametrize("most", [np.inf, 0.6])
def test_homing_and_parking_are_gentle_and_arrive(most):
    robot = Servos(start=(-80, 20), most=most)
    controller = controller_for(rising, robot)
    controller.prepare()
    tick(controller, 5)
    assert not robot.sent and controller.at_rest
    controller.home()
    controller.finish()
    speeds = np.abs(np.diff([[-80, 20], *robot.sent], axis=0)) * 30
    assert speeds.max() <= GENTLE * 300 + 1e-6 and speeds[0].max() < 0.1
    np.testing.assert_allclose(robot.at, [0, 100], atol=0.8)
    robot.fault = TimeoutError("A dead camera must not keep the arm in the air.")
    controller.park()
    controller.finish()
    assert controller.at_rest
    np.testing.assert_allclose(robot.at, [-80, 20], atol=0.8)


def test_motors_are_matched_by_name_and_never_by_guess():
    _, sent = ran(lambda *_: [[5, 40]] * 4, Servos(("grip.pos", "spare.pos", "lift.pos"), (100, 33, 0)))
    assert sent[-1].tolist() == [40, 33, 5]
    other, policy = Servos(("elbow.pos", "grip.pos")), Scripted(rising)
    with pytest.raises(InputError, match=r"has lift\.pos, but the robot has elbow\.pos"):
        controller_for(policy, other)
    policy.guidance = Guidance(rename={"elbow.pos": "lift.pos"})
    assert ran(policy, other)[1][-1, 0] > 20


def test_what_does_not_fit_is_refused_before_anything_moves():
    with pytest.raises(InputError, match="needs the camera wrist, but the robot has top"):
        controller_for(Scripted(rising, observation={"observation.images.wrist": Input.image((8, 8))}))
    with pytest.raises(InputError, match=r"not \(steps, 2\)"):
        controller_for(lambda *_: [[1, 2, 3]]).prepare()
    with pytest.raises(InputError, match="--fps"):
        controller_for(rising, limits=LIMITS.model_copy(update={"fps": None}))
    with pytest.raises(InputError, match="--rate must be"):
        controller_for(rising, rate=float("nan"))
