import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from stairwise.cli.common import DATASET_HELP, Device, Force, Json, Rename, Seed, SkipBroken, finish, names, pairs
from stairwise.errors import listing

app = typer.Typer()

_PRESETS = "bc, objects, diffusion, gc-diffusion, bbox-dp, keypoint-dp, text-dp or transmask."


@app.command("train")
def command(
    datasets: Annotated[list[str], typer.Argument(help=DATASET_HELP)],
    out: Annotated[Path, Option(help="Checkpoint folder to write.")],
    policy: Annotated[str | None, Option(help=f"{_PRESETS} Default: objects with boxes, else diffusion.")] = None,
    size: Annotated[str | None, Option(help="small or full. Default: full on CUDA, else small.")] = None,
    steps: Annotated[int | None, Option(help="Length of the run in steps.")] = None,
    minutes: Annotated[float | None, Option(help="Length of the run in minutes, a detector's included.")] = None,
    mask: Annotated[bool, Option("--mask", help="Add TransMASK, with softmax rows.")] = False,
    mask_rows: Annotated[str | None, Option(help="Add TransMASK, with softmax, sparsemax or lean rows.")] = None,
    cameras: Annotated[str | None, Option(help="Cameras to use, with commas, or none. Default: all.")] = None,
    state: Annotated[str | None, Option(help="Columns that make up the state, with commas, or none.")] = None,
    rename: Rename = None,
    target: Annotated[str | None, Option(help="The object to act on, if the episodes name none.")] = None,
    init: Annotated[Path | None, Option(help="A checkpoint to fine-tune.")] = None,
    prior: Annotated[list[str] | None, Option(help="Prior data to mix in. May be repeated.")] = None,
    prior_share: Annotated[float, Option(help="Share of each batch that is prior data.")] = 0.25,
    encoder: Annotated[str | None, Option(help="A pre-trained timm model, or an R3M weights file.")] = None,
    frozen: Annotated[
        bool, Option("--frozen", help="Compute the encoder's features once, and do not train it.")
    ] = False,
    head: Annotated[str | None, Option(help="regression or diffusion, in place of the preset's.")] = None,
    crops: Annotated[bool, Option("--crops", help="Add small pictures of the detected objects.")] = False,
    detector: Annotated[str | None, Option(help="small or pretrained. Default: pretrained for real images.")] = None,
    detector_steps: Annotated[int | None, Option(help="Length of the detector's training.")] = None,
    detector_from: Annotated[Path | None, Option(help="A checkpoint whose detector is used as it is.")] = None,
    pixels: Annotated[int | None, Option(help="Shrink images until their longer side is at most this.")] = None,
    history: Annotated[int | None, Option(help="Observations that the policy sees.")] = None,
    horizon: Annotated[int | None, Option(help="Actions that it predicts.")] = None,
    execute: Annotated[int | None, Option(help="Actions that it carries out before it looks again.")] = None,
    batch: Annotated[int | None, Option(help="Samples a step, over all processes.")] = None,
    rate: Annotated[float | None, Option(help="Peak learning rate.")] = None,
    trim_idle: Annotated[bool, Option(help="Leave out the frames before anything moves.")] = True,
    compiled: Annotated[bool | None, Option("--compile/--no-compile", help="Default: for long runs on CUDA.")] = None,
    skip_broken: SkipBroken = False,
    device: Device = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train a policy on one or more datasets."""
    from stairwise.train import TrainOptions, train

    options = TrainOptions(
        policy=policy,
        size=size,
        steps=steps,
        minutes=minutes,
        mask=mask_rows or ("softmax" if mask else None),
        cameras=names(cameras),
        state=names(state),
        rename=pairs(rename),
        target=target,
        init=init,
        prior=prior or (),
        prior_share=prior_share,
        encoder=encoder,
        frozen=frozen,
        head=head,
        crops=crops,
        detector=detector,
        detector_steps=detector_steps,
        detector_from=detector_from,
        pixels=pixels,
        history=history,
        horizon=horizon,
        execute=execute,
        batch=batch,
        rate=rate,
        trim_idle=trim_idle,
        compile=compiled,
        skip_broken=skip_broken,
        device=device,
        seed=seed,
    )
    result = train(datasets, out, options, force=force)
    losses = f"loss {result.first_loss:.4f} to {result.last_loss:.4f}"
    lines = [f"Trained for {result.steps:,} steps in {result.seconds:.0f} s; {losses}."]
    if held := result.validation:
        lines.append(
            f"Mean action error on held-out episode(s) {listing(held.episodes)}: {held.error:.4g}, "
            f"against {held.hold_still_error:.4g} for holding still."
        )
        if held.error >= held.hold_still_error:
            lines.append("That is no better than not moving. Train for longer or on more episodes before you try it.")
    if os.environ.get("RANK", "0") == "0":
        finish([*lines, f"Wrote {out}."], asdict(result), as_json)
