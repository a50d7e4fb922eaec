"""Keeps all slow work, imports included, off the event loop, and relays its events."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from barb.assistant import history
from barb.assistant.access import ApiAccess
from barb.assistant.archive import ConversationLog
from barb.assistant.entries import ToolRun
from barb.contract.backend import BackendError, Progress, Unavailable
from barb.contract.events import Emit, Event, Json
from barb.contract.text import printable
from barb.credentials import without_secrets
from barb.errors import OUT_OF_MEMORY, BarbError, Cancelled, FieldError
from barb.settings import Settings, load_settings

if TYPE_CHECKING:
    from barb.assistant.claude import Claude
    from barb.backend.engine import Engine

# Enough that long sweeps leave threads for everyone else's quick calls.
MAX_THREADS = 64

T = TypeVar("T")


class Workers:
    """The engine and Claude's client, each loaded on first need, and threads to use them in."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_THREADS, "barb-worker")
        self._settings: Settings | None = None
        self._engine: Engine | None = None
        self._claudes: dict[str | None, Claude] = {}  # by saved key; an answer keeps its own
        # A lock each, so that a tool never waits for the SDK to load.
        self._loading_engine = threading.Lock()
        self._loading_claude = threading.Lock()

    async def settings(self) -> Settings:
        return self._settings or await self.in_thread(self._load_settings)

    async def claude(self) -> "Claude":
        return await self.in_thread(self._load_claude)

    async def call(self, work: Callable[["Engine"], T]) -> T:
        return await self.in_thread(lambda: work(self._load_engine()))

    async def call_long(
        self, work: Callable[["Engine", threading.Event, Progress], T], progress: Progress | None
    ) -> T:
        """`progress` is called on the event loop. Cancelling stops the work at its next report."""
        loop, over = asyncio.get_running_loop(), threading.Event()

        def show(done: int, total: int) -> None:
            if progress and not over.is_set():
                progress(done, total)

        def report(done: int, total: int) -> None:
            if over.is_set():
                raise Cancelled
            loop.call_soon_threadsafe(show, done, total)

        try:
            return await self.call(lambda engine: work(engine, over, report))
        finally:
            over.set()

    async def brief(self, chat: ConversationLog) -> None:
        symbol, entries = chat.conversation.instrument, chat.entries
        if news := await self.call(lambda engine: engine.briefing(symbol, entries)):
            await chat.add(*news)

    async def run(
        self, chat: ConversationLog, tool: str, tool_input: Json, progress: Progress | None
    ) -> ToolRun:
        symbol, tried = chat.conversation.instrument, history.tried(chat.entries)
        return await self.call_long(
            lambda engine, over, report: engine.run(symbol, tool, tool_input, tried, over, report),
            progress,
        )

    async def warm_up(self, *, with_claude: bool) -> None:
        """Loads the engine early. A failure is ignored here, and reported at first use."""
        with suppress(Exception):
            await self.call(lambda engine: engine.warm_up())
            if with_claude:
                await self.claude()

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for claude in list(self._claudes.values()):
            await claude.close()

    async def in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._threads.submit(work))
        except BarbError as error:
            fields = error.fields if isinstance(error, FieldError) else None
            message = without_secrets(printable(str(error)))
            raise BackendError(message, without_secrets(fields)) from error
        except MemoryError:
            if self._engine:
                self._threads.submit(self._engine.free_memory)
        # Outside the handler, so that the error doesn't keep the failed work's arrays alive.
        raise Unavailable(OUT_OF_MEMORY)

    def _load_settings(self) -> Settings:
        try:
            self._settings = self._settings or load_settings()
        except BarbError as error:
            raise Unavailable(str(error)) from None
        return self._settings

    def _load_engine(self) -> "Engine":
        with self._loading_engine:
            from barb.backend.engine import Engine

            self._engine = self._engine or Engine(self._load_settings())
            return self._engine

    def _load_claude(self) -> "Claude":
        with self._loading_claude:
            from barb.assistant.claude import Claude

            settings = self._load_settings()
            access = ApiAccess(settings)
            key = access.key()
            if key not in self._claudes:
                self._claudes[key] = Claude(settings, access, key)
            return self._claudes[key]


@asynccontextmanager
async def relay(
    work: Callable[[Emit], Coroutine[None, None, None]],
) -> AsyncIterator[AsyncIterator[Event]]:
    """The work runs as a task, so a slow reader doesn't hold it up. Leaving cancels it."""
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(work(queue.put_nowait))
    task.add_done_callback(lambda _: queue.put_nowait(None))

    async def events() -> AsyncIterator[Event]:
        while event := await queue.get():
            yield event
        if not task.cancelled():
            task.result()  # raises what the work raised

    try:
        yield events()
    finally:
        task.cancel()
        await asyncio.wait([task])
