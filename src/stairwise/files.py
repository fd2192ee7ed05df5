"""Writing files so that a crash or a mistyped path loses nothing."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stairwise.errors import InputError

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has written all of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:48]}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """The content of a file that a user named, refused at once if it is too large."""
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}. Check the path.")
    if path.stat().st_size > limit_mb * 2**20:
        raise InputError(f"{path}: is over the limit of {limit_mb} MB for this kind of file. Check the path.")
    return path.read_bytes()


def refuse_overwrite(*paths: Path, force: bool) -> None:
    """Check, before any work is done, that output files may be written."""
    for path in paths:
        if path.exists() and not path.is_file():
            what = "a folder" if path.is_dir() else "a device or a pipe"
            raise InputError(f"{path}: is {what}. Give the name of a file to write.")
        if path.exists() and not force:
            raise InputError(f"{path}: already exists. Choose another name, or pass --force to replace it.")
        refuse_unwritable(path)


def refuse_unwritable(path: Path) -> None:
    above = next(folder for folder in path.absolute().parents if folder.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        cause = "is read-only" if above.is_dir() else "is not a folder"
        raise InputError(f"{path}: cannot be written, since {above} {cause}. Choose another place.")


def digest(content: object) -> str:
    """A short, stable name for anything that JSON can hold."""
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
