"""The items of messages that are already whole."""

import re
from collections import deque
from collections.abc import Sequence

from barb.contract.backend import Message
from barb.contract.events import CardJson, ToolCall, Unchecked
from barb.contract.marks import footnote, marked
from barb.contract.text import printable
from barb_tui.chat.steps import finished_step
from barb_tui.items import CardItem, ChatItem, Footnote, Note, Prose, Question

CARD_MARK = re.compile(r"\{\{data:(\d{1,6})\}\}")


def message_items(message: Message) -> list[ChatItem]:
    if message.role == "user":
        return [Question(printable(message.content))]
    items = answer_items(message.content, message.data or [], message.tool_calls, message.unchecked)
    if message.error:
        items.append(Note(printable(message.error)))
    return items


def answer_items(
    text: str,
    cards: Sequence[CardJson],
    calls: Sequence[ToolCall],
    unchecked: Sequence[Unchecked] | None = None,
) -> list[ChatItem]:
    """Each card goes to its mark, or else to the end, under the calls that led to it."""
    calls_left = deque(calls)
    unplaced = {
        index: [*_steps_to_next_card(calls_left), CardItem(card)]
        for index, card in enumerate(cards)
    }
    items: list[ChatItem] = []
    for position, piece in enumerate(CARD_MARK.split(marked(text, unchecked))):
        if position % 2:
            items += unplaced.pop(int(piece), [])
        elif words := printable(piece).strip():
            items.append(Prose(words, [figure.text for figure in unchecked or []]))
    for group in unplaced.values():
        items += group
    items += [finished_step(call) for call in calls_left]
    return [*items, Footnote(footnote(unchecked))] if unchecked else items


def _steps_to_next_card(calls: deque[ToolCall]) -> list[ChatItem]:
    steps: list[ChatItem] = []
    while calls:
        call = calls.popleft()
        steps.append(finished_step(call))
        if not call.error:
            break
    return steps
