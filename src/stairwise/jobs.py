"""Output folders of long jobs: one writer at a time, resumed by the same job, replaced only on request."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from stairwise.errors import InputError
from stairwise.files import PARTIAL, digest, refuse_unwritable, write_json

UNFINISHED = ".stairwise-unfinished.json"
_LOCK = ".stairwise-lock"


class Held(InputError):
    """Another run has the file or the folder."""


def claim(lock: Path, refusal: str) -> BaseFileLock:
    """Take a lock at once, or refuse. Any thread may release it."""
    held = FileLock(lock, timeout=0, thread_local=False)
    try:
        held.acquire()
    except Timeout:
        raise Held(refusal) from None
    return held


@contextmanager
def output_folder(
    folder: Path, job: object, *, marker: str, force: bool, sources: Iterable[Path] = (), keep: str = ""
) -> Iterator[None]:
    """Hold `folder` for a job. Inside the block it is empty or has this same job's unfinished work.

    Args:
        job: everything that decides the output, as JSON-like data.
        marker: a file by which earlier output of this kind is known. `force` replaces no other folder.
        sources: the job's inputs, which the output must not overlap.
        keep: the name of something in the folder that `force` leaves alone.
    """
    for source in sources:
        here, there = folder.resolve(), source.resolve()
        if here.is_relative_to(there) or there.is_relative_to(here):
            raise InputError(f"{folder}: overlaps the input {source}. Choose a separate folder.")
    with sole_writer(folder):
        _prepare(folder, digest(job), marker, force, keep)
        yield
        (folder / UNFINISHED).unlink()


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give the name of a folder to write.")
    refuse_unwritable(folder / _LOCK if folder.exists() else folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = claim(folder / _LOCK, f"{folder}: another run is writing here. Wait for it, or stop it.")
    try:
        yield
    finally:
        lock.release()
        (folder / _LOCK).unlink(missing_ok=True)


def is_finished(folder: Path) -> bool:
    return folder.is_dir() and bool(_contents(folder)) and not (folder / UNFINISHED).exists()


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name not in (_LOCK, UNFINISHED) and path.suffix != PARTIAL]


def _prepare(folder: Path, job: str, marker: str, force: bool, keep: str) -> None:
    note = folder / UNFINISHED
    held = _contents(folder)
    resuming = note.exists() and job.encode() in note.read_bytes()
    if held and not resuming:
        if not note.exists() and not (folder / marker).exists():
            raise InputError(f"{folder}: holds other files, which are never replaced. Choose a new folder.")
        if not force:
            what = "the unfinished output of a different command" if note.exists() else "finished output"
            raise InputError(f"{folder}: already holds {what}. Choose another name, or pass --force.")
        # Half-deleted output must not pass for this job's own if the deletion is cut short.
        write_json(note, {"version": 1, "job": None})
        for path in (path for path in held if path.name != keep):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    for leftover in list(folder.rglob(f".*{PARTIAL}")):
        leftover.unlink()
    write_json(note, {"version": 1, "job": job})
