from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish, table

app = typer.Typer()


@app.command("scaling")
def command(
    file: Annotated[Path, typer.Argument(help="A row for each run: CSV or a workbook.")],
    x: Annotated[str, typer.Option("--x", metavar="COLUMN", help="What was scaled, such as the number of objects.")],
    score: Annotated[str, typer.Option(metavar="COLUMN", help="The score of each run.")],
    maximum: Annotated[
        float | None, typer.Option("--max", help="The best possible score. Default: 1, or 100 for percentages.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="A score to reach, or a share of the best. Default: 90%.")] = None,
    out: Annotated[Path | None, typer.Option(help="SVG plot to write.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit a power law to scores, and say how far to scale for a target."""
    from stairwise.analysis.scaling_table import read_table
    from stairwise.files import refuse_overwrite

    if out:
        refuse_overwrite(out, force=force)
    runs = read_table(file, x, score, maximum)
    law = runs.fit(target, seed)
    rows = [
        ["", "Fit", "95% interval"],
        ["α", f"{law.alpha:.3f}", "{:.3f} to {:.3f}".format(*law.alpha_interval)],
        ["β", f"{law.beta:#.4g}", "{:#.4g} to {:#.4g}".format(*law.beta_interval)],
        ["r", f"{law.r:.3f}", ""],
    ]
    lines = [f"{law.formula(x)}, where gap = 1 − {score} / {law.maximum:g}", "", *table(rows), ""]
    lines += [law.answer(x), *law.remarks(x)]
    if runs.skipped:
        lines.append(f"Left out {runs.skipped:,} row(s) with no score.")
    if out:
        from stairwise.report.scaling_plot import write_scaling_picture

        write_scaling_picture(law, x, out)
        lines.append(f"Wrote {out}.")
    finish(lines, law.as_json(x) | {"skipped": runs.skipped}, as_json)
