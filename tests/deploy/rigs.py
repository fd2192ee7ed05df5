"""A made-up robot that records its commands, and policies that are plain functions."""

import numpy as np

from stairwise.deploy.body import Body
from stairwise.deploy.clock import SimulatedClock
from stairwise.deploy.controller import Controller
from stairwise.deploy.entrant import Entrant
from stairwise.deploy.opened import OpenPolicy
from stairwise.deploy.options import RunOptions
from stairwise.policy.description import Description
from stairwise.policy.limits import Bounds, Limits

STATE = "observation.state"
MOTORS = ("lift.pos", "grip.pos")
LIMITS = Limits(
    fps=10,
    frames=15,
    names=MOTORS,
    actions={
        "lift.pos": Bounds(low=-50, high=50, step=6, home=0),
        "grip.pos": Bounds(low=0, high=100, step=30, home=100),
    },
)


class Servos:
    """Motors that are at once where they were told to be, less `sag`. `fault` is raised by the next reading."""

    def __init__(self, motors=MOTORS, start=(0, 100), sag=0.0, most=np.inf):
        self.motors, self.at, self.sag, self.most = motors, np.array(start, float), sag, most
        self.action_features = dict.fromkeys(motors, float)
        self.observation_features = self.action_features | {"top": (8, 8, 3)}
        self.sent, self.frames, self.frozen, self.fault, self.connected = [], 0, False, None, False

    def connect(self):
        self.connected = True

    def disconnect(self):
        self.connected = False

    def get_observation(self):
        if self.fault:
            raise self.fault
        self.frames += not self.frozen
        picture = np.full((8, 8, 3), self.frames % 256, np.uint8)
        return dict(zip(self.motors, self.at, strict=True)) | {"top": picture}

    def send_action(self, action):
        target = np.fmax(np.fmin([action[name] for name in self.motors], self.at + self.most), self.at - self.most)
        self.sent.append(target)
        self.at = target - self.sag
        return dict(zip(self.motors, target, strict=True))


class Scripted(OpenPolicy):
    """`chunk(state, calls since reset)`, of which it would carry out `execute` steps."""

    def __init__(self, chunk, execute=1, observation=None):
        super().__init__(Description(name="secret", observation=observation or {}))
        self.chunk, self.execute, self.seen = chunk, execute, []

    def reset(self):
        self.seen = []

    def act(self, observation):
        self.seen.append(observation)
        return np.array(self.chunk(observation[STATE], len(self.seen)))[: None if self.whole else self.execute]


def rising(state, calls, steps=4):
    """Ten units a second, from wherever the arm is."""
    return [[state[0] + step + 1, 40] for step in range(steps)]


def controller_for(policy, robot=None, limits=LIMITS, arms=(), clock=None, keeps_torque=True, views=None, **options):
    entrants = {"secret": Entrant(policy if isinstance(policy, OpenPolicy) else Scripted(policy), limits, views or {})}
    body = Body(robot or Servos(), keeps_torque)
    return Controller(body, entrants, clock or SimulatedClock(), RunOptions(**options), arms)


def started(*arguments, **options):
    controller = controller_for(*arguments, **options)
    controller.prepare()
    controller.start("secret")
    return controller


def tick(controller, count):
    for _ in range(count):
        controller.wait()
        controller.step()


def ran(*arguments, **options):
    """A whole trial's tally, and its commands."""
    controller = started(*arguments, **options)
    controller.finish()
    return controller.tally, np.array(controller.body.robot.sent)
