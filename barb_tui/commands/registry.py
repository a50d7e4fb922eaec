"""Every command, the help page and palette that list them, and the running of a typed line."""

import re
import shlex

import click
from textual.screen import Screen

from barb.contract.backend import BackendError, FunctionInfo
from barb.errors import did_you_mean
from barb_tui.commands.chats import CHAT_COMMANDS
from barb_tui.commands.choices import CHOICE_COMMANDS, KEY_COMMAND
from barb_tui.commands.command import Command, Words
from barb_tui.commands.playbook import PLAYBOOK_COMMANDS
from barb_tui.commands.sharing import SHARING_COMMANDS
from barb_tui.commands.tools import BAR_COMMANDS, tool_command
from barb_tui.screens.help import HelpScreen, Topic
from barb_tui.screens.picker import Picker, PickerOption
from barb_tui.session import Session

# Lower case only, because traders write futures as /ES and /NQ.
_COMMAND = re.compile(r"/([a-z][\w-]*|)(?:\s+(.*))?", re.DOTALL)
# A shell would take a Windows path's backslashes for escapes. Other quoted text is passed over.
_WINDOWS = r"""(?:[A-Za-z]:\\|\\\\\w|[^\s\\"']*\\[\w*])"""
_PATH_OR_QUOTE = re.compile(rf"""(?<!\S)(?:"({_WINDOWS}[^"]*)"|({_WINDOWS}\S*))|"[^"]*"|'[^']*'""")


async def _help(session: Session, words: Words) -> None:
    if isinstance(session.app.screen, HelpScreen):
        session.app.screen.dismiss()
        return

    async def reference() -> list[FunctionInfo]:
        if session.why_not("tools"):
            raise BackendError("This server doesn't send its function reference.")
        return await session.backend.reference()

    commands = commands_of(session).values()
    summaries = [
        Topic("Commands", f"/{each.name} {each.usage}".strip(), _summary(session, each))
        for each in commands
    ]
    flags = [
        Topic(f"/{each.name}", choice.value, choice.detail)
        for each in commands
        if not each.why_off(session)
        for choice in each.choices(session)
        if choice.value.startswith("-")
    ]
    here = _keys_here(session)
    session.app.push_screen(HelpScreen(here, summaries + flags, reference, " ".join(words)))


async def _palette(session: Session, words: Words) -> None:
    by_name = {name: each for name, each in commands_of(session).items() if name != "commands"}

    async def chosen(name: str | None) -> None:
        if name and by_name[name].runs_bare:
            await session.run(f"/{name}")
        elif name:
            session.chat.screen.prompt.start_line(f"/{name} ")

    choices = [
        PickerOption(name, _summary(session, command), command.key, name=f"/{name}")
        for name, command in by_name.items()
    ]
    session.app.push_screen(Picker("Commands", choices), chosen)


def _summary(session: Session, command: Command) -> str:
    reason = command.why_off(session)
    return f"Off. {reason}" if reason else command.summary


def _keys_here(session: Session) -> list[Topic]:
    """The keys of the focused card, or of the screen that is open over the chat."""
    screen: Screen[object] = session.app.screen
    keys: dict[str, list[str]] = {}
    if screen is not session.chat.screen or session.chat.transcript.has_focus_within:
        for node, binding, enabled, _ in screen.active_bindings.values():
            ours = type(node).__module__.startswith("barb_tui")
            if ours and enabled and binding.description and node is not session.app:
                keys.setdefault(binding.description, []).append(
                    session.app.get_key_display(binding)
                )
    return [
        Topic("Here", ", ".join(dict.fromkeys(names)), meaning[:1].upper() + meaning[1:])
        for meaning, names in keys.items()
    ]


def commands_of(session: Session) -> dict[str, Command]:
    tools = [tool_command(tool) for tool in session.chat.catalog.tools]
    groups = (tools, BAR_COMMANDS, CHAT_COMMANDS, CHOICE_COMMANDS, SHARING_COMMANDS, _APP_COMMANDS)
    return {command.name: command for group in groups for command in group}


def waits_its_turn(session: Session, line: str) -> bool:
    match = _COMMAND.fullmatch(line)
    command = commands_of(session).get(match[1]) if match else None
    return command is None or (command.waits and "--help" not in line.split())


async def run_line(session: Session, line: str) -> None:
    """A question for the model, or a command. Bad input raises BackendError."""
    chat = session.chat
    match = _COMMAND.fullmatch(line)
    if match is None:
        chat.echo(line)
        await chat.ask(line)
        return
    name, arguments = match[1], match[2] or ""
    command = commands_of(session).get(name)
    if command is None or (arguments and waits_its_turn(session, line)):
        chat.echo(line)
    if command is None:
        raise BackendError(_no_such_command(session, name))
    if reason := command.why_off(session):
        raise BackendError(reason)
    words = _split(arguments)
    if "--help" in words:
        await _help(session, [f"/{name}"])
        return
    try:
        await command.run(session, words)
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


def _no_such_command(session: Session, name: str) -> str:
    hint = did_you_mean(f"/{name}", (f"/{known}" for known in commands_of(session)))
    tools_off = session.why_not("tools")
    return f"There is no /{name}.{hint or ' ' + (tools_off or 'Type / for the list.')}"


async def _quit(session: Session, words: Words) -> None:
    await session.app.action_quit()


_APP_COMMANDS = [
    *PLAYBOOK_COMMANDS,
    KEY_COMMAND,
    Command("commands", "", "Find a command", _palette, key="^p"),
    Command("help", "[WORDS]", "Keys, commands and functions", _help, key="f1"),
    Command("quit", "", "Leave Barb", _quit, key="^q"),
]
