from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from stairwise.cli.common import Force, Json, finish, table
from stairwise.cli.report import rate_text
from stairwise.errors import InputError

if TYPE_CHECKING:
    from stairwise.study.outcome import Outcome

app = typer.Typer()

_PRESETS = "strategies, composition, prior-data, mask, instructions, objects-law or advice"


@app.command("study")
def command(
    source: Annotated[str, typer.Argument(metavar="PRESET_OR_FILE", help=f"{_PRESETS}, or a grid file.")],
    out: Annotated[Path | None, Option(help="Folder for the trials, the figures and the report.")] = None,
    full: Annotated[bool, Option("--full", help="The paper's whole grid, for a cluster with GPUs.")] = False,
    seed: Annotated[list[int] | None, Option(min=0, max=2**32 - 1, help="A seed to run. May be repeated.")] = None,
    only_estimate: Annotated[bool, Option("--estimate", help="Say how long it would take, and stop.")] = False,
    work: Annotated[Path | None, Option(help="Folder for datasets and checkpoints, which studies may share.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Jobs at once. Default: one a core.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster to run on, or 'local'.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a grid of experiments in the simulator: one of the papers', or your own."""
    from stairwise.parallel import cores
    from stairwise.study.run import REPORT, WORK, cells_of, estimate, find_study, run_study

    study = find_study(source, full=full, seeds=seed or ())
    if only_estimate:
        left = estimate(cells_of(study), work or (out or Path(study.name)) / WORK)
        return finish([left.words(workers or cores())], asdict(left), as_json)
    if out is None:
        raise InputError("Give a folder with --out, or pass --estimate.")
    outcome = run_study(study, out, work=work, workers=workers, ray=ray, force=force)
    finish([*_lines(outcome), "", f"Wrote {out / REPORT}."], outcome.as_json(), as_json)
    if outcome.failures:
        raise typer.Exit(1)


def _lines(outcome: "Outcome") -> list[str]:
    rows = [[row.name, rate_text(row.rate), " ".join(map(str, row.rates))] for row in outcome.rows]
    lines = table([["Cell", "Success (95% interval)", "Each seed"], *rows])
    lines += ["", *(difference.words() for difference in outcome.differences)] if outcome.differences else []
    lines += ["", *outcome.conclusions] if outcome.conclusions else []
    lines += ["", *outcome.remarks] if outcome.remarks else []
    if outcome.failures:
        lines += ["", "These cells failed. The same command tries them again."]
    return lines + [f"- {title}: {cause}" for title, cause in outcome.failures.items()]
