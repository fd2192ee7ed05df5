"""All three pages in real Chromium, by touch, by key and by one pedal, with the server killed on the way."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from stairwise.analysis import load_results
from stairwise.data.checks import inspect
from stairwise.data.labels.folder import Entry, Index, LabelFolder
from stairwise.data.labels.tracks import save_tracks
from stairwise.data.sources import open_for_labels
from stairwise.design import Factor, FactorSpace, make_plan, save_plan
from stairwise.design.schedule import make_schedule, save_schedule
from stairwise.label.recordings import read_recordings
from tests.helpers import CAMERA, write_dataset
from tests.labelled import true_track
from tests.station.browser import Browser

SCRIPT, FORMULA = "<script>document.title='ran'</script>", "=SUM(A1)"
IMAGE = "<img src=x onerror=document.title='ran'>"
POLICIES = ["=walrus(A1)", "<script>ostrich</script>"]
SPACE = FactorSpace(IMAGE, (Factor(FORMULA, (SCRIPT, "@cup")),))
SPY = """
window.heard = [];
const fetched = window.fetch;
window.fetch = async (...request) => {
  const response = await fetched(...request);
  heard.push(response.url + [...response.headers] + await response.clone().text());
  return response;
};
"""
KEEP_STOPPING = """
const send = (type) => document.body.dispatchEvent(new KeyboardEvent(type, { key: " ", bubbles: true }));
for (let presses = 0; presses < 4; ) {
  ["keydown", "keyup"].forEach(send);
  await new Promise((done) => setTimeout(done, 200));
  presses += !document.querySelector("[name=stop]");
}
"""


class Station:
    def __init__(self, folder):
        names = {"plan": "plan.yaml", "dataset": "data", "schedule": "schedule.yaml", "trials": "trials.csv"}
        self.files, self.log = {key: str(folder / name) for key, name in names.items()}, folder / "robot.log"
        self.port, self.process = "0", None

    def start(self):
        command = [sys.executable, "-m", "tests.station.stand_ins", self.port, json.dumps(self.files), self.log, "pw"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2])
        said = self.process.stderr.readline()
        assert "The station is at" in said, said + self.process.stderr.read()
        self.link = said.split()[-1]
        self.port = self.link.split("/")[2].partition(":")[2]

    def kill(self):
        self.process.kill()
        assert "Traceback" not in self.process.communicate()[1]


@pytest.fixture
def station(tmp_path):
    save_plan(make_plan(SPACE, "stair", 4), tmp_path / "plan.yaml")
    schedule = make_schedule(SPACE, POLICIES, "random", starts=2, stages=[IMAGE, "place"])
    save_schedule(schedule, tmp_path / "schedule.yaml")
    station = Station(tmp_path)
    station.start()
    yield station
    station.process.kill()
    station.process.wait()


@pytest.fixture
def browser(tmp_path):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    with Browser(tmp_path / "profile") as browser:
        yield browser


def inert(browser):
    """No name has become an element or run, and the page's own scripts have not failed."""
    assert browser.title != "ran"
    assert not browser.execute_script("return document.querySelector('body script, img[onerror]')")
    assert not [entry for entry in browser.get_log("browser") if entry["source"] != "network"]


def test_a_day_at_the_station(browser, station, tmp_path):
    collect(browser, station, tmp_path / "data")
    label(browser, tmp_path / "data")
    trials(browser, station, tmp_path / "trials.csv")


def collect(browser, station, dataset):
    browser.get(station.link)
    browser.shows("Set the scene", SCRIPT, FORMULA, IMAGE, "Waiting for lerobot-record")
    assert "pw" not in browser.current_url
    write_dataset(dataset.with_name("first"), 3).rename(dataset)
    browser.shows("3 of 4 demonstrations", "@cup")
    browser.touch("[name=discard]", "2 of 4 demonstrations")
    browser.key(Keys.BACKSPACE, "3 of 4 demonstrations")
    browser.key("k", "The plan is done")
    inert(browser)
    assert [episode.setup[FORMULA] for episode in inspect(dataset).dataset.episodes] == [SCRIPT, SCRIPT, "@cup"]


def label(browser, dataset):
    opened, folder = open_for_labels([dataset])
    keys = [recording.key for recording in read_recordings(opened)]
    entries = {k: Entry(episode=n, title="", frames=12, doubts=(IMAGE,) * bool(n)) for n, k in enumerate(keys)}
    save_tracks({(CAMERA, "cup"): true_track("red", 0, 12)}, folder.tracked(keys[1]), "truth")
    folder.save_index(Index(sources=["../.."], recordings=entries))
    browser.touch("nav a[href='/label']", "Episode 1", "2 in doubt", IMAGE)
    browser.find_element("css selector", "input[type=text]").send_keys(SCRIPT + Keys.ENTER)
    browser.until(lambda: browser.execute_script("return document.querySelector('.picture img').naturalWidth"))
    browser.touch(".picture", "Follow the clicks", at=(0.6, 0.1))
    (prompt,) = LabelFolder(folder.path).corrections().prompts
    assert (prompt.recording, prompt.object, prompt.point) == (keys[1], SCRIPT, pytest.approx((0.6, 0.1), abs=0.01))
    browser.refresh()
    tinted = """
        const mask = document.querySelector("#mask"), pen = new OffscreenCanvas(6, 4).getContext("2d");
        if (!mask?.naturalWidth || mask.hidden) return null;
        pen.imageSmoothingEnabled = false;
        pen.drawImage(mask, 0, 0, 6, 4);
        const alphas = pen.getImageData(0, 0, 6, 4).data.filter((_, n) => n % 4 == 3);
        return alphas.reduce((s, a, n) => s + (a > 0) * 2 ** n, 0);
    """
    # The click was on a white block, and the white blocks of this frame spell 1000.
    assert browser.until(lambda: browser.execute_script(tinted), "The mask") == 1000
    browser.key(Keys.SPACE, "Looks right")
    browser.key(Keys.SPACE, "Episode 2", "2 of 3 labelled, 1 in doubt", SCRIPT)
    inert(browser)
    assert folder.corrections().approved == [keys[1]]


def trials(browser, station, table):
    browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": SPY})
    browser.touch("nav a[href='/trials']", "Arrange the scene as it should end")
    browser.key(Keys.SPACE, "Now set the scene to its start")
    browser.key(Keys.SPACE, "Running")
    browser.execute_script(KEEP_STOPPING)
    browser.shows("How did it go?", f"Got as far as {IMAGE}", "0 of 4 attempts")
    browser.find_element("css selector", "input[type=text]").send_keys(FORMULA + Keys.ENTER)

    station.kill()
    browser.key("2", "not saved yet")
    browser.key("2")
    assert "0 of 4 attempts" in browser.text
    assert len(table.read_text().splitlines()) == 1
    station.start()
    browser.shows("1 of 4 attempts", "Reset the same start")

    # A second tab, frozen on this view, is tapped after the first has moved on.
    first, address = browser.current_window_handle, browser.current_url
    browser.switch_to.new_window()
    second = browser.current_window_handle
    browser.get(address)
    browser.shows("Reset the same start")
    browser.execute_script("const f = fetch; window.fetch = (url, o) => o.body ? f(url, o) : new Promise(() => {})")
    browser.switch_to.window(first)
    browser.key(Keys.PAGE_DOWN, "Running")
    browser.key(Keys.PAGE_DOWN, "How did it go?")
    browser.switch_to.window(second)
    browser.key(Keys.SPACE, "out of date", "How did it go?")
    browser.close()
    browser.switch_to.window(first)

    browser.key(Keys.PAGE_DOWN, hold=0.9)
    assert IMAGE in browser.find_element("css selector", ".pedal").text
    browser.key(Keys.PAGE_DOWN, "2 of 4 attempts")
    inert(browser)
    browser.key("f", "There is no undo")
    heard = "".join(browser.execute_script("return heard")) + browser.page_source
    assert "judging" in heard
    assert "walrus" not in heard
    assert "ostrich" not in heard

    browser.key(Keys.SPACE, *POLICIES)
    inert(browser)
    browser.switch_to.frame(browser.find_element("css selector", "iframe"))
    browser.shows(*POLICIES)
    inert(browser)
    acted = [line for line in station.log.read_text().splitlines() if line != "home"]
    results = [(t.policy, t.stages, t.notes) for t in load_results([table]).trials]
    assert results == [(acted[0], (True, True), FORMULA), (acted[1], (True, False), "")]
    assert len(acted) == 2
    cells = [cell for row in csv.reader(table.read_text().splitlines()) for cell in row]
    assert cells.count(f"'{FORMULA}") == 2
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
