"""The chat as data. Only the items near the reader have widgets."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from barb.contract.pace import Pace
from barb.contract.text import printable

Offer = Literal["retry", "new", "carry", "key"]


@dataclass(eq=False)
class ChatItem:
    """One entry of the transcript, compared by identity."""


@dataclass(frozen=True)
class Example:
    key: str
    question: str
    command: str


@dataclass(eq=False)
class Welcome(ChatItem):
    about: str
    examples: list[Example] = field(default_factory=list)
    tips: list[tuple[str, str]] = field(default_factory=list)  # what to type, what it does


@dataclass(eq=False)
class UserLine(ChatItem):
    text: str


@dataclass(eq=False)
class Thought(ChatItem):
    text: str = ""
    finished: bool = False
    unfolded: bool = False


@dataclass(eq=False)
class Prose(ChatItem):
    text: str = ""
    unchecked: list[str] = field(default_factory=list)  # the figures that have a mark in it


@dataclass(eq=False)
class ToolStep(ChatItem):
    """A tool call, an import or a download."""

    name: str
    detail: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    pace: Pace = field(default_factory=Pace)
    duration_ms: float | None = None
    error: str | None = None

    def finish(self, duration_ms: float, error: str | None = None) -> Self:
        self.duration_ms, self.error = duration_ms, error and printable(error)
        self.state = "failed" if error else "done"
        return self


@dataclass(eq=False)
class CardItem(ChatItem):
    card: dict[str, Any]


@dataclass(eq=False)
class AppNote(ChatItem):
    """A message from the app itself, never from the model."""

    text: str
    problem: bool = False
    offer: Offer | None = None


@dataclass(eq=False)
class Footnote(ChatItem):
    """Says what the marks in the answer above it mean."""

    text: str
