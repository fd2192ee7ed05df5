"""The processes that run a study's jobs, each with one core to itself."""

import json
import os
import pickle
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stairwise.errors import InputError, gist
from stairwise.jobs import Held, is_finished
from stairwise.parallel import ONE_THREAD, start_worker

# A job sees one core, so `parallel.cores()` gives it 1 on any machine, and its sets have one order.
_ENVIRONMENT = ONE_THREAD | {"MKL_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1", "PYTHONHASHSEED": "0"}
# glibc would hand each training step's buffers back to the system and fault them in again, at an eighth of its time.
_ENVIRONMENT |= {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


@dataclass(frozen=True)
class Order:
    """A job as it is sent to a worker. Only the worker unpickles it, and so imports what it needs."""

    job: bytes
    work: Path
    log: Path
    import_path: tuple[str, ...]
    gpu: bool


@dataclass(frozen=True)
class Ending:
    """How one try at a job ended."""

    state: Literal["finished", "failed", "killed", "held"]
    cause: str = ""
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0


class Worker:
    """A process that takes job after job, since loading PyTorch costs as much as a short one."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import _work; _work({os.getpid()})"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | _ENVIRONMENT
        )

    def run(self, order: Order) -> Ending:
        process, started = self._process, time.monotonic()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(pickle.dumps(order))
            process.stdin.flush()
        if report := process.stdout.readline():
            return Ending(**json.loads(report), wall_seconds=time.monotonic() - started)
        status = process.wait()
        return Ending("killed", f"signal {-status}" if status < 0 else f"exit status {status}")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


def _work(parent: int) -> None:
    """The whole life of a worker: orders on standard input, and a line on standard output for each."""
    start_worker(parent)
    with os.fdopen(os.dup(1), "w") as report, suppress(EOFError, KeyboardInterrupt):
        while order := pickle.load(sys.stdin.buffer):
            with order.log.open("ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            before = sum(os.times()[:4])
            state, cause = _attempt(order)
            sys.stdout.flush()
            ending = {"state": state, "cause": cause, "cpu_seconds": sum(os.times()[:4]) - before}
            print(json.dumps(ending), file=report, flush=True)


def _attempt(order: Order) -> tuple[str, str]:
    sys.path += [entry for entry in order.import_path if entry not in sys.path]
    try:
        job = pickle.loads(order.job)
        folder = job.folder(order.work)
        if not is_finished(folder):
            job.run(order.work)
        if not is_finished(folder):
            raise RuntimeError(f"The job ended with no finished output in {folder}.")
    except Held:
        return "held", ""
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return "failed", str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {gist(error)}"
    return "finished", ""
