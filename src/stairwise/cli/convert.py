from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import DATASET_HELP, Cameras, Force, Json, Rename, SkipBroken, names, pairs
from stairwise.cli.inspect import show_inspection

app = typer.Typer()


@app.command("convert")
def command(
    datasets: Annotated[list[str], typer.Argument(help=DATASET_HELP + " Several are merged, in order.")],
    out: Annotated[Path, typer.Option(help="Dataset folder to write.")],
    version: Annotated[str, typer.Option(help="LeRobot's format: v3.0 or v2.1.")] = "v3.0",
    fps: Annotated[float | None, typer.Option(help="The frame rate, for a source that does not record it.")] = None,
    cameras: Cameras = None,
    rename: Rename = None,
    skip_broken: SkipBroken = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write datasets as one LeRobot dataset."""
    from stairwise.data.checks import inspect
    from stairwise.data.convert import convert

    convert(
        datasets,
        out,
        version=version,
        fps=fps,
        cameras=names(cameras),
        rename=pairs(rename),
        skip_broken=skip_broken,
        force=force,
    )
    show_inspection(inspect(out, decode=False), as_json)
