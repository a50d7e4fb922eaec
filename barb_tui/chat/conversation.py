"""The conversation on screen, and everything that adds to it."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from typing import Any

from barb.contract.backend import (
    Backend,
    BackendError,
    Conversation,
    InstrumentInfo,
    NotFound,
    Progress,
)
from barb.contract.events import CardJson, Done, Error, Event, Persist, TitleUpdate, Usage
from barb.contract.text import printable
from barb_tui.chat.answer import StreamingAnswer, message_items, step_for
from barb_tui.chat.catalog import Catalog, welcome
from barb_tui.items import AppNote, CardItem, Footnote, Offer, Prose, ToolStep, UserLine, Welcome
from barb_tui.screens.chat import ChatScreen
from barb_tui.widgets.notes import CardHeadline

_OUTDATED = "This chat began with another version of Barb, so Claude's tools in it are out of date."
_CARRIED = "This is a new chat, with the questions and cards of the old one, which stays saved."


class OpenChat:
    def __init__(self, backend: Backend, screen: ChatScreen) -> None:
        self.backend = backend
        self.screen = screen
        self.transcript = screen.transcript
        self.catalog = Catalog()
        self.instrument = InstrumentInfo(symbol="")
        self.saved: Conversation | None = None  # made when there is something to keep
        self.unanswered: str | None = None  # the line that /retry sends again

    def begin(self, instrument: InstrumentInfo) -> None:
        self._switch(instrument, None)
        self.transcript.load([self._greeting()])

    async def refresh_status(self) -> None:
        """Updates the welcome, prompt and header after the API key has changed."""
        self.catalog.status = await self.backend.status()
        for item in self.transcript.items[:1]:
            if isinstance(item, Welcome):
                self.transcript.replace([item], [self._greeting()])
        self._invite()

    async def resume(self, conversation: Conversation) -> None:
        messages = await self.backend.messages(conversation.id)
        instrument = self.catalog.instrument(conversation.instrument)
        self._switch(instrument or InstrumentInfo(symbol=conversation.instrument), conversation)
        self.transcript.load([item for each in messages for item in message_items(each)])
        asked = [message.content for message in messages if message.role == "user"]
        if asked and (messages[-1].role == "user" or messages[-1].error):
            self.unanswered = asked[-1]
            if not messages[-1].error:
                self.say("This question was never answered.")
            if isinstance(last := self.transcript.items[-1], AppNote):
                last.offer = self._offer_after(messages[-1].error_code)
        if not self.catalog.why_not("carry") and await self.backend.is_outdated(conversation.id):
            self.say(_OUTDATED, offer="carry")

    async def carry_over(self) -> None:
        if self.saved is None:
            raise BackendError("There is nothing in this chat to carry over yet.")
        unanswered = self.unanswered
        await self.resume(await self.backend.carry_over(self.saved.id))
        self.unanswered = unanswered
        self.say(_CARRIED, offer="retry" if unanswered else None)

    def last_answer(self) -> str:
        """The words of the latest answer that had any."""
        paragraphs: list[str] = []
        for item in reversed(self.transcript.items):
            if isinstance(item, Prose | Footnote):
                paragraphs.insert(0, item.text.strip())
            elif isinstance(item, UserLine) and paragraphs:
                break
        return "\n\n".join(paragraphs)

    def echo(self, line: str) -> None:
        self.transcript.withdraw_offers()
        self.transcript.add(UserLine(printable(line)))

    def say(self, text: str, *, problem: bool = False, offer: Offer | None = None) -> None:
        self.transcript.add(AppNote(printable(text), problem, offer))

    async def ask(self, question: str) -> None:
        self.unanswered = question
        answer = StreamingAnswer(self.transcript)
        try:
            conversation = await self._save()
            async with aclosing(self.backend.chat(conversation.id, question)) as events:
                async for event in events:
                    answer.take(event)
                    self._record(conversation, event)
        except BackendError as error:
            self.say(self._explain(error), problem=True, offer="retry")
        except asyncio.CancelledError:
            unchecked = " Its figures are not checked here." if answer.has_figures else ""
            self.say(f"Stopped.{unchecked}", offer="retry")
            raise
        finally:
            answer.close()

    async def run_tool(self, tool: str, tool_input: Mapping[str, Any]) -> None:
        """Run a tool in view: its line shows at once, and a failure is written under it."""
        with self._running(step_for(tool, tool_input)) as progress:
            conversation = await self._save()
            card = await self.backend.run_tool(conversation.id, tool, dict(tool_input), progress)
            self.transcript.add(CardItem(card))

    async def run_tool_unseen(
        self, tool: str, tool_input: Mapping[str, Any], progress: Progress | None
    ) -> CardJson:
        """Run a tool for a form: only success leaves a trace in the chat."""
        conversation = await self._save()
        started = time.perf_counter()
        card = await self.backend.run_tool(conversation.id, tool, dict(tool_input), progress)
        step = step_for(tool, tool_input).finish((time.perf_counter() - started) * 1000)
        self.transcript.add(step, CardItem(card))
        return card

    async def run_data_command(self, words: Sequence[str]) -> list[InstrumentInfo]:
        """Import or fetch. Returns the instruments whose bars changed."""
        before = self.catalog.instruments
        with self._running(ToolStep(words[0], printable(" ".join(words[1:])))) as progress:
            self.say(await self.backend.run_data_command(words, progress))
        await self.refresh_bars()
        return [each for each in self.catalog.instruments if each not in before]

    async def refresh_bars(self) -> None:
        self.catalog.instruments = await self.backend.instruments()
        self.instrument = self.catalog.instrument(self.instrument.symbol) or self.instrument
        self.show_header()
        for verdict in self.screen.query(CardHeadline):
            verdict.check_bars()

    def show_header(self) -> None:
        status = self.catalog.status
        model = (status.model or "") if status.has_credentials else "no API key"
        self.screen.header.show(self.instrument, model, self.saved.usage if self.saved else Usage())

    def _switch(self, instrument: InstrumentInfo, conversation: Conversation | None) -> None:
        self.instrument, self.saved, self.unanswered = instrument, conversation, None
        self.screen.prompt.shortcuts = {}
        self.screen.set_focus(self.screen.prompt)
        self._invite()

    def _greeting(self) -> Welcome:
        greeting = welcome(self.instrument, self.catalog)
        self.screen.prompt.shortcuts = {each.key: each.command for each in greeting.examples}
        return greeting

    def _invite(self) -> None:
        self.screen.prompt.placeholder = (
            f"Ask about {printable(self.instrument.symbol)}, or type / for commands"
            if self.catalog.status.has_credentials
            else "Type / for commands"
        )
        self.show_header()

    async def _save(self) -> Conversation:
        if self.saved is None:
            self.saved = await self.backend.create_conversation(self.instrument.symbol)
        return self.saved

    def _explain(self, error: BackendError) -> str:
        if isinstance(error, NotFound) and self.saved:
            self.saved = None
            return "This chat was deleted elsewhere. What you send next starts a new one."
        return printable(str(error))

    def _offer_after(self, error_code: str | None) -> Offer:
        if error_code not in ("context_full", "history_refused"):
            return "retry"
        return "new" if self.catalog.why_not("carry") else "carry"

    def _record(self, conversation: Conversation, event: Event) -> None:
        match event:
            case TitleUpdate():
                conversation.title = event.title
            case Done():
                self.unanswered = None
                conversation.usage += event.usage
            case Persist(persisted=False):
                self.say(event.error or "This answer was not saved.", problem=True)
            case Error(code="no_credentials"):
                self.say(event.error, offer=None if self.catalog.why_not("key") else "key")
            case Error():
                conversation.usage += event.usage or Usage()
                self.say(event.error, problem=True, offer=self._offer_after(event.code))
            case _:
                return
        self.show_header()

    @contextmanager
    def _running(self, step: ToolStep) -> Iterator[Progress]:
        loop = asyncio.get_running_loop()

        def progress(done: int, total: int) -> None:
            step.pace.report(done, total)
            loop.call_soon_threadsafe(self.transcript.redraw, step)

        self.transcript.add(step)
        started = time.perf_counter()
        try:
            yield progress
            step.finish((time.perf_counter() - started) * 1000)
        except BackendError as error:
            step.finish(0, self._explain(error))
        finally:
            if step.state == "running":
                step.state = "stopped"
            self.transcript.redraw(step)
