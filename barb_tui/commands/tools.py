"""Commands that compute: one for each of the backend's tools, and those on bars and strategies."""

import asyncio
import glob
import os
import re
from collections.abc import Iterator
from datetime import date

import click

from barb.cli.arguments import parse_arguments, slash_command
from barb.cli.main import overridden
from barb.contract.backend import BackendError, ToolSchema
from barb_tui.blocks.card import request_of
from barb_tui.function_names import by_name
from barb_tui.screens.candles import DayScreen
from barb_tui.screens.compare import CompareScreen, comparable
from barb_tui.screens.dialogs import SaveScreen
from barb_tui.screens.form import RequestForm
from barb_tui.screens.picker import PickerOption, pick
from barb_tui.screens.playbook import PlaybookScreen
from barb_tui.session import Session

MAX_WORDS_IN_A_PATH = 12

_WORD_OR_DATE = re.compile(r"[a-z]+|\d{8}|\d+[-/.]\d+[-/.]\d+", re.IGNORECASE)


def tool_options(tool: ToolSchema, session: Session) -> list[PickerOption]:
    return [PickerOption(*each) for each in tool.choices.items()] + _flags(slash_command(tool))


async def run_tool(tool: ToolSchema, session: Session, words: list[str]) -> None:
    if tool.choices and not words:
        options = [PickerOption(*each) for each in tool.choices.items()]
        pick(session.app, f"/{tool.command}", tool.command.capitalize(), options)
        return
    if not (words or tool.runs_bare):
        can_compare = len(comparable(session, tool)) > 1
        session.app.push_screen(CompareScreen(tool) if can_compare else RequestForm(tool, {}))
        return
    if not words:  # a line with arguments has been echoed already
        session.chat.echo(f"/{tool.command}")
    tool_input = await asyncio.to_thread(parse_arguments, tool, words)
    tool = tool.on_trades(tool_input.get("trades"))
    symbol = str(tool_input.get("symbol", "")).upper()
    if tool.symbol_picks == "bars" and symbol == session.chat.instrument.symbol:
        del tool_input["symbol"]  # a copied `barb` command always names one
    for remark in overridden(slash_command(tool), words):
        session.chat.say(remark)
    await session.chat.run_tool(tool.name, tool_input)


async def chart(session: Session, words: list[str]) -> None:
    draw: list[str] = []
    for word in words:  # `ema(close, 20)` needs no quotes: an open bracket takes in the next word
        if draw and draw[-1].count("(") > draw[-1].count(")"):
            draw[-1] += f" {word}"
        elif word != "next":
            draw.append(word)
    symbol, day = session.chat.instrument.symbol, session.chat.instrument.last_day or ""
    functions = by_name(session.catalog.functions)
    if draw and _WORD_OR_DATE.fullmatch(draw[0]) and draw[0] not in functions:
        day = draw.pop(0)
    try:
        day = date.fromisoformat(day).isoformat()
    except ValueError:
        example = '/chart 2024-03-15 vwap "ema(close, 20)"'
        raise BackendError(f"'{day}' is not a date or a function. Try {example}.") from None
    session.app.push_screen(DayScreen(symbol, day, draw, levels="next" in words))


async def playbook(session: Session, words: list[str]) -> None:
    def closed(_: None) -> None:
        session.app.run_worker(session.chat.refresh_bars(), exit_on_error=False)

    session.app.push_screen(PlaybookScreen(" ".join(words)), closed)


async def save(session: Session, words: list[str]) -> None:
    requests = map(request_of, reversed(session.cards()))
    request = next(
        (r for r in requests if (tool := session.catalog.tool_of(r)) and tool.can_keep), None
    )
    if request is None:
        raise BackendError("This chat has no backtest to save. Run one first.")
    if name := " ".join(word for word in words if word != "--replace"):
        session.chat.say(await session.save_strategy(name, request, replace="--replace" in words))
    else:
        session.app.push_screen(SaveScreen(request))


async def bring_bars(name: str, session: Session, words: list[str]) -> None:
    """Runs `barb data NAME`, and moves to the bars that it brought unless a chat is under way."""
    chat = session.chat
    if name in ("import", "events"):
        words = list(_with_files_found(words))
    first = len(chat.transcript.items)
    for remark in overridden(_data_command(name), words):
        chat.say(remark)
    changed = await chat.run_data_command([name, *words])
    if not session.catalog.instrument(chat.instrument.symbol):  # it was removed
        changed = session.catalog.instruments
    if not changed or chat.instrument in changed:
        return
    if chat.saved and not chat.instrument.synthetic:
        chat.say(f"Type /symbol {changed[0].symbol} to start a chat about it.")
        return
    report = chat.transcript.items[first:]
    chat.begin(changed[0])
    chat.transcript.add(*report)
    examples = {each.line for each in session.catalog.status.starters if each.kind == "real"}
    tools = [tool for tool in session.catalog.tools if f"/{tool.command}" in examples]
    if tools:  # the welcome has scrolled away
        chat.say("\n".join(["Next:", *(f"  /{tool.command:8}{tool.summary}" for tool in tools)]))
    session.preferences.set("symbol", changed[0].symbol)


async def trades(session: Session, words: list[str]) -> None:
    if words == ["export"]:
        raise BackendError("Name a file to write, as in /trades export fills.csv.")
    if words and words[0] not in ("import", "list", "export", "remove"):
        words = ["import", *words]
    name, *rest = words or ["list"]
    rest = list(_with_files_found(rest) if name == "import" else map(_at_home, rest))
    await session.chat.run_data_command(["trades", name, *rest])


def data_options(name: str, session: Session) -> list[PickerOption]:
    if name != "trades":
        return _flags(_data_command(name))
    from barb.journal.commands import COMMANDS

    words = [PickerOption(word, each.help or "") for word, each in COMMANDS.items()]
    return words + _flags(COMMANDS["import"])


def _data_command(name: str) -> click.Command:
    # Imported here because an app attached to a server has no use for the market's code.
    from barb.data.commands import COMMANDS

    return COMMANDS[name]


def _flags(command: click.Command) -> list[PickerOption]:
    flags = [each for each in command.params if isinstance(each, click.Option)]
    return [PickerOption(flag.opts[0], flag.help or "") for flag in flags]


def _with_files_found(words: list[str]) -> Iterator[str]:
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
