"""From what a user typed to a robot session."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from stairwise.data.keys import short_name
from stairwise.deploy.arm import Arm
from stairwise.deploy.body import Body
from stairwise.deploy.clock import WallClock
from stairwise.deploy.controller import Controller
from stairwise.deploy.entrant import Entrant, enter
from stairwise.deploy.options import RunOptions
from stairwise.deploy.policies import open_policy
from stairwise.deploy.session import RobotSession
from stairwise.deploy.stand_in import STAND_IN, STAND_IN_ARM, StandInSettings
from stairwise.errors import InputError, choose
from stairwise.policy.interface import Guidance


@contextmanager
def open_session(
    policies: Mapping[str, str],
    robot: str,
    settings: Mapping[str, str] | None = None,
    options: RunOptions | None = None,
    *,
    guidance: Guidance | None = None,
    demos: Mapping[str, str] | None = None,
    limits: Mapping[str, str] | None = None,
    arms: Sequence[Path] = (),
    device: str | None = None,
    token: str | None = None,
    seed: int = 0,
) -> Iterator[RobotSession]:
    """Open the policies, check that they fit the robot, and only then connect it. Nothing moves.

    Args:
        policies: by name, whatever `open_policy` opens.
        robot, settings: LeRobot's `--robot.type`, and its other `--robot.NAME=VALUE` by name.
        demos, limits: by policy, a dataset or checkpoint and a limits file. See `enter`.
        arms: an arm file for each tool of a policy that outputs poses.
    """
    with ExitStack() as stack:
        entrants = {}
        for name, source in policies.items():
            policy = stack.enter_context(open_policy(source, guidance, device=device, token=token, seed=seed))
            file = (limits or {}).get(name)
            entrants[name] = enter(policy, source, (demos or {}).get(name), Path(file) if file else None)
        settings = dict(settings or {})
        if robot == STAND_IN:
            settings = _cameras_for(list(entrants.values())) | settings
            arms = arms or [STAND_IN_ARM] * any(entrant.limits.tools for entrant in entrants.values())
        controller = Controller(open_body(robot, settings), entrants, WallClock(), options, list(map(Arm, arms)))
        yield stack.enter_context(RobotSession(controller))


def open_body(kind: str, settings: Mapping[str, str]) -> Body:
    """A robot that is not connected yet. Only the stand-in can do without LeRobot."""
    if find_spec("lerobot"):
        from stairwise.deploy.lerobot_robot import make_body

        return make_body(kind, settings)
    if kind != STAND_IN:
        raise InputError(
            f"--robot {kind} needs LeRobot 0.7: install Stairwise in LeRobot's environment. "
            f"Without LeRobot there is only --robot {STAND_IN}."
        )
    for name in settings:
        choose({field.name: field for field in fields(StandInSettings)}, name, f"setting of {STAND_IN}")
    try:
        return Body(TypeAdapter(StandInSettings).validate_python(settings).build())
    except ValidationError as error:
        raise InputError(f"--robot.{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from None


def _cameras_for(entrants: Sequence[Entrant]) -> dict[str, str]:
    """The stand-in's settings that give the policies the cameras they were trained with."""
    described = [entrant.policy.description for entrant in entrants]
    shapes = {short_name(key): own.observation[key].shape for own in described for key in own.cameras}
    if not shapes:
        return {}
    height, width, _ = next(iter(shapes.values()))
    return {"views": ",".join(shapes), "height": str(height), "width": str(width)}
