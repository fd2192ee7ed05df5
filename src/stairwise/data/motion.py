"""Where the robot, or a camera's picture, stands still."""

from collections.abc import Iterable

import numpy as np

from stairwise.data.dataset import Columns
from stairwise.data.keys import ACTION, STATE

_STILL = 0.02
"""Share of a signal's range within which it counts as not having moved."""

SHORTEST_IDLE = 10
"""In fewer frames, a movement that is sampled coarsely cannot be told from noise."""


def _moved(signal: np.ndarray, since: int = 0, share: float = _STILL) -> np.ndarray:
    """For each frame, whether any dimension differs from frame `since` by more than its noise."""
    signal = signal.reshape(len(signal), -1).astype(np.float32)
    noise = np.median(np.abs(np.diff(signal, 2, axis=0)), axis=0) if len(signal) > 2 else 0
    return (np.abs(signal - signal[since]) > np.maximum(share * np.ptp(signal, axis=0), 4 * noise)).any(1)


def idle_start(columns: Columns) -> int:
    """How many frames pass before the robot or its commands first move. 0 if they never do."""
    action = columns[ACTION]
    moved = _moved(action)
    if STATE in columns:
        moved |= _moved(columns[STATE])
    elif np.abs(action[0]).ravel()[:-1].max(initial=0) > _STILL * np.abs(action).max():
        # With no state to go by, a steady command may be a steady speed. Only zeros (but for a gripper) are idle.
        return 0
    # A single stray reading is not the start of a movement.
    return int((moved[:-2] & moved[1:-1] & moved[2:]).argmax()) if len(moved) > 2 else 0


def frozen_stretch(thumbnails: Iterable[np.ndarray], columns: Columns, shortest: int) -> range | None:
    """The longest run of at least `shortest` frames in which the picture holds while the robot moves far."""
    runs: list[range] = []
    first, held = 0, None
    for number, thumbnail in enumerate(thumbnails):
        # Compression makes a repeated picture flicker by a level or two.
        if held is None or np.abs(thumbnail - held).max() > 3:
            runs.append(range(first, number))
            first, held = number, thumbnail.astype(np.int16)
    runs.append(range(first, len(columns[ACTION])))
    signal = columns.get(STATE, columns[ACTION])
    frozen = [
        run for run in runs if len(run) >= shortest and _moved(signal, run.start, 0.25)[run.start : run.stop].any()
    ]
    return max(frozen, key=len, default=None)
