"""The routes. Each hands over to the backend; none names a file, a ticker or a model."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from barb.assistant.reply import Emit
from barb.backend import LocalBackend
from barb.backend.relay import relay
from barb.contract.backend import SERVED_FEATURES, BackendError, BarsRequest
from barb.contract.events import DataBlock, Error, Event, TextDelta, ToolProgress
from barb.contract.playbook import Saving
from barb.problems import problems

MAX_BODY_BYTES = 256 * 1024  # holds the longest message, even with every character escaped
PING_SECONDS = 15

Body = TypeVar("Body", bound=BaseModel)


class NewConversation(BaseModel):
    instrument: str


class NewMessage(BaseModel):
    conversation_id: str
    message: str


class NewRun(BaseModel):
    tool: str
    input: dict[str, Any]


class Named(BaseModel):
    name: str


class Renaming(Named):
    new_name: str


def routes(backend: LocalBackend) -> list[Route]:
    api = _Api(backend)
    return [
        Route("/health", api.health),
        Route("/api/instruments", api.instruments),
        Route("/api/conversations", api.conversations),
        Route("/api/conversations", api.create_conversation, methods=["POST"]),
        Route("/api/conversations/{id}", api.delete_conversation, methods=["DELETE"]),
        Route("/api/conversations/{id}/messages", api.messages),
        Route("/api/chat/stream", api.chat, methods=["POST"]),
        # The rest are for the terminal app.
        Route("/api/status", api.status),
        Route("/api/tools", api.tools),
        Route("/api/reference", api.reference),
        Route("/api/bars", api.bars, methods=["POST"]),
        Route("/api/conversations/{id}/runs", api.run_tool, methods=["POST"]),
        Route("/api/playbook", api.saved_strategies),
        Route("/api/playbook", api.save_strategy, methods=["POST"]),
        Route("/api/playbook/together", api.strategies_together),
        Route("/api/playbook/watch", api.watch_strategy, methods=["POST"]),
        Route("/api/playbook/rename", api.rename_strategy, methods=["POST"]),
        Route("/api/playbook/remove", api.remove_strategy, methods=["POST"]),
        Route("/api/bars/update", api.update_bars, methods=["POST"]),
        Route("/api/conversations/{id}/outdated", api.is_outdated),
        Route("/api/conversations/{id}/carry", api.carry_over, methods=["POST"]),
    ]


@dataclass
class _Api:
    backend: LocalBackend

    async def health(self, _: Request) -> Response:
        return _json({"status": "ok"})

    async def instruments(self, _: Request) -> Response:
        return _json(await self.backend.instruments())

    async def conversations(self, request: Request) -> Response:
        query = request.query_params
        found = await self.backend.conversations(
            query.get("instrument"), query.get("search"), empty=query.get("empty") != "false"
        )
        return _json(found)

    async def create_conversation(self, request: Request) -> Response:
        body = await _body(request, NewConversation)
        return _json(await self.backend.create_conversation(body.instrument))

    async def delete_conversation(self, request: Request) -> Response:
        await self.backend.delete_conversation(request.path_params["id"])
        return Response(status_code=204)

    async def messages(self, request: Request) -> Response:
        return _json(await self.backend.messages(request.path_params["id"]))

    async def chat(self, request: Request) -> Response:
        body = await _body(request, NewMessage)
        return _EventStream(self.backend.answering(body.conversation_id, body.message))

    async def status(self, _: Request) -> Response:
        status = await self.backend.status()
        return _json(status.model_copy(update={"features": [*SERVED_FEATURES], "models": []}))

    async def is_outdated(self, request: Request) -> Response:
        return _json(await self.backend.is_outdated(request.path_params["id"]))

    async def carry_over(self, request: Request) -> Response:
        return _json(await self.backend.carry_over(request.path_params["id"]))

    async def tools(self, _: Request) -> Response:
        return _json(await self.backend.tool_schemas())

    async def reference(self, _: Request) -> Response:
        return _json(await self.backend.reference())

    async def bars(self, request: Request) -> Response:
        return _json(await self.backend.bars(await _body(request, BarsRequest)))

    async def run_tool(self, request: Request) -> Response:
        conversation_id, body = request.path_params["id"], await _body(request, NewRun)
        await self.backend.conversation(conversation_id)  # a 404 must come before the stream

        async def run(emit: Emit) -> None:
            def progress(done: int, total: int) -> None:
                emit(ToolProgress(tool_name=body.tool, done=done, total=total))

            try:
                card = await self.backend.run_tool(conversation_id, body.tool, body.input, progress)
                emit(DataBlock(card=card))
            except BackendError as error:
                emit(Error(error=str(error), fields=error.fields or None))

        return _EventStream(relay(run))

    async def saved_strategies(self, _: Request) -> Response:
        return _json(await self.backend.saved_strategies())

    async def strategies_together(self, _: Request) -> Response:
        return _json(await self.backend.strategies_together())

    async def watch_strategy(self, request: Request) -> Response:
        return _json(await self.backend.watch_strategy((await _body(request, Named)).name))

    async def save_strategy(self, request: Request) -> Response:
        return _json(await self.backend.save_strategy(await _body(request, Saving)))

    async def rename_strategy(self, request: Request) -> Response:
        body = await _body(request, Renaming)
        return _json(await self.backend.rename_strategy(body.name, body.new_name))

    async def remove_strategy(self, request: Request) -> Response:
        return _json(await self.backend.remove_strategy((await _body(request, Named)).name))

    async def update_bars(self, _: Request) -> Response:
        async def update(emit: Emit) -> None:
            def progress(done: int, total: int) -> None:
                emit(ToolProgress(tool_name="fetch", done=done, total=total))

            try:
                emit(TextDelta(delta=await self.backend.update_bars(progress)))
            except BackendError as error:
                emit(Error(error=str(error)))

        return _EventStream(relay(update))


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


async def _body(request: Request, shape: type[Body]) -> Body:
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
        given = from_json(body)
        return shape.model_validate(given)
    except ClientDisconnect:
        raise HTTPException(400, "The body is incomplete.") from None
    except ValidationError as error:
        path, problem = next(iter(problems(error, given).items()))
        raise HTTPException(400, f"{path or 'body'}: {problem}") from None
    except ValueError:
        raise HTTPException(400, "body: This is not JSON. Send a JSON object in UTF-8.") from None


def _json(value: object) -> Response:
    return Response(_dumps(value), media_type="application/json")


def _dumps(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")
