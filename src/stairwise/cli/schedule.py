from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Force, Json, Seed, finish, names
from stairwise.errors import listing

app = typer.Typer()

_KINDS = "pairs: the combinations that were never shown. held-out: the values that were never shown. Or random."


@app.command("schedule")
def command(
    source: Annotated[str, typer.Argument(help="A plan or a tagged dataset. For random starts, a factors file too.")],
    policy: Annotated[list[str], typer.Option(metavar="NAME", help="A policy to test. Repeat it for each.")],
    kind: Annotated[str, typer.Option(help=_KINDS)] = "pairs",
    factors: Annotated[Path | None, typer.Option(help="A factors file, in place of the source's own factors.")] = None,
    starts: Annotated[int | None, typer.Option(help="Setups to draw at random. Default: all of the kind.")] = None,
    repeats: Annotated[int, typer.Option(help="Starts in each setup.")] = 1,
    stages: Annotated[str | None, typer.Option(help="The task's steps, with commas: reach,grasp,place.")] = None,
    seconds: Annotated[float | None, typer.Option(help="Time limit of one attempt.")] = None,
    out: Annotated[Path | None, typer.Option(help="Schedule to write.")] = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Say which scenes to test policies in, in what order."""
    from stairwise.data.demonstrated import demonstrated
    from stairwise.design import load_factors
    from stairwise.design.plan import plural
    from stairwise.design.schedule import make_schedule, save_schedule
    from stairwise.files import refuse_overwrite

    if out:
        refuse_overwrite(out, force=force)
    space, shown = demonstrated(source, or_factors=True)
    schedule = make_schedule(
        load_factors(factors) if factors else space,
        [name.strip() for name in policy],
        kind,
        shown,
        starts=starts,
        repeats=repeats,
        stages=names(stages) or (),
        seconds=seconds,
        seed=seed,
    )
    effort, setups = schedule.effort, {tuple(start.values.values()) for start in schedule.starts}
    size = f"{plural(len(schedule.starts), 'start')} in {plural(len(setups), 'setup')}"
    work = f"{plural(schedule.attempts, 'attempt')}, with {effort.changes_in_words()}"
    lines = [f"{size}, for {listing(map(repr, schedule.policies))}: {work}."]
    if out:
        save_schedule(schedule, out)
        lines.append(f"Wrote {out}. Next: stairwise station --schedule {out} --trials trials.csv")
    # The policies' order is left out, so that whoever runs this may still judge blind.
    result = {
        "starts": [{"values": start.values} for start in schedule.starts],
        "policies": schedule.policies,
        "attempts": schedule.attempts,
        "changes": effort.changes,
        "minutes": effort.minutes,
    }
    finish(lines, result, as_json)
