"""Commands on conversations."""

from functools import partial

from barb.contract.backend import Conversation
from barb_tui.commands.command import Command, Words
from barb_tui.commands.sharing import export_conversation
from barb_tui.jobs import Job
from barb_tui.screens.picker import ChatsPicker
from barb_tui.session import Session


async def _new(session: Session, words: Words) -> None:
    await session.stop_work()
    chat = session.chat
    chat.begin(chat.catalog.instrument(chat.instrument.symbol) or chat.catalog.instruments[0])


async def _chats(session: Session, words: Words) -> None:
    chat = session.chat

    async def chosen(conversation_id: str | None) -> None:
        if conversation_id and not (chat.saved and chat.saved.id == conversation_id):
            await session.stop_work()
            session.jobs.add(Job(partial(chat.resume, picker.found[conversation_id])))

    picker = ChatsPicker(
        session.backend,
        chat.saved.id if chat.saved else None,
        delete=partial(_delete, session),
        export=partial(export_conversation, session),
    )
    picker.search.value = " ".join(words)
    session.app.push_screen(picker, chosen)


async def _delete(session: Session, conversation: Conversation) -> None:
    on_screen = session.chat.saved and session.chat.saved.id == conversation.id
    if on_screen:
        await session.stop_work()
    await session.backend.delete_conversation(conversation.id)
    if on_screen:
        await _new(session, [])


async def _retry(session: Session, words: Words) -> None:
    chat = session.chat
    if question := chat.unanswered:
        chat.echo(question)
        await chat.ask(question)
    else:
        session.app.notify("There is no unanswered question to try again.")


async def _carry(session: Session, words: Words) -> None:
    await session.chat.carry_over()


CHAT_COMMANDS = [
    Command("new", "", "Start a new chat", _new, key="^n"),
    Command("chats", "[WORDS]", "Search, resume or delete saved chats", _chats, key="^o"),
    Command("retry", "", "Ask the unanswered question again", _retry, waits=True, key="^r"),
    Command(
        "carry", "", "Go on in a new chat, with these cards", _carry, waits=True, needs="carry"
    ),
]
