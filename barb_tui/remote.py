"""A Barb server as the app's backend. It needs only the routes of the web front end."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from httpx_sse import SSEError, aconnect_sse
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from barb.contract.backend import (
    SERVED_FEATURES,
    BackendError,
    Busy,
    Conversation,
    NotFound,
    Progress,
    Status,
    Unavailable,
)
from barb.contract.cards import Model
from barb.contract.events import (
    EVENTS,
    DataBlock,
    Done,
    Error,
    Event,
    Json,
    Persist,
    TextDelta,
    ToolProgress,
)
from barb.contract.routes import ROUTES, Route
from barb.contract.text import printable
from barb.credentials import cleaned

CONNECT_SECONDS = 5
SILENCE_SECONDS = 120  # our server pings, but another may be silent while its model thinks
MAX_ERROR_CHARACTERS = 500

T = TypeVar("T")

_REFUSED_TOKEN = "The server refused the token. Set BARB_TOKEN to its token and start again."
_JSON = {"Content-Type": "application/json"}
_IDS = ("id", "conversation_id", "message_id")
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

    def __getattr__(self, name: str) -> Any:
        """A method that is not written out here only calls its route."""
        if name not in ROUTES:
            raise AttributeError(name)
        return partial(self._call, ROUTES[name])

    async def status(self) -> Status:
        with self._transport_errors():
            response = await self._client.get(ROUTES["status"].path)
        if response.status_code in (401, 502, 503, 504):  # not about this route
            await self._check(response)
        try:
            status = _read(Status, response.content) if response.is_success else Status()
        except ValueError:
            return Status()  # a backend with only the web front end's routes
        status.features = [feature for feature in status.features if feature in SERVED_FEATURES]
        return status

    async def conversations(
        self, instrument: str | None = None, search: str | None = None, empty: bool = False
    ) -> list[Conversation]:
        found = await self._call(ROUTES["conversations"], instrument, search, empty)
        if search and not (await self.status()).features:  # that backend ignores `search`
            words = search.casefold().split()
            found = [c for c in found if all(word in c.title.casefold() for word in words)]
        return sorted(found, key=lambda conversation: conversation.updated_at, reverse=True)

    async def chat(self, conversation_id: str, message: str) -> AsyncGenerator[Event]:
        request = _request(ROUTES["chat"], {"conversation_id": conversation_id, "message": message})
        done = False
        try:
            async with aclosing(self._events(request)) as events:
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

    async def run_data_command(self, words: Sequence[str], progress: Progress | None = None) -> str:
        raise BackendError("The bars are on the server. Run `barb data` there.")

    async def set_model(self, model: str) -> None:
        raise BackendError("The server's settings choose the model.")

    async def close(self) -> None:
        await self._client.aclose()

    async def _call(self, route: Route, *arguments: Any, **named: Any) -> Any:
        given = route.signature.bind(self, *arguments, **named).arguments
        request, result = _request(route, given), route.signature.return_annotation
        if "progress" in route.signature.parameters:
            return await self._follow(request, given.get("progress"))
        with self._transport_errors():
            response = await self._client.request(**request)
            await self._check(response)
        try:
            return _read(result, response.content) if result else None
        except ValueError:
            raise self._not_barb() from None

    async def _follow(self, request: Json, progress: Progress | None) -> Json | str:
        """Passes on the progress that comes before the result."""
        async with aclosing(self._events(request)) as events:
            async for event in events:
                if isinstance(event, DataBlock | TextDelta):
                    return event.card if isinstance(event, DataBlock) else event.delta
                if isinstance(event, Error):
                    raise BackendError(event.error, event.fields)
                if progress and isinstance(event, ToolProgress):
                    progress(event.done, event.total)
        raise self._ended_early()

    async def _events(self, request: Json) -> AsyncGenerator[Event]:
        """The events that can be read. A reader skips the others."""
        with self._transport_errors():
            async with aconnect_sse(self._client, **request) as source:
                await self._check(source.response)
                async with aclosing(source.aiter_sse()) as stream:
                    async for sent in stream:
                        if event := _read_event(sent.event, sent.data):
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


def _request(route: Route, given: Json) -> Json:
    """A call of the route with these arguments, in the options that httpx takes."""
    body: Json = {}
    for name in route.fields.keys() & given.keys():
        value = given[name]
        body |= value.model_dump(exclude_none=True) if isinstance(value, Model) else {name: value}
    path = route.path.format(id=quote(given.get("conversation_id", ""), safe=""))
    body, request = cleaned(body), {"method": route.method, "url": path}
    if route.method == "POST":
        return request | {"content": to_json(body), "headers": _JSON}
    return {**request, "params": {name: v for name, v in body.items() if v not in (None, "")}}


def _read(shape: type[T], text: str | bytes) -> T:
    """A key that is null or mistyped counts as absent. Raises ValueError if it is required."""
    value, adapter = from_json(text), TypeAdapter(shape)
    for record in value if isinstance(value, list) else [value]:
        if isinstance(record, dict):
            _translate(record)
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        for problem in reversed(error.errors()):  # a deletion shifts what follows it in a list
            _mend(value, problem["loc"])
    return adapter.validate_python(value)


def _read_event(name: str, text: str) -> Event | None:
    """None if it is unknown or can't be read."""
    try:
        if name == DataBlock.name:
            return DataBlock(card=from_json(text))
        return _read(EVENTS[name], text) if name in EVENTS else None
    except ValueError:
        return None


def _translate(record: Json) -> None:
    """The web product's backend names a role and counts tokens as Claude's own API does."""
    if record.get("role") == "assistant":
        record["role"] = "model"
    usage = record.get("usage")
    if isinstance(usage, dict) and not usage.get("cached_tokens"):
        fresh, read, written = (
            count if isinstance(count := usage.get(f"{name}_tokens"), int) else 0
            for name in ("input", "cache_read", "cache_write")
        )
        usage |= {"input_tokens": fresh + read + written, "cached_tokens": read}


def _mend(value: Any, place: tuple[Any, ...]) -> None:
    if not place:
        return
    *path, key = place
    for step in path:
        value = value[step]
    if path[-1:] == ["data"]:
        value[key] = {}  # the marks count cards, so one that can't be read keeps its place
    elif key in _IDS and isinstance(value.get(key), int):
        value[key] = str(value[key])
    elif isinstance(value, list) or key in value:
        del value[key]
