"""Commands on conversations: to start, find or delete one, and to copy or save what it holds."""

import asyncio
import os
from datetime import datetime
from pathlib import Path

from textual import work
from textual.binding import Binding

from barb.contract.backend import BackendError, Conversation
from barb.credentials import without_secrets
from barb_tui.export import card_json, conversation_markdown, file_name, save_text
from barb_tui.jobs import AT_ONCE
from barb_tui.launch import read_card
from barb_tui.screens.base import is_alive
from barb_tui.screens.export import to_clipboard
from barb_tui.screens.picker import Picker, PickerOption
from barb_tui.session import Session

COPYABLE = {
    "answer": "The last answer's words",
    "command": "The barb command that makes the last card again",
    "card": "The last card, as JSON",
    "chat": "The whole chat, as Markdown",
}


async def new(session: Session, words: list[str]) -> None:
    await session.stop_work()
    chat, catalog = session.chat, session.catalog
    chat.begin(catalog.instrument(chat.instrument.symbol) or catalog.instruments[0])


async def retry(session: Session, words: list[str]) -> None:
    if question := session.chat.unanswered:
        session.chat.echo(question)
        await session.chat.ask(question)
    else:
        session.app.notify("There is no unanswered question to try again.")


async def carry(session: Session, words: list[str]) -> None:
    await session.chat.carry_over()


async def copy(session: Session, words: list[str]) -> None:
    chat, cards = session.chat, session.cards()
    what = words[0] if words else "answer" if chat.last_answer() else "command"
    if what not in COPYABLE:
        raise BackendError(f"/copy takes one of: {', '.join(COPYABLE)}.")
    text = chat.last_answer() if what == "answer" else None
    if what == "chat" and chat.saved:
        _, text = await _markdown(session, chat.saved)
    elif what in ("card", "command") and cards:
        text = card_json(cards[-1]) if what == "card" else session.command_line(cards[-1])
    if not text:
        raise BackendError(f"There is no {what if words else 'answer'} to copy yet.")
    to_clipboard(session.app, text)
    session.app.notify(f"Sent the {what} to the terminal's clipboard.")


async def open_card(session: Session, words: list[str]) -> None:
    if not words:
        raise BackendError("Name the card's file: /open CARD.json")
    session.show_card(await asyncio.to_thread(read_card, _path(" ".join(words))))


async def export(session: Session, words: list[str]) -> None:
    if session.chat.saved is None:
        raise BackendError("There is nothing in this chat to export yet.")
    session.chat.say(await _export(session, session.chat.saved, " ".join(words)))


async def _export(session: Session, conversation: Conversation, name: str = "") -> str:
    """Returns a line that says where it went."""
    title, text = await _markdown(session, conversation)
    path = _path(name or file_name(title, ".md")).absolute()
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
    return title, await asyncio.to_thread(without_secrets, text)  # an old chat may hold a key


def _path(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111, as Path's raises on ~nobody


async def search(session: Session, words: list[str]) -> None:
    picker = ChatsPicker(" ".join(words))

    async def resume(chat_id: str | None) -> None:
        if chat_id and not picker.is_open(chat_id):
            await session.stop_work()
            session.start(session.chat.resume, picker.chats[chat_id])

    session.app.push_screen(picker, resume)


class ChatsPicker(Picker):
    BINDINGS = [
        Binding("ctrl+d", "delete", priority=True),
        Binding("ctrl+s", "export", priority=True),
    ]
    KEYS = "enter resume · ^s export · ^d delete · esc close"

    def __init__(self, words: str) -> None:
        super().__init__("Chats", words=words)
        self.chats: dict[str, Conversation] = {}
        self._to_delete: str | None = None

    def is_open(self, chat_id: str) -> bool:
        saved = self.session.chat.saved
        return saved is not None and saved.id == chat_id

    async def find(self, words: str) -> list[PickerOption]:
        self._to_delete = None
        options = []
        for chat in await self.session.backend.conversations(search=words.strip() or None):
            self.chats[chat.id] = chat
            title, aside = chat.title or "Untitled", f"{chat.instrument}  {_updated(chat)}"
            options.append(PickerOption(chat.id, "", aside, self.is_open(chat.id), name=title))
        return options

    def on_option_list_option_highlighted(self) -> None:
        if self._to_delete:
            self._to_delete = None
            self.remark.say("")

    def action_delete(self) -> None:
        if self.chosen and self.chosen == self._to_delete:
            self._to_delete = None
            # The app's worker, since closing the list must not leave a chat half deleted.
            self.app.run_worker(self._delete(self.chosen), group=AT_ONCE)
        elif self.chosen:
            self._to_delete = self.chosen
            self.remark.say("Delete this chat and its cards for good? Press ^d again.")

    async def _delete(self, chat_id: str) -> None:
        is_open = self.is_open(chat_id)
        if is_open:
            await self.session.stop_work()
        try:
            await self.session.backend.delete_conversation(chat_id)
        except BackendError as error:
            self.remark.say(str(error))
            return
        if is_open:
            await new(self.session, [])
        if is_alive(self):
            self.search()

    @work(group="export")
    async def action_export(self) -> None:
        if self.chosen:
            await self.remark.report(_export(self.session, self.chats[self.chosen]))


def _updated(chat: Conversation) -> str:
    try:
        return f"{datetime.fromisoformat(chat.updated_at).astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return ""
