"""The backend that runs in this process. It is light to import and to construct."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar, cast

from barb.assistant import history
from barb.assistant.access import ApiAccess
from barb.assistant.archive import Archive
from barb.assistant.entries import ToolRun, UserQuestion
from barb.assistant.loop import ToolLoop
from barb.assistant.pricing import PRICES
from barb.assistant.reply import Emit
from barb.backend.workers import Workers, relay
from barb.contract.backend import (
    MAX_MESSAGE_CHARACTERS,
    BackendError,
    BarsRequest,
    Candles,
    Conversation,
    FunctionInfo,
    InstrumentInfo,
    KeyState,
    Message,
    Progress,
    SavedStrategy,
    Saving,
    Status,
    ToolSchema,
    Watched,
)
from barb.contract.cards import Row
from barb.contract.events import CardJson, Event
from barb.contract.text import printable, printable_json
from barb.credentials import without_secrets
from barb.folders import data_folder

T = TypeVar("T")

_CONTINUED = " (continued)"


class LocalBackend:
    """Implements `barb.contract.backend.Backend` on this user's settings, bars and chats."""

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
            features=["tools", "bars", "data", "models", "key", "playbook", "carry"],
            model=await self._model(),
            models=list(dict.fromkeys([*PRICES, settings.model])),
            has_credentials=has_credentials,
            warning=settings.warning,
        )

    async def instruments(self) -> list[InstrumentInfo]:
        return await self._workers.call(lambda engine: engine.instruments())

    async def conversations(
        self, instrument: str | None = None, search: str | None = None, empty: bool = False
    ) -> list[Conversation]:
        """`empty` includes those that have no message yet, which is what gives them a title."""
        symbol = instrument.strip().upper() if instrument else None
        found = await self._archive.conversations(symbol, printable(search or ""))
        return [conversation for conversation in found if empty or conversation.title]

    async def conversation(self, conversation_id: str) -> Conversation:
        return await self._archive.conversation(conversation_id)

    async def create_conversation(self, instrument: str) -> Conversation:
        found = await self._workers.call(lambda engine: engine.instrument(instrument))
        return await self._archive.create(found.symbol)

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
        new = await self._archive.create(symbol, title.removesuffix(_CONTINUED) + _CONTINUED)
        chat = await self._archive.open(new.id)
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

    async def tool_schemas(self) -> list[ToolSchema]:
        return await self._workers.call(lambda engine: engine.tool_schemas())

    async def reference(self) -> list[FunctionInfo]:
        return await self._workers.call(lambda engine: engine.reference())

    async def run_tool(
        self,
        conversation_id: str,
        tool: str,
        tool_input: Mapping[str, Any],
        progress: Progress | None = None,
    ) -> CardJson:
        run, problem = await self._run(conversation_id, tool, tool_input, progress)
        card = run.card or {}
        return {**card, "notes": [*card["notes"], problem]} if problem else card

    async def run_for_model(
        self, conversation_id: str, tool: str, tool_input: Mapping[str, Any], progress: Progress
    ) -> tuple[str | None, str]:
        """`run_tool` for a model that is not Barb's own: the card's symbol, and the summary."""
        run, problem = await self._run(conversation_id, tool, tool_input, progress)
        symbol = (run.card or {}).get("request", {}).get("symbol")
        return symbol, "\n".join(filter(None, [run.call.output, problem]))

    async def describe(self, symbol: str) -> str:
        """What a model is told of an instrument's bars."""
        return await self._workers.call(lambda engine: engine.describe(symbol))

    async def row_input(self, tool: str, given: dict[str, Any], row: Row) -> dict[str, Any]:
        return await self._workers.call(lambda engine: engine.row_input(tool, given, row))

    async def mirror(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return await self._workers.call(lambda engine: engine.mirror(dict(given)))

    async def bars(self, request: BarsRequest) -> Candles:
        return await self._workers.call(lambda engine: engine.bars(request))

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

    async def saved_strategies(self) -> list[SavedStrategy]:
        return await self._workers.call(lambda engine: engine.playbook.strategies())

    async def watch_strategy(self, name: str) -> Watched:
        return await self._workers.call(lambda engine: engine.playbook.watch(name))

    async def strategies_together(self) -> CardJson:
        return await self._workers.call_long(
            lambda engine, _, report: engine.playbook.together(report), None
        )

    async def save_strategy(self, saving: Saving) -> str:
        chat = await self._archive.open(saving.conversation_id) if saving.conversation_id else None
        tried = history.tried(chat.entries if chat else [])
        clean = Saving(**_clean(saving.model_dump()))
        return await self._workers.call(lambda engine: engine.playbook.save(clean, tried))

    async def rename_strategy(self, name: str, new_name: str) -> str:
        return await self._workers.call(
            lambda engine: engine.playbook.rename(name, _clean(new_name))
        )

    async def remove_strategy(self, name: str) -> str:
        return await self._workers.call(lambda engine: engine.playbook.remove(name))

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

    async def _run(
        self, conversation_id: str, tool: str, given: Mapping[str, Any], progress: Progress | None
    ) -> tuple[ToolRun, str | None]:
        """The run and, if it could not be saved, the reason."""
        chat = await self._archive.open(conversation_id)
        run = await self._workers.run(chat, tool, _clean(dict(given)), progress)
        await chat.add(run)
        return run, chat.problem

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
