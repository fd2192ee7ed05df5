"""Time, real or simulated. The runner reads no other."""

import time
from typing import Protocol


class Clock(Protocol):
    simulated: bool

    def now(self) -> float:
        """In seconds."""

    def sleep_until(self, moment: float) -> None: ...


class WallClock:
    simulated = False

    def now(self) -> float:
        return time.perf_counter()

    def sleep_until(self, moment: float) -> None:
        time.sleep(max(moment - self.now(), 0))


class SimulatedClock:
    """Time passes only in sleep, so work takes none and a run is the same on any machine."""

    simulated = True

    def __init__(self) -> None:
        self._time = 0.0

    def now(self) -> float:
        return self._time

    def sleep_until(self, moment: float) -> None:
        self._time = max(self._time, moment)
