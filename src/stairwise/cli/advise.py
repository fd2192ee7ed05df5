from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish
from stairwise.cli.plan import plan_json, plan_lines
from stairwise.cli.report import bullets
from stairwise.errors import InputError

app = typer.Typer()

_DATASET = "The policy's tagged dataset, or the plan that it followed. Not needed for trials from `stairwise eval`."


@app.command("advise")
def command(
    trials: Annotated[list[Path], typer.Argument(help="Trials or counts: CSV or a workbook.")],
    demos: Annotated[int, typer.Option(help="Demonstrations to record next.")],
    dataset: Annotated[str | None, typer.Option(help=_DATASET)] = None,
    policy: Annotated[str | None, typer.Option(metavar="NAME", help="The policy, if the trials have several.")] = None,
    factors: Annotated[
        Path | None, typer.Option(help="A factors file, for minutes, forbidden combinations and untried values.")
    ] = None,
    changes: Annotated[int | None, typer.Option(help="Most changes to make, the first setup's included.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Most time to spend, on changes and demonstrations.")] = None,
    demo_minutes: Annotated[float, typer.Option(min=0, help="Time that one demonstration takes.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Plan to write.")] = None,
    schedule: Annotated[Path | None, typer.Option(help="Schedule to write, of any further trials needed.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say why a policy fails, and what to record next."""
    from stairwise.analysis.advice.files import advise_on, further_schedule
    from stairwise.design import save_plan
    from stairwise.design.schedule import save_schedule
    from stairwise.files import refuse_overwrite

    paths = [Path(path).resolve() for path in (*trials, dataset, factors, out, schedule) if path]
    for path in filter(None, (out, schedule)):
        if paths.count(path.resolve()) > 1:
            raise InputError(f"{path}: is given twice, and would be written over. Give the output a new name.")
        refuse_overwrite(path, force=force)
    advice = advise_on(
        trials,
        demos,
        dataset=dataset,
        factors=factors,
        policy=policy,
        changes=changes,
        minutes=minutes,
        demo_minutes=demo_minutes,
        seed=seed,
    )
    plan = advice.plan
    lines = [*bullets(advice.sections())[1:], "", "The plan:", *plan_lines(plan)]
    if out:
        save_plan(plan, out)
        lines.append(f"Wrote {out}. Next: stairwise station --plan {out} --dataset NEW_FOLDER")
    if schedule and advice.further:
        save_schedule(further_schedule(advice, seed), schedule)
        lines.append(f"Wrote {schedule}. To try them: stairwise station --schedule {schedule} --trials more.csv")
    elif schedule:
        lines.append(f"No further trials are needed, so {schedule} was not written.")
    elif advice.further:
        lines.append(f"--schedule FILE would write the {len(advice.further):,} further trials for the station.")
    result = plan_json(plan) | {
        "setups": [{"values": step.values, "demos": step.demos, "reason": step.reason} for step in plan.steps],
        "reasons": [asdict(reason) for reason in advice.reasons],
        "further_trials": [{"values": setup} for setup in advice.further],
    }
    finish(lines, result, as_json)
