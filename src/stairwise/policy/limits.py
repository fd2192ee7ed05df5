"""What the demonstrations did: how far each action went, and how fast. `run` keeps a robot within it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from stairwise.data.dataset import Columns, Dataset
from stairwise.data.keys import ACTION, STATE
from stairwise.data.poses import POSE_FIELDS, pose_starts, rotation_of
from stairwise.files import write_text
from stairwise.stored import Record, read_json

_EPISODES_READ = 1000
_BRISK = 0.9
"""A step's limit is the largest step of this quantile of the episodes, so that a glitch in one does not set it."""

_Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Point = tuple[FiniteFloat, FiniteFloat, FiniteFloat]


class _Range(Record):
    low: Any
    high: Any

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if np.greater(self.low, self.high).any():
            raise ValueError("low is above high. Swap them")
        return self


class Bounds(_Range):
    """One action, in its own units.

    Attributes:
        step: the largest change from one frame to the next.
        home: where a typical demonstration began.
    """

    low: FiniteFloat
    high: FiniteFloat
    step: _Size
    home: FiniteFloat


class ToolBounds(_Range):
    """One tool pose, in the frame of the pose that its demonstration began in, since a handheld's world is arbitrary.

    Attributes:
        low, high: corners of the box that the tool stayed in, in metres.
        turn: the largest angle from its first orientation, in radians.
        step, turn_step: the largest move and turn from one frame to the next.
    """

    low: _Point
    high: _Point
    turn: _Size
    step: _Size
    turn_step: _Size


class Limits(Record):
    """
    Attributes:
        names: of the action's dimensions, in order.
        frames: of the longest demonstration.
        tools: by the prefix of a pose's names, such as `robot0_`.
        actions: every dimension that is not part of a pose.
    """

    version: Literal[1] = 1
    fps: Annotated[float, Field(gt=0, le=1000)] | None
    frames: PositiveInt
    names: Annotated[tuple[str, ...], Field(min_length=1)]
    actions: dict[str, Bounds]
    tools: dict[str, ToolBounds] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _complete(self) -> Self:
        missing = [name for name in _outside_poses(self.names) if name not in self.actions]
        if missing := missing + [prefix for prefix in pose_starts(self.names) if prefix not in self.tools]:
            raise ValueError(f"{missing[0]} has no limits. Add them")
        return self


def save_limits(limits: Limits, path: Path) -> None:
    write_text(path, limits.model_dump_json(indent=1) + "\n")


def read_limits(path: Path) -> Limits:
    return read_json(Limits, path, limit_mb=1)


def measure_limits(datasets: Sequence[Dataset]) -> Limits:
    """From up to 1,000 episodes, evenly spread. The datasets must have the same actions."""
    first, episodes = datasets[0], [episode for dataset in datasets for episode in dataset.episodes]
    size, names = episodes[0].columns()[ACTION][0].size, first.names.get(ACTION, ())
    names = names if len(names) == size else tuple(f"{ACTION}_{i}" for i in range(size))
    chosen = episodes[:: -(-len(episodes) // _EPISODES_READ)]
    paths = [_path(episode.columns(), names, first.names.get(STATE, ())) for episode in chosen]
    low, high = np.min([path.min(0) for path in paths], 0), np.max([path.max(0) for path in paths], 0)
    steps = _brisk([np.abs(np.diff(path, axis=0)) for path in paths])
    # The start that is nearest to the median. The median itself may be a pose that the arm never took.
    starts = np.stack([path[0] for path in paths])
    home = starts[(np.abs(starts - np.median(starts, 0)) / (high - low + 1e-9)).sum(1).argmin()]
    return Limits(
        fps=first.fps,
        frames=max(len(path) - 1 for path in paths),
        names=names,
        actions={
            name: Bounds(low=low[i], high=high[i], step=steps[i], home=home[i])
            for name, i in _outside_poses(names).items()
        },
        tools={prefix: _tool_bounds([path[:, i:] for path in paths]) for prefix, i in pose_starts(names).items()},
    )


def _outside_poses(names: Sequence[str]) -> dict[str, int]:
    posed = {prefix + field for prefix in pose_starts(names) for field in POSE_FIELDS[:-1]}
    return {name: index for index, name in enumerate(names) if name not in posed}


def _path(columns: Columns, names: Sequence[str], state_names: Sequence[str]) -> np.ndarray:
    """An episode's actions, after a row for where the robot began. That is its state, where the names match."""
    actions = columns[ACTION].reshape(len(columns[ACTION]), -1).astype(float)
    state = dict(zip(state_names, columns[STATE][0].ravel(), strict=False)) if STATE in columns else {}
    start = np.array([state.get(name, action) for name, action in zip(names, actions[0], strict=True)])
    return np.vstack([np.where(np.isfinite(start), start, actions[0]), actions])


def _brisk(steps: Sequence[np.ndarray]) -> np.ndarray:
    """Each episode's first step is left out: it is from a measurement to a command, which may differ at rest."""
    return np.quantile([own[1:].max(0, initial=0) for own in steps], _BRISK, axis=0, method="higher")


def _tool_bounds(paths: Sequence[np.ndarray]) -> ToolBounds:
    rotations = [rotation_of(path) for path in paths]
    places = np.vstack([(path[:, :3] - path[0, :3]) @ turns[0] for path, turns in zip(paths, rotations, strict=True)])
    return ToolBounds(
        low=places.min(0).tolist(),
        high=places.max(0).tolist(),
        turn=max(_angles(turns[0], turns).max() for turns in rotations),
        step=float(_brisk([np.linalg.norm(np.diff(path[:, :3], axis=0), axis=1) for path in paths])),
        turn_step=float(_brisk([_angles(turns[:-1], turns[1:]) for turns in rotations])),
    )


def _angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between rotation matrices, in radians."""
    return np.arccos((((first * second).sum((-2, -1)) - 1) / 2).clip(-1, 1))
