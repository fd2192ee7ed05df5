import sys

import pytest

from stairwise.data.video_files import CAMERA
from stairwise.errors import InputError
from stairwise.station import models
from stairwise.station.label import Label
from stairwise.station.page import Place, Stale, Tap
from tests.labelled import labelled_videos


def tap(page, action, where=(), **place):
    page.tap(Tap(id="any", action=action, where=where, place=Place(camera=CAMERA, **place)))


def work(page, monkeypatch, code):
    monkeypatch.setattr(models, "label_command", lambda *_: [sys.executable, "-S", "-c", code])
    tap(page, "track")


def finish(page):
    while page.view(Place())["job"]:
        page.tick()
    return page.view(Place())


def test_clicks_are_stored_once_under_one_spelling_and_can_be_taken_back(tmp_path):
    _, folder, keys = labelled_videos(tmp_path, count=2)
    with Label(folder.path) as page:
        for name in ("Red cup", " red  CUP"):
            tap(page, "click", (0.25, 0.5), episode=1, frame=3, object=name)
        tap(page, "click", (0, 0.25, 1, 1), episode=1, frame=4, object="red cup")
        tap(page, "click", episode=1, frame=5, object="red cup")
        stored = [(p.recording, p.object, p.frame, p.point or p.box) for p in folder.corrections().prompts]
        assert stored == [(keys[1], "Red cup", *p) for p in ((3, (0.25, 0.5)), (4, (0, 0.25, 1, 1)), (5, None))]
        for _ in range(2):
            tap(page, "unclick", episode=1, frame=4, object="red cup")
        with pytest.raises(InputError, match="no frame 10"):
            tap(page, "click", (0.5, 0.5), episode=1, frame=10)
    assert [prompt.frame for prompt in folder.corrections().prompts] == [3, 5]


def test_boxes_older_than_a_click_cannot_be_approved(tmp_path, monkeypatch):
    _, folder, keys = labelled_videos(tmp_path, doubts={2: ("It jumps.",)})
    with Label(folder.path) as page:
        assert page.view(Place())["episode"]["number"] == 2
        tap(page, "click", (0.5, 0.5), episode=2)
    with Label(folder.path) as page:
        work(page, monkeypatch, "raise SystemExit('No model.')")
        assert finish(page)["warning"] == "Labelling stopped. No model."
        with pytest.raises(Stale):
            tap(page, "approve", episode=2)
        work(page, monkeypatch, "pass")
        tap(page, "click", (0.5, 0.5), episode=0)
        assert [episode["state"] for episode in finish(page)["episodes"]] == ["clicked", "labelled", "doubtful"]
        tap(page, "approve", episode=2)
    assert folder.corrections().approved == [keys[2]]
