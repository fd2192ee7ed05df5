"""Ordered maps over all cores."""

import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor

from stairwise.console import console

A = TypeVar("A")
B = TypeVar("B")

# Each worker has a core to itself, so its libraries must not start thread pools.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def cores() -> int:
    """The cores that this process may use, within any container limit."""
    return int(cpu_count())


def in_threads(function: Callable[[A], B], items: Iterable[A], ahead: int | None = None) -> Iterator[B]:
    """For work that releases the interpreter lock, such as video coding."""
    with ThreadPoolExecutor(cores()) as pool:
        yield from _ordered(
            pool, function, items, ahead or 2 * cores(), stop=partial(pool.shutdown, cancel_futures=True)
        )


def in_processes(function: Callable[[A], B], items: Iterable[A], workers: int | None = None) -> Iterator[B]:
    """For Python-heavy work. Workers are reused between calls; one worker means this process."""
    workers = workers or cores()
    if workers == 1:
        return map(function, items)
    # loky replaces a worker that has grown, as one does on loading PyTorch. No work is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    pool = get_reusable_executor(
        workers, timeout=120, initializer=start_worker, initargs=(os.getpid(),), env=ONE_THREAD
    )
    return _ordered(pool, function, items, 2 * workers, stop=partial(pool.shutdown, kill_workers=True))


def _ordered(
    pool: Executor, function: Callable[[A], B], items: Iterable[A], ahead: int, stop: Callable[[], None]
) -> Iterator[B]:
    """Unlike `Executor.map`, this runs only a little ahead of its consumer, so results never pile up.

    After Ctrl-C or an error, `stop` drops the work in hand, which the program would otherwise wait for as it exits.
    """
    pending: deque[Future[B]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending[0].result()
                pending.popleft()
        while pending:
            yield pending[0].result()
            pending.popleft()
    finally:
        if not all(future.done() for future in pending):
            stop()


def start_worker(parent: int) -> None:
    """Start a worker: it leaves messages to its parent, and does not outlive it."""
    console.quiet = True

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
