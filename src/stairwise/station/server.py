"""The station's HTTP server."""

import socket
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from importlib.resources import files
from types import FrameType
from typing import Annotated
from urllib.parse import quote, unquote

import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse

from stairwise.access import WRONG_TOKEN, refusal
from stairwise.console import say
from stairwise.errors import InputError
from stairwise.station.page import Page, Place, Stale, Tap

MAX_BYTES = 16 * 1024

_TICK_SECONDS = 0.2
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_STALE = "This page was out of date, so that tap did nothing. It is up to date now."
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from None


def serve(pages: Mapping[str, Page], listener: socket.socket, host: str, token: str | None) -> None:
    """Returns after Ctrl-C."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            super().handle_exit(sig, frame)
            for page in pages.values():  # The robot must not run on while connections close.
                page.halt()

    port, stopped = listener.getsockname()[1], threading.Event()
    app = make_app(pages, host, token, cookie=f"stairwise-{port}")
    settings = uvicorn.Config(
        app, log_level="error", ws="none", lifespan="off", proxy_headers=False, timeout_graceful_shutdown=2
    )
    tickers = [threading.Thread(target=_tick, args=(page, stopped), daemon=True) for page in pages.values()]
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    try:
        for ticker in tickers:
            ticker.start()
        say(f"The station is at http://{name}:{port}/" + (f"?token={quote(token, safe='')}" if token else ""))
        with suppress(KeyboardInterrupt):
            Server(settings).run([listener])
    finally:
        stopped.set()
        for page in pages.values():
            page.halt()
        for ticker in filter(threading.Thread.is_alive, tickers):
            ticker.join()


def _tick(page: Page, stopped: threading.Event) -> None:
    told = ""
    while not stopped.wait(_TICK_SECONDS):
        try:
            page.tick()
        except Exception:  # A full disk must not end the watch on the time limit.
            if told != (told := traceback.format_exc()):
                say(told)


def make_app(pages: Mapping[str, Page], host: str, token: str | None, cookie: str) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    static = {file.name: file.read_bytes() for file in (files("stairwise.station") / "static").iterdir()}

    def named(name: str) -> Page:
        if name not in pages:
            raise HTTPException(404, f"This station was not started with the files for {name}.")
        return pages[name]

    def shown(name: str, place: Place, notice: str = "", status: int = 200) -> Response:
        return JSONResponse(jsonable_encoder(named(name).view(place)) | {"pages": [*pages], "notice": notice}, status)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _intercept(request, host, token, cookie) or await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(InputError)
    def bad_input(_: Request, error: InputError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]!a}: {first['msg']}."}, 422)

    @app.exception_handler(OSError)
    def disk_fault(_: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"Not saved: {error.strerror or error}. Put that right, then tap again."}, 507)

    @app.get("/")
    def first_page() -> Response:
        return RedirectResponse(f"/{next(iter(pages))}")

    @app.get("/static/{name}")
    def static_file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404)
        return Response(static[name], media_type=_TYPES[name.rpartition(".")[2]])

    @app.get("/{name}")
    def page(name: str) -> Response:
        named(name)
        return static_file("station.html")

    @app.get("/api/{name}")
    def view(name: str, place: Annotated[Place, Query()]) -> Response:
        return shown(name, place)

    @app.post("/api/{name}")
    def tapped(name: str, tap: Tap) -> Response:
        try:
            named(name).tap(tap)
        except Stale:
            return shown(name, tap.place, _STALE, 409)
        return shown(name, tap.place)

    # The version in the path makes a browser fetch a picture again.
    @app.get("/api/{name}/{file}/{version}")
    def page_file(name: str, file: str, place: Annotated[Place, Query()]) -> Response:
        if not (found := named(name).file(file, place)):
            raise HTTPException(404)
        return Response(found[0], media_type=found[1], headers={"Content-Security-Policy": _REPORT_POLICY})

    return app


def _intercept(request: Request, host: str, token: str | None, cookie: str) -> Response | None:
    """The answer to a request that must not reach a page."""
    headers, linked = request.headers, request.query_params.get("token")
    if reason := refusal(headers, host, token, linked or unquote(request.cookies.get(cookie, ""))):
        advice = " Open the whole address that the station printed." * (reason == WRONG_TOKEN)
        return PlainTextResponse(reason + advice, 401 if advice else 403)
    if linked is not None:  # It moves to a cookie, out of the address bar and out of reach of scripts.
        response = RedirectResponse("/", 303)
        if token:
            response.set_cookie(cookie, quote(token, safe=""), max_age=30 * 86400, httponly=True, samesite="lax")
        return response
    if request.method == "GET":
        return None
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BYTES:
        return PlainTextResponse(f"A message must state its length, which is at most {MAX_BYTES:,} bytes.", 413)
    # Another site can send a form without asking first, but not JSON.
    if headers.get("content-type") != "application/json":
        return PlainTextResponse("A tap must be JSON.", 415)
    return None
