"""Going on in a new conversation, with an old one's questions and results but not its answers."""

from collections.abc import Sequence

from barb.assistant.entries import Ending, Entry, Exchange, Notice, Question, Run
from barb.assistant.history import run_report

MAX_CARRIED_CHARACTERS = 40_000

_OPENING = (
    "<barb>This goes on from an earlier conversation, whose cards the trader still has. Here are "
    "its questions and results, without your answers. Write new calls for today's tools."
)


def carried(old: Sequence[Entry], revision: str) -> list[Entry]:
    """Every card is kept, and so the count of variants. Claude is told of the latest that fit."""
    answered = {
        entry.message_id
        for entry in old
        if (isinstance(entry, Run) and entry.card)
        or (isinstance(entry, Ending) and not entry.error)
    }
    kept = [
        entry
        for entry in old
        if (isinstance(entry, Run) and entry.card)
        or (isinstance(entry, Question) and entry.answer_id in answered)
    ]
    if not kept:
        return []
    told: list[str] = []
    room = MAX_CARRIED_CHARACTERS
    for entry in reversed(kept):
        if isinstance(entry, Question):
            text = f"The trader asked: {entry.text}"
        else:
            text = f"{entry.call.tool_name} ran.{run_report(entry, revision)}"
        if (room := room - len(text)) < 0:
            told.append(f"Withheld for size: the first {len(kept) - len(told)} of them.")
            break
        told.append(text)
    return [
        *kept,
        *(Ending(message_id=entry.answer_id) for entry in kept if isinstance(entry, Question)),
        Exchange(messages=[], settled=[entry.message_id for entry in kept]),
        Notice(text="\n\n".join([_OPENING, *reversed(told)]) + "</barb>", data_revision=revision),
    ]
