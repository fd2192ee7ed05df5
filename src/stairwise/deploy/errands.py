"""Handing calls to the one thread that may make them."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Errands:
    """Calls that one thread makes for others, in order."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[Callable[[], Any], Future]] = SimpleQueue()

    def add(self, call: Callable[[], T]) -> Future[T]:
        self._queue.put((call, future := Future[T]()))
        return future

    def run_waiting(self) -> None:
        while not self._queue.empty():
            self.run_next()

    def run_next(self) -> None:
        """Waits until there is one."""
        call, future = self._queue.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
