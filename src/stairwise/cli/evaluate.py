from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Device, Force, Json, Seed
from stairwise.cli.report import show_summary

app = typer.Typer()


@app.command("eval")
def command(
    policy: Annotated[str, typer.Argument(help="A checkpoint folder, or 'expert' for the scripted oracle.")],
    factors: Annotated[Path, typer.Option(help="A factors file for a simulator task.")],
    out: Annotated[Path, typer.Option(help="Trials CSV to write. Clips go beside it, in .details.json.")],
    episodes: Annotated[int, typer.Option(help="Number of trials.")] = 100,
    name: Annotated[str | None, typer.Option(help="The policy's name in the trials. Default: its folder's.")] = None,
    device: Device = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Try a policy in the simulator, on random combinations of values."""
    from stairwise.analysis import save_results, summarise
    from stairwise.design import load_factors
    from stairwise.evaluate.simulated import evaluate
    from stairwise.files import refuse_overwrite

    refuse_overwrite(out, force=force)
    results = evaluate(policy, load_factors(factors), episodes, seed=seed, name=name, device=device)
    save_results(results, out)
    show_summary(summarise(results), as_json, out)
