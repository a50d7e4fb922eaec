"""The entries of messages that are already whole."""

import re
from collections import deque
from collections.abc import Sequence

from barb.contract.backend import Message
from barb.contract.events import CardJson, ToolCall
from barb.contract.text import printable
from barb_tui.chat.steps import finished_step
from barb_tui.entries import CardEntry, Entry, Note, Prose, Question

CARD_MARK = re.compile(r"\{\{data:(\d{1,6})\}\}")


def message_entries(message: Message) -> list[Entry]:
    if message.role == "user":
        return [Question(printable(message.content))]
    entries = answer_entries(message.content, message.data or [], message.tool_calls)
    if message.error:
        entries.append(Note(printable(message.error)))
    return entries


def answer_entries(text: str, cards: Sequence[CardJson], calls: Sequence[ToolCall]) -> list[Entry]:
    """Each card goes to its mark, or else to the end, under the calls that led to it."""
    calls_left = deque(calls)
    unplaced = {
        index: [*_steps_to_next_card(calls_left), CardEntry(card)]
        for index, card in enumerate(cards)
    }
    entries: list[Entry] = []
    for position, piece in enumerate(CARD_MARK.split(text)):
        if position % 2:
            entries += unplaced.pop(int(piece), [])
        elif words := printable(piece).strip():
            entries.append(Prose(words))
    for group in unplaced.values():
        entries += group
    return entries + [finished_step(call) for call in calls_left]


def _steps_to_next_card(calls: deque[ToolCall]) -> list[Entry]:
    steps: list[Entry] = []
    while calls:
        call = calls.popleft()
        steps.append(finished_step(call))
        if not call.error:
            break
    return steps
