import re
import signal
import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from stairwise.cli.common import DATASET_HELP, Device, Force, Json, Seed, Token, finish, goal_images, pairs
from stairwise.errors import InputError, listing

app = typer.Typer()

Repeated = list[str] | None

_NAMED = re.compile(r"([^=/\\]+)=(.+)")


@app.command("run", context_settings={"ignore_unknown_options": True})
def command(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]POLICY... [--robot.NAME=VALUE]...",
            help="A Stairwise or LeRobot checkpoint, ws://HOST:PORT or a server file; then LeRobot's own settings.",
        ),
    ],
    robot: Annotated[
        str | None, Option("--robot", "--robot.type", help="Such as so101_follower or stairwise_sim.")
    ] = None,
    demos: Annotated[
        Repeated, Option(metavar="[NAME=]DATASET", help="Take limits and camera views from a dataset or checkpoint.")
    ] = None,
    limits: Annotated[
        Repeated, Option(metavar="[NAME=]FILE", help="Take limits from a `stairwise limits` file.")
    ] = None,
    margin: Annotated[float, Option(help="Widen the limits by this share.")] = 0.1,
    arm: Annotated[list[Path] | None, Option(help="For a policy that outputs poses: an arm file.")] = None,
    trials: Annotated[int, Option(min=1, help="How many times to home and run.")] = 1,
    seconds: Annotated[float | None, Option(help="A trial's time limit. Default: twice the longest demo.")] = None,
    rate: Annotated[float | None, Option(help="Commands a second. Default: 30, or the policy's rate if more.")] = None,
    fps: Annotated[float | None, Option(help="The policy's rate. Default: that of its demonstrations.")] = None,
    blend: Annotated[float, Option(help="Seconds over which a new chunk takes over.")] = 0.15,
    timeout: Annotated[float | None, Option(help="Stop if the policy takes longer. Default: 1 s or more.")] = None,
    add_latency: Annotated[float, Option(help="Delay each answer by these seconds, as a test.")] = 0.0,
    target: Annotated[str | None, Option(help="The object to act on.")] = None,
    task: Annotated[str | None, Option(help="The instruction, for a text policy.")] = None,
    goal: Annotated[Repeated, Option(metavar="[CAMERA=]IMAGE", help="Default: capture it before each trial.")] = None,
    rename: Annotated[Repeated, Option(metavar="ROBOT=POLICY", help="A camera or motor with two names.")] = None,
    yes: Annotated[bool, Option("--yes", help="Move without waiting for Enter.")] = False,
    schedule: Annotated[Path | None, Option(help="Run these blind trials under the station.")] = None,
    out: Annotated[Path | None, Option(help="With --schedule: the trials CSV to write.")] = None,
    host: Annotated[str, Option(help="The station's address. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The station's port.")] = 8420,
    token: Token = None,
    device: Device = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Drive a LeRobot robot with a policy, within what its demonstrations did."""
    from stairwise.access import check_address
    from stairwise.deploy.launch import open_session
    from stairwise.deploy.options import RunOptions
    from stairwise.deploy.stand_in import STAND_IN
    from stairwise.deploy.terminal import run_blind, run_trials
    from stairwise.policy.interface import Guidance

    policies, settings = _split(words)
    if not robot:
        raise InputError(
            "Name the robot as LeRobot does, such as --robot so101_follower, or try --robot stairwise_sim."
        )
    if bool(schedule) != bool(out) or (len(policies) > 1 and not schedule):
        raise InputError("Blind trials need both --schedule and --out. Without them, give one policy.")
    if schedule:
        from stairwise.design.schedule import load_schedule

        check_address(host, token)
        planned = load_schedule(schedule)
        seconds = seconds or planned.seconds
        if set(wanted := planned.policies) != set(policies):
            raise InputError(
                f"{schedule}: is for {listing(wanted)}, not {listing(policies)}. Give each as NAME=POLICY."
            )
    ask = not yes and sys.stdin.isatty()
    if not (yes or ask or robot == STAND_IN):
        raise InputError("There is no terminal to ask before the arm moves. To move without asking, pass --yes.")
    opening = open_session(
        policies,
        robot,
        settings,
        RunOptions(rate, fps, seconds, blend, margin, timeout, add_latency),
        guidance=Guidance(target=target, task=task, goal=goal_images(goal), rename=pairs(rename)),
        demos=_for_each(policies, demos),
        limits=_for_each(policies, limits),
        arms=arm or (),
        device=device,
        token=token,
        seed=seed,
    )
    for stop in (signal.SIGINT, signal.SIGTERM):  # A background job begins with the first ignored.
        signal.signal(stop, signal.default_int_handler)
    with opening as session:
        if schedule:
            from stairwise.station import serve_station

            serve = partial(serve_station, schedule=schedule, trials=out, host=host, port=port, token=token)
            outcome = run_blind(session, lambda: serve(runner=session), ask)
        else:
            outcome = run_trials(session, next(iter(policies)), trials, ask)
    if as_json:
        finish([], {"trials": outcome.trials, "warnings": outcome.warnings}, as_json)
    raise typer.Exit(outcome.status)


@app.command("limits")
def limits_command(
    source: Annotated[str, typer.Argument(help=f"A checkpoint, or a dataset. {DATASET_HELP}")],
    out: Annotated[Path, Option(help="JSON file to write.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write how far and how fast a dataset's actions go, to edit and give to `run`."""
    from stairwise.deploy.entrant import demonstrations
    from stairwise.files import refuse_overwrite
    from stairwise.policy.limits import save_limits

    refuse_overwrite(out, force=force)
    measured, _ = demonstrations(source, cameras=False)
    save_limits(measured, out)
    finish([f"Wrote the limits of {listing(measured.names)} to {out}."], measured.model_dump(mode="json"), as_json)


def _split(words: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The policies by name, and the robot's settings."""
    policies, settings, rest = dict[str, str](), dict[str, str](), iter(words)
    for word in rest:
        if word.startswith("--robot."):
            name, sign, value = word.removeprefix("--robot.").partition("=")
            settings[name] = value if sign else next(rest, "")
        elif word.startswith("-"):
            raise InputError(f"There is no option {word.partition('=')[0]}. See `stairwise run --help`.")
        else:
            named = None if Path(word).exists() else _NAMED.fullmatch(word)
            name, source = named.groups() if named else (Path(word).name or word, word)
            if name in policies:
                raise InputError(f"Two policies are called {name}. Name them, as in a={policies[name]} b={source}.")
            policies[name] = source
    if not policies:
        raise InputError("Give a policy to run: a checkpoint folder, or a server's address.")
    return policies, settings


def _for_each(policies: Collection[str], items: list[str] | None) -> dict[str, str]:
    """A repeated [NAME=]VALUE option, by policy. A value with no name is for all that have none of their own."""
    split = [item.partition("=") for item in items or ()]
    own = {name: value for name, sign, value in split if sign and name in policies}
    shared = ["".join(parts) for parts in split if not (parts[1] and parts[0] in policies)]
    if len(shared) > 1:
        raise InputError(f"Say which policy {shared[0]} is for, as NAME=…, with one of {listing(policies)}.")
    return {name: value for value in shared for name in policies} | own
