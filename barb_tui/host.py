"""What cards and their screens need from the app around them."""

from collections.abc import Mapping
from typing import Any, Protocol, cast

from textual.dom import DOMNode

from barb.contract.backend import Backend, CardAction, Feature, Progress, RowAction, ToolSchema
from barb.contract.cards import CardRequest, Row
from barb.contract.events import CardJson


class Host(Protocol):
    """`Session` implements it. Screens know only this much, so they import only the contract."""

    @property
    def backend(self) -> Backend: ...

    @property
    def symbol(self) -> str:
        """The chat's instrument."""

    def why_not(self, feature: Feature) -> str | None:
        """One line on why the backend can't do this; None if it can."""

    def data_revision(self, symbol: str) -> str | None:
        """Of the symbol's bars, as the app last heard of them."""

    @property
    def tools(self) -> list[ToolSchema]: ...

    def cards(self) -> list[CardJson]:
        """Every card of the conversation, oldest first."""

    def remembered(self, tool: ToolSchema) -> dict[str, Any]:
        """The tool's remembered field as it was last run, in this chat or else in any form."""

    def command_line(self, card: CardJson) -> str | None:
        """The `barb` command that makes the card again; None if it carries no request."""

    async def run_tool(
        self, tool: str, tool_input: Mapping[str, Any], progress: Progress | None = None
    ) -> CardJson:
        """Run a tool and add its card to the chat. Bad input raises BackendError and adds none."""

    async def save_strategy(self, name: str, request: CardRequest, *, replace: bool) -> str:
        """With the variants that this chat has tried. Returns what became of it."""

    def start_tool(self, tool: str, tool_input: Mapping[str, Any]) -> None:
        """Go back to the chat and run a tool there, as a slash command would."""

    def start_row(self, action: RowAction, tool: str, given: dict[str, Any], row: Row) -> None:
        """The same for a row of a card that `tool` made from the input `given`."""

    def start_fetch(self, request: CardRequest, given: dict[str, Any]) -> None:
        """The same, once new bars have been fetched for the card's symbol."""


def host_of(node: DOMNode) -> Host:
    return cast(Host, cast(Any, node.app).session)


def tool_of(host: Host, request: CardRequest | None) -> ToolSchema | None:
    return next((tool for tool in host.tools if request and tool.name == request.tool), None)


def actions_of(host: Host, request: CardRequest | None) -> list[CardAction]:
    tool = tool_of(host, request)
    return tool.actions if tool else []
