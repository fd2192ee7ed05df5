"""The slow work behind the Label page: SAM's mask for a click, and `stairwise label` in a process of its own."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stairwise.data.labels.folder import LabelFolder, Prompt
from stairwise.label.options import remembered_options

if TYPE_CHECKING:
    from stairwise.label.sam import Sam


def segment(image: np.ndarray, prompt: Prompt, folder: LabelFolder, device: str | None) -> np.ndarray:
    """By the model that will follow the click."""
    return _sam(remembered_options(folder).sam, device).segment(image, prompt)


@cache
def _sam(name: str, device: str | None) -> "Sam":
    # PyTorch takes seconds to import, and reviewing needs none of it.
    from stairwise.label.sam import NATIVE, Sam
    from stairwise.policy.devices import pick_device

    return Sam(name, pick_device(device), NATIVE)


def label_command(folder: Path, spread: bool, device: str | None) -> list[str]:
    options = ["--no-spread"] * (not spread) + (["--device", device] if device else [])
    return [sys.executable, "-m", "stairwise", "label", str(folder.absolute()), *options]


class Job:
    """A command at work. It writes to a file and not to a pipe, so it finishes even if the station is killed."""

    def __init__(self, command: list[str], log: Path) -> None:
        self._log = log
        with log.open("wb") as output:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    @property
    def last_words(self) -> str:
        return self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2][:500]

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()
