from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish
from stairwise.cli.report import show_summary

app = typer.Typer()


@app.command("demo")
def command(
    out: Annotated[
        Path | None, typer.Option(help="Folder for every stage's files. Default: out/demo, or out/demo-quick.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only check the install, within a minute. The scores mean nothing.")
    ] = False,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the whole loop in the simulator, comparing three strategies."""
    from stairwise.study.demo import MEANINGLESS, QUICK, REPORT, demo

    out = out or Path("out/demo-quick" if quick else "out/demo")
    summary = demo(out, seed=seed, size=QUICK if quick else None, force=force)
    if quick:
        finish([f"Every stage ran. Wrote {out / REPORT}.", MEANINGLESS], summary.as_json(), as_json)
    else:
        show_summary(summary, as_json, out / REPORT)
