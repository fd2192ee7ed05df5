import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from stairwise.cli.common import Device, Json, finish, names, pairs
from stairwise.errors import InputError, listing

app = typer.Typer()

Repeated = list[str] | None
_DOUBTS_SHOWN = 10


@app.command("label")
def command(
    sources: Annotated[
        list[str], typer.Argument(metavar="VIDEO_OR_DATASET", help="A dataset, a labels folder, or any videos.")
    ],
    out: Annotated[Path | None, Option(help="The labels folder. Default: with the dataset, or ./labels.")] = None,
    point: Annotated[Repeated, Option(metavar="[NAME=]X,Y", help="An object, in pixels. May be repeated.")] = None,
    box: Annotated[Repeated, Option(metavar="[NAME=]L,T,R,B", help="The same by its edges, as for a gripper.")] = None,
    gone: Annotated[Repeated, Option(metavar="NAME", help="An object that is out of view from --frame on.")] = None,
    episode: Annotated[str | None, Option(help="Where the points are, with commas. Default: the first.")] = None,
    camera: Annotated[str | None, Option(help="Whose frame they are in.")] = None,
    frame: Annotated[int, Option(help="Which frame that is, from 0.")] = 0,
    name: Annotated[Repeated, Option(metavar="EPISODE=NAME", help="An episode's target. May be repeated.")] = None,
    approve: Annotated[str | None, Option(help="Episodes whose boxes you have checked, with commas.")] = None,
    objects: Annotated[str | None, Option(help="The names that may be said or in a task, with commas.")] = None,
    laser: Annotated[bool | None, Option(help="Look for a laser's dot. Default: unless you give points.")] = None,
    colour: Annotated[str | None, Option(help="The laser's: red or green. Default: both.")] = None,
    rig: Annotated[Path | None, Option(help="Settings made by `stairwise laser --tune`.")] = None,
    cameras: Annotated[str | None, Option(help="Cameras to look for the dot in, with commas. Default: all.")] = None,
    language: Annotated[str | None, Option(help="The spoken language, as a code. Default: en.")] = None,
    whisper: Annotated[str | None, Option(help="Another Whisper model, by name or folder.")] = None,
    sam: Annotated[str | None, Option(help="Another SAM 2.1 model, by name or folder.")] = None,
    subset: Annotated[int | None, Option(min=1, help="How many dots of each name SAM follows. Default: 6.")] = None,
    exact: Annotated[bool | None, Option(help="Run SAM on the whole of every frame.")] = None,
    spread: Annotated[bool, Option(help="Train the detector, and label the episodes that have no prompt.")] = True,
    detector: Annotated[str | None, Option(help="small or pretrained. Default: pretrained for real images.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps of the detector's training.")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, help="Seed of the detector's training.")] = None,
    device: Device = None,
    force: Annotated[bool, Option("--force", help="Use a labels folder that was made for other recordings.")] = False,
    as_json: Json = False,
) -> None:
    """Give videos or a dataset boxes, from a laser's dot or a few clicks. Each run adds to the earlier ones."""
    from stairwise.label.laser import load_rig
    from stairwise.label.options import Click, LabelOptions
    from stairwise.stored import validate

    marks: list[dict[str, Any]] = [_mark(text, "point", "X,Y") for text in point or ()]
    marks += [_mark(text, "box", "LEFT,TOP,RIGHT,BOTTOM") for text in box or ()]
    marks += [{"object": text} for text in gone or ()]
    if not marks and (episode or camera or frame):
        raise InputError("--episode, --camera and --frame say where a --point or --box is. Give one of those too.")
    episodes: list[Any] = _numbers(episode, "--episode") or [None]
    clicks = [Click(**mark, episode=number, camera=camera, frame=frame) for number in episodes for mark in marks]
    targets = {number: text for key, text in pairs(name).items() for number in _numbers(key, "--name")}
    given: dict[str, Any] = {"objects": names(objects), "cameras": names(cameras), "laser": laser, "exact": exact}
    given |= {"language": language, "whisper": whisper, "sam": sam, "subset": subset, "detector": detector}
    given |= {"steps": steps, "seed": seed, "rig": load_rig(rig, colour) if rig or colour else None}
    options = validate(LabelOptions, {key: value for key, value in given.items() if value is not None}, Path("label"))
    approved = _numbers(approve, "--approve")

    from stairwise.label.pipeline import label

    result = label(
        sources, out, options, clicks=clicks, names=targets, approve=approved, spread=spread, device=device, force=force
    )
    lines = [f"{camera}: boxes for {listing(own)}." for camera, own in result.objects.items()]
    lines = lines or ["There are no boxes yet. Find your object in the review's pictures, and give --point NAME=X,Y."]
    lines.append(f"{result.episodes:,} episode(s): {result.prompted:,} prompted, {len(result.doubts):,} doubtful.")
    lines += [f"  Episode {number}: {' '.join(why)}" for number, why in list(result.doubts.items())[:_DOUBTS_SHOWN]]
    paths = {"folder": str(result.folder), "review": str(result.review)}
    finish([*lines, f"Wrote {result.folder}. Look at {result.review}."], asdict(result) | paths, as_json)


def _mark(text: str, kind: str, form: str) -> dict[str, Any]:
    name, _, place = text.rpartition("=")
    try:
        numbers = tuple(map(float, place.strip("()[] ").replace(",", " ").split()))
    except ValueError:
        numbers = ()
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise InputError(f"--{kind} {text!r} must be {form} in pixels, with or without NAME= before it.")
    return {"object": name.strip() or None, kind: numbers}


def _numbers(text: str | None, option: str) -> list[int]:
    items = names(text) or ()
    if not all(item.isascii() and item.isdigit() and len(item) < 10 for item in items):
        raise InputError(f"{option} takes episode numbers, such as 0,5,12, and not {text!r}.")
    return [int(item) for item in items]
