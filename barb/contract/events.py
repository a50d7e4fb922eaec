"""The events of one answer, in the order a client may meet them, and the marks in its text."""

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from pydantic import Field

from barb.contract.cards import Model
from barb.contract.text import printable

Json = dict[str, Any]
# A card in its wire form. Readers parse it block by block, so one bad block costs only itself.
CardJson = Json


class Usage(Model):
    """Tokens, and their estimated cost in dollars."""

    input_tokens: int = Field(default=0, description="The whole prompt, cached or not")
    output_tokens: int = Field(default=0, description="Without the thinking tokens")
    thinking_tokens: int = 0
    cached_tokens: int = Field(default=0, description="The input tokens read from the cache")
    input_cost: float = 0
    output_cost: float = 0
    thinking_cost: float = 0
    total_cost: float = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class ToolCall(Model):
    tool_name: str = ""
    input: dict[str, Any] = {}
    output: str | None = None
    error: str | None = None
    duration_ms: float = 0


class Unchecked(Model):
    """A figure in an answer that is in no result, request or question of its conversation."""

    text: str
    at: int = Field(description="Where it starts in the answer, counted in code points")


class Event(Model):
    name: ClassVar[str]


class TitleUpdate(Event):
    name = "title_update"
    title: str


class ThinkingDelta(Event):
    name = "thinking_delta"
    delta: str


class TextDelta(Event):
    name = "text_delta"
    delta: str


class RetryWait(Event):
    """The request failed before its reply began, and will be sent again."""

    name = "retry_wait"
    reason: str
    seconds: float

    @property
    def sentence(self) -> str:
        return f"{self.reason} Trying again in {max(1, round(self.seconds))} s."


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

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")  # `error` is null on success, not absent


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
    unchecked: list[Unchecked] | None = None

    def to_json(self) -> dict[str, Any]:
        # The cards are JSON already, and may be too large to be worth copying.
        left_out = {"data"} if self.unchecked is not None else {"data", "unchecked"}
        return {**self.model_dump(mode="json", exclude=left_out), "data": self.data}


class Persist(Event):
    name = "persist"
    message_id: str = ""
    persisted: bool
    error: str | None = Field(default=None, description="Why it wasn't saved, and what to do")


class Error(Event):
    name = "error"
    error: str = "The answer failed."
    code: str | None = Field(
        default=None,
        description="no_credentials, context_full, history_refused, refused or stopped",
    )
    usage: Usage | None = Field(default=None, description="What the answer cost until it failed")
    fields: dict[str, str] | None = Field(default=None, description="Problems by input field")
    answer: str | None = Field(default=None, description="As in done, as far as it got")
    unchecked: list[Unchecked] | None = None


Emit = Callable[[Event], None]
EVENTS: dict[str, type[Event]] = {event.name: event for event in Event.__subclasses__()}

CARD_MARK = re.compile(r"\{\{data:(\d{1,6})\}\}")
MARK = "[?]"  # after an unchecked figure: plain characters survive any terminal or copy
MAX_LISTED = 8


def progress_events(tool: str, emit: Emit) -> Callable[[int, int], None]:
    """Turns a tool's reports of the work done, and its total, into events."""
    return lambda done, total: emit(ToolProgress(tool_name=tool, done=done, total=total))


def card_mark(index: int) -> str:
    """What stands in an answer's text at the place of a card."""
    return f"{{{{data:{index}}}}}"


def marked(answer: str, unchecked: Sequence[Unchecked] | None) -> str:
    """The answer with a mark after each unchecked figure that is at its stated offset."""
    ends = {f.at + len(f.text) for f in unchecked or [] if answer.startswith(f.text, max(f.at, 0))}
    cuts = [0, *sorted(end for end in ends if end > 0)]
    text = MARK.join(answer[a:b] for a, b in zip(cuts, [*cuts[1:], None], strict=True))
    return text.replace(f"{MARK}(", f"{MARK} (") if ends else text  # or Markdown sees a link


def footnote(unchecked: Sequence[Unchecked] | None) -> str:
    """The line under the answer, if it needs one."""
    texts = list(dict.fromkeys(printable(figure.text) for figure in unchecked or []))
    if not texts:
        return ""
    more = f" and {len(texts) - MAX_LISTED} more" if len(texts) > MAX_LISTED else ""
    return (
        f"{MARK} Not found in any result: {'; '.join(texts[:MAX_LISTED])}{more}. "
        f"Claude may have worked {'it' if len(texts) == 1 else 'them'} out, or be wrong."
    )
