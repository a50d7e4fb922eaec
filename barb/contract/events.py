"""The events of one answer, in the order a client may meet them."""

from typing import Any, ClassVar

from pydantic import Field

from barb.contract.cards import Model

# A card in its wire form. Readers parse it block by block, so one bad block costs only itself.
CardJson = dict[str, Any]


class Usage(Model):
    input_tokens: int = 0
    output_tokens: int = 0
    thinking_tokens: int = 0
    cached_tokens: int = 0
    input_cost: float = 0
    output_cost: float = 0
    thinking_cost: float = 0
    total_cost: float = 0


class ToolCall(Model):
    tool_name: str
    input: dict[str, Any] = {}
    output: str | None = None
    error: str | None = None
    duration_ms: float = 0


class Event(Model):
    name: ClassVar[str]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class TitleUpdate(Event):
    name = "title_update"
    title: str


class ThinkingDelta(Event):
    name = "thinking_delta"
    delta: str


class TextDelta(Event):
    name = "text_delta"
    delta: str


class ToolStart(Event):
    name = "tool_start"
    tool_name: str
    input: dict[str, Any] = {}


class ToolProgress(Event):
    name = "tool_progress"
    tool_name: str
    done: int
    total: int


class ToolEnd(Event):
    name = "tool_end"
    tool_name: str
    duration_ms: float = 0
    error: str | None = None


class DataBlock(Event):
    """A card. On the wire the event's data is the card itself."""

    name = "data_block"
    card: CardJson

    def to_json(self) -> dict[str, Any]:
        return self.card


class Done(Event):
    name = "done"
    answer: str = Field(default="", description="{{data:0}} marks the first card's place")
    usage: Usage = Usage()
    tool_calls: list[ToolCall] = []
    data: list[CardJson] = []


class Persist(Event):
    name = "persist"
    message_id: str
    persisted: bool


class Error(Event):
    name = "error"
    error: str
    code: str | None = Field(default=None, description="no_credentials or context_full")
