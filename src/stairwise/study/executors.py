"""Running a graph of jobs, one to a core, on this machine or on Ray."""

import json
import os
import pickle
import re
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from stairwise.console import duration, say
from stairwise.errors import InputError
from stairwise.files import digest
from stairwise.jobs import Held, is_finished, sole_writer
from stairwise.parallel import cores
from stairwise.study.workers import Ending, Order, Worker

LOGS = "logs"
TIMES = "times.jsonl"
TRIES = 3
_POLL_SECONDS = 0.5


class Job(Protocol):
    """A frozen, hashable, picklable dataclass. On Ray, a true attribute `gpu` asks for a share of a GPU."""

    @property
    def needs(self) -> tuple["Job", ...]:
        """The jobs whose output it reads."""

    @property
    def seconds(self) -> float:
        """Its estimated cost on one core."""

    def folder(self, work: Path) -> Path:
        """Its output. The job is done when `jobs.is_finished` says so of this folder."""

    def run(self, work: Path) -> None:
        """Idempotent, and carries on from its own unfinished output."""

    def __str__(self) -> str: ...


def pending(jobs: Iterable[Job], work: Path) -> list[Job]:
    """These jobs and what they need, each once and needs first, less what is finished or only that needs."""
    seen: set[Job] = set()

    def unfinished(wanted: Iterable[Job]) -> Iterator[Job]:
        for job in wanted:
            if job not in seen:
                seen.add(job)
                if not is_finished(job.folder(work)):
                    yield from unfinished(job.needs)
                    yield job

    return list(unfinished(jobs))


def run_jobs(jobs: Iterable[Job], work: Path, *, workers: int | None = None, ray: str | None = None) -> dict[Job, str]:
    """Run what is pending, in order as far as needs allow. Returns the failures, each with a one-line cause.

    What a job prints, and its traceback, go to a file in `work/logs`. Its times go to `work/times.jsonl`.

    Args:
        workers: how many jobs run at once. By default, one for each core of the machine or cluster.
        ray: the address of a Ray cluster, or "local" to start one.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    if work.exists() and not work.is_dir():
        raise InputError(f"{work}: is a file. Give the name of a folder to work in.")
    work = work.resolve()
    todo = pending(jobs, work)
    if not todo:
        return {}
    (work / LOGS).mkdir(parents=True, exist_ok=True)
    if ray is None:
        opened = _local_pool(workers or cores())
    else:
        from stairwise.study.on_ray import ray_pool

        opened = ray_pool(ray, work, workers, gpu=any(map(_wants_gpu, todo)))
    with opened as pool:
        return _Schedule(todo, work, pool).run()


class Pool(Protocol):
    def size(self) -> int:
        """How many jobs may run at once."""

    def start(self, order: Order) -> Future[Ending]: ...


class _LocalPool:
    """Only a worker whose job went well is given another."""

    def __init__(self, size: int, threads: ThreadPoolExecutor) -> None:
        self._size, self._threads = size, threads
        self._idle: list[Worker] = []
        self.workers: list[Worker] = []

    def size(self) -> int:
        return self._size

    def start(self, order: Order) -> Future[Ending]:
        if not self._idle:
            self.workers.append(Worker())
            self._idle.append(self.workers[-1])
        return self._threads.submit(self._run, self._idle.pop(), order)

    def _run(self, worker: Worker, order: Order) -> Ending:
        ending = worker.run(order)
        if ending.state == "finished":
            self._idle.append(worker)
        else:
            worker.stop()
        return ending


@contextmanager
def _local_pool(size: int) -> Iterator[Pool]:
    with ThreadPoolExecutor(size) as threads:
        pool = _LocalPool(size, threads)
        try:
            yield pool
        finally:
            for worker in pool.workers:
                worker.stop()


class _Schedule:
    """Which job starts next, and what becomes of each when it ends."""

    def __init__(self, jobs: list[Job], work: Path, pool: Pool) -> None:
        self.work, self.pool = work, pool
        # Jobs that have not ended, in order, with their needs.
        self.left = {job: job.needs for job in jobs}
        self.running: dict[Job, tuple[Future[Ending], float]] = {}
        self.failures: dict[Job, str] = {}
        self.kills: Counter[Job] = Counter()
        self.refusals: Counter[Job] = Counter()
        self.look_again: dict[Job, float] = {}
        self.estimated = self.taken = 0.0

    def run(self) -> dict[Job, str]:
        while self.left:
            self._start_what_can()
            if self.running:
                wait([future for future, _ in self.running.values()], _POLL_SECONDS, FIRST_COMPLETED)
            elif self.left:
                time.sleep(_POLL_SECONDS)
            for job, (future, _) in list(self.running.items()):
                if future.done():
                    del self.running[job]
                    self._take(job, future.result())
        return self.failures

    def _start_what_can(self) -> None:
        size = self.pool.size()
        for job, needs in list(self.left.items()):
            if len(self.running) >= size:
                return
            if job in self.running or any(need in self.left for need in needs):
                continue
            if is_finished(job.folder(self.work)):
                self._end(job, f"{job}: was done by another run.")
            elif not self._is_held(job):
                order = Order(pickle.dumps(job), self.work, self._log(job), tuple(sys.path), _wants_gpu(job))
                self.running[job] = self.pool.start(order), time.monotonic()

    def _is_held(self, job: Job) -> bool:
        """Whether a job that was refused its folder must wait on. It holds no core meanwhile."""
        if job not in self.look_again:
            return False
        if time.monotonic() >= self.look_again[job]:
            with suppress(Held), sole_writer(job.folder(self.work)):
                return False
        return True

    def _take(self, job: Job, ending: Ending) -> None:
        log = self._log(job)
        with suppress(FileNotFoundError):
            if ending.state in ("finished", "killed") and not log.stat().st_size:
                log.unlink()
        if ending.state == "finished":
            self._record(job, ending)
            self._end(job, f"{job}: done in {duration(ending.wall_seconds)}.")
        elif ending.state == "failed":
            self._fail(job, f"{ending.cause} (log: {log})")
        elif ending.state == "held":
            if not self.refusals[job]:
                say(f"{job}: waits for another run, which is writing its output.")
            self.refusals[job] += 1
            # The folder that is held may not be the job's own, and then only another try can tell.
            self.look_again[job] = time.monotonic() + min(_POLL_SECONDS * self.refusals[job] ** 2, 60)
        else:
            self.kills[job] += 1
            if self.kills[job] < TRIES:
                say(f"{job}: its worker died ({ending.cause}). Trying again.")
            else:
                self._fail(
                    job, f"Its worker died {TRIES} times ({ending.cause}). If memory ran out, use fewer workers."
                )

    def _fail(self, job: Job, cause: str) -> None:
        """Fail a job, and all that need it. One pass finds them, since needs come first."""
        lost = {job: cause}
        for other, needs in self.left.items():
            if any(need in lost for need in needs):
                lost[other] = f"It needs {job}, which failed."
        self.failures |= lost
        for other, why in lost.items():
            self._end(other, f"{other}: failed. {why}")

    def _end(self, job: Job, news: str) -> None:
        del self.left[job]
        say(f"{news} {len(self.left):,} left" + (f", about {duration(self._time_left())}." if self.left else "."))

    def _time_left(self) -> float:
        """The jobs' estimates, scaled by how true they have been so far."""
        pace = self.taken / self.estimated if self.estimated else 1.0
        spent = {job: time.monotonic() - started for job, (_, started) in self.running.items()}
        rest = [max(pace * job.seconds - spent.get(job, 0), 0) for job in self.left]
        return max(sum(rest) / self.pool.size(), *rest)

    def _record(self, job: Job, ending: Ending) -> None:
        """Note the times of the try that finished the job."""
        self.estimated += job.seconds
        self.taken += ending.wall_seconds
        times = {
            "version": 1,
            "job": str(job),
            "folder": os.path.relpath(job.folder(self.work), self.work),
            "estimated_seconds": round(job.seconds, 2),
            "cpu_seconds": round(ending.cpu_seconds, 2),
            "wall_seconds": round(ending.wall_seconds, 2),
            "tries": self.kills[job] + 1,
        }
        with (self.work / TIMES).open("a", encoding="utf-8") as file:
            file.write(json.dumps(times) + "\n")

    def _log(self, job: Job) -> Path:
        name = re.sub(r"[^a-z0-9]+", "-", str(job).lower())[:80].strip("-")
        return self.work / LOGS / f"{name}-{digest(os.path.relpath(job.folder(self.work), self.work))[:8]}.log"


def _wants_gpu(job: Job) -> bool:
    return bool(getattr(job, "gpu", False))
