"""A trial reading of HDF5 files' attributes, in a process of its own.

The HDF5 library never returns from a text whose heap has been overwritten with zeros, and cannot be interrupted.
"""

import faulthandler
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import h5py

PATIENCE = 10.0
"""Seconds for one group's attributes, which otherwise take a millisecond."""


def first_that_hangs(files: list[Path]) -> Path | None:
    command, names = [sys.executable, "-P", "-m", __name__, str(PATIENCE)], b"\0".join(map(bytes, files))
    trial = subprocess.run(command, input=names, capture_output=True)
    return files[len(trial.stdout) - 1] if trial.returncode and trial.stdout else None


def _read(group: h5py.Group, depth: int, patience: float) -> None:
    faulthandler.dump_traceback_later(patience, exit=True)
    for name in group.attrs:
        with suppress(Exception):
            group.attrs[name]
    for name in group if depth else ():
        if isinstance(group.get(name, getlink=True), h5py.HardLink) and isinstance(group[name], h5py.Group):
            _read(group[name], depth - 1, patience)


if __name__ == "__main__":
    for file in sys.stdin.buffer.read().split(b"\0"):
        print(end=".", flush=True)
        # The real reading reports every other fault.
        with suppress(Exception), h5py.File(file, "r", locking=False) as root:
            _read(root, 2, float(sys.argv[1]))
