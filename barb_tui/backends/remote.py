"""A Barb server as the app's backend. It needs only the routes of the web front end."""

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from httpx_sse import SSEError, aconnect_sse
from pydantic_core import from_json, to_json

from barb.contract.backend import (
    SERVED_FEATURES,
    BackendError,
    BarsRequest,
    Busy,
    Candles,
    Conversation,
    FunctionInfo,
    InstrumentInfo,
    Message,
    NotFound,
    Progress,
    Status,
    ToolSchema,
    Unavailable,
)
from barb.contract.events import (
    CardJson,
    DataBlock,
    Done,
    Error,
    Event,
    Persist,
    TextDelta,
    ToolProgress,
)
from barb.contract.playbook import SavedStrategy, Saving, Watched
from barb.contract.text import printable, printable_json
from barb_tui.backends.reading import read, read_event

CONNECT_SECONDS = 5
SILENCE_SECONDS = 120  # our server pings, but another may be silent while its model thinks
MAX_ERROR_CHARACTERS = 500

T = TypeVar("T")

_REFUSED_TOKEN = "The server refused the token. Set BARB_TOKEN to its token and start again."
_ERRORS = {404: NotFound, 409: Busy}


class RemoteBackend:
    """Implements `barb.contract.backend.Backend`. A bad URL or token raises BackendError."""

    def __init__(self, url: str, token: str | None) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise BackendError("BARB_TOKEN must be printable ASCII.")
        self._client = httpx.AsyncClient(
            base_url=_server_url(url),
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
            # The near end of a tunnel is never behind a proxy, which would see the token.
            mounts={"all://localhost": None, "all://127.0.0.1": None, "all://[::1]": None},
        )
        self._where = f"The server at {self._client.base_url.netloc.decode()}"
        self.has_unsaved = False

    async def status(self) -> Status:
        with self._transport_errors():
            response = await self._client.get("/api/status")
        if response.status_code in (401, 502, 503, 504):  # not about this route
            await self._check(response)
        try:
            status = read(Status, response.content) if response.is_success else Status()
        except ValueError:
            return Status()  # a backend with only the web front end's routes
        status.features = [feature for feature in status.features if feature in SERVED_FEATURES]
        return status

    async def instruments(self) -> list[InstrumentInfo]:
        return await self._fetch(list[InstrumentInfo], "GET", "/api/instruments")

    async def conversations(
        self, instrument: str | None = None, search: str | None = None
    ) -> list[Conversation]:
        wanted = {"instrument": instrument, "search": search, "empty": "false"}
        filters = {name: value for name, value in wanted.items() if value}
        found = await self._fetch(list[Conversation], "GET", "/api/conversations", params=filters)
        if search and not (await self.status()).features:  # that backend ignores `search`
            words = search.casefold().split()
            found = [c for c in found if all(word in c.title.casefold() for word in words)]
        return sorted(found, key=lambda conversation: conversation.updated_at, reverse=True)

    async def create_conversation(self, instrument: str) -> Conversation:
        body = {"instrument": instrument}
        return await self._fetch(Conversation, "POST", "/api/conversations", json=body)

    async def messages(self, conversation_id: str) -> list[Message]:
        return await self._fetch(list[Message], "GET", f"{_path(conversation_id)}/messages")

    async def delete_conversation(self, conversation_id: str) -> None:
        with self._transport_errors():
            await self._check(await self._client.delete(_path(conversation_id)))

    async def is_outdated(self, conversation_id: str) -> bool:
        return await self._fetch(bool, "GET", f"{_path(conversation_id)}/outdated")

    async def carry_over(self, conversation_id: str) -> Conversation:
        return await self._fetch(Conversation, "POST", f"{_path(conversation_id)}/carry")

    async def chat(self, conversation_id: str, message: str) -> AsyncGenerator[Event]:
        body = {"conversation_id": conversation_id, "message": message}
        done = False
        try:
            async with aclosing(self._events("/api/chat/stream", body)) as events:
                async for event in events:
                    done = done or isinstance(event, Done)
                    if isinstance(event, Persist):
                        self.has_unsaved = not event.persisted
                    yield event
                    if isinstance(event, Error):
                        return
            failure = self._ended_early()
        except Unavailable as error:
            failure = error
        if not done:
            yield Error(error=str(failure))

    async def tool_schemas(self) -> list[ToolSchema]:
        return await self._fetch(list[ToolSchema], "GET", "/api/tools")

    async def reference(self) -> list[FunctionInfo]:
        return await self._fetch(list[FunctionInfo], "GET", "/api/reference")

    async def run_tool(
        self,
        conversation_id: str,
        tool: str,
        tool_input: Mapping[str, Any],
        progress: Progress | None = None,
    ) -> CardJson:
        body = {"tool": tool, "input": dict(tool_input)}
        async with aclosing(self._events(f"{_path(conversation_id)}/runs", body)) as events:
            async for event in events:
                if isinstance(event, DataBlock):
                    return event.card
                if isinstance(event, Error):
                    raise BackendError(event.error, event.fields)
                if progress and isinstance(event, ToolProgress):
                    progress(event.done, event.total)
        raise self._ended_early()

    async def bars(self, request: BarsRequest) -> Candles:
        return await self._fetch(Candles, "POST", "/api/bars", json=request.to_json())

    async def run_data_command(self, words: Sequence[str], progress: Progress | None = None) -> str:
        raise BackendError("The bars are on the server. Run `barb data` there.")

    async def set_model(self, model: str) -> None:
        raise BackendError("The server's settings choose the model.")

    async def saved_strategies(self) -> list[SavedStrategy]:
        return await self._fetch(list[SavedStrategy], "GET", "/api/playbook")

    async def watch_strategy(self, name: str) -> Watched:
        return await self._post(Watched, "/api/playbook/watch", {"name": name})

    async def strategies_together(self) -> CardJson:
        return await self._fetch(CardJson, "GET", "/api/playbook/together")

    async def save_strategy(self, saving: Saving) -> str:
        return await self._post(str, "/api/playbook", saving.model_dump())

    async def rename_strategy(self, name: str, new_name: str) -> str:
        return await self._post(str, "/api/playbook/rename", {"name": name, "new_name": new_name})

    async def remove_strategy(self, name: str) -> str:
        return await self._post(str, "/api/playbook/remove", {"name": name})

    async def update_bars(self, progress: Progress | None = None) -> str:
        async with aclosing(self._events("/api/bars/update", {})) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    return event.delta
                if isinstance(event, Error):
                    raise BackendError(event.error)
                if progress and isinstance(event, ToolProgress):
                    progress(event.done, event.total)
        raise self._ended_early()

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, shape: type[T], path: str, body: dict[str, Any]) -> T:
        return await self._fetch(shape, "POST", path, json=printable_json(body))

    async def _fetch(self, shape: type[T], method: str, path: str, **options: Any) -> T:
        with self._transport_errors():
            response = await self._client.request(method, path, **options)
            await self._check(response)
        try:
            return read(shape, response.content)
        except ValueError:
            raise self._not_barb() from None

    async def _events(self, path: str, body: dict[str, Any]) -> AsyncGenerator[Event]:
        """The events that can be read. A reader skips the others."""
        content = to_json(printable_json(body))
        headers = {"Content-Type": "application/json"}
        with self._transport_errors():
            async with aconnect_sse(
                self._client, "POST", path, content=content, headers=headers
            ) as source:
                await self._check(source.response)
                async with aclosing(source.aiter_sse()) as stream:
                    async for sent in stream:
                        if event := read_event(sent.event, sent.data):
                            yield event

    async def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if response.is_success:
            return
        if status == 401:
            raise BackendError(_REFUSED_TOKEN)
        answered = f"{self._where} answered {status} {response.reason_phrase}."
        message = _REFUSED_TOKEN if status == 403 else answered
        with suppress(ValueError, LookupError, TypeError):
            message = str(from_json(await response.aread())["error"])
        kind = _ERRORS.get(status, Unavailable if status >= 500 else BackendError)
        raise kind(printable(message)[:MAX_ERROR_CHARACTERS])

    @contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except SSEError:
            raise self._not_barb() from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            reason = str(error) or "no answer"
            raise Unavailable(f"{self._where} can't be reached ({reason}).") from None
        except httpx.TimeoutException:
            raise Unavailable(f"{self._where} stopped responding. Try again.") from None
        except httpx.RequestError:
            raise Unavailable(f"{self._where} dropped the connection. Try again.") from None

    def _ended_early(self) -> Unavailable:
        return Unavailable(f"{self._where} ended the answer before it was complete. Try again.")

    def _not_barb(self) -> Unavailable:
        return Unavailable(f"{self._where} sent something that Barb can't read. Check the URL.")


def _server_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise BackendError(f"'{printable(text)}' is not a URL like http://127.0.0.1:8000.")


def _path(conversation_id: str) -> str:
    return f"/api/conversations/{quote(conversation_id, safe='')}"
