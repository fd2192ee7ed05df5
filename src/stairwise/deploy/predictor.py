"""Asking a policy for its next chunk without waiting for it."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from stairwise.deploy.clock import Clock
from stairwise.deploy.errands import Errands
from stairwise.policy.interface import Observation, Policy


@dataclass(frozen=True)
class Answer:
    """`ready` is when it may be used."""

    chunk: np.ndarray
    ready: float


class Predictor:
    """The policy runs in a thread of its own, which a hung server cannot keep from exiting as it could an executor's.

    On simulated time there is no thread, and an answer takes only the added latency.
    """

    def __init__(self, policy: Policy, clock: Clock, added_latency: float = 0.0) -> None:
        self._policy, self._clock, self._added_latency = policy, clock, added_latency
        self._errands, self._open = Errands(), True
        if not clock.simulated:
            threading.Thread(target=self._work, name="policy", daemon=True).start()

    def ask(self, observation: Observation, first: bool = False) -> Future[Answer]:
        """`first` starts an episode."""

        def answer() -> Answer:
            if first:
                self._policy.reset()
            chunk = np.array(self._policy.act(observation), float)
            return Answer(chunk, self._clock.now() + self._added_latency)

        future = self._errands.add(answer)
        if self._clock.simulated:
            self._errands.run_next()
        return future

    def close(self) -> None:
        self._open = False
        self._errands.add(lambda: None)

    def _work(self) -> None:
        while self._open:
            self._errands.run_next()
