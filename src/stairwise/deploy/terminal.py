"""Trials run from a terminal: what the operator is told and asked."""

import statistics
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stairwise.console import say
from stairwise.deploy.pilot import Tally
from stairwise.deploy.session import RobotSession
from stairwise.errors import InputError

STOPPED, INTERRUPTED = 1, 130


@dataclass
class Outcome:
    """`status` is the command's exit status."""

    trials: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    status: int = 0

    def warn(self, *messages: str) -> None:
        for message in filter(None, messages):
            say(message)
            self.warnings += [message] * (message not in self.warnings)


def run_trials(session: RobotSession, policy: str, trials: int, ask: bool) -> Outcome:
    """Home the robot and run a policy, `trials` times or until a safety stop or Ctrl-C.

    Args:
        ask: wait for Enter before each movement.
    """
    outcome, controller = Outcome(), session.controller
    if session.needs_goal and not ask:
        raise InputError("The policy needs a goal image. Pass --goal, or leave out --yes to capture one.")
    controller.pilots[policy].told(session.capture(), None)
    say(f"Commands go at {controller.rate:g} Hz, for at most {controller.seconds:.3g} s a trial. Ctrl-C holds the arm.")
    outcome.warn(*controller.warnings, session.status().message)
    try:
        while len(outcome.trials) < trials and not outcome.status:
            _trial(session, policy, ask, outcome)
    except (KeyboardInterrupt, EOFError):
        session.stop()
        outcome.status = INTERRUPTED
        say("Stopped by Ctrl-C.")
    _leave(session, ask, park=not outcome.status)
    return outcome


def run_blind(session: RobotSession, serve: Callable[[], None], ask: bool) -> Outcome:
    """Home the robot, then leave it to the station until `serve` returns."""
    outcome = Outcome()
    outcome.warn(*session.controller.warnings, session.status().message)
    try:
        if _home(session, ask, outcome):
            serve()
    except (KeyboardInterrupt, EOFError):
        outcome.status = INTERRUPTED
    session.stop()
    _leave(session, ask, park=False)
    return outcome


def _leave(session: RobotSession, ask: bool, park: bool) -> None:
    """Put the robot back where it began, if the operator agrees or, where there is none to ask, if `park` is set."""
    keeps_torque = session.controller.body.keeps_torque
    if session.controller.at_rest:
        return
    if ask and not keeps_torque:
        with suppress(KeyboardInterrupt, EOFError):
            _confirm("The arm is holding. It must go back to where it began before its motors go off: press Enter.")
        return
    try:
        if ask:
            _confirm("The arm is holding. Enter takes it back to where it began; Ctrl-C leaves it there.")
        if ask or park:
            session.park()
            say(session.wait().message or "The arm is back where it began.")
    except (KeyboardInterrupt, EOFError):
        session.stop()
    if keeps_torque and not session.controller.at_rest:
        say("The arm is holding, with its motors on. Support it before you cut the power or connect to it again.")


def _home(session: RobotSession, ask: bool, outcome: Outcome) -> bool:
    """Whether the robot got there."""
    if ask:
        _confirm("Stand clear. Enter moves the arm slowly to where the demonstrations began.")
    session.home()
    outcome.warn((status := session.wait()).message)
    outcome.status = STOPPED if status.stopped else 0
    return not status.stopped


def _trial(session: RobotSession, policy: str, ask: bool, outcome: Outcome) -> None:
    number, goal = len(outcome.trials) + 1, None
    if not _home(session, ask, outcome):
        return
    if session.needs_goal:
        _confirm("Set the scene as the task should end, then press Enter to capture the goal.")
        goal = session.capture()
    if ask:
        _confirm(f"Set the scene. Enter starts trial {number}.")
    earlier = session.tally
    try:
        session.start(policy, goal)
        session.wait()
    finally:
        session.stop()
        # Ctrl-C may come when the robot's thread has begun the trial and this one has not yet heard so.
        if session.tally is not earlier:
            outcome.trials.append(_figures(session.tally))
            say(f"Trial {number}: {_in_words(session.tally)}")
    outcome.status = STOPPED if session.tally.stop else 0


def _figures(tally: Tally) -> dict[str, Any]:
    counts = {name: getattr(tally, name) for name in ("success", "ticks", "stalls", "late", "limited")}
    latency = round(statistics.median(tally.latencies), 4) if tally.latencies else None
    return {"seconds": round(tally.seconds, 3), **counts, "latency": latency, "stop": tally.stop and str(tally.stop)}


def _in_words(tally: Tally) -> str:
    verdict = {True: "success after ", False: "no success in ", None: ""}[tally.success]
    words = f"{verdict}{tally.seconds:.1f} s. Of {tally.ticks:,} commands, {tally.stalls:,} waited for the policy, "
    words += f"{tally.late:,} were late and {tally.limited:,} met a limit."
    if tally.latencies:
        words += f" Chunks took {1000 * statistics.median(tally.latencies):.0f} ms."
    return words + (f"\nStopped. {tally.stop}" if tally.stop else "")


def _confirm(prompt: str) -> None:
    say(prompt)
    input()
