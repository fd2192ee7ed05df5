"""A policy on a Stairwise server, or on any other that speaks openpi's protocol. Nothing here imports torch."""

import json
import logging
import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidStatus, InvalidURI, WebSocketException
from websockets.protocol import State
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from stairwise.access import TOKEN_VARIABLE, check_token, is_loopback
from stairwise.data.keys import TARGET, TASK, box_key, goal_key
from stairwise.deploy.opened import OpenPolicy
from stairwise.deploy.protocol import ACTIONS, KEY_SCHEME, MAX_BYTES, RESET, VERSION, WHOLE, pack, unpack
from stairwise.deploy.server_file import ServerFile
from stairwise.errors import InputError, listing
from stairwise.policy.description import Description
from stairwise.policy.interface import Guidance, Observation
from stairwise.stored import validate

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.02
_SILENT = logging.Logger("stairwise.client", logging.CRITICAL)


class ServerLost(InputError):
    """The server cannot be reached, went away, or did not answer in time."""


class RemotePolicy(OpenPolicy):
    """It connects at once. A lost connection took its history with it, so `act` fails until the next `reset`.

    Args:
        server: an address such as `ws://127.0.0.1:8000`, or a server file's content.

    Attributes:
        timeout: seconds that `act` may take before it raises `ServerLost`.
        metadata: the server's first message.
    """

    def __init__(self, server: str | ServerFile, guidance: Guidance | None = None, *, token: str | None = None) -> None:
        self._file = ServerFile(url=server) if isinstance(server, str) else server
        self.url, self.timeout, self._token = self._file.url, self._file.timeout, token
        check_token(token)
        if guidance and guidance.detector:
            raise InputError(f"{self.url}: a detector cannot be sent to a server. Put its boxes in the observation.")
        try:
            self._address = parse_uri(self.url)
        except (InvalidURI, ValueError):
            raise InputError(f"{self.url}: is not a server's address. Write it as ws://HOST:PORT.") from None
        self._open, self._turn = ExitStack(), threading.Lock()
        self._new_episode, self._answered = True, False
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.metadata = self._connect()
            self._ours = "stairwise" in self.metadata
            self._served = self._describe()
            on_failure.pop_all()
        super().__init__(self._served, guidance)

    def reset(self) -> None:
        """Start an episode. It never waits: the server learns of it with the next observation."""
        self._new_episode = True

    def act(self, observation: Observation) -> np.ndarray:
        message = self._message(observation)
        with self._turn:
            new_episode = self._new_episode
            flags = {RESET: new_episode, WHOLE: self.whole} if self._ours else {}
            if len(frame := pack(message | flags)) > MAX_BYTES:
                raise InputError(f"{self.url}: the observation is over {MAX_BYTES >> 20} MB. Use smaller images.")
            self._new_episode = False
            # With another server, a new connection is the protocol's only way to say that an episode is over.
            if new_episode and (self._connection.state is not State.OPEN or (self._answered and not self._ours)):
                self._reconnect()
            patient = not (self._ours or self._answered)
            with self._within(max(self.timeout, self._file.first_timeout) if patient else self.timeout):
                self._connection.send(frame)
                answer = self._receive()
            self._answered = True
        return self._chunk(answer)

    def close(self) -> None:
        self._open.close()

    def _connect(self) -> dict[Any, Any]:
        seconds = min(self.timeout, _CONNECT_SECONDS)
        try:
            opening = connect(
                self.url,
                additional_headers={"Authorization": f"{KEY_SCHEME} {self._token}"} if self._token else None,
                proxy=None if is_loopback(self._address.host) else True,
                compression=None,
                max_size=MAX_BYTES,
                open_timeout=seconds,
                close_timeout=1,
                ping_interval=None,  # openpi's server answers no pings while its model runs.
                logger=_SILENT,
            )
            self._connection: ClientConnection = self._open.enter_context(opening)
        except InvalidStatus as error:
            status, body = error.response.status_code, bytes(error.response.body or b"").decode(errors="replace")
            fix = f" Give it in {TOKEN_VARIABLE} or --token." if status == 401 else ""
            raise ServerLost(f"{self.url}: refused the connection ({status}). {_gist(body)}{fix}") from None
        except (OSError, EOFError, WebSocketException) as error:
            raise ServerLost(f"{self.url}: cannot be reached ({error}). Check that the server is running.") from None
        self._watchdog = _Watchdog(self._connection.socket)
        with self._within(seconds):
            return self._receive()

    def _reconnect(self) -> None:
        self.close()
        if self._connect().get("weights") != self.metadata.get("weights") and self._ours:
            self.close()
            raise ServerLost(f"{self.url}: now serves another policy. Serve the same one, or start again.")

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Limit an exchange's time, and end the connection if it fails: a late answer would pass for the next one."""
        watchdog = self._watchdog
        watchdog.deadline = time.monotonic() + seconds
        try:
            yield
        except BaseException as error:
            late = time.monotonic() > watchdog.deadline
            watchdog.cut()
            self.close()
            if isinstance(error, ConnectionClosed):
                cause = f"did not answer within {seconds:g} s" if late else "the connection was lost"
                raise ServerLost(f"{self.url}: {cause}. Check that the server is running.") from None
            raise
        finally:
            watchdog.deadline = math.inf

    def _receive(self) -> dict[Any, Any]:
        frame = self._connection.recv()
        if isinstance(frame, str):
            fix = "" if self._file.send or "Traceback" not in frame else " If it has other keys, use a server file."
            raise InputError(f"{self.url}: the server said: {_gist(frame)}{fix}")
        try:
            return unpack(frame)
        except InputError as error:
            raise InputError(f"{self.url}: does not speak openpi's protocol. {error}") from None

    def _describe(self) -> Description:
        name = self._file.name or f"{self._address.host}:{self._address.port}"
        if self._file.send or not self._ours:
            return self._file.describe(name)
        if self.metadata["stairwise"] != VERSION:
            raise InputError(f"{self.url}: runs another release of Stairwise. Install the same one on both machines.")
        fields = {key: self.metadata[key] for key in Description.model_fields if key in self.metadata}
        with suppress(KeyError, TypeError, ValueError, RecursionError):  # What is left unread fails just below.
            fields["card"] = json.loads(fields["card"])
        return validate(Description, fields | ({"name": name} if self._file.name else {}), Path(name))

    def _message(self, observation: Observation) -> dict[str, Any]:
        cameras = self._served.cameras
        told = self.guidance.applied_to(observation, cameras)
        if self._file.send or not self._ours:
            return self._file.message(told)
        if not all(key in told for key in self._served.observation):
            return told  # The server says what is missing, and what it got.
        wanted = {*self._served.observation, TASK, TARGET, *map(box_key, cameras)}
        if self.card and (vision := self.card.architecture.vision) and vision.goal:
            wanted |= set(map(goal_key, cameras))
        return {key: value for key, value in told.items() if key in wanted}

    def _chunk(self, answer: dict[Any, Any]) -> np.ndarray:
        try:
            chunk = np.array(answer[ACTIONS], np.float32, ndmin=2)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{self.url}: its answer has no array of actions, only {listing(answer)}.") from None
        if chunk.ndim != 2 or not chunk.size or chunk.shape[1] < (self._file.action_dim or 1):
            wanted = f"(steps, {self._file.action_dim or 'action_dim'})"
            raise InputError(f"{self.url}: its actions have shape {chunk.shape}, not {wanted}. Check the model.")
        return chunk[: None if self.whole else self._file.steps, : self._file.action_dim]


class _Watchdog:
    """Ends a socket whose deadline has passed. Nothing else stops a send that a frozen server has blocked.

    It polls, because to start or wake a thread for each observation takes milliseconds on a busy machine.
    """

    def __init__(self, wire: socket.socket) -> None:
        self._wire, self.deadline = wire, math.inf
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def cut(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self._wire, socket.SHUT_RDWR)  # Below TLS, which another thread is using.

    def _watch(self) -> None:
        while self._wire.fileno() >= 0 and time.monotonic() <= self.deadline:
            time.sleep(_POLL_SECONDS)
        self.cut()


def _gist(text: str) -> str:
    """A server's words, fit to print. The last line of a traceback is the one that gives the cause."""
    lines = text.strip().splitlines() or [""]
    line = lines[-1] if text.startswith("Traceback") else " ".join(lines)
    return "".join(filter(str.isprintable, line[:1000]))
