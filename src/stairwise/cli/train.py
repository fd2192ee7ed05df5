from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Device, Force, Json, Seed, SkipBroken, finish, names
from stairwise.errors import listing

app = typer.Typer()


@app.command("train")
def command(
    dataset: Annotated[str, typer.Argument(help="A dataset.")],
    out: Annotated[Path, typer.Option(help="Checkpoint folder to write.")],
    policy: Annotated[str | None, typer.Option(help="bc or objects. Default: objects if there are boxes.")] = None,
    size: Annotated[str | None, typer.Option(help="small or full.")] = None,
    mask: Annotated[bool, typer.Option("--mask", help="Add TransMASK.")] = False,
    steps: Annotated[int | None, typer.Option(help="Length of the run in steps.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Length of the run in minutes, a detector's included.")] = None,
    cameras: Annotated[str | None, typer.Option(help="Cameras to use, with commas. Default: all.")] = None,
    skip_broken: SkipBroken = False,
    device: Device = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a policy on a dataset."""
    from stairwise.train import TrainOptions, train

    options = TrainOptions(
        policy=policy,
        size=size,
        mask="softmax" if mask else None,
        steps=steps,
        minutes=minutes,
        cameras=names(cameras),
        skip_broken=skip_broken,
        seed=seed,
        device=device,
    )
    result = train(dataset, out, options, force=force)
    losses = f"loss {result.first_loss:.4f} to {result.last_loss:.4f}"
    lines = [f"Trained for {result.steps:,} steps in {result.seconds:.0f} s; {losses}."]
    if held := result.validation:
        lines.append(
            f"Mean action error on held-out episode(s) {listing(held.episodes)}: {held.error:.4g}, "
            f"against {held.hold_still_error:.4g} for holding still."
        )
    finish([*lines, f"Wrote {out}."], asdict(result), as_json)
