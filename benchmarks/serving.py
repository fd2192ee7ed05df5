"""Row `serve`: milliseconds for a round trip with two 224×224 images, beside a bare websocket server.

The policy takes no time, so all of ours is overhead: packing, the checks, the hand-over to the model's thread and the
timeout. The bare server gets the same bytes ready-made, and echoes only as many as our answer has.
"""

import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
from websockets.sync.client import connect

from benchmarks.peers import HERE
from benchmarks.row import row
from stairwise.deploy.client import RemotePolicy
from stairwise.deploy.protocol import pack

ROUNDS, CALLS = 10, 200


def serve():
    images = np.random.default_rng(0).integers(256, size=(2, 224, 224, 3), dtype=np.uint8)
    observation = {"observation.images.front": images[0], "observation.images.wrist": images[1]}
    observation |= {"observation.state": np.zeros(7, np.float32), "task": "put the fork in the container"}
    frame = pack(observation)
    with ExitStack() as stack:
        ours = stack.enter_context(RemotePolicy(stack.enter_context(_server("stairwise"))))
        bare = stack.enter_context(connect(stack.enter_context(_server("echo")), compression=None, proxy=None))
        trips = {"ours": lambda: ours.act(observation), "bare": lambda: (bare.send(frame), bare.recv())}
        times = {name: [] for name in trips}
        for _ in range(ROUNDS):
            for name, trip in trips.items():
                times[name] += [_milliseconds(trip) for _ in range(CALLS)]
    served, echoed = (statistics.median(times[name]) for name in trips)
    details = {"added_ms": served - echoed, "p99_ms": {name: float(np.percentile(times[name], 99)) for name in trips}}
    details |= {"aim": "under 2 ms added", "met": served - echoed < 2}
    return row("serve", served, echoed, "ms a round trip", 2, lower_is_better=True, **details)


@contextmanager
def _server(kind):
    command = [sys.executable, HERE / "scripts" / "idle_server.py", kind]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def _milliseconds(trip):
    began = time.perf_counter()
    trip()
    return 1000 * (time.perf_counter() - began)
