"""One policy at a robot's controls: predicting ahead while the last chunk is carried out."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stairwise.data.keys import TARGET, goal_key, image_key, short_name
from stairwise.deploy.arm import Arm
from stairwise.deploy.body import Body, Reading
from stairwise.deploy.clock import Clock
from stairwise.deploy.drive import Drive
from stairwise.deploy.entrant import Entrant
from stairwise.deploy.options import RunOptions
from stairwise.deploy.predictor import Answer, Predictor
from stairwise.deploy.safety import CameraWatch, SafetyStop
from stairwise.deploy.timeline import Timeline, resample
from stairwise.errors import InputError, gist, listing

_VISIBLE = 0.01
"""Seconds at top speed in which a motor moves far enough to show in a picture."""

_INSTANT = 1e-9


@dataclass
class Tally:
    """What happened in one trial.

    Attributes:
        ticks: commands sent.
        stalls: ticks after the first chunk for which there was no action yet.
        late: ticks that began more than a period late.
        limited: commands that a limit changed.
        latencies: seconds from each observation to the first use of its chunk.
        success: only a simulated robot knows it.
    """

    seconds: float = 0.0
    ticks: int = 0
    stalls: int = 0
    late: int = 0
    limited: int = 0
    latencies: list[float] = field(default_factory=list)
    stop: SafetyStop | None = None
    success: bool | None = None


@dataclass(frozen=True)
class _Request:
    answer: Future[Answer]
    time: float
    played: int


def policy_rate(entrant: Entrant, options: RunOptions) -> float:
    if not (fps := options.fps or entrant.limits.fps):
        raise InputError("The demonstrations do not say how many frames a second they have. Pass --fps.")
    return fps


class Pilot:
    """Checks at once that the policy fits the robot, which need not be connected yet."""

    def __init__(
        self, entrant: Entrant, body: Body, arms: Sequence[Arm], clock: Clock, rate: float, options: RunOptions
    ) -> None:
        self.policy, self._body, self._clock, self._rate, self._options = entrant.policy, body, clock, rate, options
        signature, rename, fps = self.policy.signature, self.policy.guidance.rename, policy_rate(entrant, options)
        state = signature.state if signature else None
        self.drive = Drive(body, entrant.limits, state, arms, rename, fps, rate, options.margin)
        moves = bool(signature and signature.action_kind == "deltas")
        if moves and body.is_position.all() and not any(motor.startswith(self.drive.names) for motor in body.motors):
            raise InputError("The policy's actions are moves, but this robot's are positions. Train on its own data.")
        self.longest_demo = entrant.limits.frames / fps
        known = bool(self.policy.description.observation)
        self._cameras = list(map(short_name, self.policy.description.cameras)) if known else body.cameras
        if missing := [camera for camera in self._cameras if camera not in body.cameras]:
            raise InputError(
                f"The policy needs the camera {listing(missing)}, but the robot has {listing(body.cameras)}. "
                "Add it to --robot.cameras, or pass --rename ROBOT=POLICY."
            )
        trained = {short_name(now): short_name(before) for now, before in rename.items()}
        self.views = {camera: entrant.views.get(trained.get(camera, camera)) for camera in self._cameras}
        self._predictor = Predictor(self.policy, clock, options.add_latency)

    def rehearse(self, reading: Reading) -> str | None:
        """Warm the policy up and learn its chunks, without moving. Returns a warning if it is too slow for them."""
        signature, guidance = self.policy.signature, self.policy.guidance
        target = signature.targets[0] if signature and signature.targets and not guidance.target else None
        observation = self._observation([reading]) | self.told(reading.images, target)
        lengths = []
        for whole in (False, True):
            self.policy.whole, asked = whole, self._clock.now()
            answer = self._predictor.ask(observation, first=True).result()
            if fault := self._misshapen(answer.chunk):
                raise InputError(f"{fault} Give the demonstrations that it was trained on.")
            lengths.append(len(answer.chunk))
        self._stride, span = lengths[0], lengths[1] / self.drive.fps - max(self.drive.lead.max(), 0)
        self._latency = answer.ready - asked
        self._timeout = self._options.timeout or max(1, 4 * self._latency)
        if span <= 0:
            raise InputError("The arm file's latencies are longer than the policy's chunk. Train a longer --horizon.")
        if span < 2 * self._latency:
            return (
                f"A chunk takes {self._latency:.2f} s to arrive and covers only {span:.2f} s, so the arm will pause. "
                "Use a faster machine, or train with a longer --horizon."
            )
        return None

    def told(self, goal: Mapping[str, np.ndarray] | None, target: str | None) -> dict[str, Any]:
        """What goes with every observation of a trial."""
        signature, told = self.policy.signature, dict[str, Any]()
        if self.policy.needs_goal:
            if missing := [camera for camera in self._cameras if camera not in (goal or {})]:
                raise InputError(f"The policy needs a goal image from {listing(missing)}. Pass --goal.")
            told = {goal_key(camera): (goal or {})[camera] for camera in self._cameras}
        target, targets = target or self.policy.guidance.target, signature.targets if signature else ()
        if targets and not self.policy.guidance.detector and target not in targets and (target or len(targets) > 1):
            raise InputError(f"The policy needs a --target that is one of {listing(targets)}.")
        return told | ({TARGET: target} if target else {})

    def fly(self, told: Mapping[str, Any], tally: Tally) -> Iterator[None]:
        """Run for ever, and yield after each tick's command. Raises `SafetyStop`."""
        body, timeline = self._body, Timeline(round(self._options.blend * self._rate))
        watch, readings = CameraWatch(_VISIBLE * self.drive.speeds), deque[Reading](maxlen=math.ceil(self._rate) + 2)
        request, waiting = None, False
        while True:
            reading = body.read(self._clock.now())
            watch.check({camera: reading.images[camera] for camera in self._cameras}, body.command, reading.time)
            readings.append(reading)
            if request and waiting and (chunk := self._collect(request)) is not None:
                timeline.merge(resample(chunk, self.drive.fps, self._rate, self.drive.lead), request.played)
                self._latency, waiting = reading.time - request.time, False
                tally.latencies.append(self._latency)
            if not waiting and (request is None or self._is_due(timeline, request)):
                answer = self._predictor.ask(self._observation(readings) | dict(told), first=request is None)
                request, waiting = _Request(answer, reading.time, timeline.played), True
            # Only the newest pictures are needed, and a second's worth is large.
            readings[-1] = Reading(reading.time, reading.values, {})
            if len(timeline):
                command, limited = self.drive.command(timeline.pop(), body.command)
                body.send(command)
                tally.limited += limited
            else:
                body.hold()
                tally.stalls += timeline.played > 0
            tally.ticks += 1
            yield

    def close(self) -> None:
        self._predictor.close()

    def _observation(self, readings: Sequence[Reading]) -> dict[str, Any]:
        # A driver may write its next frame into the same array.
        images = {image_key(camera): readings[-1].images[camera].copy() for camera in self._cameras}
        return self.drive.state(readings) | images

    def _is_due(self, timeline: Timeline, last: _Request) -> bool:
        """Ask as often as the policy would by itself, and sooner if its actions would run out before the answer."""
        steps = (timeline.played - last.played) * self.drive.fps / self._rate + _INSTANT
        short = len(timeline) / self._rate <= 1.5 * self._latency + self._options.blend
        return not len(timeline) or steps >= self._stride or (short and steps >= 1)

    def _collect(self, request: _Request) -> np.ndarray | None:
        """The request's chunk, if it has come."""
        now = self._clock.now()
        if request.answer.done() and (error := request.answer.exception()):
            raise SafetyStop("The policy failed, or its server was lost.", gist(error))
        if not request.answer.done() or request.answer.result().ready > now + _INSTANT:
            if now - request.time > self._timeout:
                raise SafetyStop("The policy failed, or its server was lost.", f"No answer in {self._timeout:.2g} s.")
            return None
        chunk = request.answer.result().chunk
        if fault := self._misshapen(chunk):
            raise SafetyStop("The policy's actions have the wrong shape.", fault)
        if not np.isfinite(chunk).all():
            raise SafetyStop("The policy's actions contain NaN or infinity.")
        return chunk

    def _misshapen(self, chunk: np.ndarray) -> str | None:
        if chunk.ndim == 2 and len(chunk) and chunk.shape[1] == len(self.drive.names):
            return None
        return f"The policy's actions have shape {chunk.shape}, not (steps, {len(self.drive.names)})."
