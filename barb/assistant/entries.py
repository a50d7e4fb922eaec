"""The entries of a conversation's log, which is only ever appended to.

They are a stored format: a change that an older Barb can't read needs a new store version.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from barb.contract.events import CardJson, Json, ToolCall, Unchecked, Usage


def new_id() -> str:
    return str(uuid4())


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class _LogEntry(BaseModel):
    message_id: str = Field(default_factory=new_id)  # shared by the entries of one answer
    at: str = Field(default_factory=now)


class SystemPrompt(_LogEntry):
    """The prompt and tools that a chat began with. It keeps them: thinking is signed over them."""

    kind: Literal["prompt"] = "prompt"
    system: str
    tools: list[Json]
    data_revision: str
    shared: bool = False  # it is the same in every new chat, having no word of the bars

    @property
    def system_param(self) -> Any:
        """As the API takes it. The mark caches the tools and the prompt for other chats too."""
        block = {"type": "text", "text": self.system, "cache_control": {"type": "ephemeral"}}
        return [block] if self.shared else self.system


class Briefing(_LogEntry):
    """A message from Barb to Claude, such as a description of the bars."""

    kind: Literal["notice"] = "notice"
    text: str
    data_revision: str
    data: str = ""  # the part of the text that describes the data
    point_value: float | None = None


class Exchange(_LogEntry):
    """What one completed request added to the API's history, exactly as it must be sent again."""

    kind: Literal["exchange"] = "exchange"
    messages: list[Json]
    settled: list[str]  # the questions, notices and direct runs that need not be sent again


class UserQuestion(_LogEntry):
    kind: Literal["question"] = "question"
    text: str
    answer_id: str = Field(default_factory=new_id)


class ReplyText(_LogEntry):
    """The text that one request showed, complete or not, and what the request cost."""

    kind: Literal["speech"] = "speech"
    text: str = ""
    usage: Usage = Usage()


class ToolRun(_LogEntry):
    """A finished tool call."""

    kind: Literal["run"] = "run"
    call: ToolCall
    tool_use_id: str | None = None  # None: the user ran it directly
    data_revision: str = ""
    tried: list[str] = []
    card: CardJson | None = None  # None if the call failed, or when read for Claude
    lines_move: bool = False  # in its levels; they didn't in the runs of 0.1.0


class Ending(_LogEntry):
    """The end of an answer. One that has none is still going on, or was killed."""

    kind: Literal["ending"] = "ending"
    error: str | None = None
    code: str | None = None
    unchecked: list[Unchecked] | None = None


LogEntry = Annotated[
    SystemPrompt | Briefing | Exchange | UserQuestion | ReplyText | ToolRun | Ending,
    Field(discriminator="kind"),
]
