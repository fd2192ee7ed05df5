from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish, names
from stairwise.errors import InputError

app = typer.Typer()


@app.command("factors")
def command(
    task: Annotated[str | None, typer.Argument(help="A simulator task, such as pick-place, press or dispose.")] = None,
    values: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Values to draw for each factor. Default: 6.")
    ] = None,
    factors: Annotated[
        str | None, typer.Option(help="Factors to vary, with commas, or 'all'. Default: the task's usual ones.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="File to write. By default it is printed.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a factors file: a template, or values for a simulator task."""
    from stairwise.design.yaml_files import TEMPLATE, factors_text
    from stairwise.files import refuse_overwrite, write_text

    if not task and (values or factors):
        raise InputError("--values and --factors are for a simulator task. Name one, or leave them out for a template.")
    if out:
        refuse_overwrite(out, force=force)
    text = TEMPLATE
    if task:
        from stairwise.sim import draw_factors

        text = factors_text(draw_factors(task, values or 6, seed, names(factors)))
    if out:
        write_text(out, text)
    finish([f"Wrote {out}." if out else text.rstrip()], {"out": out and str(out), "text": text}, as_json)
