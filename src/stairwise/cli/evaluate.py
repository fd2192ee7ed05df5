import json
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from stairwise.cli.common import Device, Force, Json, Rename, Seed, Token, goal_images, pairs
from stairwise.cli.report import show_summary
from stairwise.errors import InputError

app = typer.Typer()

Repeated = list[str] | None


@app.command("eval")
def command(
    policy: Annotated[
        str, typer.Argument(help="A Stairwise or LeRobot checkpoint, ws://HOST:PORT, a server file, or 'expert'.")
    ],
    out: Annotated[Path, Option(help="Trials CSV to write. Clips go beside it, in .details.json.")],
    factors: Annotated[Path | None, Option(help="A factors file for a simulator task.")] = None,
    episodes: Annotated[int, Option(help="Number of trials.")] = 100,
    name: Annotated[str | None, Option(help="The policy's name in the trials. Default: its folder's.")] = None,
    target: Annotated[str | None, Option(help="The object to act on. The simulator picks one by default.")] = None,
    detector: Annotated[Path | None, Option(help="A labels folder, whose detector then finds the target.")] = None,
    task: Annotated[str | None, Option(help="The instruction, for a text policy.")] = None,
    goal: Annotated[Repeated, Option(metavar="[CAMERA=]IMAGE", help="The simulator makes its own by default.")] = None,
    env: Annotated[
        str | None, Option(metavar="MODULE:ID", help="A Gymnasium environment, in place of --factors.")
    ] = None,
    env_arg: Annotated[Repeated, Option(metavar="NAME=VALUE", help="An argument of --env.")] = None,
    keys: Annotated[Repeated, Option("--map", metavar="POLICY_KEY=ENV_KEY", help="Where --env keeps an input.")] = None,
    success_reward: Annotated[float | None, Option(help="The reward that counts as success in --env.")] = None,
    rename: Rename = None,
    device: Device = None,
    token: Token = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Try a policy in the simulator, or in any Gymnasium environment."""
    from stairwise.analysis import save_results, summarise
    from stairwise.deploy.policies import is_foreign, open_policy
    from stairwise.design import load_factors
    from stairwise.files import refuse_overwrite
    from stairwise.policy.interface import Guidance

    if (factors is None) == (env is None) or (factors and (env_arg or keys or success_reward is not None)):
        raise InputError("Give either --factors for the simulator, or --env with its --env-arg and --map.")
    if out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{out}: trials are written as CSV, which any spreadsheet opens. End the name in .csv.")
    refuse_overwrite(out, force=force)
    finder = None
    if detector:
        from stairwise.label.detector import load_detector

        finder = load_detector(detector, device)
    guidance = Guidance(target=target, task=task, goal=goal_images(goal), detector=finder, rename=pairs(rename))
    options: dict[str, Any] = {"guidance": guidance, "seed": seed, "name": name, "device": device}
    space = load_factors(factors) if factors else None
    arguments = {key: _typed(value) for key, value in pairs(env_arg).items()}
    # Our own checkpoints go by their path, so that they run in batches on all cores.
    opening = open_policy(policy, device=device, token=token, seed=seed) if is_foreign(policy) else nullcontext(policy)
    with opening as opened:
        if space is not None:
            from stairwise.evaluate.simulated import evaluate

            results = evaluate(opened, space, episodes, **options)
        else:
            from stairwise.evaluate.gym import GymTask, evaluate_in_gym

            gym_task = GymTask(env or "", arguments, pairs(keys), success_reward)
            results = evaluate_in_gym(opened, gym_task, episodes, **options)
    save_results(results, out)
    show_summary(summarise(results), as_json, out)


def _typed(text: str) -> object:
    """A JSON value such as 96 or true, or else the text itself."""
    with suppress(ValueError):
        return json.loads(text)
    return text
