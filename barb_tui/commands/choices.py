"""Commands that choose the instrument, the model, the theme or the API key."""

from typing import cast

from barb.contract.backend import BackendError, KeyKeeper
from barb_tui.screens.dialogs import KeyScreen
from barb_tui.screens.picker import PickerOption, pick
from barb_tui.session import Session
from barb_tui.themes import THEMES


def symbols(session: Session) -> list[PickerOption]:
    options = []
    for each in session.catalog.instruments:
        unsaid = each.synthetic and "synthetic" not in each.name.casefold()
        about = f"{each.name} (synthetic)" if unsaid else each.name
        days = f"{each.first_day} to {each.last_day}" if each.first_day else ""
        options.append(PickerOption(each.symbol, about, days, each == session.chat.instrument))
    return options


async def symbol(session: Session, words: list[str]) -> None:
    session.catalog.instruments = await session.backend.instruments()
    if not words:
        pick(session.app, "/symbol", "Instrument", symbols(session))
        return
    instrument = session.instrument(" ".join(words))
    session.preferences.set("symbol", instrument.symbol)
    if instrument.symbol != session.chat.instrument.symbol:
        await session.stop_work()
        session.chat.begin(instrument)


def models(session: Session) -> list[PickerOption]:
    status = session.catalog.status
    return [PickerOption(name, current=name == status.model) for name in status.models]


async def model(session: Session, words: list[str]) -> None:
    if not words:
        pick(session.app, "/model", "Model", models(session))
        return
    await session.backend.set_model(words[0])
    session.catalog.status = await session.backend.status()
    session.chat.show_header()
    session.preferences.set("model", words[0])
    session.preferences.set("model_replaces", session.configured_model)


def themes(session: Session) -> list[PickerOption]:
    options = []
    for name, each in THEMES.items():
        about = "Your terminal's own colours" if each.ansi else f"Barb's {name} colours"
        options.append(PickerOption(name, about, current=each.name == session.app.theme))
    return options


async def theme(session: Session, words: list[str]) -> None:
    if session.app.no_color:
        raise BackendError("NO_COLOR is set, so Barb uses no colours.")
    if not words:
        pick(session.app, "/theme", "Theme", themes(session))
    elif words[0] in THEMES:
        session.app.theme = THEMES[words[0]].name
        session.preferences.set("theme", words[0])
    else:
        raise BackendError(f"There is no theme '{words[0]}'. Choose from {', '.join(THEMES)}.")


async def key(session: Session, words: list[str]) -> None:
    keeper = cast(KeyKeeper, session.backend)
    session.app.push_screen(KeyScreen(keeper, await keeper.key_state()))
