"""Commands that choose the instrument, the model or the theme, by name or from a list."""

from collections.abc import Sequence
from shlex import quote

from barb.contract.backend import BackendError, InstrumentInfo
from barb_tui.commands.command import Command, Words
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


async def _symbol(session: Session, words: Words) -> None:
    chat = session.chat
    chat.catalog.instruments = await session.backend.instruments()
    if not words:
        choices = [
            PickerOption(
                each.symbol, each.symbol, _about(each), _days(each), each == chat.instrument
            )
            for each in chat.catalog.instruments
        ]
        pick(session, "symbol", "Instrument", choices)
        return
    instrument = session.instrument(" ".join(words))
    session.preferences.set("symbol", instrument.symbol)
    if instrument.symbol != chat.instrument.symbol:
        await session.stop_work()
        chat.begin(instrument)


def _about(instrument: InstrumentInfo) -> str:
    unsaid = instrument.synthetic and "synthetic" not in instrument.name.casefold()
    return f"{instrument.name} (synthetic)" if unsaid else instrument.name


def _days(instrument: InstrumentInfo) -> str:
    return f"{instrument.first_day} to {instrument.last_day}" if instrument.first_day else ""


async def _model(session: Session, words: Words) -> None:
    status = session.chat.catalog.status
    if words:
        await session.choose_model(words[0])
    else:
        choices = [PickerOption(name, name, current=name == status.model) for name in status.models]
        pick(session, "model", "Model", choices)


async def _theme(session: Session, words: Words) -> None:
    app = session.app
    if app.no_color:
        raise BackendError("NO_COLOR is set, so Barb uses no colours.")
    if not words:
        choices = [
            PickerOption(name, name, about, current=THEMES[name].name == app.theme)
            for name, about in _THEMES.items()
        ]
        pick(session, "theme", "Theme", choices)
    elif words[0] in THEMES:
        app.theme = THEMES[words[0]].name
        session.preferences.set("theme", words[0])
    else:
        raise BackendError(f"There is no theme '{words[0]}'. Choose from {', '.join(THEMES)}.")


CHOICE_COMMANDS = [
    Command(
        "symbol",
        "[NAME]",
        "Start a chat on another instrument",
        _symbol,
        key="f2",
        choices=lambda session: [
            (each.symbol, _about(each)) for each in session.chat.catalog.instruments
        ],
    ),
    Command(
        "model",
        "[NAME]",
        "Choose the model",
        _model,
        needs="models",
        key="f3",
        choices=lambda session: [(name, "") for name in session.chat.catalog.status.models],
    ),
    Command(
        "theme",
        "[NAME]",
        "Choose the colours",
        _theme,
        key="f4",
        choices=lambda session: list(_THEMES.items()),
    ),
]
