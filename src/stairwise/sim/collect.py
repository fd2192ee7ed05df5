"""Recording a plan with the scripted expert."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from stairwise.console import track
from stairwise.data.boxes import column_names
from stairwise.data.dataset import SIMULATED_ROBOT, Columns, Episode
from stairwise.data.frames import StoredImages
from stairwise.data.keys import ACTION, SETUP, STATE, boxes_key
from stairwise.data.lerobot.info import INFO
from stairwise.data.lerobot.write import Header, Writer
from stairwise.data.setups import setup_column
from stairwise.design import FactorSpace, Plan, Setup
from stairwise.errors import InputError, listing
from stairwise.jobs import output_folder
from stairwise.parallel import cores, in_processes
from stairwise.sim.arm import FPS
from stairwise.sim.env import Rig, shared_env
from stairwise.sim.expert import Expert
from stairwise.sim.scene import DISTRACTORS
from stairwise.sim.tasks import TASKS, Task

_ATTEMPTS = 20
_MAX_STRIDE = 100
_WORKER_START = 20
"""What starting a worker costs, in demonstrations with the smallest images."""
_DOUBLING_PIXELS = 60_000
"""Drawing this many for each frame doubles a demonstration's cost."""


def task_of(space: FactorSpace) -> type[Task]:
    """The simulator task that a factor space is for, with all of its values checked."""
    if space.task not in TASKS:
        raise InputError(
            f"The task {space.task!r} is not in the simulator, which has: {listing(TASKS)}. "
            "Write factors for one with `stairwise factors TASK`."
        )
    for factor in space.factors:
        for value in factor.values:
            setup = {factor.name: value}
            TASKS[space.task].variant(setup).check(setup)
    return TASKS[space.task]


def collect(
    plan: Plan,
    out: str | Path,
    *,
    seed: int = 0,
    size: int | tuple[int, int] = 84,
    cameras: Sequence[str] = ("front", "side"),
    control: str = "end-effector",
    stride: int = 1,
    label_distractors: bool = False,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Write the plan's demonstrations as a LeRobot v3.0 dataset, with setups and boxes. Resumes if cut short.

    Args:
        stride: keep, and render, only the first frame and every so many. Such data is for a detector, not for a policy.
        label_distractors: add boxes for "distractor 1" to "distractor 4".
    """
    if not 1 <= stride <= _MAX_STRIDE:
        raise InputError(f"The stride must be from 1 to {_MAX_STRIDE}, not {stride}.")
    task, out = task_of(plan.space), Path(out)
    rig = Rig(plan.space.task, (size, size) if isinstance(size, int) else size, tuple(cameras), control)
    env = shared_env(rig)
    setups = plan.episode_setups()
    objects = task.variant(setups[0]).labelled(setups) + (DISTRACTORS if label_distractors else ())
    job = _Job(rig, seed, stride, objects)
    names = {ACTION: env.control.action_names, STATE: env.control.state_names}
    names |= {boxes_key(key): column_names(objects) for key in env.cameras}
    header = Header(FPS / stride, dict.fromkeys(env.cameras, rig.size), names, SIMULATED_ROBOT)
    with output_folder(out, ["collect", plan.steps, job], marker=INFO, force=force):
        writer = Writer(out, header)
        todo = list(enumerate(setups))[writer.count :]
        workers = workers or _workers_for(len(todo), rig)
        recordings = track(in_processes(partial(_record, job), todo, workers), "Collecting", len(todo))
        writer.extend(recording.episode(out) for recording in recordings)
        writer.finish()
    return out


def _workers_for(demos: int, rig: Rig) -> int:
    """As many as would each spend longer recording than starting."""
    cost = demos * (1 + len(rig.cameras) * rig.size[0] * rig.size[1] / _DOUBLING_PIXELS)
    return max(min(int(cost / _WORKER_START), demos, cores()), 1)


@dataclass(frozen=True)
class _Job:
    rig: Rig
    seed: int
    stride: int
    objects: tuple[str, ...]


@dataclass(frozen=True)
class _Recording:
    number: int
    columns: Columns
    images: dict[str, np.ndarray]

    def episode(self, path: Path) -> Episode:
        videos = {key: StoredImages(path, key, frames.view) for key, frames in self.images.items()}
        return Episode(self.number, len(self.columns[ACTION]), path, self.columns.copy, videos)


def _record(job: _Job, numbered: tuple[int, Setup]) -> _Recording:
    """One successful demonstration. A failed attempt is thrown away and made again from another start."""
    number, setup = numbered
    env = shared_env(job.rig)
    for attempt in range(_ATTEMPTS):
        rows = list(_attempt(job, setup, np.random.default_rng([job.seed, number, attempt]), number % job.stride))
        if env.stages[-1]:
            columns = {key: np.stack([row[key] for row in rows]) for key in rows[0]}
            columns |= {key: np.full(len(rows), text, object) for key, text in env.instructions().items()}
            columns[SETUP] = setup_column(setup, len(rows))
            return _Recording(number, columns, {key: columns.pop(key) for key in env.cameras})
    raise InputError(f"The expert failed {_ATTEMPTS} times in the setup {dict(setup)}. Take it out of the plan.")


def _attempt(job: _Job, setup: Setup, rng: np.random.Generator, phase: int) -> Iterator[Columns]:
    """Episodes keep different steps, or a detector would know only a few distances."""
    env = shared_env(job.rig)
    expert = Expert(env)
    first, _ = env.reset(seed=int(rng.integers(2**62)), options={"setup": setup})
    for step in count():
        if step == 0 or step % job.stride == phase:
            boxes = {boxes_key(key): found.ravel() for key, found in env.labels(job.objects)["boxes"].items()}
            yield (env.observe() if step else first) | boxes | {ACTION: expert.action()}
        # The pushes lead the arm off the expert's path, and the clean action is recorded: it shows how to get back.
        if any(env.advance(expert.pushed_action(rng))):
            return
