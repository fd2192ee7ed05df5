from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish
from stairwise.errors import InputError, listing

app = typer.Typer()

_STRATEGIES = "stair, l, diagonal, random, complete, single-factor or no-variation."


@app.command("plan")
def command(
    factors: Annotated[Path, typer.Argument(help="A factors file.")],
    demos: Annotated[int, typer.Option(help="Demonstrations to record.")],
    strategy: Annotated[str, typer.Option(help=_STRATEGIES)] = "stair",
    changes: Annotated[int | None, typer.Option(help="Most nominal factor changes to make.")] = None,
    factor: Annotated[str | None, typer.Option(help="The factor that single-factor varies.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Plan to write. Its coverage picture goes beside it, as .svg.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say which scenes to record, in what order."""
    from stairwise.design import Coverage, load_factors, make_plan, save_plan
    from stairwise.files import refuse_overwrite, write_text

    plan = make_plan(load_factors(factors), strategy, demos, changes, seed=seed, factor=factor)
    coverage = Coverage(plan.steps, plan.space)
    effort = f"{plan.demos:,} demonstrations in {len(plan.steps):,} setup(s), with {plan.changes:,} changes"
    minutes = "" if plan.minutes is None else f", and {plan.minutes:g} minutes for those that state a time"
    lines = [f"{number:4}. {line}" for number, line in enumerate(plan.checklist(), 1)]
    lines += ["", f"{effort} ({plan.nominal_changes:,} nominal){minutes}."]
    if missing := coverage.missing_values():
        lines.append(f"Never shown: {listing(missing)}.")
    if out:
        from stairwise.report.grids import coverage_picture

        if out.suffix.lower() == ".svg":
            raise InputError(f"{out}: is the name that the picture would get. End the plan's name in .yaml.")
        refuse_overwrite(out, force=force)
        picture = out.with_suffix(".svg")
        refuse_overwrite(picture, force=force)
        save_plan(plan, out)
        write_text(picture, coverage_picture(coverage, f"{plan.strategy}: {effort}"))
        lines.append(f"Wrote {out}, and its coverage to {picture}.")
    result = {
        "setups": [{"values": step.values, "demos": step.demos} for step in plan.steps],
        "changes": plan.changes,
        "nominal_changes": plan.nominal_changes,
        "minutes": plan.minutes,
    }
    finish(lines, result, as_json)
