"""Answers the contract's routes from the local backend."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from barb.assistant.reply import Emit
from barb.backend import LocalBackend
from barb.backend.workers import relay
from barb.contract import routes
from barb.contract.backend import SERVED_FEATURES, BackendError, Progress, Status
from barb.contract.cards import Model
from barb.contract.events import DataBlock, Error, Event, TextDelta, ToolProgress
from barb.requests import problems

MAX_BODY_BYTES = 256 * 1024  # holds the longest message, even with every character escaped
PING_SECONDS = 15


class ServedBackend(LocalBackend):
    """The local backend as its clients see it: they can't name a file, a ticker or a model."""

    async def health(self) -> dict[str, str]:
        return {"status": "ok"}

    async def status(self) -> Status:
        served = {"features": [*SERVED_FEATURES], "models": [], "warning": None}
        return (await super().status()).model_copy(update=served)


def handlers(backend: ServedBackend) -> list[Route]:
    return [
        Route(route.path, partial(_handle, backend, route), methods=[route.method])
        for route in routes.ROUTES
    ]


async def _handle(backend: ServedBackend, route: routes.Route[Any], request: Request) -> Response:
    arguments = [*request.path_params.values(), *await _arguments(request, route.body)]
    call = partial(getattr(backend, route.call), *arguments)
    if route is routes.CHAT:
        return _EventStream(call())
    if route.progress:
        if conversation_id := request.path_params.get("id"):
            await backend.conversation(conversation_id)  # a 404 must come before the stream
        tool = arguments[1] if route is routes.RUN else "fetch"
        return _EventStream(relay(partial(_with_progress, call, tool)))
    result = await call()
    if result is None:
        return Response(status_code=204)
    return Response(_dumps(result), media_type="application/json")


async def _with_progress(call: Callable[[Progress], Awaitable[Any]], tool: str, emit: Emit) -> None:
    def progress(done: int, total: int) -> None:
        emit(ToolProgress(tool_name=tool, done=done, total=total))

    try:
        result = await call(progress)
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


async def _arguments(request: Request, shape: type[Model] | None) -> list[Any]:
    if shape is None:
        return []
    given = await _body(request) if request.method == "POST" else dict(request.query_params)
    try:
        body = shape.model_validate(given)
    except ValidationError as error:
        path, problem = next(iter(problems(error, given).items()))
        raise HTTPException(400, f"{path or 'body'}: {problem}") from None
    return list(dict(body).values()) if isinstance(body, routes.Arguments) else [body]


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
        raise HTTPException(400, "The body is incomplete.") from None
    except ValueError:
        raise HTTPException(400, "body: This is not JSON. Send a JSON object in UTF-8.") from None


def _dumps(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")
