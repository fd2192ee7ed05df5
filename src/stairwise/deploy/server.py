"""Serving a policy over openpi's websocket protocol, with a history for each connection."""

import asyncio
import logging
import math
import os
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

import numpy as np
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from stairwise.access import WRONG_TOKEN, check_address, refusal
from stairwise.console import say
from stairwise.data.keys import TARGET, TASK, short_name
from stairwise.deploy.opened import LocalPolicy
from stairwise.deploy.protocol import ACTIONS, KEY_SCHEME, MAX_BYTES, PROMPT, RESET, WHOLE, greeting, pack, unpack
from stairwise.errors import InputError

MAX_CLIENTS = 32
_LONGEST_ERROR = 1000

# The library would log a traceback for each stray request.
_SILENT = logging.Logger("stairwise.serve", logging.CRITICAL)


@contextmanager
def serving(policy: LocalPolicy, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> Iterator[str]:
    """Serve in the background until the block ends, and yield the address. Port 0 is any free one."""
    check_address(host, token)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="serve", daemon=True)
    thread.start()
    try:
        # One thread runs the model for all clients in turn, so that the loop stays free and PyTorch's caches warm.
        with ThreadPoolExecutor(1, "policy") as worker:
            worker.submit(_warm_up, policy).result()
            service = _Service(policy, worker, host, token)
            server = asyncio.run_coroutine_threadsafe(service.listen(port), loop).result()
            try:
                name = f"[{host}]" if ":" in host else host
                yield f"ws://{name}:{next(iter(server.sockets)).getsockname()[1]}"
            finally:
                asyncio.run_coroutine_threadsafe(_stop(server), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Service:
    def __init__(self, policy: LocalPolicy, worker: ThreadPoolExecutor, host: str, token: str | None) -> None:
        self._policy, self._worker, self._host, self._token = policy, worker, host, token
        self._greeting = pack(greeting(policy.description))
        self._keys = {_plain(key): key for key in policy.description.observation}
        self._exact = {*policy.description.observation, PROMPT, RESET, TARGET, TASK, WHOLE}
        self._clients, self._logged = 0, -math.inf

    async def listen(self, port: int) -> Server:
        try:
            return await serve(
                self._converse,
                self._host,
                port,
                process_request=self._admit,
                compression=None,
                max_size=MAX_BYTES,
                max_queue=1,
                close_timeout=1,
                server_header=None,
                logger=_SILENT,
            )
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
            raise InputError(f"Cannot listen on {self._host}:{port} ({cause}). Change --host or --port.") from None

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        headers = {name.lower(): ", ".join(request.headers.get_all(name)) for name in request.headers}
        scheme, _, given = headers.get("authorization", "").partition(" ")
        health = request.path == "/healthz"
        token = None if health else self._token
        if reason := refusal(headers, self._host, token, given if scheme.lower() == KEY_SCHEME.lower() else None):
            self._log(f"Refused a connection: {reason}")
            status = HTTPStatus.UNAUTHORIZED if reason == WRONG_TOKEN else HTTPStatus.FORBIDDEN
            return connection.respond(status, reason + "\n")
        if health:
            return connection.respond(HTTPStatus.OK, "OK\n")
        if self._clients >= MAX_CLIENTS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, f"It has its limit of {MAX_CLIENTS} clients.\n")
        return None

    async def _converse(self, connection: ServerConnection) -> None:
        loop, episode = asyncio.get_running_loop(), _Episode(self._policy)
        earlier: dict[str, float] = {}
        self._clients += 1
        try:
            await connection.send(self._greeting)
            async for frame in connection:
                began = time.perf_counter()
                observation = self._observation(unpack(frame))
                actions, seconds = await loop.run_in_executor(self._worker, episode.act, observation)
                await connection.send(pack({ACTIONS: actions, "server_timing": {"infer_ms": 1000 * seconds} | earlier}))
                earlier = {"prev_total_ms": 1000 * (time.perf_counter() - began)}
        except ConnectionClosed:
            pass
        except Exception as error:
            # A message is anyone's input, so no failure on it may end the server or show the client a traceback.
            cause = str(error) if isinstance(error, InputError) else f"The policy failed on this observation: {error!r}"
            self._log(f"Dropped a client: {cause[:_LONGEST_ERROR]!r}")
            with suppress(ConnectionClosed):
                await connection.send(cause[:_LONGEST_ERROR].encode(errors="replace").decode())
                await connection.close(CloseCode.INTERNAL_ERROR, "The error is in the previous frame.")
        finally:
            self._clients -= 1

    def _observation(self, message: Mapping[Any, Any]) -> dict[str, Any]:
        """A message under the policy's keys, however it nests or spells them."""
        observation = {
            key if key in self._exact else self._keys.get(_plain(key), key): value for key, value in _flattened(message)
        }
        if PROMPT in observation:
            observation.setdefault(TASK, observation.pop(PROMPT))
        return observation | {key: _text(observation[key]) for key in (TASK, TARGET) if key in observation}

    def _log(self, line: str) -> None:
        """At most a line a second, so that a broken client cannot fill a disk."""
        if time.monotonic() - self._logged >= 1:
            self._logged = time.monotonic()
            say(line)


class _Episode:
    """One connection's policy. It is made when first needed, so a client that sends nothing of use costs nothing."""

    def __init__(self, original: LocalPolicy) -> None:
        self._original = original
        self._policy: LocalPolicy | None = None

    def act(self, observation: dict[str, Any]) -> tuple[np.ndarray, float]:
        """The chunk, and the seconds that it took."""
        began = time.perf_counter()
        policy = self._policy = self._policy or self._original.fork()
        if observation.pop(RESET, False):
            policy.reset()
        policy.whole = bool(observation.pop(WHOLE, False))
        return policy.act(observation), time.perf_counter() - began


async def _stop(server: Server) -> None:
    server.close()
    await server.wait_closed()


def _warm_up(policy: LocalPolicy) -> None:
    """The first pass through a network is much the slowest. Make it before a robot is waiting."""
    needed, guidance = policy.description.observation, policy.guidance
    blank: dict[str, Any] = {key: np.zeros(array.shape, array.dtype) for key, array in needed.items()}
    if policy.signature and policy.signature.targets and not guidance.target:
        blank[TARGET] = policy.signature.targets[0]
    policy.fork().act(blank | {TASK: "wait"})


def _flattened(message: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in message.items():
        name = prefix + _text(key)
        if len(name) > 256:
            raise InputError("A key may have 256 characters, with those of the maps that it is in.")
        if isinstance(value, dict):
            yield from _flattened(value, name + ".")
        else:
            yield name.replace("/", "."), value


def _plain(key: str) -> str:
    """`top` for `observation.images.top`, `observation/top` and `images/top` alike."""
    return short_name(key.replace("/", ".")).removeprefix("images.")


def _text(value: Any) -> Any:
    """Clients send words as text, as bytes, or as an array with no axes."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
