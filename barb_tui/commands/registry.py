"""Every command, the help page and palette that list them, and the running of a typed line."""

import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

import click

from barb.contract.backend import BackendError, Feature, ToolSchema
from barb.errors import did_you_mean
from barb_tui.commands import chats, choices, tools
from barb_tui.screens.chat import COMMAND_KEYS
from barb_tui.screens.help import HelpScreen, Topic
from barb_tui.screens.picker import Picker, PickerOption
from barb_tui.session import Session

# Lower case only, because traders write futures as /ES and /NQ.
_COMMAND = re.compile(r"/([a-z][\w-]*|)(?:\s+(.*))?", re.DOTALL)
# A shell would take a Windows path's backslashes for escapes. Other quoted text is passed over.
_WINDOWS = r"""(?:[A-Za-z]:\\|\\\\\w|[^\s\\"']*\\[\w*])"""
_PATH_OR_QUOTE = re.compile(rf"""(?<!\S)(?:"({_WINDOWS}[^"]*)"|({_WINDOWS}\S*))|"[^"]*"|'[^']*'""")


@dataclass(frozen=True)
class Command:
    usage: str  # its name, then its arguments: in brackets if it runs without them
    summary: str
    run: Callable[[Session, list[str]], Awaitable[None]]
    options: Callable[[Session], Sequence[PickerOption]] = lambda _: ()  # its words and flags
    waits: bool = False  # for the work in hand, as a question does; the others run at once
    needs: Feature | None = None
    takes_files: bool = False

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    @property
    def runs_bare(self) -> bool:
        return self.usage == self.name or self.usage.startswith(f"{self.name} [")

    def why_off(self, session: Session) -> str | None:
        return session.catalog.why_not(self.needs) if self.needs else None

    def about(self, session: Session) -> str:
        reason = self.why_off(session)
        return f"Off. {reason}" if reason else self.summary


async def _help(session: Session, words: list[str]) -> None:
    if isinstance(session.app.screen, HelpScreen):
        session.app.screen.dismiss()
        return
    commands = commands_of(session).values()
    summaries = [Topic("Commands", each.usage, each.about(session)) for each in commands]
    flags = [
        Topic(each.name, option.value, option.detail)
        for each in commands
        if not each.why_off(session)
        for option in each.options(session)
        if option.value.startswith("-")
    ]
    session.app.push_screen(HelpScreen(summaries + flags, " ".join(words)))


async def _palette(session: Session, words: list[str]) -> None:
    commands = commands_of(session)

    def chosen(name: str | None) -> None:
        if name and commands[name].runs_bare:
            session.app.action_command(name)
        elif name:
            session.chat.screen.prompt.start_line(f"{name} ")

    options = [
        PickerOption(name, command.about(session), COMMAND_KEYS.get(name, ""))
        for name, command in commands.items()
        if name != "/commands"
    ]
    session.app.push_screen(Picker("Commands", options), chosen)


async def _quit(session: Session, words: list[str]) -> None:
    await session.app.action_quit()


def _of_tool(tool: ToolSchema) -> Command:
    run, options = partial(tools.run_tool, tool), partial(tools.tool_options, tool)
    return Command(f"/{tool.command} [ARGUMENTS]", tool.summary, run, options, waits=True)


def _of_data(usage: str, summary: str) -> Command:
    """One of `barb data`'s, or `barb trades`."""
    name = usage.split()[0].removeprefix("/")
    run = tools.trades if name == "trades" else partial(tools.bring_bars, name)
    options, takes_files = partial(tools.data_options, name), "FILE" in usage
    return Command(usage, summary, run, options, waits=True, needs="data", takes_files=takes_files)


_COMMANDS = [
    Command(
        "/chart [DATE] [next] [EXPRESSION...]", "See a day's candles", tools.chart, needs="bars"
    ),
    _of_data("/import FILE... [--symbol NAME]", "Bring your own bars"),
    _of_data("/fetch TICKER... | --all", "Download a market"),
    _of_data("/rolls SYMBOL", "List a future's rolls, or correct them"),
    _of_data("/events [FILE] [--name NAME]", "See or add dates for event()"),
    _of_data("/remove SYMBOL [--undo]", "Move a symbol's bars aside"),
    _of_data("/trades [import FILE... | export FILE | remove NAME]", "Bring your own trades"),
    Command("/new", "Start a new chat", chats.new),
    Command("/chats [WORDS]", "Search, resume or delete saved chats", chats.search),
    Command("/retry", "Ask the unanswered question again", chats.retry, waits=True),
    Command(
        "/carry", "Go on in a new chat, with these cards", chats.carry, waits=True, needs="carry"
    ),
    Command(
        "/symbol [NAME]", "Start a chat on another instrument", choices.symbol, choices.symbols
    ),
    Command("/model [NAME]", "Choose the model", choices.model, choices.models, needs="models"),
    Command("/theme [NAME]", "Choose the colours", choices.theme, choices.themes),
    Command(
        "/copy [WHAT]",
        "Copy the last answer, command or card, or the chat",
        chats.copy,
        lambda _: [PickerOption(*each) for each in chats.COPYABLE.items()],
        waits=True,
    ),
    Command("/export [FILE]", "Save this chat as Markdown", chats.export, waits=True),
    Command("/open CARD.json", "Show a saved card", chats.open_card, waits=True, takes_files=True),
    Command("/playbook [NAME]", "Watch saved strategies", tools.playbook, needs="playbook"),
    Command(
        "/save [NAME]",
        "Keep the latest backtest in the playbook",
        tools.save,
        lambda _: [PickerOption("--replace", "Write over a saved strategy of that name.")],
        waits=True,
        needs="playbook",
    ),
    Command("/key", "Paste or remove your Claude API key", choices.key, needs="key"),
    Command("/commands", "Find a command", _palette),
    Command("/help [WORDS]", "Keys, commands and functions", _help),
    Command("/quit", "Leave Barb", _quit),
]


def commands_of(session: Session) -> dict[str, Command]:
    """By name, with its slash."""
    return {each.name: each for each in [*map(_of_tool, session.catalog.tools), *_COMMANDS]}


def waits_its_turn(session: Session, line: str) -> bool:
    match = _COMMAND.fullmatch(line)
    command = commands_of(session).get(f"/{match[1]}") if match else None
    return command is None or (command.waits and "--help" not in line.split())


async def run_line(session: Session, line: str) -> None:
    """A question for the model, or a command. Bad input raises BackendError."""
    match, commands = _COMMAND.fullmatch(line), commands_of(session)
    if match is None:
        session.chat.echo(line)
        await session.chat.ask(line)
        return
    name, arguments = f"/{match[1]}", match[2] or ""
    if name not in commands or (arguments and waits_its_turn(session, line)):
        session.chat.echo(line)
    if name not in commands:
        otherwise = session.catalog.why_not("tools") or "Type / for the list."
        raise BackendError(f"There is no {name}.{did_you_mean(name, commands) or ' ' + otherwise}")
    if reason := commands[name].why_off(session):
        raise BackendError(reason)
    words = _split(arguments)
    try:
        await (_help(session, [name]) if "--help" in words else commands[name].run(session, words))
    except click.ClickException as error:
        raise BackendError(error.format_message()) from None


def _split(arguments: str) -> list[str]:
    """As a shell would, so that a command pasted from one, line breaks and all, runs the same."""
    line = _PATH_OR_QUOTE.sub(
        lambda found: shlex.quote(found[found.lastindex]) if found.lastindex else found[0],
        arguments.replace("\\\n", " "),
    )
    try:
        return shlex.split(line)
    except ValueError as error:
        raise BackendError(f"Can't read the arguments: {str(error).lower()}.") from None
