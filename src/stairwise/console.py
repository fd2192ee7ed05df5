"""Messages and progress bars, on standard error."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

T = TypeVar("T")
_LOG_SECONDS = 20

# Markup is off because messages quote users' names and paths.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `update(fraction, note)`. A terminal shows a bar; a log gets a line now and then."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4)
    task = bar.add_task(title, total=1.0, note="")
    logged = time.monotonic()

    def update(fraction: float, note: str) -> None:
        nonlocal logged
        bar.update(task, completed=fraction, note=note)
        if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            say(f"{title}: {fraction:.0%} {note}")

    if console.is_terminal:
        with bar:
            yield update
    else:
        yield update


def track(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Pass `items` through while showing progress."""
    with progress(title) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done / total, f"{done}/{total}")
