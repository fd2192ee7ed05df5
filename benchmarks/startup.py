"""Row `startup`: seconds for `stairwise --help`, against `lerobot-train --help`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import python_of
from benchmarks.row import row
from stairwise.design import Factor, FactorSpace, save_factors


def startup():
    ours = Path(sys.executable).with_name("stairwise")
    with tempfile.TemporaryDirectory() as scratch:
        factors, plan = Path(scratch, "factors.yaml"), Path(scratch, "plan.yaml")
        save_factors(FactorSpace("", tuple(Factor(f"f{n}", tuple("abcdefghij")) for n in range(12))), factors)
        planning = _seconds(ours, "plan", factors, "--demos", "1000", "--out", plan, "--force")
    peer = _seconds(python_of("lerobot").with_name("lerobot-train"), "--help")
    return row("startup", _seconds(ours, "--help"), peer, "s", 2, lower_is_better=True, plan_12x10_seconds=planning)


def _seconds(*command):
    """Python may keep its bytecode, as it does for users, so only the first of the runs compiles."""
    times, environment = [], os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=environment)
        times.append(time.perf_counter() - began)
    return statistics.median(times)
