import subprocess
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.data.checks import inspect
from stairwise.design import Factor, FactorSpace, load_plan, make_plan, save_plan
from stairwise.errors import InputError
from stairwise.station.collect import Collect
from stairwise.station.page import Place, Stale
from stairwise.station.progress import Event, Progress
from tests.helpers import numbered_episode, write_dataset
from tests.station.stand_ins import press, record

PLAN = make_plan(FactorSpace("test", (Factor("cup", ("a", "b", "c")),)), "stair", 6)


@pytest.fixture
def plan(tmp_path):
    save_plan(PLAN, tmp_path / "plan.yaml")
    return tmp_path / "plan.yaml"


def cups(dataset):
    return "".join(episode.setup.get("cup", "-") for episode in inspect(dataset, decode=False).dataset.episodes)


def seen(page):
    page.tick()
    view = page.view(Place())
    return view["done"], view["setup"] and view["setup"]["scene"][0]["value"]


def test_by_hand_with_undo_and_skip_tags_what_was_recorded(plan, tmp_path):
    dataset = write_dataset(tmp_path / "data", 3, cameras={})
    with Collect(plan, dataset, by_hand=True) as page:
        for action in ("demo", "demo", "undo", "skip", "skip", "undo", "demo", "demo", "skip"):
            press(page, action)
        assert seen(page) == (3, None)
        press(page, "tag")
    assert cups(dataset) == "abb"
    assert [setup["cup"] for setup in load_plan(tmp_path / "plan.recorded.yaml").episode_setups()] == ["a", "b", "b"]


def test_a_tap_counts_once_whoever_repeats_it(plan):
    with Collect(plan) as page:
        tap = press(page, "demo")
        with pytest.raises(InputError, match="another station"):
            Collect(plan)
    with Collect(plan) as page:
        page.tap(tap)
        with pytest.raises(Stale):
            page.tap(tap.model_copy(update={"id": "a second tab"}))
        assert seen(page) == (1, "a")


def test_a_tap_that_cannot_be_stored_does_not_count(plan, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with Collect(plan) as page:
        monkeypatch.setattr("stairwise.station.journal.write_text", full)
        with pytest.raises(OSError, match="No space"):
            press(page, "demo")
        assert seen(page) == (0, "a")


def test_progress_of_another_plan_or_version_is_refused(plan):
    with Collect(plan) as page:
        press(page, "demo")
    save_plan(make_plan(PLAN.space, "stair", 9), plan)
    with Collect(plan) as page:
        assert page.view(Place())["total"] == 9
    save_plan(make_plan(PLAN.space, "no-variation", 9), plan)
    with pytest.raises(InputError, match="other setups"):
        Collect(plan)
    file = plan.with_suffix(".progress.json")
    file.write_text(file.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(InputError, match="Upgrade"):
        Collect(plan)


def test_following_survives_discards_edits_and_restarts(plan, tmp_path):
    dataset = tmp_path / "data"
    record(dataset, 1)
    with Collect(plan, dataset) as page:
        record(dataset, 3)
        assert seen(page) == (2, "b")
        press(page, "discard")
        press(page, "undo")
        assert cups(dataset) == "-aa"
        press(page, "discard")
        # The next episode is already being recorded with cup b.
        assert seen(page) == (1, "b")
        assert cups(dataset) == "-a-"
    record(dataset, [numbered_episode(n) for n in (1, 3, 4, 5)])
    (dataset / "meta/stairwise-tags.json").unlink()
    with Collect(plan, dataset) as page:
        assert cups(dataset) == "aabb"
        (dataset / "meta/info.json").write_text('{"codebase')
        assert seen(page) == (4, "c")


def test_the_episodes_already_there_can_start_the_plan(plan, tmp_path):
    dataset = tmp_path / "data"
    record(dataset, [numbered_episode(n) for n in (0, 1, 1, 1)])
    with Collect(plan, dataset, first_episode=1):
        assert cups(dataset) == "-aab"
    with pytest.raises(InputError, match="another episode"):
        Collect(plan, dataset, first_episode=2)


@given(st.lists(st.sampled_from(["demo", "demo", "skip", "discard"]), max_size=20))
def test_a_plan_ends_only_when_each_setup_is_full_or_skipped(actions):
    progress = Progress(PLAN, [])
    for number, kind in enumerate([*actions, *["demo"] * PLAN.demos]):
        before = progress.step
        if kind != "discard":
            progress.add(Event(kind=kind, step=progress.step, episode=str(number)))
        elif progress.demos:
            progress.add(progress.demos[-1].model_copy(update={"kind": kind}))
            assert before in (progress.step, None)
    counts = Counter(demo.step for demo in progress.demos)
    assert progress.step is None
    assert all(counts[step] == 2 or (step in progress.skipped and counts[step] < 2) for step in range(3))


def test_it_follows_lerobot_while_its_files_are_open(plan, tmp_path, lerobot):
    dataset, script = tmp_path / "data", Path(__file__).with_name("record_with_lerobot.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with Collect(plan, dataset) as page, subprocess.Popen([lerobot, script, dataset], **pipes) as recorder:
        for line, expected in (("save", (1, "a")), ("again", (1, "a")), ("save", (2, "b")), ("save", (3, "b"))):
            print(line, file=recorder.stdin, flush=True)
            assert recorder.stdout.readline() == "done\n"
            assert seen(page) == expected
    assert recorder.returncode == 0
    assert cups(dataset) == "aab"
