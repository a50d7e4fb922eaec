"""Commands that move a chat's contents to or from a file or the clipboard."""

import asyncio
import os
from pathlib import Path

from barb.contract.backend import BackendError, Conversation
from barb.credentials import without_secrets
from barb_tui.commands.command import Command, Words
from barb_tui.export import card_json, conversation_markdown, file_name, save_text
from barb_tui.launch import read_card
from barb_tui.screens.export import MAX_COPIED_BYTES
from barb_tui.screens.picker import PickerOption
from barb_tui.session import Session

_COPYABLE = {
    "answer": "The last answer's words",
    "command": "The barb command that makes the last card again",
    "card": "The last card, as JSON",
    "chat": "The whole chat, as Markdown",
}


async def export_conversation(
    session: Session, conversation: Conversation, path: Path | None = None
) -> str:
    """Returns a line that says where it went."""
    title, text = await _markdown(session, conversation)
    path = (path or Path(file_name(title, ".md"))).absolute()
    try:
        await asyncio.to_thread(save_text, path, text)
    except FileExistsError:
        raise BackendError(f"{path} exists already. Choose another name.") from None
    except OSError as error:
        raise BackendError(f"Can't write {path}: {error.strerror}.") from None
    return f"Saved the chat to {path}"


async def _markdown(session: Session, conversation: Conversation) -> tuple[str, str]:
    listed = await session.backend.conversations(conversation.instrument)
    title = next((each.title for each in listed if each.id == conversation.id), "")
    messages = await session.backend.messages(conversation.id)
    text = await asyncio.to_thread(conversation_markdown, title, messages)
    return without_secrets(title), await asyncio.to_thread(without_secrets, text)  # for old chats


def _path(words: Words) -> Path:
    return Path(os.path.expanduser(" ".join(words)))  # noqa: PTH111, as Path's raises on ~nobody


async def _export(session: Session, words: Words) -> None:
    if session.chat.saved is None:
        raise BackendError("There is nothing in this chat to export yet.")
    path = _path(words) if words else None
    session.chat.say(await export_conversation(session, session.chat.saved, path))


async def _open(session: Session, words: Words) -> None:
    if not words:
        raise BackendError("Name the card's file: /open CARD.json")
    session.show_card(await asyncio.to_thread(read_card, _path(words)))


async def _copy(session: Session, words: Words) -> None:
    what = words[0] if words else "answer" if session.chat.last_answer() else "command"
    if what not in _COPYABLE:
        raise BackendError(f"/copy takes one of: {', '.join(_COPYABLE)}.")
    text = await _text_of(session, what)
    if not text:
        raise BackendError(f"There is no {what if words else 'answer'} to copy yet.")
    if len(text.encode()) > MAX_COPIED_BYTES:
        raise BackendError("That is too long for a terminal's clipboard. Export it instead.")
    session.app.copy_to_clipboard(text)
    session.app.notify(f"Sent the {what} to the terminal's clipboard.")


async def _text_of(session: Session, what: str) -> str | None:
    chat, cards = session.chat, session.cards()
    if what == "answer":
        return chat.last_answer()
    if what == "chat":
        return (await _markdown(session, chat.saved))[1] if chat.saved else None
    if not cards:
        return None
    return card_json(cards[-1]) if what == "card" else session.command_line(cards[-1])


SHARING_COMMANDS = [
    Command(
        "copy",
        "[WHAT]",
        "Copy the last answer, command or card, or the chat",
        _copy,
        waits=True,
        choices=lambda session: [PickerOption(*each) for each in _COPYABLE.items()],
    ),
    Command("export", "[FILE]", "Save this chat as Markdown", _export, waits=True),
    Command("open", "CARD.json", "Show a saved card", _open, waits=True, takes_files=True),
]
