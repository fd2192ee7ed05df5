import time

import numpy as np
import pytest

from stairwise.analysis import load_results
from stairwise.deploy.session import RobotSession
from stairwise.design import Factor, FactorSpace
from stairwise.design.schedule import make_schedule, save_schedule
from stairwise.errors import InputError
from stairwise.station.page import Place, Stale, Tap
from stairwise.station.trials import Trials
from tests.deploy.rigs import controller_for, rising
from tests.station.stand_ins import Robot, press

POLICIES = ["walrus", "ostrich"]


@pytest.fixture
def files(tmp_path):
    def make(starts=2, policies=POLICIES, **options):
        space = FactorSpace("test", (Factor("target", ("cup", "can")),))
        schedule = make_schedule(space, policies, "random", starts=2, repeats=starts // 2, **options)
        save_schedule(schedule, tmp_path / "schedule.yaml")
        return schedule, (tmp_path / "schedule.yaml", tmp_path / "trials.csv")

    return make


def blind(page):
    view = page.view(Place())
    assert not any(name in str(view) for name in POLICIES)
    assert page.file("report", Place()) is None
    return view


def attempt(page, reached, **details):
    for action in ("start", "stop"):
        press(page, action)
        blind(page)
    press(page, "score", reached, **details)


def test_scores_go_to_the_policy_that_acted_and_a_clear_result_stays_blind(files):
    (schedule, paths), robot = files(12, stages=["grasp", "place"]), Robot()
    with Trials(*paths, robot) as page:
        while not blind(page)["decided"]:
            press(page, "start")
            press(page, "stop")
            press(page, "score", 2 if robot.calls[-1] == "walrus" else 1)
        press(page, "reveal")
        assert b"walrus" in page.file("report", Place())[0]
        assert page.view(Place())["buttons"] == []
    trials = load_results([paths[1]]).trials
    assert 10 < len(trials) < 24
    assert robot.calls[::2] == [name for start in schedule.starts for name in start.order][: len(trials)]
    assert set(robot.calls[1::2]) == {"home"}
    assert robot.target == trials[-1].setup["target"]
    assert {(t.policy, t.success, t.stages) for t in trials} == {
        ("walrus", True, (True, True)),
        ("ostrich", False, (True, False)),
    }


def test_without_a_runner_letters_stand_for_policies_and_the_clock_outlives_the_server(files):
    _, paths = files()
    with Trials(*paths) as page:
        letter = blind(page)["letter"]
        press(page, "start", late=30)
    with Trials(*paths) as page:
        assert blind(page)["letter"] == letter
        press(page, "stop", late=10)
        press(page, "score", 1, notes="two\nlines")
    (trial,) = load_results([paths[1]]).trials
    assert f"{letter}: {trial.policy}\n" in paths[1].with_suffix(".key.txt").read_text()
    assert 20 <= trial.seconds < 25
    assert trial.notes == "two lines"


def test_a_second_person_is_told_in_the_terminal(files, capsys):
    schedule, paths = files()
    with Trials(*paths, second_person=True) as page:
        assert not blind(page)["letter"]
        attempt(page, 0)
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == list(schedule.starts[0].order)


def test_undo_skip_and_running_again(files):
    _, paths = files()
    with Trials(*paths) as page:
        attempt(page, 1)
        press(page, "undo")
        assert len(paths[1].read_text().splitlines()) == 1
        press(page, "again")
        attempt(page, 0)
        for action in ("skip", "undo", "skip"):
            press(page, action)
        paths[1].write_text(paths[1].read_text() + "typed by hand")
        attempt(page, 1)
        with pytest.raises(Stale):
            press(page, "score", 1)
    rows = [(trial.trial, trial.success, trial.notes) for trial in load_results([paths[1]]).trials]
    assert rows == [("1", False, "Run 2 times."), ("2", True, "")]
    assert paths[1].with_name("trials.edited-1.csv").read_text().endswith("typed by hand")


def test_the_goal_is_kept_whole_and_a_killed_attempt_waits_for_the_judge(files):
    (_, paths), first, second = files(), Robot(needs_goal=True), Robot(needs_goal=True)
    with Trials(*paths, first) as page:
        press(page, "capture")
        tap = press(page, "start")
    second.picture = 255 - second.picture
    with Trials(*paths, second) as page:
        page.tap(tap)
        assert (blind(page)["phase"], blind(page)["seconds"], second.calls) == ("judging", None, [])
        press(page, "again")
        press(page, "start")
    assert np.array_equal(second.goal["../top"], first.picture)


def test_every_way_of_stopping(files):
    (_, paths), robot = files(seconds=60), Robot()
    with Trials(*paths, robot) as page:
        stops = {
            "": lambda: page.tap(Tap(id="a stale tab", action="stop", revision=-1)),
            "The time ran out.": lambda: setattr(robot, "began", time.monotonic() - 61),
            "A camera is stale.": lambda: vars(robot).update(activity="idle", message="A camera is stale."),
            "The station stopped during the attempt.": page.halt,
        }
        for remark, stop in stops.items():
            press(page, "start")
            page.tick()
            assert robot.activity == "running"
            stop()
            page.tick()
            assert (robot.activity, blind(page)["phase"], blind(page)["warning"]) == ("idle", "judging", remark)
            press(page, "again")


def test_a_late_tap_moves_nothing_and_a_runners_error_names_no_policy(files, monkeypatch):
    def fail(policy, *_):
        raise RuntimeError(f"{policy} is broken")

    (_, paths), robot = files(), Robot()
    with Trials(*paths, robot) as page:
        attempt(page, 1, late=5)
        with pytest.raises(InputError, match="held up"):
            press(page, "start", late=5)
        assert len(robot.calls) == 1
        monkeypatch.setattr(robot, "start", fail)
        with pytest.raises(InputError, match=r"^The policy could not be started. The station's terminal says why.$"):
            press(page, "start")
        assert blind(page)["phase"] == "ready"


def test_it_drives_the_real_runner(files):
    _, paths = files(policies=["secret"], seconds=2)
    with RobotSession(controller_for(rising, seconds=2)) as session, Trials(*paths, session) as page:
        for _ in range(2):
            press(page, "start")
            session.wait()
            page.tick()
            press(page, "score", 0)
            session.wait()
        assert page.view(Place())["phase"] == "done"
    assert [(t.seconds, t.notes) for t in load_results([paths[1]]).trials] == [(2, "The time ran out.")] * 2


def test_other_files_are_not_overwritten(files):
    _, paths = files()
    paths[1].write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        Trials(*paths)
    paths[1].unlink()
    Trials(*paths).close()
    with pytest.raises(InputError, match="another schedule"):
        Trials(*files(4)[1])
