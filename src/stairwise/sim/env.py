"""The Gymnasium environment that every task shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from stairwise.data.boxes import FIELDS, boxes_of_masks, is_seen
from stairwise.data.keys import STATE, TARGET, TASK, image_key
from stairwise.design import Setup
from stairwise.errors import InputError, choose
from stairwise.sim.arm import FPS, World
from stairwise.sim.render import Renderer
from stairwise.sim.rooms import furnished
from stairwise.sim.scene import CAMERAS, build_scene, compile_scene
from stairwise.sim.tasks import TASKS

MAX_SIZE = 4096

Observation = dict[str, Any]


class TabletopEnv(gymnasium.Env[Observation, np.ndarray]):
    """An arm at a table. `reset(seed=..., options={"setup": {...}})` chooses the scene and the start.

    Observations hold only what a real robot has: `observation.state` and `observation.images.<camera>`.
    `info` has `is_success` and `stages` (those reached so far), and the reward is 1 on success. It also has the `task`
    in words and, where there is a choice, the `target`, which the option of that name can fix.

    Args:
        size: of the images: one number, or (height, width).
        control: "end-effector", "joints" or "pose".
        labels: add `labels()` to `info`.
        render_size: of the picture that `render()` draws for people.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        task: str,
        size: int | tuple[int, int] = 84,
        cameras: Sequence[str] = ("front", "side"),
        control: str = "end-effector",
        labels: bool = False,
        render_mode: str | None = None,
        render_size: tuple[int, int] = (480, 640),
    ) -> None:
        self.task_type = choose(TASKS, task, "simulator task")
        self.control = choose(self.task_type.controls, control, "control")
        self.cameras = {choose({c: image_key(c) for c in CAMERAS}, name, "camera"): name for name in cameras}
        height, width = (size, size) if isinstance(size, int) else size
        if not 16 <= min(height, width) <= max(height, width) <= MAX_SIZE:
            raise InputError(f"Images must be 16 to {MAX_SIZE} pixels a side, not {width}×{height}.")
        self.render_mode, self._render_size, self._labels = render_mode, render_size, labels
        self._renderer = Renderer(height, width) if cameras else None
        self._viewer: Renderer | None = None
        self._corner = (width, height) * 2
        self.action_space = spaces.Box(self.control.low, self.control.high)
        views = {key: spaces.Box(0, 255, (height, width, 3), np.uint8) for key in self.cameras}
        self.observation_space = spaces.Dict({STATE: spaces.Box(-4, 4, (len(self.control.state_names),)), **views})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        setup, target = (options or {}).get("setup", {}), (options or {}).get("target")
        self.task = self.task_type.variant(setup, target)(setup, self.np_random, target)
        self.setup: Setup = furnished(setup)
        start = self.task.home + self.np_random.uniform(-self.task.home_spread, self.task.home_spread, 3)
        self._spec = build_scene(self.task, self.setup, self.np_random)
        self.world = World(compile_scene(self._spec, self.task), start, self.task.yaw)
        self.steps = 0
        self.stages = tuple(False for _ in self.task.stages(self.world))
        if self._renderer:
            self._renderer.prepare(self._spec, self.world.model, self.setup)
        return self.observe(), self._info()

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        succeeded, out_of_time = self.advance(action)
        return self.observe(), float(succeeded), succeeded, out_of_time, self._info()

    def advance(self, action: np.ndarray) -> tuple[bool, bool]:
        """`step` without the rendering. Returns (succeeded, out of time)."""
        action = np.asarray(action)
        if action.shape != self.control.low.shape or not np.isfinite(action).all():
            raise InputError(f"An action is {', '.join(self.control.action_names)}, all finite; got {action}.")
        action = action.clip(self.control.low, self.control.high)
        self.world.step(self.control.joint_targets(self.world, action, self.task.yaw), action[-1])
        self.steps += 1
        self.note_stages()
        return self.stages[-1], self.steps >= self.task.max_steps and not self.stages[-1]

    def note_stages(self) -> None:
        self.stages = tuple(bool(a or b) for a, b in zip(self.stages, self.task.stages(self.world), strict=True))

    def observe(self) -> Observation:
        observation = {STATE: self.control.state(self.world)}
        if self._renderer:
            observation |= {key: self._renderer.image(self.world, name) for key, name in self.cameras.items()}
        return observation

    def instructions(self) -> dict[str, str]:
        """What an operator would tell the robot."""
        return {TASK: self.task.instruction} | ({TARGET: self.task.target} if self.task.target else {})

    def labels(self, objects: Sequence[str] | None = None) -> dict[str, dict[str, np.ndarray]]:
        """The simulator's truth for training: `masks` and `boxes` by camera key, with a row an object.

        Args:
            objects: by default this episode's, `task.objects`. One that is not in the scene is unseen.
        """
        renderer, objects = self._renderer, self.task.objects if objects is None else objects
        masks = {key: renderer.masks(self.world, name, objects) for key, name in self.cameras.items() if renderer}
        return {"masks": masks, "boxes": {key: _boxes(mask) for key, mask in masks.items()}}

    def target_boxes(self) -> dict[str, tuple[float, ...] | None]:
        """The target's (left, top, right, bottom) in pixels by camera key, or None where it is out of sight."""
        boxes = self.labels([self.task.target or self.task.objects[0]])["boxes"]
        return {
            key: tuple((box[:4] * self._corner).round().tolist()) if is_seen(box) else None
            for key, (box,) in boxes.items()
        }

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._viewer = self._viewer or Renderer(*self._render_size, polished=True)
        self._viewer.prepare(self._spec, self.world.model, self.setup)
        return self._viewer.image(self.world, "viewer")

    def close(self) -> None:
        for renderer in (self._renderer, self._viewer):
            if renderer:
                renderer.close()
        self._renderer = self._viewer = None

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {"is_success": self.stages[-1], "stages": self.stages, **self.instructions()}
        return info | self.labels() if self._labels else info


def _boxes(masks: np.ndarray) -> np.ndarray:
    """Most of a catalogue is not in the scene, so only the masks that show something are measured."""
    boxes, seen = np.zeros((len(masks), len(FIELDS)), np.float32), masks.any((1, 2))
    boxes[seen] = boxes_of_masks(masks[seen])
    return boxes


@dataclass(frozen=True)
class Rig:
    """A task with its cameras and control: the arguments of an environment."""

    task: str
    size: tuple[int, int] = (84, 84)
    cameras: tuple[str, ...] = ("front", "side")
    control: str = "end-effector"


@lru_cache(maxsize=32)
def shared_env(rig: Rig, slot: int = 0) -> TabletopEnv:
    """This process's environment for a rig, kept because a renderer is slow to make. Slots are independent."""
    return TabletopEnv(rig.task, rig.size, rig.cameras, rig.control)
