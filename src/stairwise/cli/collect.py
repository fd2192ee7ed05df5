from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, names
from stairwise.cli.inspect import show_inspection

app = typer.Typer()


@app.command("collect")
def command(
    plan: Annotated[Path, typer.Argument(help="A plan for a simulator task.")],
    out: Annotated[Path, typer.Option(help="Dataset folder to write.")],
    size: Annotated[int, typer.Option(help="Image height in pixels, and the width too unless --width is given.")] = 84,
    width: Annotated[int | None, typer.Option(help="Image width in pixels.")] = None,
    cameras: Annotated[str, typer.Option(help="Any of front, side, wrist and hand, with commas.")] = "front,side",
    control: Annotated[str, typer.Option(help="end-effector, joints or pose.")] = "end-effector",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Record a plan in the simulator, as a LeRobot v3.0 dataset."""
    from stairwise.data.checks import inspect
    from stairwise.design import load_plan
    from stairwise.sim import collect

    shape, views = (size, size if width is None else width), names(cameras) or ()
    collect(load_plan(plan), out, seed=seed, size=shape, cameras=views, control=control, force=force)
    show_inspection(inspect(out, decode=False), as_json)
