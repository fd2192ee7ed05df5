"""`python -m benchmarks.crashes [--times N] [--small-disk DIR]`: interrupt collect, convert and tag at random moments.

Each command is killed, or with `--small-disk` (a file system of its own, of about 50 MB) is left a random
amount of room. Running it again must keep every finished episode's files and give the uninterrupted output.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stairwise.data.checks import inspect
from stairwise.design import make_plan, save_plan
from stairwise.sim import draw_factors


def files(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def start(arguments):
    command = [sys.executable, "-m", "stairwise", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(arguments):
    process = start(arguments)
    errors = process.communicate()[1]
    assert process.returncode == 0 or "already holds finished output" in errors, errors


def finished_videos(out):
    """The identity of each finished episode's video files, which running again must leave alone."""
    if not (out / "meta/info.json").exists():
        return {}
    found = inspect(out, decode=False)
    assert not [p for p in found.problems if p.severity == "error" and p.episode is not None], found.problems
    return {v.file: v.file.stat().st_ino for episode in found.dataset.episodes for v in episode.videos.values()}


def exercise(arguments, out, prepare, times, small_disk=None):
    """Returns how many of the interruptions came before the command was done."""
    rng, interrupted = random.Random(0), 0
    prepare()
    before, began = sum(map(len, files(out).values())), time.monotonic()
    finish(arguments)
    seconds, expected = time.monotonic() - began, files(out)
    for _ in range(times):
        shutil.rmtree(out)
        prepare()
        if small_disk:
            room = rng.uniform(0, sum(map(len, expected.values())) - before)
            with (small_disk / "ballast").open("wb") as ballast:
                os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(small_disk).free - int(room))
        process = start(arguments)
        if not small_disk:
            time.sleep(rng.uniform(0.3, 1) * seconds)
            process.kill()
        assert "Traceback" not in (errors := process.communicate()[1]), errors
        if small_disk:
            (small_disk / "ballast").unlink()
        interrupted += process.returncode != 0
        kept = finished_videos(out)
        finish(arguments)
        assert {name: raw for name, raw in files(out).items() if not name.name.startswith(".")} == expected
        assert kept.items() <= finished_videos(out).items()
    shutil.rmtree(out)
    return interrupted


def main(scratch, times, small_disk=None, demos=12):
    plan, source, out = scratch / "plan.yaml", scratch / "source", (small_disk or scratch) / "out"
    save_plan(make_plan(draw_factors("pick-place", 2), "stair", demos), plan)
    finish(["collect", plan, "--out", source])
    original = files(source)
    commands = {
        "collect": (["collect", plan, "--out", out], lambda: None),
        "convert": (["convert", source, source, "--out", out], lambda: None),
        "tag": (["tag", out, "--plan", plan], lambda: shutil.copytree(source, out)),
    }
    interrupted = {
        name: exercise(command, out, prepare, times, small_disk) for name, (command, prepare) in commands.items()
    }
    assert files(source) == original
    return interrupted


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("Interrupted and recovered:", main(Path(folder), options.times, options.small_disk))
