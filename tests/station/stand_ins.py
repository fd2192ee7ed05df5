"""A robot, a recorder and a segmenter for the station's tests. Run as a module, it is a station that has them."""

import json
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import numpy as np

from stairwise.station.page import Place, Tap
from tests.helpers import write_dataset


class Robot:
    """Notes what it is asked, in `calls` and in any log file. Homing takes no time."""

    def __init__(self, needs_goal=False, log=None):
        self.needs_goal, self.log, self.calls = needs_goal, log, []
        self.activity, self.message, self.began, self.ended = "idle", "", 0.0, 0.0
        self.picture = np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8)

    def capture(self):
        return {"../top": self.picture}

    def start(self, policy, goal=None, target=None):
        self.activity, self.began, self.goal, self.target = "running", time.monotonic(), goal, target
        self.note(policy)

    def stop(self):
        if self.activity == "running":
            self.ended = time.monotonic()
        self.activity = "idle"

    def home(self):
        self.note("home")

    def status(self):
        seconds = (time.monotonic() if self.activity == "running" else self.ended) - self.began
        return SimpleNamespace(activity=self.activity, message=self.message, seconds=seconds)

    def note(self, call):
        self.calls.append(call)
        if self.log:
            with self.log.open("a") as file:
                print(call, file=file)


def record(root, episodes):
    """Make `root` a dataset of these episodes. As with LeRobot, info.json changes last."""
    made = write_dataset(root.with_name(uuid4().hex), episodes, cameras={})
    info = (made / "meta/info.json").rename(made.with_suffix(".json"))
    shutil.copytree(made, root, dirs_exist_ok=True)
    info.replace(root / "meta/info.json")


def same_colour(image, prompt, *_):
    """The mask of all that has the clicked pixel's colour."""
    x, y = prompt.point or np.reshape(prompt.box, (2, 2)).mean(0)
    return np.abs(image.astype(int) - image[int(y * image.shape[0]), int(x * image.shape[1])]).sum(-1) < 90


def press(page, action, value=None, **details):
    """Tap one of the buttons that a page offers. Returns the tap."""
    view = page.view(Place())
    value = next(b.value for b in view["buttons"] if b.action == action) if value is None else value
    tap = Tap(id=uuid4().hex, action=action, value=value, revision=view["revision"], **details)
    page.tap(tap)
    return tap


if __name__ == "__main__":
    from stairwise.station import models, serve_station

    models.segment = same_colour
    models.label_command = lambda *_: [sys.executable, "-S", "-c", "pass"]
    files = {key: Path(name) for key, name in json.loads(sys.argv[2]).items()}
    serve_station(**files, runner=Robot(True, Path(sys.argv[3])), port=int(sys.argv[1]), token=sys.argv[4])
