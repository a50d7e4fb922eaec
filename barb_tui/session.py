"""The app once its backend has answered: all that a command may work with."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from textual.app import App

from barb.cli.arguments import command_line
from barb.contract.backend import (
    Backend,
    BackendError,
    Feature,
    InstrumentInfo,
    Progress,
    RowAction,
    Saving,
    ToolSchema,
)
from barb.contract.cards import CardRequest, Row
from barb.contract.events import CardJson
from barb.credentials import without_secrets
from barb.errors import did_you_mean
from barb_tui.blocks.card import request_of
from barb_tui.chat.conversation import OpenChat
from barb_tui.host import tool_of
from barb_tui.items import CardItem
from barb_tui.jobs import Job, Jobs
from barb_tui.launch import Launch
from barb_tui.preferences import Preferences


@dataclass
class Session:
    """Implements `barb_tui.host.Host`."""

    app: App[None]
    chat: OpenChat
    jobs: Jobs
    preferences: Preferences
    configured_model: str = ""

    @property
    def backend(self) -> Backend:
        return self.chat.backend

    @property
    def symbol(self) -> str:
        return self.chat.instrument.symbol

    def why_not(self, feature: Feature) -> str | None:
        return self.chat.catalog.why_not(feature)

    def data_revision(self, symbol: str) -> str | None:
        instrument = self.chat.catalog.instrument(symbol)
        return instrument.data_revision if instrument else None

    @property
    def tools(self) -> list[ToolSchema]:
        return self.chat.catalog.tools

    def cards(self) -> list[CardJson]:
        return [item.card for item in self.chat.transcript.items if isinstance(item, CardItem)]

    async def start(self, launch: Launch) -> None:
        catalog = self.chat.catalog
        catalog.status = await self.backend.status()
        await self._restore_model()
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
        for problem in filter(None, [self.chat.catalog.status.warning, self.preferences.problem]):
            self.chat.say(problem, problem=True)

    def show_card(self, card: CardJson) -> None:
        self.chat.say("A card from a file: not saved in this chat, and not seen by the model.")
        self.chat.transcript.add(CardItem(card))

    def command_line(self, card: CardJson) -> str | None:
        request = request_of(card)
        tool = tool_of(self, request)
        return without_secrets(command_line(tool, request)) if tool and request else None

    async def run_tool(
        self, tool: str, tool_input: Mapping[str, Any], progress: Progress | None = None
    ) -> CardJson:
        if self.jobs.busy:
            raise BackendError("Barb is still at work in the chat. Run this when it has finished.")
        card = await self.chat.run_tool_unseen(tool, without_secrets({**tool_input}), progress)
        self.chat.screen.action_to_prompt()
        for each in self.tools:
            if each.name == tool and each.remembered and each.remembered in tool_input:
                self.preferences.set(each.remembered, json.dumps(tool_input[each.remembered]))
        return card

    def remembered(self, tool: ToolSchema) -> dict[str, Any]:
        if (field := tool.remembered) is None:
            return {}
        for request in map(request_of, reversed(self.cards())):
            if request and request.tool == tool.name:
                return {field: request.input.get(field) or {}}
        with suppress(ValueError):
            return {field: json.loads(self.preferences.get(field) or "")}
        return {field: {}}

    async def save_strategy(self, name: str, request: CardRequest, *, replace: bool) -> str:
        saving = Saving(name=name, symbol=request.symbol, input=request.input, replace=replace)
        saving.conversation_id = self.chat.saved.id if self.chat.saved else None
        return await self.backend.save_strategy(saving)

    def start_tool(self, tool: str, tool_input: Mapping[str, Any]) -> None:
        self._start_in_chat(Job(partial(self.chat.run_tool, tool, tool_input)))

    def start_row(self, action: RowAction, tool: str, given: dict[str, Any], row: Row) -> None:
        async def run() -> None:
            made = await self.backend.row_input(tool, given, row)
            await self.chat.run_tool(made.pop("tool", action.tool), made)

        self._start_in_chat(Job(run))

    def start_fetch(self, request: CardRequest, given: dict[str, Any]) -> None:
        async def run() -> None:
            if await self.chat.run_data_command(["fetch", "--all", "--symbol", request.symbol]):
                await self.chat.run_tool(request.tool, given)

        self._start_in_chat(Job(run))

    def _start_in_chat(self, job: Job) -> None:
        self.chat.screen.pop_until_active()
        self.chat.screen.action_to_prompt()
        self.jobs.add(job)

    def instrument(self, symbol: str) -> InstrumentInfo:
        if instrument := self.chat.catalog.instrument(symbol):
            return instrument
        symbols = [each.symbol for each in self.chat.catalog.instruments]
        hint = did_you_mean(symbol, symbols) or " Press f2 for the instruments that have some."
        raise BackendError(f"There are no bars for {symbol}.{hint}")

    async def run(self, command: str) -> None:
        """Run a slash command as a key would."""
        await self.app.run_action(f"command({command!r})")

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

    async def choose_model(self, model: str) -> None:
        await self.backend.set_model(model)
        self.chat.catalog.status = await self.backend.status()
        self.chat.show_header()
        self.preferences.set("model", model)
        self.preferences.set("model_replaces", self.configured_model)

    async def _restore_model(self) -> None:
        """A model picked in the app holds until the settings file names another."""
        catalog = self.chat.catalog
        self.configured_model = catalog.status.model or ""
        picked = self.preferences.get("model")
        still_holds = self.preferences.get("model_replaces") == self.configured_model
        if picked in catalog.status.models and still_holds and not catalog.why_not("models"):
            await self.backend.set_model(picked)
            catalog.status = await self.backend.status()
