import sys
import time
from contextlib import suppress
from typing import Annotated

import typer
from typer import Option

from stairwise.cli.common import Device, Json, Rename, Seed, Token, finish, goal_images, pairs, table

app = typer.Typer()


@app.command("serve")
def command(
    checkpoint: Annotated[str, typer.Argument(help="The folder of a Stairwise or LeRobot checkpoint.")],
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    token: Token = None,
    target: Annotated[str | None, Option(help="The object to act on, if an observation names none.")] = None,
    task: Annotated[str | None, Option(help="The instruction, if an observation has no prompt.")] = None,
    goal: Annotated[list[str] | None, Option(metavar="[CAMERA=]IMAGE", help="If an observation has none.")] = None,
    rename: Rename = None,
    device: Device = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Serve a policy over openpi's websocket protocol, until Ctrl-C."""
    from stairwise.access import check_address
    from stairwise.errors import require_extra

    check_address(host, token)
    require_extra("robot", "Serving a policy", "msgpack", "websockets")
    from stairwise.deploy.policies import open_local
    from stairwise.deploy.server import serving
    from stairwise.policy.interface import Guidance

    guidance = Guidance(target=target, task=task, goal=goal_images(goal), rename=pairs(rename))
    policy = open_local(checkpoint, guidance, device=device, seed=seed)
    described = policy.description
    with suppress(KeyboardInterrupt), serving(policy, host, port, token) as url:
        rows = [(f"  {key}", str(array.shape), array.dtype) for key, array in described.observation.items()]
        lines = [f"Serving {described.name} at {url}. Ctrl-C stops it. An observation needs:", *table(rows)]
        finish(lines, {"url": url, **described.model_dump(exclude={"card"})}, as_json)
        sys.stdout.flush()
        while True:
            time.sleep(3600)
