"""Jobs as Ray tasks. Each task starts the same worker process as a local run does, so the results are the same."""

import logging
import os
import secrets
import socket
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from stairwise.errors import InputError, listing, require_extra
from stairwise.files import write_text
from stairwise.parallel import cores
from stairwise.study.executors import Pool
from stairwise.study.workers import Ending, Order, Worker

GPU_SHARE = 0.25
# A network file system may take a while to show a new file.
PROBE_SECONDS = 30.0
_PRIVATE = {
    # Despite its name, this holds on Linux too. Without it, Ray finds its address by opening a socket to a
    # public DNS server, and listens on that interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Other users of the machine can reach loopback too. Ray reads the token only once in a process.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
_SHARE = "Put the study's folder on a file system that all nodes share, at the same path."


@contextmanager
def ray_pool(address: str, work: Path, workers: int | None, *, gpu: bool) -> Iterator[Pool]:
    """A pool on the cluster at `address`, or on a new one for "local", once all its nodes are known to see `work`."""
    require_extra("ray", "Running on Ray", "ray")
    with local_ray(workers or cores(), _gpus() if gpu else 0) if address == "local" else _joined(address):
        pool = _RayPool(work / f".probe-{secrets.token_hex(8)}", workers)
        try:
            write_text(pool.probe, "")
            _check_shared(pool.probe)
            yield pool
        finally:
            pool.stop()
            pool.probe.unlink(missing_ok=True)


@contextmanager
def local_ray(cpus: int, gpus: int = 0) -> Iterator[str]:
    """Start a Ray that listens on loopback alone and contacts nothing else, and yield its address.

    Ray has no settings for some of this, so its internals are patched. If one is gone, Ray is never started.
    """
    with patch.dict(os.environ, _PRIVATE):
        import ray
        from ray._private import accelerators, node, ray_constants

        if ray.is_initialized():
            raise InputError(f"Ray is already running here. Give its address, {_address()}, in place of 'local'.")
        with (
            # In case Ray was imported before the variable was set.
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            # Even with the dashboard and usage statistics off, this server asks three clouds' metadata services.
            patch.object(node.Node, "start_api_server"),
        ):
            # A stated count is not detected. On finding a TPU, Ray would ask Google's metadata service about it.
            none = {name: 0.0 for name in accelerators.get_all_accelerator_resource_names() if name != "GPU"}
            try:
                ray.init(
                    "local",
                    num_cpus=cpus,
                    num_gpus=gpus,
                    resources=none,
                    object_store_memory=100 * 2**20,
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                )
                yield _address()
            finally:
                ray.shutdown()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    if ray.is_initialized():
        if address not in ("auto", _address()):
            raise InputError(f"This program is already connected to Ray at {_address()}, so cannot use {address}.")
        yield
        return
    try:
        if address != "auto":
            # Ray itself keeps trying a wrong address for minutes.
            host, _, port = address.removeprefix("ray://").rpartition(":")
            if not host or not port.isdecimal() or int(port) > 65535:
                raise ValueError("it is not of the form HOST:PORT")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot use Ray at {address!r}: {_last_line(error)}. Give the address that `ray start --head` printed, "
            "or 'local' to start Ray here."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


class _RayPool:
    def __init__(self, probe: Path, workers: int | None) -> None:
        import ray

        self.probe, self._workers = probe, workers
        # The schedule tries a job again itself, as it does locally.
        self._task = ray.remote(num_cpus=1, max_retries=0)(_run)
        self._running: dict[Future[Ending], Any] = {}

    def size(self) -> int:
        """Ray keeps no order among tasks that wait, so it is given only as many as it can run."""
        return self._workers or max(int(_total("CPU")), 1)

    def start(self, order: Order) -> Future[Ending]:
        share = GPU_SHARE if order.gpu and _total("GPU") else 0
        task = self._task.options(num_gpus=share).remote(order, self.probe)
        ending: Future[Ending] = Future()
        self._running = {future: other for future, other in self._running.items() if not future.done()}
        self._running[ending] = task
        task.future().add_done_callback(lambda ended: ending.set_result(_ending(ended)))
        return ending

    def stop(self) -> None:
        import ray

        for future, task in self._running.items():
            if not future.done():
                ray.cancel(task, force=True)


def _run(order: Order, probe: Path) -> Ending:
    # This node may have joined since the others were checked.
    if not _appears(probe, PROBE_SECONDS):
        return Ending("failed", f"The node {socket.gethostname()} cannot see {order.work}. {_SHARE}")
    worker = Worker()
    try:
        return worker.run(order)
    finally:
        worker.stop()


def _ending(ended: Future[Ending]) -> Ending:
    from ray.exceptions import RayTaskError

    error = ended.exception()
    if error is None:
        return ended.result()
    if isinstance(error, RayTaskError):
        return Ending("failed", _last_line(error))
    return Ending("killed", f"Ray's {type(error).__name__}")


def _check_shared(probe: Path) -> None:
    """Refuse unless every node that can run a job sees this new file."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    look = ray.remote(num_cpus=0)(_appears)
    answers = {
        look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(
            probe, PROBE_SECONDS
        ): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("CPU")
    }
    try:
        blind = [name for answer, name in answers.items() if not ray.get(answer)]
    except ray.exceptions.RayError as error:
        raise InputError(f"A Ray node cannot run jobs: {_last_line(error)}. Install Stairwise on every node.") from None
    if blind:
        raise InputError(f"{probe.parent}: cannot be seen from the Ray nodes at {listing(blind)}. {_SHARE}")


def _appears(path: Path, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.5)
    return path.exists()


def _total(resource: str) -> float:
    import ray

    return float(ray.cluster_resources().get(resource, 0))


def _address() -> str:
    import ray

    return str(ray.get_runtime_context().gcs_address)


def _gpus() -> int:
    import torch

    return torch.cuda.device_count()


def _last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2].rstrip(".")
