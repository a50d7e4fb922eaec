"""The app once its backend has answered: all that a command or a screen may work with."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from barb.cli.arguments import command_line
from barb.contract.backend import (
    Backend,
    BackendError,
    InstrumentInfo,
    Progress,
    Saving,
    ToolSchema,
)
from barb.contract.cards import CardRequest
from barb.contract.events import CardJson
from barb.credentials import without_secrets
from barb.errors import did_you_mean
from barb_tui.blocks.card import request_of
from barb_tui.chat.conversation import OpenChat
from barb_tui.items import CardItem
from barb_tui.jobs import Job, Work
from barb_tui.launch import Launch

if TYPE_CHECKING:
    from barb_tui.app import BarbApp


class Session:
    def __init__(self, app: "BarbApp", backend: Backend) -> None:
        self.app, self.backend = app, backend
        self.jobs, self.preferences = app.jobs, app.preferences
        self.chat = OpenChat(backend, app.chat_screen)
        self.catalog = self.chat.catalog
        self.configured_model = ""  # the one that the settings name

    async def connect(self, launch: Launch) -> None:
        """Fills the catalog, and begins an empty chat."""
        catalog = self.catalog
        catalog.status = await self.backend.status()
        self.configured_model = catalog.status.model or ""
        # A model picked in the app holds until the settings file names another.
        picked = self.preferences.get("model")
        still_holds = self.preferences.get("model_replaces") == self.configured_model
        if picked in catalog.status.models and still_holds and not catalog.why_not("models"):
            await self.backend.set_model(picked)
            catalog.status = await self.backend.status()
        catalog.instruments = await self.backend.instruments()
        if not catalog.instruments:
            raise BackendError("The server has no instruments.")
        if not catalog.why_not("tools"):
            catalog.tools = await self.backend.tool_schemas()
            catalog.functions = await self.backend.reference()
        opened = request_of(launch.card or {})
        wanted = (launch.symbol, opened.symbol if opened else None, self.preferences.get("symbol"))
        found = (catalog.instrument(symbol) for symbol in wanted if symbol)
        self.chat.begin(next(filter(None, found), catalog.instruments[0]))

    async def open_first(self, launch: Launch) -> None:
        """Resumes the chat or opens the card that the command line names."""
        symbol = self.instrument(launch.symbol).symbol if launch.symbol else None
        if launch.resume:
            if saved := await self.backend.conversations(symbol):
                await self.chat.resume(saved[0])
            else:
                self.chat.say("There is no earlier chat to continue.")
        if launch.card:
            if not self.chat.saved:
                self.chat.transcript.load([])
            self.show_card(launch.card)
        for problem in filter(None, [self.catalog.status.warning, self.preferences.problem]):
            self.chat.say(problem, problem=True)

    def instrument(self, symbol: str) -> InstrumentInfo:
        if instrument := self.catalog.instrument(symbol):
            return instrument
        symbols = [each.symbol for each in self.catalog.instruments]
        hint = did_you_mean(symbol, symbols) or " Press f2 for the instruments that have some."
        raise BackendError(f"There are no bars for {symbol}.{hint}")

    def cards(self) -> list[CardJson]:
        """Every card of the conversation, oldest first."""
        return [item.card for item in self.chat.transcript.items if isinstance(item, CardItem)]

    def show_card(self, card: CardJson) -> None:
        self.chat.say("A card from a file: not saved in this chat, and not seen by the model.")
        self.chat.transcript.add(CardItem(card))

    def command_line(self, card: CardJson) -> str | None:
        """The `barb` command that makes the card again; None if it carries no request."""
        request = request_of(card)
        tool = self.catalog.tool_of(request)
        return without_secrets(command_line(tool, request)) if tool and request else None

    def start(self, work: Work, *arguments: Any) -> None:
        """Goes back to the chat, where the work takes its turn as a command would."""
        self.chat.screen.action_to_prompt()
        self.jobs.add(Job(partial(work, *arguments)))

    async def run_form(
        self, tool: ToolSchema, tool_input: Mapping[str, Any], progress: Progress | None = None
    ) -> None:
        """Adds the tool's card to the chat, and goes there. Bad input raises BackendError."""
        if self.jobs.busy:
            raise BackendError("Barb is still at work in the chat. Run this when it has finished.")
        await self.chat.run_tool_unseen(tool.name, without_secrets({**tool_input}), progress)
        if tool.remembered and tool.remembered in tool_input:
            self.preferences.set(tool.remembered, json.dumps(tool_input[tool.remembered]))
        self.chat.screen.action_to_prompt()

    def remembered(self, tool: ToolSchema) -> dict[str, Any]:
        """The tool's remembered field as it was last run, in this chat or else in any form."""
        if (field := tool.remembered) is None:
            return {}
        for request in map(request_of, reversed(self.cards())):
            if request and request.tool == tool.name:
                return {field: request.input.get(field) or {}}
        with suppress(ValueError):
            return {field: json.loads(self.preferences.get(field) or "")}
        return {field: {}}

    async def save_strategy(self, name: str, request: CardRequest, *, replace: bool) -> str:
        """With the variants that this chat has tried. Returns what became of it."""
        saving = Saving(name=name, symbol=request.symbol, input=request.input, replace=replace)
        saving.conversation_id = self.chat.saved.id if self.chat.saved else None
        return f"{await self.backend.save_strategy(saving)} Ctrl+L opens the playbook."

    async def stop_work(self) -> None:
        """Stops the running job before a change of chat, unless the caller is that job."""
        if not self.jobs.inside:
            self.chat.screen.prompt.put_back(self.jobs.take_back())
            await self.jobs.stop_all()

    async def count_stopped_answer(self) -> None:
        """Fetches a stopped answer's cost, which only the backend knows."""
        await self.jobs.wait()
        if saved := self.chat.saved:
            with suppress(BackendError):
                for each in await self.backend.conversations(saved.instrument):
                    if each.id == saved.id and each.usage.input_tokens > saved.usage.input_tokens:
                        saved.usage = each.usage
                        self.chat.show_header()
