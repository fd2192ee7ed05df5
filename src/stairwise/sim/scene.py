"""Turning a setup into a MuJoCo model."""

import traceback
from importlib.resources import files

import mujoco
import numpy as np
from numpy.random import Generator

from stairwise.design import Setup
from stairwise.errors import InputError, gist, listing
from stairwise.sim.arm import ACTUATORS
from stairwise.sim.factors import FACTORS, parameters
from stairwise.sim.props import add_distractor
from stairwise.sim.rooms import decorate
from stairwise.sim.tasks import Task

FIXED_CAMERAS = {"front": (0.86, -0.12, 0.5), "side": (0.4, 0.56, 0.56)}
CAMERAS = (*FIXED_CAMERAS, "wrist", "hand")
DISTRACTORS = tuple(f"distractor {number}" for number in range(1, 5))
MAX_GEOMS = 255
"""Masks tell them apart by one byte."""

_LOOK_AT = np.array([0.27, -0.02, 0.07])
_FIELD_OF_VIEW = 48
_CAMERA_SHIFT = 0.05
_USUAL_DISTRACTORS = 3
_TABLE = np.array([[0.13, -0.38], [0.58, 0.38]])


def build_scene(task: Task, setup: Setup, start: Generator) -> mujoco.MjSpec:
    """The scene of one episode, with `start` for what is drawn anew in each. The renderer paints its textures."""
    spec = empty_scene()
    spec.body("table").pos[2] = task.table_height
    task.build(spec)
    _add_cameras(spec, _generator(setup, "camera_pose"))
    if rng := _generator(setup, "distractors"):
        _, *count = parameters(setup, "distractors")
        _add_distractors(spec, rng, task, int(count[0]) if count else _USUAL_DISTRACTORS, start if count else None)
    if rng := _generator(setup, "room"):
        decorate(spec, rng)
    if rng := _generator(setup, "lighting"):
        lamp = spec.light("lamp")
        lamp.dir = [*rng.uniform(-0.9, 0.9, 2), -1]
        lamp.diffuse = rng.uniform(0.2, 0.7) * (1 + rng.uniform(-0.25, 0.25) * np.array([1, 0, -1]))
        spec.visual.headlight.ambient = np.full(3, rng.uniform(0.28, 0.55))
    for name in setup:
        if apply := FACTORS[name].apply:
            groups = parameters(setup, name)
            try:
                apply(spec, groups)
            except Exception as error:  # Another package's factor may expect another task's bodies.
                place = traceback.extract_tb(error.__traceback__)[-1]
                raise InputError(
                    f"The factor {name} fails on {type(task).__name__}'s scene: {error!r}, at {place.filename}, "
                    f"line {place.lineno}. Leave it out for this task, or repair it."
                ) from error
    return spec


def compile_scene(spec: mujoco.MjSpec, task: Task) -> mujoco.MjModel:
    """The model, unless another package's task or factor has made a scene that we would misread."""
    scene = f"{type(task).__name__}'s scene"
    try:
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot build {scene}: {gist(error)}") from None
    if missing := [name for name in task.objects if name not in task.targets and not spec.body(name)]:
        raise InputError(f"{scene} has no body called {listing(missing)}. Add it, or take it out of `objects`.")
    if model.actuator_trnid[:, 0].tolist() != list(range(ACTUATORS)):
        raise InputError(f"{scene} may add no actuator, and no joint on the table. Put moving bodies on `worldbody`.")
    if (count := model.ngeom + model.nsite) > MAX_GEOMS:
        raise InputError(f"{scene} has {count} geoms and sites. Use at most {MAX_GEOMS}.")
    return model


def empty_scene() -> mujoco.MjSpec:
    """The room, the table and the arm."""
    return mujoco.MjSpec.from_string(files("stairwise.sim").joinpath("scene.xml").read_text("utf-8"))


def _generator(setup: Setup, factor: str) -> Generator | None:
    """The random stream that a numbered value names, or None for the factor's default."""
    number = parameters(setup, factor)
    return np.random.default_rng([int(number[0]), *factor.encode()]) if number else None


def _add_cameras(spec: mujoco.MjSpec, rng: Generator | None) -> None:
    """Shift each position (in metres) and each quaternion component by up to 0.05, as the paper does."""
    for name, position in FIXED_CAMERAS.items():
        back = (position - _LOOK_AT) / np.linalg.norm(position - _LOOK_AT)
        right = np.cross([0, 0, 1], back) / np.hypot(*back[:2])
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, np.column_stack([right, np.cross(back, right), back]).ravel())
        shift = rng.uniform(-_CAMERA_SHIFT, _CAMERA_SHIFT, 7) if rng else np.zeros(7)
        spec.worldbody.add_camera(name=name, pos=position + shift[:3], quat=quaternion + shift[3:], fovy=_FIELD_OF_VIEW)


def _add_distractors(spec: mujoco.MjSpec, rng: Generator, task: Task, count: int, start: Generator | None) -> None:
    """Put each one at its own spot on the table or, if the task needs that room, at the nearest free one.

    With `start`, each takes any free spot instead.
    """
    taken = task.room_needed()
    for name, own in zip(DISTRACTORS, rng.spawn(count), strict=False):
        scale = 0.1 * own.uniform(0.3, 0.8)
        spots = own.uniform(_TABLE[0], _TABLE[1], (256, 2))
        spots = spots[np.argsort(np.linalg.norm(spots - spots[0], axis=1))]
        if start:
            spots = start.uniform(_TABLE[0], _TABLE[1], spots.shape)
        free = np.all([np.linalg.norm(spots - at, axis=1) > radius + 0.7 * scale for at, radius in taken], axis=0)
        spot = spots[free.argmax()]
        add_distractor(spec, name, own, scale, [*spot, task.table_height])
        taken.append((spot, 0.7 * scale))
