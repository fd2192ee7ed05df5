"""`python -m benchmarks.commands [NAME ...]`: time and peak memory of each command, on a small input and a large one.

The large one is ten times the usual size. A command that reads another's output needs that one named too.
"""

import os
import re
import shutil
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import av
import psutil

from benchmarks import inputs
from benchmarks.peers import HERE
from benchmarks.row import shown
from stairwise.cli.common import table
from stairwise.data import video
from stairwise.design import make_plan, save_factors, save_plan
from stairwise.files import write_json
from stairwise.parallel import cores
from stairwise.sim import draw_factors

_SIZES = {
    "factors": (3, 10),
    "values": (3, 25),
    "demos": (10, 1000),
    "episodes": (5, 500),
    "trials": (40, 2000),
    "starts": (10, 1000),
    "runs": (10, 800),
    "photo": ((480, 640), (3000, 4000)),
    "grid": ("", "--full"),
    "attempts": (1, 10),
}
SIZES = {scale: {key: both[n] for key, both in _SIZES.items()} for n, scale in enumerate(("small", "large"))}
COMMANDS = {
    "factors": ("sim:draw_factors", "factors pick-place --values {values}"),
    "plan": ("design:make_plan", "plan factors.yaml --demos {demos} --out plan.yaml"),
    "plan pairwise": ("design:make_plan", "plan factors.yaml --strategy pairwise --demos {demos}0 --out pairs.yaml"),
    "schedule": ("design.schedule:make_schedule", "schedule followed.yaml --policy a --starts {starts} --out s.yaml"),
    "report": ("analysis:summarise", "report trials.csv --dataset followed.yaml --out report.html"),
    "advise": (
        "analysis.advice.files:advise_on",
        "advise trials.csv --policy a --dataset followed.yaml --demos {demos}",
    ),
    "scaling": ("analysis.scaling_table:fit_law", "scaling scores.csv --x objects --score score --out law.svg"),
    "study": ("study.run:cells_of", "study strategies --estimate {grid}"),
    "inspect": ("data.checks:inspect", "inspect videos --out videos.html"),
    "tag": ("data.tagging:tag", "tag videos --plan followed.yaml"),
    "convert": ("data.convert:convert", "convert videos --version v2.1 --out converted"),
    "limits": ("deploy.entrant:demonstrations", "limits videos --out limits.json"),
    "station": (None, "station --plan followed.yaml --dataset videos --first-episode 0 --port 0"),
    "train videos": ("train:train", "train videos --size small --steps 100 --out from-videos"),
    "cache": ("data.cache:trim_cache", "cache --clear"),
    "laser": ("label.laser:find_laser", "laser photo.mp4"),
    "collect": ("sim:collect", "collect simulated.yaml --control joints --out simulated"),
    "export": ("label.export:export", "export simulated --out yolo"),
    "train": ("train:train", "train simulated --size small --steps 100 --out checkpoint"),
    "eval": ("evaluate.simulated:evaluate", "eval checkpoint --factors scenes.yaml --episodes {starts} --out e.csv"),
    "serve": (None, "serve checkpoint --port 0"),
    "run": (None, "run checkpoint --robot stairwise_sim --seconds 1 --trials {attempts}"),
    "label": ("label.pipeline:label", "label simulated --camera front --box gripper=30,5,55,35 --steps 100"),
}
"""The Python function that does each one's work, and its arguments."""

_SERVERS = ("station", "serve")


def prepare(folder, size):
    space, scenes = inputs.space_of(size["factors"], size["values"]), draw_factors("pick-place", 2, seed=31)
    save_factors(space, folder / "factors.yaml")
    save_plan(make_plan(space, "stair", size["episodes"], size["episodes"] // 3 + 4), folder / "followed.yaml")
    save_factors(scenes, folder / "scenes.yaml")
    save_plan(make_plan(scenes, "stair", size["demos"]), folder / "simulated.yaml")
    inputs.trials(folder / "trials.csv", space, size["trials"])
    inputs.scores(folder / "scores.csv", size["runs"])
    inputs.recordings(folder / "videos", size["episodes"], 150, (480, 640), per_video=5)
    video.encode(inputs.panning(5, size["photo"]), folder / "photo.mp4", 5, size["photo"])


def measure(name, folder, size):
    """A server is timed until its first answer."""
    function, arguments = COMMANDS[name]
    own = folder / f"{name}.seconds"
    start = [HERE / "scripts" / "timed_command.py", f"stairwise.{function}", own] if function else ["-m", "stairwise"]
    environment = os.environ | {"STAIRWISE_CACHE": str(folder / "cache"), "PYTHONUNBUFFERED": "1"}
    command, log = [sys.executable, *start, *arguments.format(**size).split()], folder / "log"
    began, peak = time.perf_counter(), 0
    with (
        log.open("w") as output,
        psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as job,
    ):
        while job.poll() is None and not (name in _SERVERS and _answers(log.read_text())):
            with suppress(psutil.Error):
                peak = max(peak, sum(process.memory_info().rss for process in [job, *job.children(recursive=True)]))
            time.sleep(max(0.01, (time.perf_counter() - began) / 200))
        seconds, failed = time.perf_counter() - began, job.returncode
        if failed is None:
            job.terminate()
    if failed:
        raise RuntimeError(f"{name} failed:\n{log.read_text()[-2000:]}")
    return {"seconds": seconds, "function": function and float(own.read_text()), "megabytes": peak / 1e6}


def _answers(log):
    if found := re.search(r"(http|ws)(://127\.0\.0\.1:\d+)", log):
        with suppress(OSError):
            return urllib.request.urlopen(f"http{found[2]}/{'healthz' * (found[1] == 'ws')}").read()
    return None


def plain(folder):
    """Seconds for the libraries alone, on every core, to decode all the videos and to copy them."""

    def decode(file):
        with av.open(file) as container:
            return sum(1 for _ in container.decode(video=0))

    began = time.perf_counter()
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(decode, (folder / "videos").rglob("*.mp4")))
    decoded = time.perf_counter()
    shutil.copytree(folder / "videos", folder / "copy")
    return {"decoding": decoded - began, "copying": time.perf_counter() - decoded}


def main(names):
    if unknown := set(names) - set(COMMANDS):
        sys.exit(f"No such command: {', '.join(sorted(unknown))}. They are: {', '.join(COMMANDS)}.")
    results = {name: {} for name in COMMANDS if name in names or not names}
    for scale, size in SIZES.items():
        with tempfile.TemporaryDirectory() as scratch:
            prepare(Path(scratch), size)
            for name, own in results.items():
                own[scale] = measure(name, Path(scratch), size)
                print(scale, name, own[scale], file=sys.stderr)
            if "inspect" in results:
                print(f"Libraries alone, {scale}: {plain(Path(scratch))}")
    write_json(HERE / "out" / "commands.json", results)
    cells = [
        [name, *(shown(figure) for own in sizes.values() for figure in own.values())] for name, sizes in results.items()
    ]
    print(*table([["command", "small: s", "function", "MB", "large: s", "function", "MB"], *cells]), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
