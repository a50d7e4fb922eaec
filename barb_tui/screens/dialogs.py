"""Small framed screens: their base, and those that take a strategy's name or an API key."""

from collections.abc import Awaitable, Callable

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalGroup
from textual.content import Content
from textual.widgets import Static

from barb.contract.backend import BackendError, KeyKeeper, KeyState
from barb.contract.cards import CardRequest
from barb.contract.text import printable
from barb_tui.screens.base import BarbModal
from barb_tui.widgets.controls import Hint, HintBar, Remark, TextField

MAX_NAME = 60


class Dialog(BarbModal[None]):
    """Its own widgets, then a line for problems, then its keys."""

    AUTO_FOCUS = "ChoiceList, Input"
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        & > Vertical {
            width: 72;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 1 1 0 1;
            background: $background;
            border: round $primary;
            border-title-style: bold;
        }
        & ChoiceList { max-height: 60vh; }
        & Input.alone, & Input.alone:focus { margin-top: 1; padding: 0 1; background: $surface; }
        & Input > .input--placeholder, & .about { color: $text-muted; }
        & .remark { min-height: 1; }
        & HintBar { padding: 0; }
    }
    """
    BINDINGS = [Binding("enter", "submit", priority=True), Binding("escape", "dismiss", "Cancel")]

    def __init__(self, title: str, *hints: Hint, verb: str = "save") -> None:
        super().__init__()
        self._title, self._busy, self.remark = title, False, Remark()
        self._hints = [Hint("enter", verb, "submit"), *hints, Hint("esc", "cancel", "dismiss")]

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = Content(self._title)
            yield from self.body()
            yield VerticalGroup(self.remark, classes="remark")
            yield HintBar(*self._hints)

    @work(description="a dialog's work")  # or Textual describes it by its arguments, such as a key
    async def attempt(self, act: Callable[..., Awaitable[str | None]], *arguments: object) -> None:
        """Closes with a notice of what `act` returns. If that fails, it stays to say why."""
        if self._busy:
            return
        self._busy = True
        try:
            if report := await act(*arguments):
                self.notify(printable(report), markup=False)
            self.dismiss()
        except BackendError as error:
            self.remark.say(str(error))
        finally:
            self._busy = False


class NameScreen(Dialog):
    def __init__(
        self, title: str, about: str, name: str, act: Callable[[str], Awaitable[str]]
    ) -> None:
        super().__init__(title)
        self._about, self._act = about, act
        self._input = TextField(name, "A name", max_length=MAX_NAME, classes="alone")

    def body(self) -> ComposeResult:
        yield from (Static(self._about, classes="about"), self._input)

    def on_input_changed(self) -> None:
        self.remark.say("")

    def action_submit(self) -> None:
        if name := self._input.value.strip():
            self.attempt(self._act, name)


class SaveScreen(NameScreen):
    def __init__(self, request: CardRequest) -> None:
        name = str(request.input.get("title") or "")[:MAX_NAME]
        about = "From now on Barb scores it on each new day of bars, which it has never seen."
        super().__init__("Keep in the playbook", about, name, self._save)
        self._request = request
        self._may_replace: str | None = None

    async def _save(self, name: str) -> str:
        taken = [each.name.casefold() for each in await self.session.backend.saved_strategies()]
        if name.casefold() in taken and name != self._may_replace:
            self._may_replace = name
            raise BackendError(
                "That name is in use. Press Enter again to replace it: "
                "with other rules, its record starts again."
            )
        replace = name == self._may_replace
        return await self.session.save_strategy(name, self._request, replace=replace)


class SecretInput(TextField):
    takes_secrets = True

    def on_paste(self, event: events.Paste) -> None:
        """Textual keeps only the first line, and a key copied from a narrow window has two."""
        event.stop()
        event.prevent_default()
        self.value = "".join(line.strip() for line in event.text.splitlines())
        self.cursor_position = len(self.value)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("copy", "cut")


class KeyScreen(Dialog):
    BINDINGS = [Binding("ctrl+d", "remove", "Remove the saved key", priority=True)]

    def __init__(self, keeper: KeyKeeper, state: KeyState) -> None:
        removal = [Hint("^d", "remove the saved key", "remove")] if state.saved else []
        super().__init__("Claude API key", *removal)
        self._keeper, self._state = keeper, state
        self._input = SecretInput(placeholder="sk-ant-...", password=True, classes="alone")

    def body(self) -> ComposeResult:
        if self._state.saved:
            yield Static("A key is saved. Paste another to replace it.")
        elif self._state.address.endswith("//api.anthropic.com"):
            yield Static("Get a key at platform.claude.com, and paste it here.")
        else:
            yield Static("Paste the key of the server that you have set Barb to use.")
        yield Static(
            "It is kept on this machine, in a file that only you can read.", classes="about"
        )
        yield Static(
            Content(f"It is sent only to {printable(self._state.address)}"), classes="about"
        )
        yield self._input

    def on_mount(self) -> None:
        if variable := self._state.outranked_by:
            self.remark.say(f"{variable} is set, and is used in place of a saved key.")

    def action_submit(self) -> None:
        if key := self._input.value:
            self._input.clear()
            self.attempt(self._set_key, key)

    def action_remove(self) -> None:
        if self._state.saved:
            self.attempt(self._set_key, None)

    async def _set_key(self, key: str | None) -> None:
        await self._keeper.set_key(key)
        self.app.run_worker(self._tell_the_chat(bool(key)))  # it outlives the dialog

    async def _tell_the_chat(self, saved: bool) -> None:
        chat = self.session.chat
        await chat.refresh_status()
        text = "The key is saved." if saved else "The saved key is removed."
        if variable := self._state.outranked_by:
            text += f" {variable} is set, and Barb uses that."
        can_retry = chat.unanswered and chat.catalog.status.has_credentials
        chat.transcript.withdraw_offers()
        chat.say(text, offer="retry" if can_retry else None)
