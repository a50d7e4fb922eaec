"""The HTTP server: its socket, who may call it, and how it answers a failure."""

import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from barb.contract.backend import BackendError, Busy, NotFound, Unavailable
from barb.errors import OUT_OF_MEMORY, BarbError
from barb.server.routes import ServedBackend, handlers

SHUTDOWN_SECONDS = 5

_STATUSES = {NotFound: 404, Busy: 409, Unavailable: 503}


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
    backend = ServedBackend()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        await backend.status()  # starts loading the engine
        yield
        await backend.close()

    # CORS comes first, as a browser sends no token when it asks what is allowed.
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization", "Content-Type"],
    )
    return Starlette(
        routes=handlers(backend),
        middleware=[*([cors] if origins else []), Middleware(RequireToken, token)],
        exception_handlers=dict.fromkeys(
            [BackendError, HTTPException, MemoryError, Exception], _error
        ),
        lifespan=lifespan,
    )


class RequireToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        if not token:
            raise ValueError("The server needs a token.")
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/health" or self._has_token(scope):
            await self._app(scope, receive, send)
            return
        refusal = {"error": "This server needs its token: send 'Authorization: Bearer TOKEN'."}
        await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.encode("latin-1"), self._token)
        return matches and scheme.lower() == "bearer"


async def _error(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, BackendError):
        return JSONResponse({"error": str(error)}, _STATUSES.get(type(error), 400))
    if isinstance(error, MemoryError):
        return JSONResponse({"error": OUT_OF_MEMORY}, 503)
    return JSONResponse({"error": "The server failed unexpectedly. Its log has the cause."}, 500)
