"""The tool loop: one question answered, with every step saved before it is shown."""

import asyncio
import logging
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from barb.assistant import history, transcript
from barb.assistant.archive import ConversationLog
from barb.assistant.checking import unchecked
from barb.assistant.entries import (
    Ending,
    Exchange,
    Json,
    LogEntry,
    ReplyText,
    SystemPrompt,
    ToolRun,
    UserQuestion,
)
from barb.assistant.reply import AnswerError, Emit, Reply, context_full
from barb.contract.backend import BackendError, Progress
from barb.contract.events import (
    DataBlock,
    Done,
    Error,
    Persist,
    TitleUpdate,
    ToolCall,
    ToolEnd,
    ToolProgress,
    ToolStart,
    Usage,
)
from barb.contract.text import printable_json
from barb.errors import OUT_OF_MEMORY

if TYPE_CHECKING:
    from barb.assistant.claude import Claude

MAX_TOOL_ROUNDS = 12

_CUT_SHORT = {
    "max_tokens": "The answer was cut off at the length limit. Ask for less at a time.",
    "schema_enforcement_failed": "Claude's tool call was malformed, so nothing ran. Try again.",
    "server_timeout": "The API ran out of time before the answer was complete. Try again.",
    None: "The reply ended before it was complete. Try again.",
}

logger = logging.getLogger(__name__)


class Resources(Protocol):
    """The client, the prompt and the tools. Each may raise AnswerError or BackendError."""

    async def claude(self) -> "Claude": ...

    async def brief(self, chat: ConversationLog) -> SystemPrompt:
        """The chat's prompt, after adding to the chat what Claude has yet to hear of the bars."""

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
            await self._take_question()
            await self._converse()
            ending = Ending()
        except asyncio.CancelledError:
            await self._end(Ending(error="Stopped.", code="stopped"))
            raise
        except (AnswerError, BackendError) as error:
            ending = Ending(error=str(error), code=getattr(error, "code", None))
        except MemoryError:
            ending = Ending(error=OUT_OF_MEMORY)
        except Exception as error:
            logger.exception("An answer failed")
            ending = Ending(error=f"Barb failed unexpectedly ({type(error).__name__}). Try again.")
        await self._end(ending)

    async def _take_question(self) -> None:
        untitled = not self.chat.conversation.title
        await self.chat.add(self.question)
        if untitled:
            self.emit(TitleUpdate(title=self.chat.conversation.title))

    async def _converse(self) -> None:
        claude = await self.resources.claude()
        prompt = await self.resources.brief(self.chat)
        for _ in range(MAX_TOOL_ROUNDS):
            reply = await self._request(claude, prompt)
            if reply.paused:
                continue
            calls = [block for block in reply.blocks if block["type"] == "tool_use"]
            if reply.stop_reason != "tool_use" or not calls:
                return
            for call in calls:
                await self._call(call["id"], call["name"], printable_json(call["input"]))
        raise AnswerError(
            f"Stopped after {MAX_TOOL_ROUNDS} rounds of tool calls. Ask Claude to go on."
        )

    async def _request(self, claude: "Claude", prompt: SystemPrompt) -> Reply:
        """A complete reply, added to the history. Of any other only the text and cost are kept."""
        pending, reply = history.pending(self.chat.entries), Reply()
        messages = history.history(self.chat.entries) + pending.messages
        exchange: list[LogEntry] = []
        try:
            await claude.stream(self.model, prompt, messages, reply, self.emit)
            if reply.stop_reason == "refusal":
                # A refused question would be refused again with every later one.
                reply.text, exchange = "", [Exchange(messages=[], settled=pending.question_ids)]
            if not reply.complete:
                raise _why_cut_short(reply)
            exchange = [Exchange(messages=pending.messages + _kept(reply), settled=pending.ids)]
        finally:
            await self._add(ReplyText(text=reply.text, usage=reply.usage), *exchange)
        return reply

    async def _call(self, tool_use_id: str, tool: str, tool_input: Json) -> None:
        def progress(done: int, total: int) -> None:
            self.emit(ToolProgress(tool_name=tool, done=done, total=total))

        self.emit(ToolStart(tool_name=tool, input=tool_input))
        started = time.perf_counter()
        try:
            run = await self.resources.run(self.chat, tool, tool_input, progress)
        except BackendError as error:
            run = ToolRun(call=ToolCall(tool_name=tool, input=tool_input, error=str(error)))
            run.call.duration_ms = round((time.perf_counter() - started) * 1000)
        run.tool_use_id = tool_use_id
        await self._add(run)
        self.emit(ToolEnd(tool_name=tool, duration_ms=run.call.duration_ms, error=run.call.error))
        if run.card:
            self.emit(DataBlock(card=run.card))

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
            self.emit(
                Error(
                    error=f"{ending.error} {problem}" if problem else ending.error,
                    code=ending.code,
                    usage=message.usage,
                    answer=message.content or None,
                    unchecked=ending.unchecked or None,
                )
            )
            return
        self.emit(
            Done(
                answer=message.content,
                usage=message.usage or Usage(),
                tool_calls=message.tool_calls,
                data=message.data or [],
                unchecked=ending.unchecked,
            )
        )
        self.emit(Persist(message_id=message.id, persisted=problem is None, error=problem))


def _why_cut_short(reply: Reply) -> AnswerError:
    if reply.stop_reason == "model_context_window_exceeded":
        return context_full()
    if reply.stop_reason == "refusal":
        reason = f" ({reply.refusal})" if reply.refusal else ""
        return AnswerError(f"Claude declined to answer this.{reason}", "refused")
    unknown = f"The reply stopped for a reason that Barb doesn't know ({reply.stop_reason!r})."
    return AnswerError(_CUT_SHORT.get(reply.stop_reason, unknown))


def _kept(reply: Reply) -> list[Json]:
    """The reply as a message of the history. The API takes back no blank text or empty message."""
    blocks = [block for block in reply.blocks if block["type"] != "text" or block["text"].strip()]
    only_thought = all(block["type"].endswith("thinking") for block in blocks)
    if not blocks or (only_thought and not reply.paused):
        return []
    return [{"role": "assistant", "content": blocks}]
