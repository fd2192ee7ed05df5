"""Opening a policy from what a user typed: a checkpoint, a LeRobot checkpoint, or a server."""

import copy
from pathlib import Path
from typing import Self

import numpy as np

from stairwise.deploy.lerobot_policy import LeRobotPolicy, lerobot_folder
from stairwise.deploy.opened import LocalPolicy, OpenPolicy
from stairwise.errors import InputError, require_extra
from stairwise.policy.description import describe_checkpoint
from stairwise.policy.interface import Guidance, Observation


class CheckpointPolicy(LocalPolicy):
    """A Stairwise checkpoint. `seed` is that of a diffusion head's noise, in every episode."""

    def __init__(self, folder: Path, guidance: Guidance | None, device: str | None, seed: int) -> None:
        super().__init__(describe_checkpoint(folder), guidance)
        from stairwise.policy.checkpoint import load_policy  # A client of a server needs no torch.

        self._policy, self._seed = load_policy(folder, guidance, device=device, seed=seed), seed

    def reset(self) -> None:
        self._policy.reset()

    def act(self, observation: Observation) -> np.ndarray:
        architecture = self._policy.model.architecture
        self._policy.steps = architecture.horizon if self.whole else architecture.execute
        return self._policy.act(observation)

    def fork(self) -> Self:
        forked = copy.copy(self)
        forked._policy = type(self._policy)(self._policy.model, self.guidance, self._seed)
        return forked


def is_remote(source: str) -> bool:
    """Whether `source` is a server's address, or a file that describes a server."""
    return "://" in source or (source.lower().endswith((".yaml", ".yml")) and not Path(source).is_dir())


def is_foreign(source: str) -> bool:
    """Whether `source` is a policy other than a Stairwise checkpoint on this machine."""
    return is_remote(source) or lerobot_folder(Path(source)) is not None


def open_local(
    source: str | Path, guidance: Guidance | None = None, *, device: str | None = None, seed: int = 0
) -> LocalPolicy:
    """Load the folder of a Stairwise checkpoint or of a LeRobot one."""
    if is_remote(str(source)):
        raise InputError(f"{source}: is a server. Give the folder of a Stairwise or LeRobot checkpoint.")
    if folder := lerobot_folder(Path(source)):
        return LeRobotPolicy(folder, guidance, device, seed)
    return CheckpointPolicy(Path(source), guidance, device, seed)


def open_policy(
    source: str | Path,
    guidance: Guidance | None = None,
    *,
    device: str | None = None,
    token: str | None = None,
    seed: int = 0,
) -> OpenPolicy:
    """Open a Stairwise or LeRobot checkpoint's folder, a `ws://` or `wss://` address, or a server file (.yaml).

    A server's policy raises `client.ServerLost` from `act` when the server is gone or does not answer in time.

    Args:
        device, seed: for a checkpoint.
        token: for a server.
    """
    if not is_remote(str(source)):
        return open_local(source, guidance, device=device, seed=seed)
    require_extra("robot", "A policy on a server", "msgpack", "websockets")
    from stairwise.deploy.client import RemotePolicy
    from stairwise.deploy.server_file import load_server_file

    return RemotePolicy(str(source) if "://" in str(source) else load_server_file(Path(source)), guidance, token=token)
