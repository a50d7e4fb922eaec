"""The chat as data. Only the entries near the reader have widgets."""

from dataclasses import dataclass, field
from typing import Any, Literal

Offer = Literal["retry", "new"]


@dataclass(eq=False)
class Entry:
    """Compared by identity: the same words said twice are two entries."""


@dataclass(frozen=True)
class Example:
    key: str
    question: str
    command: str


@dataclass(eq=False)
class Welcome(Entry):
    about: str
    examples: list[Example] = field(default_factory=list)
    tips: list[tuple[str, str]] = field(default_factory=list)  # what to type, what it does


@dataclass(eq=False)
class Question(Entry):
    text: str


@dataclass(eq=False)
class Thought(Entry):
    text: str = ""
    finished: bool = False
    unfolded: bool = False


@dataclass(eq=False)
class Prose(Entry):
    text: str = ""


@dataclass(eq=False)
class Step(Entry):
    """A tool call, an import or a download."""

    name: str
    detail: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    progress: tuple[int, int] | None = None
    duration_ms: float | None = None
    error: str | None = None


@dataclass(eq=False)
class CardEntry(Entry):
    card: dict[str, Any]


@dataclass(eq=False)
class Note(Entry):
    """What the app itself has to say. It never speaks as the model."""

    text: str
    problem: bool = False
    offer: Offer | None = None
