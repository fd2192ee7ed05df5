"""The moves that scripted experts share. Each is (dx, dy, dz, gripper), and depends on the present state alone."""

import numpy as np

from stairwise.sim.arm import World
from stairwise.sim.control import MAX_STEP

OPEN, SHUT = 1.0, 0.0


def move(offset: np.ndarray, gripper: float) -> np.ndarray:
    """A move along `offset` that slows as it arrives."""
    step = 0.8 * offset / MAX_STEP
    return np.append(step / max(1.0, float(np.abs(step).max())), gripper)


def from_above(offset: np.ndarray, clearance: float, slope: float = 2, mouth: float = 0.008) -> np.ndarray:
    """The offset to head along so as to come down on a goal through a funnel.

    The funnel has the radius `mouth` at the goal, and is `clearance` high at its rim.
    """
    aside = float(np.hypot(*offset[:2]))
    return offset + np.array([0, 0, min(max(slope * (aside - mouth), 0), clearance)])


def grasp(world: World, point: np.ndarray, clearance: float = 0.09, **funnel: float) -> np.ndarray:
    """Come down on a point with open fingers, and close them there."""
    offset = point - world.tool
    arrived = np.hypot(*offset[:2]) < 0.014 and abs(offset[2]) < 0.012
    return move(from_above(offset, clearance, **funnel), SHUT if arrived else OPEN)


def carry(to_goal: np.ndarray, clearance: float, leeway: float = 0.08) -> np.ndarray:
    """Take what is held to a goal, travelling `clearance` above it and setting off within `leeway` of that height."""
    heading = from_above(to_goal, clearance)
    # Rise before travelling, so as to clear whatever stands in between.
    heading[:2] *= np.clip(1.1 - heading[2] / leeway, 0.02, 1) ** 2
    return move(heading, SHUT)


def carry_and_release(
    world: World,
    body: str,
    goal: np.ndarray,
    pick: np.ndarray,
    clearance: float,
    leeway: float = 0.08,
    within: tuple[float, float] = (0.022, 0.025),
) -> np.ndarray:
    """Make the move `pick` until a body is held, carry it, and let go `within` (beside, above) the goal."""
    to_goal = goal - world.position(body)
    if np.hypot(*to_goal[:2]) < within[0] and to_goal[2] > -within[1]:
        return move(np.zeros(3), OPEN)
    return carry(to_goal, clearance, leeway) if world.fingers_on(body) == 2 else pick
