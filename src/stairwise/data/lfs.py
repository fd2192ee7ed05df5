"""A dataset cloned without Git LFS has a few lines of text in place of each large file."""

from pathlib import Path

from stairwise.errors import InputError

_POINTER = b"version https://git-lfs"


def refuse_pointer(file: Path) -> None:
    """For a reader that has failed, so that the user is not told to repair a file that was never fetched."""
    if file.is_file():
        with file.open("rb") as stream:
            if stream.read(len(_POINTER)) == _POINTER:
                raise InputError("is only a Git LFS pointer: run `git lfs pull` in the dataset's folder")
