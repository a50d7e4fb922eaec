"""The backend that runs in this process. It is light to import and to construct."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast, get_args

from barb.assistant import history
from barb.assistant.access import ApiAccess
from barb.assistant.archive import Archive
from barb.assistant.entries import ToolRun, UserQuestion
from barb.assistant.loop import ToolLoop
from barb.assistant.pricing import PRICES
from barb.backend.workers import Workers, relay
from barb.contract.backend import (
    MAX_MESSAGE_CHARACTERS,
    BackendError,
    Conversation,
    Feature,
    KeyState,
    Message,
    Progress,
    Saving,
    Status,
)
from barb.contract.events import CardJson, Emit, Event, Json
from barb.contract.text import printable, printable_json
from barb.credentials import without_secrets
from barb.folders import data_folder

if TYPE_CHECKING:
    from barb.backend.engine import Engine

P = ParamSpec("P")
T = TypeVar("T")

_CONTINUED = " (continued)"


def _in_engine(
    method_of: Callable[["Engine"], Callable[P, T]],
) -> Callable[Concatenate["LocalBackend", P], Coroutine[Any, Any, T]]:
    """A method of the engine as one of the backend, run in a worker's thread."""

    async def call(backend: "LocalBackend", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await backend._workers.call(lambda engine: method_of(engine)(*args, **kwargs))

    return call


class LocalBackend:
    """Implements `barb.contract.backend.Backend` on this user's settings, bars and chats."""

    instruments = _in_engine(lambda engine: engine.instruments)
    describe = _in_engine(lambda engine: engine.describe)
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
        self._workers = Workers()
        self._chosen_model: str | None = None
        self._warming: asyncio.Task[None] | None = None
        self._answers: set[asyncio.Task[Any]] = set()

    @property
    def has_unsaved(self) -> bool:
        return self._archive.has_unsaved

    async def status(self) -> Status:
        """A front end asks this first, so it also starts loading what will be needed."""
        settings = await self._workers.settings()
        has_credentials = ApiAccess(settings).may_have_credentials()
        if self._warming is None:
            self._warming = asyncio.create_task(self._workers.warm_up(with_claude=has_credentials))
        return Status(
            features=list(get_args(Feature)),
            model=await self._model(),
            models=list(dict.fromkeys([*PRICES, settings.model])),
            has_credentials=has_credentials,
            warning=settings.warning,
        )

    async def conversations(
        self, instrument: str | None = None, search: str | None = None, empty: bool = False
    ) -> list[Conversation]:
        symbol = instrument.strip().upper() if instrument else None
        found = await self._archive.conversations(printable(search or ""))
        return [
            each for each in found if symbol in (None, each.instrument) and (empty or each.title)
        ]

    async def conversation(self, conversation_id: str) -> Conversation:
        return await self._archive.conversation(conversation_id)

    async def create_conversation(self, instrument: str) -> Conversation:
        found = await self._workers.call(lambda engine: engine.instrument(instrument))
        return (await self._archive.create(found.symbol)).conversation

    async def messages(self, conversation_id: str) -> list[Message]:
        return await self._archive.messages(conversation_id)

    async def delete_conversation(self, conversation_id: str) -> None:
        await self._archive.delete(conversation_id)

    async def is_outdated(self, conversation_id: str) -> bool:
        chat = await self._archive.open(conversation_id)
        return await self._workers.call(lambda engine: engine.is_outdated(chat.entries))

    async def carry_over(self, conversation_id: str) -> Conversation:
        old = await self._archive.open(conversation_id, for_people=True)
        symbol, title = old.conversation.instrument, old.conversation.title
        opening = await self._workers.call(lambda engine: engine.briefing(symbol, []))
        entries = history.carried(old.entries, history.prompt_of(opening).data_revision)
        if not entries:
            raise BackendError("This chat has no answer or card to carry over.")
        chat = await self._archive.create(symbol, title.removesuffix(_CONTINUED) + _CONTINUED)
        await chat.add(*opening, *entries)
        return chat.conversation

    async def chat(self, conversation_id: str, message: str) -> AsyncGenerator[Event]:
        async with self.answering(conversation_id, message) as events:
            async for event in events:
                yield event

    @asynccontextmanager
    async def answering(
        self, conversation_id: str, message: str
    ) -> AsyncIterator[AsyncIterator[Event]]:
        """`chat` in two steps, for a server that must refuse a message before it streams."""
        question, model = _question(message), await self._model()
        async with AsyncExitStack() as turn:
            await turn.enter_async_context(self._archive.exclusive(conversation_id))
            chat = await self._archive.open(conversation_id)

            async def answer(emit: Emit) -> None:
                if task := asyncio.current_task():
                    self._answers.add(task)
                    task.add_done_callback(self._answers.discard)
                async with turn:  # the next message need not wait until this one has been read
                    await ToolLoop(chat, question, model, self._workers, emit).run()

            async with relay(answer) as events:
                yield events

    async def run_tool(
        self, conversation_id: str, tool: str, tool_input: Json, progress: Progress | None = None
    ) -> CardJson:
        run, problem = await self.run_and_save(conversation_id, tool, tool_input, progress)
        card = run.card or {}
        return {**card, "notes": [*card["notes"], problem]} if problem else card

    async def run_and_save(
        self, conversation_id: str, tool: str, tool_input: Json, progress: Progress | None
    ) -> tuple[ToolRun, str | None]:
        """The run and, if it could not be saved, the reason."""
        chat = await self._archive.open(conversation_id)
        run = await self._workers.run(chat, tool, _clean(tool_input), progress)
        await chat.add(run)
        return run, chat.problem

    async def run_data_command(self, words: Sequence[str], progress: Progress | None = None) -> str:
        return await self._workers.call_long(
            lambda engine, _, report: engine.run_data_command(without_secrets([*words]), report),
            progress,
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
        return await self._workers.in_thread(ApiAccess(await self._workers.settings()).state)

    async def set_key(self, key: str | None) -> None:
        access = ApiAccess(await self._workers.settings())
        await self._workers.in_thread(lambda: access.set_key(key))

    async def strategies_together(self) -> CardJson:
        return await self._workers.call_long(
            lambda engine, _, report: engine.strategies_together(report), None
        )

    async def save_strategy(self, saving: Saving) -> str:
        chat = await self._archive.open(saving.conversation_id) if saving.conversation_id else None
        tried = history.tried(chat.entries if chat else [])
        clean = Saving(**_clean(saving.model_dump()))
        return await self._workers.call(lambda engine: engine.save_strategy(clean, tried))

    async def rename_strategy(self, name: str, new_name: str) -> str:
        return await self._workers.call(
            lambda engine: engine.rename_strategy(name, _clean(new_name))
        )

    async def update_bars(self, progress: Progress | None = None) -> str:
        return await self.run_data_command(["fetch", "--all"], progress)

    async def close(self) -> None:
        """Stops any answers, and waits until what they had is saved."""
        tasks = [*self._answers, *filter(None, [self._warming])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._archive.close()
        await self._workers.close()

    async def _model(self) -> str:
        return self._chosen_model or (await self._workers.settings()).model


def _clean(value: T) -> T:
    """What a user sent, fit to be shown, saved and passed on."""
    return cast(T, without_secrets(printable_json(value)))


def _question(message: str) -> UserQuestion:
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise BackendError(
            f"The message has {len(message):,} characters; the limit is {MAX_MESSAGE_CHARACTERS:,}."
        )
    text = _clean(message).strip()
    if not text:
        raise BackendError("The message is empty.")
    return UserQuestion(text=text)
