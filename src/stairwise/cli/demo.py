from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed
from stairwise.cli.report import show_summary

app = typer.Typer()


@app.command("demo")
def command(
    out: Annotated[Path, typer.Option(help="Folder for every stage's files and the report.")] = Path("out/demo"),
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the whole loop in the simulator, comparing three strategies."""
    from stairwise.study.demo import REPORT, demo

    show_summary(demo(out, seed=seed, force=force), as_json, out / REPORT)
