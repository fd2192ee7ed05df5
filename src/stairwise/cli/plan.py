from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish
from stairwise.errors import InputError, listing

if TYPE_CHECKING:
    from stairwise.design import Plan

app = typer.Typer()

_STRATEGIES = "stair, pairwise, objects, l, diagonal, random, complete, single-factor, no-variation or your own."


@app.command("plan")
def command(
    factors: Annotated[Path, typer.Argument(help="A factors file.")],
    demos: Annotated[int | None, typer.Option(help="Demonstrations to record, if time allows.")] = None,
    strategy: Annotated[str, typer.Option(help=_STRATEGIES)] = "stair",
    changes: Annotated[int | None, typer.Option(help="Most factor changes to make, as the paper counts them.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Most time to spend, on changes and demonstrations.")] = None,
    demo_minutes: Annotated[float | None, typer.Option(help="Time that one demonstration takes.")] = None,
    have: Annotated[
        str | None, typer.Option(help="A tagged dataset, or a plan that was followed. Plan only what it lacks.")
    ] = None,
    physical: Annotated[bool, typer.Option("--physical", help="Limit pairwise to the physical factors.")] = False,
    factor: Annotated[str | None, typer.Option(help="The factor that single-factor or objects varies.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Plan to write. Its coverage picture goes beside it, as .svg.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say which scenes to record, in what order."""
    from stairwise.data.demonstrated import demonstrated
    from stairwise.design import Coverage, load_factors, make_plan, save_plan
    from stairwise.design.plan import plural
    from stairwise.files import refuse_overwrite, write_text

    if out:
        if out.suffix.lower() == ".svg":
            raise InputError(f"{out}: is the name that the picture would get. End the plan's name in .yaml.")
        refuse_overwrite(out, force=force)
        refuse_overwrite(picture := out.with_suffix(".svg"), force=force)
    space, held = load_factors(factors), demonstrated(have)[1] if have else Coverage(())
    plan = make_plan(
        space,
        strategy,
        demos,
        changes,
        seed=seed,
        factor=factor,
        physical=physical,
        minutes=minutes,
        demo_minutes=demo_minutes,
        have=held,
    )
    coverage = Coverage([*held.within(space).steps, *plan.steps], space)
    total = (plan.minutes or 0) + plan.demos * demo_minutes if demo_minutes else None
    lines = [*plan_lines(plan), *_notes(plan, demos, minutes, total)]
    shown, possible = coverage.pairs_shown()
    if possible:
        lines.append(f"{shown:,} of {possible:,} pairs of values appear together{f', with {have}' if have else ''}.")
    if missing := coverage.missing_values():
        lines.append(f"Never shown: {listing(missing)}.")
    if out:
        from stairwise.report.grids import coverage_picture

        save_plan(plan, out)
        title = f"{plural(plan.demos, 'demonstration')}, {plural(plan.changes, 'change')}"
        write_text(picture, coverage_picture(coverage, f"{plan.strategy}{', added' if have else ''}: {title}"))
        lines.append(f"Wrote {out}, and its coverage to {picture}.")
    finish(lines, plan_json(plan) | {"total_minutes": total, "pairs": {"shown": shown, "possible": possible}}, as_json)


def plan_lines(plan: "Plan") -> list[str]:
    """The numbered checklist, and what it adds up to."""
    from stairwise.design.plan import plural

    lines = [f"{number:4}. {line}" for number, line in enumerate(plan.checklist(), 1)]
    size = f"{plural(plan.demos, 'demonstration')} in {plural(len(lines), 'setup')}"
    return [*lines, "", f"{size}, with {plan.changes_in_words()}."]


def plan_json(plan: "Plan") -> dict[str, object]:
    setups = [{"values": s.values, "demos": s.demos} for s in plan.steps]
    return {"setups": setups, "changes": plan.changes, "nominal_changes": plan.nominal_changes, "minutes": plan.minutes}


def _notes(plan: "Plan", demos: int | None, minutes: float | None, total: float | None) -> list[str]:
    notes = [] if total is None else [f"{total:g} minutes in all."]
    if plan.nominal_changes != plan.changes:
        notes.append(f"The nominal count of changes, which --changes limits, is {plan.nominal_changes:,}.")
    if free := [factor.name for factor in plan.space.factors if factor.free]:
        notes.append(f"The nominal count leaves out the changes of {listing(free)}, which take no time.")
    if demos and plan.demos < demos:
        notes.append(f"There is time for only {plan.demos:,} of the {demos:,} demonstrations.")
    if minutes and total is None:
        notes.append("The demonstrations' own time is not counted. Give it with --demo-minutes.")
    if minutes and (unstated := [factor.name for factor in plan.space.factors if factor.minutes is None]):
        notes.append(f"No time is counted for changing {listing(unstated)}. Give their `minutes` in the factors file.")
    return notes
