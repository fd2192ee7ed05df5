from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import DATASET_HELP, Force, Json, finish
from stairwise.errors import listing

app = typer.Typer()


@app.command("tag")
def command(
    dataset: Annotated[str, typer.Argument(help=DATASET_HELP)],
    plan: Annotated[Path | None, typer.Option(help="The plan that the episodes follow, in order.")] = None,
    csv: Annotated[Path | None, typer.Option(help="A spreadsheet of episodes or ranges, and factors.")] = None,
    copy_from: Annotated[str | None, typer.Option("--from", help="A tagged dataset with the same recordings.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Discard the earlier tags first.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Attach setups to a dataset recorded elsewhere."""
    from stairwise.data.tagging import tag
    from stairwise.design import load_plan

    done = tag(
        dataset, plan=load_plan(plan) if plan else None, table=csv, copy_from=copy_from, force=force, clear=clear
    )
    result = {"episodes": done.episodes, "tagged": done.tagged, "file": str(done.file)}
    counted = f"{done.tagged:,} of {done.episodes:,} episodes have a setup. Wrote {done.file}."
    finish([counted, f"The factors are {listing(done.factors)}."], result, as_json)
