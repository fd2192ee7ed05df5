from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Cameras, Force, Json, Seed, finish, names, table
from stairwise.errors import listing

app = typer.Typer()


@app.command("export")
def command(
    source: Annotated[str, typer.Argument(help="A labelled or simulated dataset, or a labels folder.")],
    out: Annotated[Path, typer.Option(help="Folder to write.")],
    format: Annotated[str, typer.Option(help="yolo or coco.")] = "yolo",
    cameras: Cameras = None,
    objects: Annotated[str | None, typer.Option(help="The classes, in order, with commas. Default: all.")] = None,
    stride: Annotated[int, typer.Option(metavar="N", help="Take every Nth frame.")] = 1,
    validation: Annotated[float, typer.Option(help="The share of episodes to hold out.")] = 0.2,
    seed: Seed = 0,
    masks: Annotated[bool, typer.Option("--masks", help="Write outlines, and only frames that have them.")] = False,
    skip_broken: Annotated[
        bool, typer.Option("--skip-broken", help="Leave out episodes that cannot be read, instead of stopping.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write frames and their boxes as a YOLO or COCO dataset."""
    from stairwise.label.export import export

    done = export(
        source,
        out,
        format=format,
        cameras=names(cameras),
        objects=names(objects),
        stride=stride,
        validation=validation,
        seed=seed,
        masks=masks,
        skip_broken=skip_broken,
        force=force,
    )
    parts = (done.train, done.val)
    rows = [("", "train", "val"), ("episodes", *(f"{len(part.episodes):,}" for part in parts))]
    rows += [("images", *(f"{part.images:,}" for part in parts))]
    rows += [(f"boxes of {name}", *(f"{part.boxes[name]:,}" for part in parts)) for name in done.classes]
    lines = [f"Wrote {out} in {format.upper()}'s format.", *table(rows)]
    if done.left_out:
        lines += [f"Left out {done.left_out:,} frame(s) in which {'an outline' if masks else 'a box'} is unknown."]
    if done.broken:
        lines += [f"Broken episodes: {listing(done.broken)}."]
    finish(lines, asdict(done), as_json)
