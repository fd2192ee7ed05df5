"""The actions still to come, one for each tick of the control loop."""

import numpy as np


def resample(chunk: np.ndarray, fps: float, rate: float, lead: np.ndarray) -> np.ndarray:
    """A (steps, action_dim) chunk at `fps` as one at `rate`, on straight lines between its actions.

    An action stands for the middle of its period, so a faster rate makes the motion smoother but no later.

    Args:
        lead: for each dimension, how many seconds early to send it.
    """
    ticks = max(int((len(chunk) / fps - lead.max()) * rate + 1e-6), 1)
    places = ((np.arange(ticks)[:, None] + 0.5) / rate + lead) * fps - 0.5
    steps = np.arange(len(chunk))
    return np.column_stack([np.interp(at, steps, values) for at, values in zip(places.T, chunk.T, strict=True)])


class Timeline:
    """Its time is the count of actions played, which stands still while the robot waits.

    So a chunk is stale by what the robot did since its observation, and not by how long the policy took.

    Args:
        blend: the most ticks over which a new chunk takes over from the old.
    """

    def __init__(self, blend: int) -> None:
        self.played, self._blend = 0, blend
        self._ahead = np.empty((0, 0))

    def __len__(self) -> int:
        return len(self._ahead)

    def merge(self, actions: np.ndarray, since: int) -> None:
        """Take over actions that were to begin when `played` was `since`."""
        fresh = actions[self.played - since :].copy()
        if overlap := min(self._blend, len(self._ahead), len(fresh)):
            old_share = np.arange(overlap, 0, -1)[:, None] / (overlap + 1)
            fresh[:overlap] += old_share * (self._ahead[:overlap] - fresh[:overlap])
        self._ahead = fresh

    def pop(self) -> np.ndarray:
        action, self._ahead = self._ahead[0], self._ahead[1:]
        self.played += 1
        return action
