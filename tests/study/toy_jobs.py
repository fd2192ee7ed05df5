"""Small jobs for testing executors. Workers import this module, so it imports little."""

import json
import os
import signal
import time
from dataclasses import dataclass

from stairwise.console import console
from stairwise.jobs import output_folder
from stairwise.parallel import cores


@dataclass(frozen=True)
class Toy:
    """Writes its name after its needs' outputs, as in c(a,b). Each try leaves a line in work/starts."""

    name: str
    needs: tuple = ()
    # What each try does halfway: raise, die, kill its parent, or wait for a file in `work` to appear.
    mishaps: tuple = ()
    seconds: float = 1.0
    gpu: bool = False

    def __str__(self):
        return f"toy {self.name}"

    def folder(self, work):
        return work / self.name

    def output(self, work):
        return (self.folder(work) / "output").read_text()

    def run(self, work):
        folder = self.folder(work)
        with output_folder(folder, self.name, marker="output", force=False):
            tries = len(list(folder.glob("try-*")))
            (folder / f"try-{tries}").touch()
            seen = {"threads": os.environ["OMP_NUM_THREADS"], "cores": cores(), "quiet": console.quiet}
            with (work / "starts").open("a") as file:
                file.write(json.dumps({"name": self.name, "pid": os.getpid(), "seen": seen}) + "\n")
            if tries < len(self.mishaps):
                suffer(self.mishaps[tries], work)
            (folder / "output").write_text(f"{self.name}({','.join(need.output(work) for need in self.needs)})")


@dataclass(frozen=True)
class Idle(Toy):
    def run(self, work):
        print("nothing to do")


def suffer(mishap, work):
    if mishap == "raise":
        raise ZeroDivisionError("no luck\nat all")
    if mishap == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if mishap == "kill parent":
        os.kill(os.getppid(), signal.SIGKILL)
    until((work / mishap).exists)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def starts(work):
    path = work / "starts"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def started(work):
    return [start["name"] for start in starts(work)]
