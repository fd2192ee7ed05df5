"""Following a policy's tool poses with an arm's joints, within what the demonstrations did."""

from collections.abc import Sequence

import numpy as np

from stairwise.data.poses import rotation_of
from stairwise.deploy.arm import Arm
from stairwise.deploy.kinematics import rotation_matrix, rotation_vector
from stairwise.policy.limits import ToolBounds

_LEAST_TURN, _LEAST_TURN_SPEED = np.radians(3), np.radians(10)
"""Even if the demonstrations never turned the tool, it must be free to set itself straight."""

_REACHED = 0.002


class Tool:
    """
    Args:
        motors: the places of the arm's motors in a command.
        fps, rate: of the demonstrations, and of the commands.
        margin: the share by which the bounds are widened.
    """

    def __init__(
        self, arm: Arm, motors: Sequence[int], bounds: ToolBounds, fps: float, rate: float, margin: float
    ) -> None:
        self.arm, self.motors = arm, list(motors)
        spare = margin * np.subtract(bounds.high, bounds.low)
        self._low, self._high = bounds.low - spare, bounds.high + spare
        self._turn = max(bounds.turn * (1 + margin), _LEAST_TURN)
        self._step = bounds.step * fps * (1 + margin) / rate
        self._turn_step = max(bounds.turn_step * fps * (1 + margin), _LEAST_TURN_SPEED) / rate
        self._joint_step = arm.file.max_speed / rate

    def begin_at(self, home: np.ndarray) -> None:
        """Lay the demonstrations' range about the pose that trials begin in."""
        self._origin = self.pose(home[self.motors])

    def pose(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The position and rotation matrix at these positions of the arm's motors."""
        return self.arm.chain.forward(self.arm.to_joints(positions))

    def follow(self, pose: np.ndarray, previous: np.ndarray) -> tuple[np.ndarray, bool]:
        """The motors' next positions on the way to a 9-number pose, and whether a limit held them back."""
        (centre, axes), (at, facing) = self._origin, self.pose(previous)
        position = centre + axes @ ((pose[:3] - centre) @ axes).clip(self._low, self._high)
        rotation = _turned_towards(axes, rotation_of(pose), self._turn)
        position, rotation = (
            at + _at_most(position - at, self._step),
            _turned_towards(facing, rotation, self._turn_step),
        )
        start = self.arm.to_joints(previous)
        change = self.arm.chain.inverse(position, rotation, start, self.arm.file.rotation_weight) - start
        # All joints slow down together, which keeps the tool's direction.
        positions = self.arm.to_motors(start + change / max(np.abs(change).max() / self._joint_step, 1))
        return positions, bool(np.linalg.norm(self.pose(positions)[0] - pose[:3]) > _REACHED)


def _at_most(vector: np.ndarray, length: float) -> np.ndarray:
    return vector * min(length / max(float(np.linalg.norm(vector)), 1e-12), 1)


def _turned_towards(start: np.ndarray, goal: np.ndarray, angle: float) -> np.ndarray:
    return rotation_matrix(_at_most(rotation_vector(goal @ start.T), angle)) @ start
