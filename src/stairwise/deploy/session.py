"""A connected robot with its policies, for any thread to command."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Self, TypeVar

import numpy as np

from stairwise.console import say
from stairwise.deploy.controller import Controller, Status
from stairwise.deploy.errands import Errands
from stairwise.deploy.pilot import Tally
from stairwise.errors import InputError, gist

T = TypeVar("T")

_PATIENCE = 10


class RobotSession:
    """A context manager. One thread of its own talks to the robot, so Ctrl-C never cuts a command in half.

    On leaving, the robot holds where it is. One whose motors go off when it is disconnected is parked first.
    """

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self._errands, self._closing, self._idle = Errands(), False, threading.Event()
        self._ready: Future[None] = Future()
        self._thread = threading.Thread(target=self._control, name="robot", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self._ready.result()
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
            if not (self.controller.body.keeps_torque or self.controller.at_rest):
                say("This robot goes limp when it is disconnected, so it first goes back to where it began.")
                self.park()
                self.wait()
        finally:
            self._close()

    @property
    def needs_goal(self) -> bool:
        return any(pilot.policy.needs_goal for pilot in self.controller.pilots.values())

    @property
    def tally(self) -> Tally:
        return self.controller.tally

    def status(self) -> Status:
        return self.controller.status

    def capture(self) -> dict[str, np.ndarray]:
        """What each camera sees now, as RGB."""
        return self._call(self.controller.capture)

    def start(self, policy: str, goal: Mapping[str, np.ndarray] | None = None, target: str | None = None) -> None:
        """Begin a trial, and return."""
        self._move(partial(self.controller.start, policy, goal, target))

    def home(self) -> None:
        """Set off for where the demonstrations began, and return."""
        self._move(self.controller.home)

    def park(self) -> None:
        """Set off for where the robot stood when it was connected, and return."""
        self._move(self.controller.park)

    def stop(self) -> None:
        """Hold position. It never fails: if the robot's driver hangs, no later command is sent either."""
        if self._thread.is_alive():
            with suppress(TimeoutError):
                self._errands.add(self.controller.stop).result(timeout=2)

    def wait(self) -> Status:
        """Return once the robot is idle."""
        # Without a time-out, Windows would not let Ctrl-C through.
        while not self._idle.wait(0.2) and self._thread.is_alive():
            pass
        return self.status()

    def _move(self, begin: Callable[[], None]) -> None:
        def errand() -> None:
            begin()
            self._idle.clear()

        self._call(errand)

    def _call(self, call: Callable[[], T]) -> T:
        if not self._thread.is_alive():
            raise InputError("The robot is not connected.")
        future = self._errands.add(call)
        try:
            return future.result(_PATIENCE)
        except TimeoutError:
            raise InputError("The robot's driver is not answering. Check its cables.") from None
        finally:
            future.cancel()  # A move that nobody waits for any more must not begin later.

    def _close(self) -> None:
        self._closing = True
        self._thread.join(_PATIENCE)

    def _control(self) -> None:
        controller = self.controller
        try:
            self._connect()
            controller.prepare()
            self._ready.set_result(None)
            while not self._closing:
                controller.wait()
                self._errands.run_waiting()
                controller.step()
                if controller.status.activity == "idle":
                    self._idle.set()
            controller.stop()
        except BaseException as error:
            if self._ready.done():
                raise
            self._ready.set_exception(error)
        finally:
            controller.close()
            self._disconnect()

    def _connect(self) -> None:
        try:
            self.controller.body.robot.connect()
        except InputError:
            raise
        except Exception as error:  # Each driver has errors of its own.
            raise InputError(f"The robot did not connect ({gist(error)}). Check its port, power and cameras.") from None

    def _disconnect(self) -> None:
        try:
            self.controller.body.robot.disconnect()
        except Exception as error:
            if not self._ready.exception():
                say(f"The robot did not disconnect cleanly ({gist(error)}).")
