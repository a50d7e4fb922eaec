"""The help page and the palette, both drawn from the commands' own definitions."""

from collections.abc import Sequence

from textual.screen import Screen

from barb.contract.backend import BackendError, FunctionInfo
from barb_tui.commands.command import Command
from barb_tui.screens.help import HelpScreen, Topic
from barb_tui.screens.picker import Choice, Picker
from barb_tui.session import Session


def show_help(session: Session, commands: Sequence[Command], search: str) -> None:
    if isinstance(session.app.screen, HelpScreen):
        session.app.screen.dismiss()
        return

    async def reference() -> list[FunctionInfo]:
        if session.chat.catalog.why_not("tools"):
            raise BackendError("This server doesn't send its function reference.")
        return await session.backend.reference()

    summaries = [
        Topic("Commands", f"/{each.name} {each.usage}".strip(), _summary(session, each))
        for each in commands
    ]
    flags = [
        Topic(f"/{each.name}", word, meaning)
        for each in commands
        if each.choices and not each.why_off(session)
        for word, meaning in each.choices(session)
        if word.startswith("-")
    ]
    here = _keys_here(session)
    session.app.push_screen(HelpScreen(here, summaries + flags, reference, search))


def show_palette(session: Session, commands: Sequence[Command]) -> None:
    by_name = {command.name: command for command in commands if command.name != "commands"}

    async def chosen(name: str | None) -> None:
        if name and by_name[name].runs_bare:
            await session.run(f"/{name}")
        elif name:
            session.chat.screen.prompt.start_line(f"/{name} ")

    choices = [
        Choice(name, f"/{name}", _summary(session, command), command.key)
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
