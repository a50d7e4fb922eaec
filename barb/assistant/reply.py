"""A reply from Claude and its errors, as plain types that don't import the SDK."""

from collections.abc import Callable
from dataclasses import dataclass, field

from barb.assistant.entries import Json
from barb.contract.events import Event, Usage

Emit = Callable[[Event], None]


class AnswerError(Exception):
    """Why an answer ends early, worded for the user."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


def context_full() -> AnswerError:
    return AnswerError(
        "This conversation has outgrown what Claude can read at once. It stays saved; "
        "start a new one to go on.",
        "context_full",
    )


@dataclass
class Reply:
    """Filled in as it streams, so that its text and cost outlive a failure or a cancellation."""

    text: str = ""
    shown: bool = False  # some text or thinking has been emitted, so it can't be asked for again
    usage: Usage = field(default_factory=Usage)
    blocks: list[Json] = field(default_factory=list)  # only of a complete reply
    stop_reason: str | None = None
    refusal: str = ""  # the API's reason, if it gave one

    @property
    def paused(self) -> bool:
        """Claude goes on when the reply is sent back as it is."""
        return self.stop_reason in ("pause_turn", "compaction")

    @property
    def complete(self) -> bool:
        return self.paused or self.stop_reason in ("end_turn", "stop_sequence", "tool_use")
