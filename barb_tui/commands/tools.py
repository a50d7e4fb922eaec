"""Commands that compute: one for each of the backend's tools, and those on bars."""

import asyncio
import glob
import os
import re
from collections.abc import Iterator
from datetime import date
from functools import partial

import click

from barb.cli.arguments import parse_arguments, slash_command
from barb.cli.main import overridden
from barb.contract.backend import BackendError, ToolSchema
from barb_tui.commands.choices import pick
from barb_tui.commands.command import Command, Words
from barb_tui.function_names import COLUMNS, name_of
from barb_tui.screens.candles import DayScreen
from barb_tui.screens.compare import CompareScreen, comparable
from barb_tui.screens.form import RequestForm
from barb_tui.screens.picker import PickerOption
from barb_tui.session import Session

MAX_WORDS_IN_A_PATH = 12

_WORD_OR_DATE = re.compile(r"[a-z]+|\d{8}|\d+[-/.]\d+[-/.]\d+", re.IGNORECASE)


def tool_command(tool: ToolSchema) -> Command:
    return Command(
        tool.command,
        "[ARGUMENTS]",
        tool.summary,
        partial(_run_tool, tool),
        waits=True,
        choices=lambda session: _choices(tool) + _flags(slash_command(tool)),
    )


def _choices(tool: ToolSchema) -> list[PickerOption]:
    return [PickerOption(*each) for each in tool.choices.items()]


async def _run_tool(tool: ToolSchema, session: Session, words: Words) -> None:
    if tool.choices and not words:
        pick(session, tool.command, tool.command.capitalize(), _choices(tool))
    elif not (words or tool.runs_bare or tool.reads_trades):
        cards = comparable(session, tool)
        session.app.push_screen(CompareScreen(tool, cards) if cards[1:] else RequestForm(tool, {}))
    else:
        if not words:  # a line with arguments has been echoed already
            session.chat.echo(f"/{tool.command}")
        words, symbol = _without_symbol(words)
        tool_input = await asyncio.to_thread(parse_arguments, tool, words)
        tool = tool.on_trades(tool_input.get("trades"))
        if symbol and (tool.reads_trades or symbol != session.chat.instrument.symbol):
            tool_input["symbol"] = symbol
        for remark in overridden(slash_command(tool), words):
            session.chat.say(remark)
        await session.chat.run_tool(tool.name, tool_input)


def _without_symbol(words: Words) -> tuple[Words, str | None]:
    """A copied `barb` command names its instrument, which may be another than the chat's."""
    symbol = None
    while "--symbol" in words[:-1]:
        place = words.index("--symbol")
        words, symbol = [*words[:place], *words[place + 2 :]], words[place + 1].upper()
    return words, symbol


async def _chart(session: Session, words: Words) -> None:
    instrument, draw = session.chat.instrument, _whole_expressions(words)
    levels = "next" in draw
    draw = [text for text in draw if text != "next"]
    names = map(name_of, [*COLUMNS, *session.chat.catalog.functions])
    day = instrument.last_day or ""
    if draw and _WORD_OR_DATE.fullmatch(draw[0]) and draw[0] not in names:
        day = draw.pop(0)
    try:
        day = date.fromisoformat(day).isoformat()
    except ValueError:
        example = '/chart 2024-03-15 vwap "ema(close, 20)"'
        raise BackendError(f"'{day}' is not a date or a function. Try {example}.") from None
    session.app.push_screen(DayScreen(instrument.symbol, day, draw, levels=levels))


def _whole_expressions(words: Words) -> list[str]:
    """`ema(close, 20)` needs no quotes: a word with an open bracket runs on into the next."""
    whole: list[str] = []
    for word in words:
        if whole and whole[-1].count("(") > whole[-1].count(")"):
            word = f"{whole.pop()} {word}"
        whole.append(word)
    return whole


async def _bring_bars(name: str, session: Session, words: Words) -> None:
    chat = session.chat
    if name in ("import", "events"):
        words = list(_with_files_found(words))
    first = len(chat.transcript.items)
    for remark in overridden(_data_command(name), words):
        chat.say(remark)
    changed = await chat.run_data_command([name, *words])
    if not chat.catalog.instrument(chat.instrument.symbol):  # it was removed
        changed = chat.catalog.instruments
    if not changed or chat.instrument in changed:
        return
    if chat.saved and not chat.instrument.synthetic:
        chat.say(f"Type /symbol {changed[0].symbol} to start a chat about it.")
        return
    report = chat.transcript.items[first:]
    chat.begin(changed[0])
    chat.transcript.add(*report)
    if chat.catalog.tool_for("report"):  # the welcome has scrolled away
        chat.say("Next, /report has ready-made statistics, and /today the day's levels.")
    session.preferences.set("symbol", changed[0].symbol)


async def _trades(session: Session, words: Words) -> None:
    if words == ["export"]:
        raise BackendError("Name a file to write, as in /trades export fills.csv.")
    if words and words[0] not in ("import", "list", "export", "remove"):
        words = ["import", *words]
    name, *rest = words or ["list"]
    rest = list(_with_files_found(rest) if name == "import" else map(_at_home, rest))
    await session.chat.run_data_command(["trades", name, *rest])


def _trade_choices(session: Session) -> list[PickerOption]:
    from barb.journal.commands import COMMANDS

    words = [PickerOption(name, each.help or "") for name, each in COMMANDS.items()]
    return words + _flags(COMMANDS["import"])


def _with_files_found(words: Words) -> Iterator[str]:
    """Expands ~ and * as a shell would, and joins the words of a path that holds spaces."""
    while words:
        counts = range(1, min(len(words), MAX_WORDS_IN_A_PATH) + 1)
        count = next((n for n in counts if _files(" ".join(words[:n]))), 1)
        yield from _files(" ".join(words[:count])) or [_at_home(words[0])]
        words = words[count:]


def _files(word: str) -> list[str]:
    path = _at_home(word)
    return sorted(glob.glob(path if "*" in path else glob.escape(path)))  # noqa: PTH207


def _at_home(word: str) -> str:
    return os.path.expanduser(word) if word[:2] in ("~/", "~\\") else word  # noqa: PTH111


def _data_command(name: str) -> click.Command:
    # Imported here because an app attached to a server has no use for the market's code.
    from barb.data.commands import COMMANDS

    return COMMANDS[name]


def _flags(command: click.Command) -> list[PickerOption]:
    flags = [each for each in command.params if isinstance(each, click.Option)]
    return [PickerOption(flag.opts[0], flag.help or "") for flag in flags]


def _on_data(name: str, usage: str, summary: str) -> Command:
    return Command(
        name,
        usage,
        summary,
        partial(_bring_bars, name),
        waits=True,
        needs="data",
        choices=lambda session: _flags(_data_command(name)),
        takes_files=name in ("import", "events"),
    )


BAR_COMMANDS = [
    Command("chart", "[DATE] [next] [EXPRESSION...]", "See a day's candles", _chart, needs="bars"),
    _on_data("import", "FILE... [--symbol NAME]", "Bring your own bars"),
    _on_data("fetch", "TICKER... | --all", "Download a market"),
    _on_data("rolls", "SYMBOL", "List a future's rolls, or correct them"),
    _on_data("events", "[FILE] [--name NAME]", "See or add dates for event()"),
    _on_data("remove", "SYMBOL [--undo]", "Move a symbol's bars aside"),
    Command(
        "trades",
        "[import FILE... | export FILE | remove NAME]",
        "Bring your own trades, to /review them",
        _trades,
        waits=True,
        needs="data",
        choices=_trade_choices,
        takes_files=True,
    ),
]
