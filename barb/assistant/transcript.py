"""A conversation's entries as people read them: messages, a title, and text to search."""

import json
from collections import defaultdict
from collections.abc import Sequence

from barb.assistant.entries import Ending, LogEntry, ReplyText, ToolRun, UserQuestion
from barb.contract.backend import Conversation, Message
from barb.contract.events import CardJson, Usage, card_mark

MAX_TITLE_CHARACTERS = 60

_UNFINISHED = Ending(error="This answer was not finished.")


def messages(conversation_id: str, entries: Sequence[LogEntry]) -> list[Message]:
    by_message: dict[str, list[LogEntry]] = defaultdict(list)
    for entry in entries:
        by_message[entry.message_id].append(entry)
    found = []
    for entry in entries:
        if isinstance(entry, UserQuestion):
            question = Message(
                id=entry.message_id,
                conversation_id=conversation_id,
                role="user",
                content=entry.text,
                created_at=entry.at,
            )
            parts = by_message[entry.answer_id] or [
                _UNFINISHED.model_copy(update={"message_id": entry.answer_id, "at": entry.at})
            ]
            found += [question, answer(conversation_id, parts)]
        elif isinstance(entry, ToolRun) and entry.tool_use_id is None:
            found.append(answer(conversation_id, [entry, Ending()]))
    return found


def answer(conversation_id: str, parts: Sequence[LogEntry]) -> Message:
    """The message that the entries of one answer add up to."""
    paragraphs: list[str] = []
    cards: list[CardJson] = []
    for part in parts:
        if isinstance(part, ReplyText) and part.text.strip():
            # Only Barb places cards: a mark that Claude wrote stays text.
            paragraphs.append(part.text.strip().replace("{{data:", "{{ data:"))
        elif isinstance(part, ToolRun) and part.card:
            paragraphs.append(card_mark(len(cards)))
            cards.append(part.card)
    ending = next((part for part in parts if isinstance(part, Ending)), _UNFINISHED)
    return Message(
        id=parts[0].message_id,
        conversation_id=conversation_id,
        role="model",
        content="\n\n".join(paragraphs),
        data=cards or None,
        usage=_usage(parts),
        created_at=parts[0].at,
        tool_calls=[part.call for part in parts if isinstance(part, ToolRun)],
        error=ending.error,
        error_code=ending.code,
        unchecked=ending.unchecked,
    )


def heading_after(conversation: Conversation, added: Sequence[LogEntry]) -> Conversation:
    """The conversation's heading once these entries have been added to it."""
    return conversation.model_copy(
        update={
            "title": conversation.title or next(filter(None, map(_title, added)), ""),
            "usage": conversation.usage + _usage(added),
            "updated_at": added[-1].at if added else conversation.updated_at,
        }
    )


def searchable(entry: LogEntry) -> str:
    if isinstance(entry, UserQuestion | ReplyText):
        return entry.text.casefold()
    if isinstance(entry, ToolRun) and entry.card:
        request = json.dumps(entry.call.input, ensure_ascii=False)
        return f"{entry.card['title']} {request}".casefold()
    return ""


def _usage(entries: Sequence[LogEntry]) -> Usage:
    return sum((entry.usage for entry in entries if isinstance(entry, ReplyText)), Usage())


def _title(entry: LogEntry) -> str:
    if isinstance(entry, UserQuestion):
        text = entry.text
    elif isinstance(entry, ToolRun) and entry.card:
        text = entry.card["title"].strip() or entry.call.tool_name
    else:
        return ""
    line = " ".join(text.split())
    if len(line) <= MAX_TITLE_CHARACTERS:
        return line
    return line[:MAX_TITLE_CHARACTERS].rsplit(" ", 1)[0][: MAX_TITLE_CHARACTERS - 1] + "…"
