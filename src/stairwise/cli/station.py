from pathlib import Path
from typing import Annotated

import typer

from stairwise.cli.common import Device, Token

app = typer.Typer()


@app.command("station")
def command(
    plan: Annotated[Path | None, typer.Option(help="Collect: the plan to record.")] = None,
    dataset: Annotated[
        Path | None, typer.Option(help="Collect: the folder that lerobot-record writes. Label: the recordings.")
    ] = None,
    by_hand: Annotated[bool, typer.Option("--by-hand", help="Collect: count by tapping, not by following.")] = False,
    first_episode: Annotated[
        int | None, typer.Option(min=0, help="Collect: the plan's first episode. Default: the next to be recorded.")
    ] = None,
    labels: Annotated[Path | None, typer.Option(help="Label: the labels folder, if not the dataset's own.")] = None,
    device: Device = None,
    schedule: Annotated[Path | None, typer.Option(help="Trials: the schedule to run.")] = None,
    trials: Annotated[Path | None, typer.Option(help="Trials: the CSV file to write.")] = None,
    second_person: Annotated[
        bool, typer.Option("--second-person", help="Trials: name each policy in this terminal, and show no letter.")
    ] = False,
    host: Annotated[str, typer.Option(help="Address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8420,
    token: Token = None,
) -> None:
    """Open the operator's web page: collect, label, or run blind trials."""
    from stairwise.station import serve_station

    serve_station(
        plan=plan,
        dataset=dataset,
        by_hand=by_hand,
        first_episode=first_episode,
        labels=labels,
        device=device,
        schedule=schedule,
        trials=trials,
        second_person=second_person,
        host=host,
        port=port,
        token=token,
    )
