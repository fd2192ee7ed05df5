"""Made-up datasets whose frames carry their own numbers, and a way to run the command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from stairwise.data.dataset import Episode
from stairwise.data.frames import StoredImages
from stairwise.data.lerobot.write import Header, Writer

CAMERA = "observation.images.top"
SIZE = (32, 48)


def numbered(number):
    """A frame of 4×6 black and white blocks that spell `number` in binary."""
    bits = (number >> np.arange(24) & 1).reshape(4, 6)
    return np.kron(bits * 255, np.ones((8, 8)))[..., None].repeat(3, -1).astype(np.uint8)


def number_of(frame):
    height, width = frame.shape[:2]
    blocks = frame[height // 8 :: height // 4, width // 12 :: width // 6, 1]
    return int((blocks.ravel() > 127) @ (1 << np.arange(24)))


def numbered_episode(index, length=12, **columns):
    """Frame t shows 1000 * index + t, and so does the first number of action t."""
    numbers = 1000 * index + np.arange(length)
    action = np.stack([numbers, np.sin(numbers)], 1).astype(np.float32)
    columns = {"action": action, "observation.state": action - 1, "task": np.full(length, "count", object)} | columns
    frames = StoredImages(Path(), None, lambda: [numbered(n) for n in numbers])
    return Episode(index, length, Path(), columns.copy, {CAMERA: frames})


def write_dataset(root, episodes=3, version="v3.0", cameras=None, names=None):
    writer = Writer(root, Header(10, {CAMERA: SIZE} if cameras is None else cameras, names or {}), version)
    writer.extend(map(numbered_episode, range(episodes)) if isinstance(episodes, int) else episodes)
    writer.finish()
    return root


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def stairwise(*arguments, status=0, **environment):
    """Run the command in a new process. Returns its JSON if it was asked for, and else all that it printed."""
    command = [sys.executable, "-m", "stairwise", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout) if "--json" in arguments and not status else done.stdout + done.stderr
