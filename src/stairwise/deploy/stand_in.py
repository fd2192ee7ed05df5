"""The settings of the stand-in robot. Reading them needs neither the simulator nor LeRobot."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stairwise.sim.robot import StandInRobot

STAND_IN = "stairwise_sim"
STAND_IN_ARM = Path(__file__).parents[1] / "sim" / "arm.yaml"


@dataclass
class StandInSettings:
    """As `StandInRobot` describes them. `views` has commas between the cameras."""

    task: str = "pick-place"
    factors: str | None = None
    views: str = "front,side"
    height: int = 84
    width: int = 84
    seed: int = 1
    camera_latency: float = 0.0

    def build(self) -> "StandInRobot":
        from stairwise.sim.robot import StandInRobot

        views = tuple(filter(None, map(str.strip, self.views.split(","))))
        return StandInRobot(self.task, self.factors, views, (self.height, self.width), self.seed, self.camera_latency)
