"""A server that does no work, and prints its address: ours around a policy that stays still, or a bare echo."""

import asyncio
import signal
import sys

import numpy as np
from websockets.asyncio.server import serve

from stairwise.deploy.opened import LocalPolicy
from stairwise.deploy.server import serving
from stairwise.policy.description import Description, Input

CHUNK = np.zeros((16, 7), np.float32)


class Still(LocalPolicy):
    def reset(self):
        pass

    def act(self, observation):
        return CHUNK

    def fork(self):
        return self


async def echo(connection):
    async for frame in connection:
        await connection.send(frame[: CHUNK.nbytes])


async def bare():
    async with serve(echo, "127.0.0.1", 0, compression=None) as server:
        print(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


if sys.argv[1] == "echo":
    asyncio.run(bare())
else:
    needs = {f"observation.images.{camera}": Input.image((224, 224)) for camera in ("front", "wrist")}
    still = Still(Description(name="still", observation=needs | {"observation.state": Input(shape=(7,))}))
    with serving(still, port=0) as url:
        print(url, flush=True)
        signal.pause()
