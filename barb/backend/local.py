"""The backend that runs in this process.

It is light to import and to construct. The engine and Claude's client are loaded on first need,
and all slow work, those imports included, is kept off the event loop.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, get_args

from barb.assistant import history
from barb.assistant.access import ApiAccess
from barb.assistant.archive import Archive, ConversationLog
from barb.assistant.entries import ToolRun, UserQuestion
from barb.assistant.loop import ToolLoop
from barb.assistant.pricing import PRICES
from barb.backend.starters import STARTERS
from barb.contract.backend import (
    BackendError,
    Conversation,
    Feature,
    KeyState,
    Message,
    Progress,
    Saving,
    Status,
    Unavailable,
)
from barb.contract.events import CardJson, Emit, Event, Json
from barb.contract.text import MAX_MESSAGE_CHARACTERS, printable
from barb.credentials import cleaned, without_secrets
from barb.errors import OUT_OF_MEMORY, BarbError, Cancelled, FieldError
from barb.folders import data_folder
from barb.settings import Settings, load_settings

if TYPE_CHECKING:
    from barb.assistant.claude import Claude
    from barb.backend.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

MAX_THREADS = 64  # enough that long sweeps leave threads for everyone else's quick calls

_CONTINUED = " (continued)"


def _in_engine(
    method_of: Callable[["Engine"], Callable[P, T]],
) -> Callable[Concatenate["LocalBackend", P], Coroutine[Any, Any, T]]:
    """A method of the engine as one of the backend."""

    async def call(backend: "LocalBackend", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await backend._call(lambda engine: method_of(engine)(*args, **kwargs))

    return call


class LocalBackend:
    """Implements `barb.contract.backend.Backend` on this user's settings, bars and chats."""

    instruments = _in_engine(lambda engine: engine.instruments)
    describe = _in_engine(lambda engine: engine.describe)
    briefing = _in_engine(lambda engine: engine.briefing)
    tool_schemas = _in_engine(lambda engine: engine.tool_schemas)
    reference = _in_engine(lambda engine: engine.reference)
    row_input = _in_engine(lambda engine: engine.row_input)
    mirror = _in_engine(lambda engine: engine.mirror)
    bars = _in_engine(lambda engine: engine.bars)
    saved_strategies = _in_engine(lambda engine: engine.saved_strategies)
    watch_strategy = _in_engine(lambda engine: engine.watch_strategy)
    remove_strategy = _in_engine(lambda engine: engine.remove_strategy)

    def __init__(self) -> None:
        self._archive = Archive(data_folder())
        self._threads = ThreadPoolExecutor(MAX_THREADS, "barb-worker")
        self._tasks: set[asyncio.Task[None]] = set()
        self._warming = False
        self._chosen_model: str | None = None
        self._settings: Settings | None = None
        self._engine: Engine | None = None
        self._claudes: dict[str | None, Claude] = {}  # by saved key; an answer keeps its own
        # A lock each, so that a tool never waits for the SDK to load.
        self._loading_engine, self._loading_claude = threading.Lock(), threading.Lock()

    @property
    def has_unsaved(self) -> bool:
        return self._archive.has_unsaved

    async def status(self) -> Status:
        """A front end asks this first, so it also starts loading what will be needed."""
        settings = await self._get_settings()
        has_credentials = ApiAccess(settings).may_have_credentials()
        if not self._warming:
            self._warming = True
            self._start(self._warm_up(with_claude=has_credentials))
        return Status(
            features=list(get_args(Feature)),
            model=self._chosen_model or settings.model,
            models=list(dict.fromkeys([*PRICES, settings.model])),
            has_credentials=has_credentials,
            warning=settings.warning,
            starters=STARTERS,
        )

    async def set_model(self, model: str) -> None:
        models = (await self.status()).models
        if model not in models:
            raise BackendError(
                f"Unknown model '{model}'. Choose one of {', '.join(models)}, "
                "or name another in the settings file."
            )
        self._chosen_model = model

    async def key_state(self) -> KeyState:
        return await self._in_thread(lambda: ApiAccess(self._load_settings()).state())

    async def set_key(self, key: str | None) -> None:
        await self._in_thread(lambda: ApiAccess(self._load_settings()).set_key(key))

    async def close(self) -> None:
        """Stops any answers, and waits until what they had is saved."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._archive.close()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for claude in list(self._claudes.values()):
            await claude.close()

    # Conversations

    async def conversations(
        self, instrument: str | None = None, search: str | None = None, empty: bool = False
    ) -> list[Conversation]:
        symbol = instrument.strip().upper() if instrument else None
        found = await self._archive.conversations(printable(search or ""))
        return [c for c in found if symbol in (None, c.instrument) and (empty or c.title)]

    async def conversation(self, conversation_id: str) -> Conversation:
        return await self._archive.conversation(conversation_id)

    async def create_conversation(self, instrument: str) -> Conversation:
        found = await self._call(lambda engine: engine.instrument(instrument))
        return (await self._archive.create(found.symbol)).conversation

    async def messages(self, conversation_id: str) -> list[Message]:
        return await self._archive.messages(conversation_id)

    async def delete_conversation(self, conversation_id: str) -> None:
        await self._archive.delete(conversation_id)

    async def is_outdated(self, conversation_id: str) -> bool:
        chat = await self._archive.open(conversation_id)
        return await self._call(lambda engine: engine.is_outdated(chat.entries))

    async def carry_over(self, conversation_id: str) -> Conversation:
        old = await self._archive.open(conversation_id, for_people=True)
        symbol, title = old.conversation.instrument, old.conversation.title
        opening = await self.briefing(symbol, [])
        entries = history.carried(old.entries, history.prompt_of(opening).data_revision)
        if not entries:
            raise BackendError("This chat has no answer or card to carry over.")
        chat = await self._archive.create(symbol, title.removesuffix(_CONTINUED) + _CONTINUED)
        await chat.add(*opening, *entries)
        return chat.conversation

    # Answers

    async def chat(self, conversation_id: str, message: str) -> AsyncGenerator[Event]:
        async with self.answering(conversation_id, message) as events:
            async for event in events:
                yield event

    @asynccontextmanager
    async def answering(
        self, conversation_id: str, message: str
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """`chat` in two steps, for a server that must refuse a message before it streams."""
        question = _question(message)
        model = self._chosen_model or (await self._get_settings()).model
        async with AsyncExitStack() as turn:
            await turn.enter_async_context(self._archive.exclusive(conversation_id))
            chat = await self._archive.open(conversation_id)

            async def answer(emit: Emit) -> None:
                async with turn:  # the next message need not wait until this one has been read
                    await ToolLoop(chat, question, model, self, emit).run()

            async with self.relay(answer) as events:
                yield events

    @asynccontextmanager
    async def relay(
        self, work: Callable[[Emit], Coroutine[None, None, None]]
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """The work's events. A slow reader doesn't hold it up, and leaving cancels it."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        task = self._start(work(queue.put_nowait))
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

    async def claude(self) -> "Claude":
        return await self._in_thread(self._load_claude)

    # Tools, data and the playbook

    async def run_tool(
        self, conversation_id: str, tool: str, tool_input: Json, progress: Progress | None = None
    ) -> CardJson:
        run, problem = await self.run_and_save(conversation_id, tool, tool_input, progress)
        card = run.card or {}
        if problem is None:
            return card
        notes, kinds = [*card["notes"], problem], [*card["note_kinds"], "warning"]
        return card | {"notes": notes, "note_kinds": kinds}

    async def run_and_save(
        self, conversation_id: str, tool: str, tool_input: Json, progress: Progress | None
    ) -> tuple[ToolRun, str | None]:
        """The run and, if it could not be saved, the reason."""
        chat = await self._archive.open(conversation_id)
        run = await self.run(chat, tool, cleaned(tool_input), progress)
        await chat.add(run)
        return run, chat.problem

    async def run(
        self, chat: ConversationLog, tool: str, tool_input: Json, progress: Progress | None
    ) -> ToolRun:
        symbol, tried = chat.conversation.instrument, history.tried(chat.entries)
        with _reporting(progress) as (report, cancel):
            return await self._call(
                lambda engine: engine.run(symbol, tool, tool_input, tried, cancel, report)
            )

    async def run_data_command(self, words: Sequence[str], progress: Progress | None = None) -> str:
        with _reporting(progress) as (report, _):
            return await self._call(lambda engine: engine.run_data_command(words, report))

    async def update_bars(self, progress: Progress | None = None) -> str:
        return await self.run_data_command(["fetch", "--all"], progress)

    async def strategies_together(self) -> CardJson:
        with _reporting(None) as (report, _):
            return await self._call(lambda engine: engine.strategies_together(report))

    async def save_strategy(self, saving: Saving) -> str:
        chat = await self._archive.open(saving.conversation_id) if saving.conversation_id else None
        tried = history.tried(chat.entries if chat else [])
        clean = Saving(**cleaned(saving.model_dump()))
        return await self._call(lambda engine: engine.save_strategy(clean, tried))

    async def rename_strategy(self, name: str, new_name: str) -> str:
        return await self._call(lambda engine: engine.rename_strategy(name, cleaned(new_name)))

    # Work off the event loop

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """A task that `close` stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _warm_up(self, *, with_claude: bool) -> None:
        with suppress(Exception):  # it is reported at first use
            await self._call(lambda engine: engine.warm_up())
            if with_claude:
                await self.claude()

    async def _get_settings(self) -> Settings:
        return self._settings or await self._in_thread(self._load_settings)

    async def _call(self, work: Callable[["Engine"], T]) -> T:
        return await self._in_thread(lambda: work(self._load_engine()))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self._threads.submit(work))
        except BarbError as error:
            fields = error.fields if isinstance(error, FieldError) else None
            raise BackendError(cleaned(str(error)), without_secrets(fields)) from error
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


@contextmanager
def _reporting(progress: Progress | None) -> Iterator[tuple[Progress, threading.Event]]:
    """For work in a thread: a way to call `progress` on the event loop, and a cancel flag.

    Leaving sets the flag, and stops the work at its next report.
    """
    loop, cancel = asyncio.get_running_loop(), threading.Event()

    def show(done: int, total: int) -> None:
        if progress and not cancel.is_set():
            progress(done, total)

    def report(done: int, total: int) -> None:
        if cancel.is_set():
            raise Cancelled
        loop.call_soon_threadsafe(show, done, total)

    try:
        yield report, cancel
    finally:
        cancel.set()


def _question(message: str) -> UserQuestion:
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise BackendError(
            f"The message has {len(message):,} characters; the limit is {MAX_MESSAGE_CHARACTERS:,}."
        )
    text = cleaned(message).strip()
    if not text:
        raise BackendError("The message is empty.")
    return UserQuestion(text=text)
