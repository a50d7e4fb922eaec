"""The tool loop: one question answered, with every step saved before it is shown."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from barb.assistant import history, transcript
from barb.assistant.archive import ConversationLog
from barb.assistant.checking import unchecked
from barb.assistant.entries import Ending, Exchange, LogEntry, ReplyText, ToolRun, UserQuestion
from barb.contract import events
from barb.contract.backend import BackendError, Progress
from barb.contract.events import Emit, Json, ToolCall, Usage
from barb.contract.text import printable_json
from barb.errors import OUT_OF_MEMORY

if TYPE_CHECKING:
    from barb.assistant.claude import Claude

MAX_TOOL_ROUNDS = 12

logger = logging.getLogger(__name__)


class Resources(Protocol):
    """The client, the prompt and the tools. Each may raise BackendError."""

    async def claude(self) -> "Claude": ...

    async def briefing(self, symbol: str, entries: Sequence[LogEntry]) -> list[LogEntry]:
        """What a chat lacks: its prompt if it is new, and word of the bars as they are now."""

    async def run(
        self, chat: ConversationLog, tool: str, tool_input: Json, progress: Progress
    ) -> ToolRun:
        """A tool's successful run on the chat's bars."""


@dataclass
class ToolLoop:
    """Asks Claude and runs the tools that it calls, until it has answered the question."""

    chat: ConversationLog
    question: UserQuestion
    model: str
    resources: Resources
    emit: Emit

    async def run(self) -> None:
        """Emits events up to `done` and `persist`, or `error`. It may be cancelled at any time."""
        try:
            await self._converse()
            ending = Ending()
        except asyncio.CancelledError:
            await self._end(Ending(error="Stopped.", code="stopped"))
            raise
        except BackendError as error:
            ending = Ending(error=str(error), code=error.code)
        except MemoryError:
            ending = Ending(error=OUT_OF_MEMORY)
        except Exception as error:
            logger.exception("An answer failed")
            ending = Ending(error=f"Barb failed unexpectedly ({type(error).__name__}). Try again.")
        await self._end(ending)

    async def _converse(self) -> None:
        untitled = not self.chat.conversation.title
        await self.chat.add(self.question)
        if untitled:
            self.emit(events.TitleUpdate(title=self.chat.conversation.title))
        claude = await self.resources.claude()
        symbol = self.chat.conversation.instrument
        if news := await self.resources.briefing(symbol, self.chat.entries):
            await self.chat.add(*news)
        for _ in range(MAX_TOOL_ROUNDS):
            blocks, stop_reason = await self._request(claude)
            if stop_reason in history.PAUSED:
                continue
            calls = [block for block in blocks if block["type"] == "tool_use"]
            if stop_reason != "tool_use" or not calls:
                return
            for call in calls:
                await self._call(call["id"], call["name"], printable_json(call["input"]))
        raise BackendError(
            f"Stopped after {MAX_TOOL_ROUNDS} rounds of tool calls. Ask Claude to go on."
        )

    async def _request(self, claude: "Claude") -> tuple[list[Json], str]:
        """A complete reply, added to the history. Of any other only the text and cost are kept."""
        entries, said = self.chat.entries, ReplyText()
        prompt, pending = history.prompt_of(entries), history.pending(entries)
        messages, exchange = history.history(entries) + pending.messages, []
        try:
            reply = await claude.stream(self.model, prompt, messages, said, self.emit)
            added = pending.messages + history.reply_messages(*reply)
            exchange = [Exchange(messages=added, settled=pending.settled)]
        except BackendError as error:
            if error.code == "refused":  # the question would be refused again with every later one
                asked = {entry.message_id for entry in entries if isinstance(entry, UserQuestion)}
                refused = [id_ for id_ in pending.settled if id_ in asked]
                said.text, exchange = "", [Exchange(messages=[], settled=refused)]
            raise
        finally:
            await self._add(said, *exchange)
        return reply

    async def _call(self, tool_use_id: str, tool: str, tool_input: Json) -> None:
        self.emit(events.ToolStart(tool_name=tool, input=tool_input))
        started, progress = time.perf_counter(), events.progress_events(tool, self.emit)
        try:
            run = await self.resources.run(self.chat, tool, tool_input, progress)
        except BackendError as error:
            run = ToolRun(call=ToolCall(tool_name=tool, input=tool_input, error=str(error)))
            run.call.duration_ms = round((time.perf_counter() - started) * 1000)
        run.tool_use_id, call = tool_use_id, run.call
        await self._add(run)
        self.emit(events.ToolEnd(tool_name=tool, duration_ms=call.duration_ms, error=call.error))
        if run.card:
            self.emit(events.DataBlock(card=run.card))

    async def _add(self, *entries: LogEntry) -> None:
        for entry in entries:
            entry.message_id = self.question.answer_id
        await self.chat.add(*entries)

    async def _end(self, ending: Ending) -> None:
        ending.message_id, entries = self.question.answer_id, self.chat.entries
        parts = [entry for entry in [*entries, ending] if entry.message_id == ending.message_id]
        message = transcript.answer(self.chat.conversation.id, parts)
        ending.unchecked = unchecked(message.content, entries)
        await self._add(ending)
        problem = self.chat.problem
        if ending.error:
            failure = events.Error(
                error=f"{ending.error} {problem}" if problem else ending.error,
                code=ending.code,
                usage=message.usage,
                answer=message.content or None,
                unchecked=ending.unchecked or None,
            )
            self.emit(failure)
            return
        done = events.Done(
            answer=message.content,
            usage=message.usage or Usage(),
            tool_calls=message.tool_calls,
            data=message.data or [],
            unchecked=ending.unchecked,
        )
        self.emit(done)
        self.emit(events.Persist(message_id=message.id, persisted=problem is None, error=problem))
