"""The table of HTTP routes. The server answers each one, and its client calls them.

A route is one method of the backend. Its arguments are the path's `{id}`, if there is one, and
then the body: the fields of an `Arguments` in order, or any other model whole.
"""

from dataclasses import dataclass
from types import NoneType
from typing import Any, Generic, TypeVar

from barb.contract.backend import (
    BarsRequest,
    Candles,
    Conversation,
    FunctionInfo,
    InstrumentInfo,
    Message,
    SavedStrategy,
    Saving,
    Status,
    ToolSchema,
    Watched,
)
from barb.contract.cards import Model, Row
from barb.contract.events import CardJson

T = TypeVar("T")

ROUTES: list["Route[Any]"] = []


@dataclass(frozen=True)
class Route(Generic[T]):
    """Making one adds it to ROUTES."""

    method: str
    path: str
    call: str  # the backend's method
    result: type[T]
    body: type[Model] | None = None  # for a GET, the query string
    progress: bool = False  # answered with events: any progress, then the result or an error

    def __post_init__(self) -> None:
        ROUTES.append(self)


class Arguments(Model):
    """A body whose fields are the arguments of a call, in order."""


class ConversationFilter(Arguments):
    instrument: str | None = None
    search: str | None = None
    empty: bool = True


class NewConversation(Arguments):
    instrument: str


class NewMessage(Arguments):
    conversation_id: str
    message: str


class NewRun(Arguments):
    tool: str
    input: dict[str, Any]


class RowRequest(NewRun):
    row: Row


class MirrorRequest(Arguments):
    input: dict[str, Any]


class StrategyName(Arguments):
    name: str


class StrategyRenaming(StrategyName):
    new_name: str


_ALL, _ONE = "/api/conversations", "/api/conversations/{id}"

HEALTH = Route("GET", "/health", "health", dict[str, str])
INSTRUMENTS = Route("GET", "/api/instruments", "instruments", list[InstrumentInfo])
CONVERSATIONS = Route("GET", _ALL, "conversations", list[Conversation], ConversationFilter)
CREATE = Route("POST", _ALL, "create_conversation", Conversation, NewConversation)
DELETE = Route("DELETE", _ONE, "delete_conversation", NoneType)
MESSAGES = Route("GET", f"{_ONE}/messages", "messages", list[Message])
CHAT = Route("POST", "/api/chat/stream", "answering", NoneType, NewMessage)  # an answer's events

# The web front end knows only those above.
STATUS = Route("GET", "/api/status", "status", Status)
TOOLS = Route("GET", "/api/tools", "tool_schemas", list[ToolSchema])
REFERENCE = Route("GET", "/api/reference", "reference", list[FunctionInfo])
RUN = Route("POST", f"{_ONE}/runs", "run_tool", CardJson, NewRun, progress=True)
ROW_INPUT = Route("POST", "/api/row-input", "row_input", dict[str, Any], RowRequest)
MIRROR = Route("POST", "/api/mirror", "mirror", dict[str, Any], MirrorRequest)
OUTDATED = Route("GET", f"{_ONE}/outdated", "is_outdated", bool)
CARRY = Route("POST", f"{_ONE}/carry", "carry_over", Conversation)
BARS = Route("POST", "/api/bars", "bars", Candles, BarsRequest)
UPDATE_BARS = Route("POST", "/api/bars/update", "update_bars", str, progress=True)
STRATEGIES = Route("GET", "/api/playbook", "saved_strategies", list[SavedStrategy])
SAVE = Route("POST", "/api/playbook", "save_strategy", str, Saving)
TOGETHER = Route("GET", "/api/playbook/together", "strategies_together", CardJson)
WATCH = Route("POST", "/api/playbook/watch", "watch_strategy", Watched, StrategyName)
RENAME = Route("POST", "/api/playbook/rename", "rename_strategy", str, StrategyRenaming)
REMOVE = Route("POST", "/api/playbook/remove", "remove_strategy", str, StrategyName)
