"""`python -m benchmarks.scale`: the time to open, and the peak memory of training, at 1,000 and 10,000 episodes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.inputs import recordings
from stairwise.data.sources import open_dataset


def measure(folder, episodes):
    recordings(folder / "data", episodes, 25, (96, 96), per_video=100, fps=10)
    began = time.perf_counter()
    open_dataset(folder / "data")
    opened = time.perf_counter()
    command = [sys.executable, "-m", "stairwise", "train", folder / "data", "--size", "small", "--steps", "1000"]
    process = subprocess.Popen(
        [*command, "--out", folder / "out"], env=os.environ | {"STAIRWISE_CACHE": str(folder / "cache")}
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return {"open_s": opened - began, "train_s": time.perf_counter() - opened, "peak_gb": usage.ru_maxrss / 1e6}


if __name__ == "__main__":
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps({"episodes": count, **measure(Path(scratch), count)}), flush=True)
