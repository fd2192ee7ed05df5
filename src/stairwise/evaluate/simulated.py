"""Evaluating a policy in the simulator, on random combinations of factor values."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from stairwise.analysis.trials import Clip, Results, Trial
from stairwise.data.keys import STATE, TASK, box_key, goal_key, short_name
from stairwise.design import FactorSpace, Setup
from stairwise.errors import InputError, listing
from stairwise.evaluate.players import Player, play, player_for, start_numbers
from stairwise.evaluate.rollout import Act, one_by_one, roll_out
from stairwise.policy.description import Description
from stairwise.policy.interface import Guidance, Observation, Policy
from stairwise.sim.arm import FPS
from stairwise.sim.collect import task_of
from stairwise.sim.control import Control
from stairwise.sim.env import Rig, TabletopEnv, shared_env
from stairwise.sim.expert import Expert
from stairwise.sim.scene import CAMERAS
from stairwise.sim.tasks import TASKS

UNKNOWN_TARGET = "not tried, as the policy was never shown this target"

_CLIP_SIZE = (160, 160)


@dataclass(frozen=True)
class _Start:
    number: int
    setup: Setup
    target: str | None

    def begin(self, env: TabletopEnv) -> Observation:
        return env.reset(seed=self.number, options={"setup": self.setup, "target": self.target})[0]


@dataclass(frozen=True)
class _Telling:
    """What observations hold beyond the usual: goal images, a task in other words, the target's true box."""

    goal: bool
    task: str | None
    oracle: bool


class _Arena:
    """An episode whose observations also say what to do: the task, the target and, if asked for, goal images."""

    def __init__(self, env: TabletopEnv, start: _Start, telling: _Telling) -> None:
        self.env, self.advance, self._oracle, goals = env, env.advance, telling.oracle, {}
        if telling.goal:
            Expert(env).solves(start.setup, start.number, start.target)
            finished = env.observe()
            goals = {goal_key(key): finished[key] for key in env.cameras}
        start.begin(env)
        self._told = env.instructions() | goals | ({TASK: telling.task} if telling.task else {})

    def observe(self) -> Observation:
        boxes = {box_key(key): box for key, box in self.env.target_boxes().items()} if self._oracle else {}
        return self.env.observe() | self._told | boxes


class _ExpertPlayer(Player):
    name = "expert"

    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Act]:
        return [Expert(arena.env) for arena in arenas], one_by_one


def evaluate(
    policy: str | Path | Policy,
    space: FactorSpace,
    episodes: int = 100,
    *,
    guidance: Guidance | None = None,
    seed: int = 0,
    name: str | None = None,
    device: str | None = None,
    workers: int | None = None,
    setups: Sequence[Setup] = (),
    oracle: bool = False,
    unknown_fails: bool = False,
    clips: int = 3,
) -> Results:
    """Run a policy from `episodes` starts, which depend on `space` and `seed` alone.

    Args:
        policy: a checkpoint folder, "expert" for the scripted oracle, or any object that fits `Policy`.
            `deploy.policies.open_policy` makes such an object of a server or a LeRobot checkpoint.
        guidance: overrides the target, the task text and the goal images that the simulator would choose.
        name: in the trials. By default it is the folder's.
        setups: to go round in order, in place of random combinations.
        oracle: give the policy the simulator's own box of the target, which no real robot has.
        unknown_fails: a start whose target the checkpoint cannot be told to act on is a failure, and no error.
        clips: how many successes, and how many failures, are filmed.
    """
    task_of(space)
    guidance = guidance or Guidance()
    player = player_for(_ExpertPlayer() if policy == "expert" else policy, name, guidance, device)
    described = player.description
    rig = _rig_for(described.given(guidance), space.task) if described else Rig(space.task)
    numbers = start_numbers(episodes, seed)
    scenes = cycle(setups or space.sample(episodes, f"trials {seed}"))
    starts = [_Start(number, setup, guidance.target) for number, setup in zip(numbers, scenes, strict=False)]
    makes_goal = not guidance.goal and (described.needs_goal if described else isinstance(policy, Policy))
    trials: list[Trial] = []
    filmed: list[Clip] = []
    card = described.card if described and unknown_fails and not (oracle or guidance.detector) else None
    telling, known = _Telling(makes_goal, guidance.task, oracle), card.signature.targets if card else ()
    played = play(partial(_play, player, rig, telling, known), player, starts, workers)
    for start, (trial, actions) in zip(starts, played, strict=True):
        trials.append(trial)
        if actions and sum(clip.success == trial.success for clip in filmed) < clips:
            filmed.append(_replay(rig, start, trial, actions))
    return Results(trials, {player.name: player.details().model_copy(update={"clips": tuple(filmed)})})


def _rig_for(policy: Description, task: str) -> Rig:
    """The cameras and the control that a policy was trained with."""
    if not policy.observation and not policy.action_dim:
        return Rig(task)
    cameras = tuple(map(short_name, policy.cameras))
    height, width = policy.observation[policy.cameras[0]].shape[:2] if cameras else _CLIP_SIZE
    for name, control in TASKS[task].controls.items():
        if _fits(policy, control) and set(cameras) <= set(CAMERAS):
            return Rig(task, (height, width), cameras, name)
    actions = listing(policy.card.signature.actions, 7) if policy.card else f"{policy.action_dim or 'some'} numbers"
    ours = " or ".join(f"({', '.join(control.action_names)})" for control in TASKS[task].controls.values())
    raise InputError(
        f"This policy is for another robot than the simulator's: its actions are {actions} and it needs "
        f"{listing(policy.observation)}. The simulator takes {ours}, and has the cameras {listing(CAMERAS)}. "
        "Use a policy trained on `stairwise collect` data."
    )


def _fits(policy: Description, control: Control) -> bool:
    """Only our own checkpoints name their numbers. Of other policies, only the counts can be checked."""
    if policy.card:
        signature = policy.card.signature
        return signature.actions == control.action_names and signature.state in ({}, {STATE: control.state_names})
    vectors = {key: needed.shape for key, needed in policy.observation.items() if not needed.is_image}
    states: tuple[dict[str, tuple[int, ...]], ...] = ({}, {STATE: ()}, {STATE: (len(control.state_names),)})
    return policy.action_dim in (None, len(control.action_names)) and vectors in states


def _play(
    player: Player, rig: Rig, telling: _Telling, known: Sequence[str], starts: list[_Start]
) -> list[tuple[Trial, list[np.ndarray]]]:
    """If any targets are `known`, the starts with another are not played."""
    envs = [shared_env(rig, slot) for slot in range(len(starts))]
    arenas = {start.number: _Arena(env, start, telling) for env, start in zip(envs, starts, strict=True)}
    tried = {number: arena for number, arena in arenas.items() if not known or arena.env.task.target in known}
    policies, act = player.policies([*tried.values()], [*tried])
    actions = dict(zip(tried, roll_out(policies, [*tried.values()], act), strict=True))
    played = []
    for env, start in zip(envs, starts, strict=True):
        trial = Trial(player.name, env.stages[-1], start.setup, str(start.number), env.stages, notes=env.task.target)
        if start.number in tried:
            played.append((replace(trial, seconds=env.steps / FPS), actions[start.number]))
        else:
            played.append((replace(trial, notes=f"{trial.notes}: {UNKNOWN_TARGET}"), []))
    return played


def _replay(rig: Rig, start: _Start, trial: Trial, actions: list[np.ndarray]) -> Clip:
    """Film a trial again from its actions, which the physics repeats exactly."""
    env = shared_env(replace(rig, size=_CLIP_SIZE, cameras=rig.cameras or ("front",)))
    observations = [start.begin(env), *(env.step(action)[0] for action in actions)]
    first, *rest = (Image.fromarray(np.hstack([seen[key] for key in env.cameras])) for seen in observations)
    webp = io.BytesIO()
    durations = [1000 // FPS] * len(rest) + [1000]
    first.save(webp, "WEBP", save_all=True, append_images=rest, duration=durations, quality=60, method=0)
    encoded = base64.b64encode(webp.getvalue()).decode()
    return Clip(trial=trial.trial, success=trial.success, setup=dict(trial.setup), webp=encoded)
