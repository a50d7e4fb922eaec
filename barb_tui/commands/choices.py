"""Commands that choose the instrument, the model, the theme or the API key."""

from collections.abc import Sequence
from shlex import quote
from typing import cast

from barb.contract.backend import BackendError, KeyKeeper
from barb_tui.commands.command import Command, Words
from barb_tui.screens.key import KeyScreen
from barb_tui.screens.picker import Picker, PickerOption
from barb_tui.session import Session
from barb_tui.themes import THEMES

_THEMES = {
    "dark": "Barb's dark colours",
    "light": "Barb's light colours",
    "terminal": "Your terminal's own colours",
}


def pick(session: Session, command: str, title: str, choices: Sequence[PickerOption]) -> None:
    async def chosen(value: str | None) -> None:
        if value:
            await session.run(f"/{command} {quote(value)}")

    session.app.push_screen(Picker(title, choices), chosen)


def _instruments(session: Session) -> list[PickerOption]:
    options = []
    for each in session.chat.catalog.instruments:
        unsaid = each.synthetic and "synthetic" not in each.name.casefold()
        about = f"{each.name} (synthetic)" if unsaid else each.name
        days = f"{each.first_day} to {each.last_day}" if each.first_day else ""
        options.append(PickerOption(each.symbol, about, days, each == session.chat.instrument))
    return options


def _models(session: Session) -> list[PickerOption]:
    status = session.chat.catalog.status
    return [PickerOption(name, current=name == status.model) for name in status.models]


def _themes(session: Session) -> list[PickerOption]:
    return [
        PickerOption(name, about, current=THEMES[name].name == session.app.theme)
        for name, about in _THEMES.items()
    ]


async def _symbol(session: Session, words: Words) -> None:
    chat = session.chat
    chat.catalog.instruments = await session.backend.instruments()
    if not words:
        pick(session, "symbol", "Instrument", _instruments(session))
        return
    instrument = session.instrument(" ".join(words))
    session.preferences.set("symbol", instrument.symbol)
    if instrument.symbol != chat.instrument.symbol:
        await session.stop_work()
        chat.begin(instrument)


async def _model(session: Session, words: Words) -> None:
    if words:
        await session.choose_model(words[0])
    else:
        pick(session, "model", "Model", _models(session))


async def _theme(session: Session, words: Words) -> None:
    if session.app.no_color:
        raise BackendError("NO_COLOR is set, so Barb uses no colours.")
    if not words:
        pick(session, "theme", "Theme", _themes(session))
    elif words[0] in THEMES:
        session.app.theme = THEMES[words[0]].name
        session.preferences.set("theme", words[0])
    else:
        raise BackendError(f"There is no theme '{words[0]}'. Choose from {', '.join(THEMES)}.")


async def _key(session: Session, words: Words) -> None:
    chat, keeper = session.chat, cast(KeyKeeper, session.backend)

    async def report() -> None:
        await chat.refresh_status()
        state = await keeper.key_state()
        text = "The key is saved." if state.saved else "The saved key is removed."
        if state.outranked_by:
            text += f" {state.outranked_by} is set, and Barb uses that."
        can_retry = chat.unanswered and chat.catalog.status.has_credentials
        chat.transcript.withdraw_offers()
        chat.say(text, offer="retry" if can_retry else None)

    def closed(changed: bool | None) -> None:
        if changed:
            session.app.run_worker(report())

    session.app.push_screen(KeyScreen(keeper, await keeper.key_state()), closed)


CHOICE_COMMANDS = [
    Command(
        "symbol",
        "[NAME]",
        "Start a chat on another instrument",
        _symbol,
        key="f2",
        choices=_instruments,
    ),
    Command(
        "model", "[NAME]", "Choose the model", _model, needs="models", key="f3", choices=_models
    ),
    Command("theme", "[NAME]", "Choose the colours", _theme, key="f4", choices=_themes),
]
KEY_COMMAND = Command("key", "", "Paste or remove your Claude API key", _key, needs="key")
