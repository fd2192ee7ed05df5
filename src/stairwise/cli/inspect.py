from typing import TYPE_CHECKING, Annotated

import typer

from stairwise.cli.common import Json, finish, table
from stairwise.errors import listing

if TYPE_CHECKING:
    from stairwise.data.checks import Inspection

app = typer.Typer()

_SHOWN = 15


@app.command("inspect")
def command(
    dataset: Annotated[str, typer.Argument(help="A dataset.")],
    quick: Annotated[bool, typer.Option("--quick", help="Count video frames without decoding them.")] = False,
    as_json: Json = False,
) -> None:
    """Summarise a dataset and name its problems."""
    from stairwise.data.checks import inspect

    show_inspection(inspect(dataset, decode=not quick), as_json)


def show_inspection(found: "Inspection", as_json: bool) -> None:
    summary, dataset = found.summary(), found.dataset
    rows = [
        ["Format", dataset.format],
        ["Episodes", f"{len(dataset.episodes):,}"],
        ["Frames", f"{dataset.frames:,}" + (f" at {dataset.fps:g} fps" if dataset.fps else ", rate not recorded")],
        ["Actions", f"{summary['action_dim']}-D"],
        ["Cameras", listing(f"{key} ({width}×{height})" for key, (height, width) in dataset.cameras.items())],
    ]
    coverage = found.coverage
    rows += [[factor, listing(f"{v} ({n})" for v, n in counts.items())] for factor, counts in coverage.values.items()]
    if len(coverage.values) > 1:
        rows.append(["Pairs", "{:,} of {:,} pairs of these values appear together".format(*coverage.pairs_shown())])
    lines = [str(dataset.path), *table(rows), ""]
    for severity in ("error", "warning"):
        problems = [problem.message for problem in found.problems if problem.severity == severity]
        lines += [f"{severity}: {message}" for message in problems[:_SHOWN]]
        if len(problems) > _SHOWN:
            lines.append(f"... and {len(problems) - _SHOWN:,} more {severity}s, which --json lists.")
    finish(lines if found.problems else [*lines, "No problems found."], summary, as_json)
