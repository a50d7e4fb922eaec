"""The HTTP server: it answers the contract's routes from the local backend."""

import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from pydantic import ValidationError
from pydantic_core import from_json, to_json
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from barb.backend import LocalBackend
from barb.contract.backend import SERVED_FEATURES, BackendError, Busy, NotFound, Unavailable
from barb.contract.events import DataBlock, Emit, Error, Event, TextDelta, progress_events
from barb.contract.routes import ROUTES, Route
from barb.errors import OUT_OF_MEMORY, BarbError
from barb.requests import problems

MAX_BODY_BYTES = 256 * 1024  # holds the longest message, even with every character escaped
PING_SECONDS = 15
SHUTDOWN_SECONDS = 5

_STATUSES = {NotFound: 404, Busy: 409, Unavailable: 503}
_NEEDS_TOKEN = "This server needs its token: send 'Authorization: Bearer TOKEN'."


def listen(host: str, port: int) -> socket.socket:
    """Bound before the server starts, so that a busy port is one clear line and port 0 is known."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BarbError(f"Can't listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # events are small
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(token: str, origins: Sequence[str] = ()) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(token, origins),
        ws="none",
        log_config=None,
        access_log=False,  # a search would put the user's words in it
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def create_app(token: str, origins: Sequence[str] = ()) -> Starlette:
    if not token:
        raise ValueError("The server needs a token.")
    backend = LocalBackend()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        await backend.status()  # starts loading the engine
        yield
        await backend.close()

    failures = dict.fromkeys([BackendError, HTTPException, MemoryError, Exception], _error)
    app = Starlette(exception_handlers=failures, lifespan=lifespan)
    app.add_route("/health", lambda _: JSONResponse({"status": "ok"}))
    for name, route in ROUTES.items():
        app.add_route(route.path, partial(_answer, backend, name), [route.method])
    app.add_middleware(_behind_token, token)
    if origins:  # outermost, as a browser sends no token when it asks what is allowed
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Content-Type"],
        )
    return app


def _behind_token(app: ASGIApp, token: str) -> ASGIApp:
    """It comes before routing, so a stranger doesn't even learn which paths there are."""

    def has_token(scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.encode("latin-1"), token.encode())
        return matches and scheme.lower() == "bearer"

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/health" or has_token(scope):
            await app(scope, receive, send)
        else:
            refusal = JSONResponse({"error": _NEEDS_TOKEN}, 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guarded


async def _answer(backend: LocalBackend, name: str, request: Request) -> Response:
    arguments = [*request.path_params.values(), *await _arguments(request, ROUTES[name])]
    if name == "chat":
        return _EventStream(backend.answering(*arguments))
    call = partial(getattr(backend, name), *arguments)
    if name == "run_tool":
        conversation_id, tool, _ = arguments
        await backend.conversation(conversation_id)  # a 404 must come before the stream
        return _EventStream(backend.relay(partial(_with_progress, call, tool)))
    if name == "update_bars":
        return _EventStream(backend.relay(partial(_with_progress, call, "fetch")))
    result = await call()
    if name == "status":  # a client can't name a file, a ticker or a model
        result.features, result.models, result.warning = list(SERVED_FEATURES), [], None
    if result is None:
        return Response(status_code=204)
    return Response(_dumps(result), media_type="application/json")


async def _arguments(request: Request, route: Route) -> list[Any]:
    if not route.fields:
        return []
    given = await _body(request) if route.method == "POST" else dict(request.query_params)
    try:
        return route.arguments_in(given)
    except ValidationError as error:
        path, problem = next(iter(problems(error, given).items()))
        raise BackendError(f"{path or 'body'}: {problem}") from None


async def _body(request: Request) -> Any:
    # Starlette's own limit answers in plain text, and the contract's errors are JSON.
    too_large = HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return from_json(body)
    except ClientDisconnect:
        raise BackendError("The body is incomplete.") from None
    except ValueError:
        raise BackendError("body: This is not JSON. Send a JSON object in UTF-8.") from None


async def _with_progress(call: Callable[..., Awaitable[Any]], tool: str, emit: Emit) -> None:
    try:
        result = await call(progress_events(tool, emit))
        emit(TextDelta(delta=result) if isinstance(result, str) else DataBlock(card=result))
    except BackendError as error:
        emit(Error(error=str(error), fields=error.fields or None))


class _EventStream(Response):
    """A refusal on entering `source` is a plain HTTP error. A client that leaves ends `source`."""

    def __init__(self, source: AbstractAsyncContextManager[AsyncIterator[Event]]) -> None:
        super().__init__()
        self._source = source

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._source as events:
            encoded = (
                ServerSentEvent(_dumps(event.to_json()).decode(), event=event.name, sep="\n")
                async for event in events
            )
            await EventSourceResponse(encoded, ping=PING_SECONDS, sep="\n")(scope, receive, send)


async def _error(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, BackendError):
        return JSONResponse({"error": str(error)}, _STATUSES.get(type(error), 400))
    if isinstance(error, MemoryError):
        return JSONResponse({"error": OUT_OF_MEMORY}, 503)
    return JSONResponse({"error": "The server failed unexpectedly. Its log has the cause."}, 500)


def _dumps(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")
