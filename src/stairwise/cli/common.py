"""Options and output that the commands share."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from stairwise.access import TOKEN_VARIABLE
from stairwise.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object; all else goes to standard error.")]
Force = Annotated[bool, typer.Option("--force", help="Replace earlier output.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")]
SkipBroken = Annotated[
    bool, typer.Option("--skip-broken", help="Drop cameras with no files and broken episodes, instead of stopping.")
]
DATASET_HELP = "LeRobot, HDF5, zarr or RLDS: a folder, a file or a Hub id."
Cameras = Annotated[str | None, typer.Option(help="Cameras to use, with commas. Default: all.")]
Rename = Annotated[list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a camera. May be repeated.")]
Device = Annotated[str | None, typer.Option(help="cuda, mps or cpu. Chosen for you by default.")]
Token = Annotated[
    str | None, typer.Option(envvar=TOKEN_VARIABLE, help="The secret that a server shares with its clients.")
]


def finish(lines: Iterable[str], result: object, as_json: bool) -> None:
    """Print a command's outcome: for people, and for scripts if they asked."""
    print(*lines, sep="\n", file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(result, allow_nan=False))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def names(text: str | None) -> tuple[str, ...] | None:
    """The items of a comma-separated option. The word "none" is no items."""
    return None if text is None else tuple(item for item in map(str.strip, text.split(",")) if item not in ("", "none"))


def pairs(items: list[str] | None) -> dict[str, str]:
    """The items of a repeated A=B option."""
    found: dict[str, str] = {}
    for item in items or ():
        left, _, right = map(str.strip, item.partition("="))
        if not (left and right):
            raise InputError(f"{item!r} must be two names joined by =, such as front=top.")
        if found.setdefault(left, right) != right:
            raise InputError(f"Both {left}={found[left]} and {left}={right} are given. Keep one.")
    return found


def goal_images(items: list[str] | None) -> dict[str, Any]:
    """The pictures of a repeated [CAMERA=]IMAGE option, by camera."""
    from stairwise.data.frames import read_image

    return {camera: read_image(Path(file)) for camera, _, file in (item.rpartition("=") for item in items or ())}
