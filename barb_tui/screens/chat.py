"""The main screen: header, transcript, prompt, and the keys that move between them."""

import asyncio
from collections.abc import Sequence

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import OptionList

from barb_tui.items import CardItem
from barb_tui.screens.base import BarbScreen
from barb_tui.widgets.controls import Hint, HintBar
from barb_tui.widgets.prompt import CompletionMenu, PromptBox
from barb_tui.widgets.status import Activity, Header
from barb_tui.widgets.transcript import Transcript

_HINTED = {"/new": "^n", "/chats": "^o", "/commands": "^p", "/help": "f1", "/quit": "^q"}
_UNHINTED = {"/playbook": "^l", "/retry": "^r", "/symbol": "f2", "/model": "f3", "/theme": "f4"}
COMMAND_KEYS = _HINTED | _UNHINTED
_ALWAYS = [Hint(key, name[1:], f"app.command({name!r})") for name, key in _HINTED.items()]


class ChatScreen(BarbScreen[None]):
    AUTO_FOCUS = "PromptBox"
    BINDINGS = [
        Binding("escape", "escape"),
        Binding("ctrl+c", "interrupt"),
        Binding("shift+tab,alt+up,ctrl+up,up", "card(-1)"),
        Binding("tab,alt+down,ctrl+down,down", "card(1)"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("ctrl+home", "start"),
        Binding("ctrl+end", "to_prompt"),
        Binding("slash", "slash", priority=True),
        Binding("ctrl+t", "thoughts"),
    ]
    BINDINGS += [
        Binding(key.replace("^", "ctrl+"), f"app.command({name!r})")
        for name, key in COMMAND_KEYS.items()
    ]

    def __init__(self, history: Sequence[str], ascii_only: bool) -> None:
        super().__init__()
        self.header = Header()
        self.transcript = Transcript()
        self._activity = Activity(ascii_only)
        self._menu = CompletionMenu()
        self.prompt = PromptBox(self._menu, history)
        self._hints = HintBar(*_ALWAYS)
        self._busy = False
        self.composed = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield from (self.header, self.transcript, self._activity, self._menu)
        yield from (self.prompt, self._hints)

    @property
    def home(self) -> PromptBox:
        return self.prompt

    @property
    def unsaved(self) -> str | None:
        return "What you typed has not been sent." if self.prompt.text.strip() else None

    def show_activity(self, label: str, waiting: Sequence[str]) -> None:
        self._busy = bool(label)
        self._activity.show(label, waiting)
        self.show_hints()

    @on(events.DescendantFocus)
    def show_hints(self) -> None:
        if self.transcript.has_focus_within:
            hints = [Hint("esc", "prompt", "escape"), *self.transcript.hidden_card_hints()]
            hints.append(Hint("↑↓", "cards", "card(-1)"))
        else:
            hints = [Hint("esc", "stop", "escape")] if self._busy else []
            if any(isinstance(item, CardItem) for item in self.transcript.items):
                hints.append(Hint("tab", "cards", "card(-1)"))
        self._hints.show([*hints, *_ALWAYS])

    def on_mount(self) -> None:
        self.composed.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "slash" or self.focused is not self.prompt

    def on_paste(self, event: events.Paste) -> None:
        self.prompt.focus()
        self.prompt.paste_text(event.text)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_list is self._menu:
            self.prompt.action_complete()

    async def action_escape(self) -> None:
        if self._busy and not self.transcript.has_focus_within:
            await self.run_action("app.stop")
        else:
            self.action_to_prompt()

    async def action_interrupt(self) -> None:
        """Ctrl+C copies a selection. Without one it does what it would in a shell."""
        if selected := self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
        elif self._busy:
            await self.run_action("app.stop")
        elif self.prompt.text:
            self.prompt.clear()
        else:
            self.notify("Press ctrl+q to quit.")

    def action_card(self, step: int) -> None:
        if self.focused is self.prompt:
            self.transcript.focus_card(-1)
        elif not self.transcript.focus_card(step) and step > 0:
            self.action_to_prompt()

    def action_to_prompt(self) -> None:
        self.pop_until_active()
        self.set_focus(self.prompt)
        self.transcript.follow()

    def action_slash(self) -> None:
        self.set_focus(self.prompt)
        self.prompt.paste_text("/")

    def action_page(self, direction: int) -> None:
        self.transcript.scroll_page(direction)

    def action_start(self) -> None:
        self.transcript.go_to_start()

    def action_thoughts(self) -> None:
        self.transcript.toggle_thoughts()
