from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stairwise.cli.common import DATASET_HELP, Force, Json, finish, table

if TYPE_CHECKING:
    from stairwise.data.checks import Inspection

app = typer.Typer()

_SHOWN = 15


@app.command("inspect")
def command(
    dataset: Annotated[str, typer.Argument(help=DATASET_HELP)],
    out: Annotated[Path | None, typer.Option(help="HTML page to write, with thumbnails and action plots.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Count video frames without decoding them.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Summarise a dataset and name its problems."""
    from stairwise.data.checks import inspect
    from stairwise.files import refuse_overwrite
    from stairwise.report.dataset_page import write_dataset_page

    if out:
        refuse_overwrite(out, force=force)
    found = inspect(dataset, decode=not quick)
    if out:
        write_dataset_page(found, out)
    show_inspection(found, as_json)


def show_inspection(found: "Inspection", as_json: bool) -> None:
    from stairwise.report.dataset_page import facts

    lines = [str(found.dataset.path), *table(facts(found)), ""]
    for severity in ("error", "warning"):
        problems = [problem.message for problem in found.problems if problem.severity == severity]
        lines += [f"{severity}: {message}" for message in problems[:_SHOWN]]
        if len(problems) > _SHOWN:
            lines.append(f"... and {len(problems) - _SHOWN:,} more {severity}s, which --json lists.")
    finish(lines if found.problems else [*lines, "No problems found."], found.summary(), as_json)
