"""/key: save, replace or remove the API key."""

from typing import cast

from barb.contract.backend import KeyKeeper
from barb_tui.commands.command import Command, Words
from barb_tui.items import AppNote
from barb_tui.screens.key import KeyScreen
from barb_tui.session import Session


async def _key(session: Session, words: Words) -> None:
    chat, keeper = session.chat, cast(KeyKeeper, session.backend)
    before = await keeper.key_state()

    async def report() -> None:
        await chat.refresh_status()
        state = await keeper.key_state()
        text = "The key is saved." if state.saved else "The saved key is removed."
        if state.outranked_by:
            text += f" {state.outranked_by} is set, and Barb uses that."
        can_retry = chat.unanswered and chat.catalog.status.has_credentials
        chat.transcript.withdraw_offers()
        chat.transcript.add(AppNote(text, offer="retry" if can_retry else None))

    def closed(changed: bool | None) -> None:
        if changed:
            session.app.run_worker(report())

    session.app.push_screen(KeyScreen(keeper, before), closed)


KEY_COMMAND = Command("key", "", "Paste or remove your Claude API key", _key, needs="key")
