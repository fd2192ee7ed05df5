"""Evaluating a policy in the simulator, on random combinations of factor values."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from stairwise.analysis.trials import Clip, Results, Trial
from stairwise.console import track
from stairwise.data.keys import STATE, short_name
from stairwise.design import FactorSpace, Setup
from stairwise.errors import InputError, listing
from stairwise.evaluate.players import CheckpointPlayer, ObjectPlayer, Player
from stairwise.evaluate.rollout import Act, one_by_one, roll_out
from stairwise.parallel import in_processes
from stairwise.policy.interface import Policy
from stairwise.policy.spec import Signature
from stairwise.sim.arm import FPS
from stairwise.sim.collect import task_of
from stairwise.sim.control import CONTROLS
from stairwise.sim.env import Rig, shared_env
from stairwise.sim.expert import Expert
from stairwise.sim.scene import CAMERAS

MAX_EPISODES = 100_000
_CLIPS = 3
_CLIP_SIZE = (160, 160)


@dataclass(frozen=True)
class _Start:
    number: int
    setup: Setup


class _ExpertPlayer(Player):
    name = "expert"

    def policies(self, arenas: Sequence[Any], seeds: Sequence[int]) -> tuple[Sequence[Policy], Act]:
        return [Expert(env) for env in arenas], one_by_one


def evaluate(
    policy: str | Path | Policy,
    space: FactorSpace,
    episodes: int = 100,
    *,
    seed: int = 0,
    name: str | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> Results:
    """Run a policy from `episodes` starts, which depend on `space` and `seed` alone.

    Args:
        policy: a checkpoint folder, "expert" for the scripted oracle, or any object that fits `Policy`.
        name: in the trials. By default it is the folder's.
    """
    task_of(space)
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}.")
    player: Player
    if isinstance(policy, Policy):
        player = ObjectPlayer(policy)
    else:
        player = _ExpertPlayer() if str(policy) == "expert" else CheckpointPlayer(Path(policy), device)
    player.name = name or player.name
    rig = _rig_for(player.card.signature, space.task) if player.card else Rig(space.task)
    setups = space.sample(episodes, f"trials {seed}")
    starts = [_Start(seed * MAX_EPISODES + number, setup) for number, setup in enumerate(setups, 1)]
    groups = [starts[first : first + player.group] for first in range(0, episodes, player.group)]
    playing = in_processes(partial(_play, player, rig), groups, min(workers or player.workers(), player.workers()))
    trials: list[Trial] = []
    clips: list[Clip] = []
    for group in track(playing, f"Evaluating {player.name}", len(groups)):
        for trial, actions in group:
            trials.append(trial)
            if sum(clip.success == trial.success for clip in clips) < _CLIPS:
                clips.append(_replay(rig, trial, actions))
    return Results(trials, {player.name: player.details().model_copy(update={"clips": tuple(clips)})})


def _rig_for(signature: Signature, task: str) -> Rig:
    """The cameras and the control that a policy was trained with."""
    cameras = tuple(short_name(key) for key in signature.cameras)
    for name, control in CONTROLS.items():
        fits = signature.actions == control.action_names and signature.state in ({}, {STATE: control.state_names})
        if fits and set(cameras) <= set(CAMERAS):
            return Rig(task, signature.recorded_size if cameras else _CLIP_SIZE, cameras, name)
    raise InputError(
        f"This policy is for another robot than the simulator's: its actions are {listing(signature.actions, 7)} "
        f"and its cameras {listing(cameras)}. Only a policy trained on `stairwise collect` data runs here."
    )


def _play(player: Player, rig: Rig, starts: list[_Start]) -> list[tuple[Trial, list[np.ndarray]]]:
    envs = [shared_env(rig, slot) for slot in range(len(starts))]
    for env, start in zip(envs, starts, strict=True):
        env.reset(seed=start.number, options={"setup": start.setup})
    policies, act = player.policies(envs, [start.number for start in starts])
    actions = roll_out(policies, envs, act)
    trials = [
        Trial(player.name, env.stages[-1], start.setup, str(start.number), env.stages, env.steps / FPS)
        for env, start in zip(envs, starts, strict=True)
    ]
    return list(zip(trials, actions, strict=True))


def _replay(rig: Rig, trial: Trial, actions: list[np.ndarray]) -> Clip:
    """Film a trial again from its actions, which the physics repeats exactly."""
    env = shared_env(replace(rig, size=_CLIP_SIZE, cameras=rig.cameras or ("front",)))
    observations = [env.reset(seed=int(trial.trial), options={"setup": trial.setup})[0]]
    observations += [env.step(action)[0] for action in actions]
    first, *rest = (Image.fromarray(np.hstack([seen[key] for key in env.cameras])) for seen in observations)
    webp = io.BytesIO()
    durations = [1000 // FPS] * len(rest) + [1000]
    first.save(webp, "WEBP", save_all=True, append_images=rest, duration=durations, quality=60, method=0)
    encoded = base64.b64encode(webp.getvalue()).decode()
    return Clip(trial=trial.trial, success=trial.success, setup=dict(trial.setup), webp=encoded)
