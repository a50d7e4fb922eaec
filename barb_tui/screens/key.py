"""The dialog that takes an API key without showing it."""

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, Static

from barb.contract.backend import BackendError, KeyKeeper, KeyState
from barb.contract.text import printable
from barb_tui.screens.dialog import Dialog
from barb_tui.widgets.controls import TextField
from barb_tui.widgets.hints import Hint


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


class KeyScreen(Dialog[bool]):
    """Its result is true if the key has changed."""

    BINDINGS = [Binding("ctrl+d", "remove", "Remove the saved key", priority=True)]

    def __init__(self, keeper: KeyKeeper, state: KeyState) -> None:
        removal = [Hint("^d", "remove the saved key", "remove")] if state.saved else []
        super().__init__("Claude API key", Hint("enter", "save", "save"), *removal)
        self._keeper, self._state = keeper, state

    def body(self) -> ComposeResult:
        if self._state.saved:
            yield Static("A key is saved. Paste another to replace it.")
        elif self._state.address.endswith("//api.anthropic.com"):
            yield Static("Get a key at platform.claude.com, and paste it here.")
        else:
            yield Static("Paste the key of the server that you have set Barb to use.")
        yield Static(
            "It is kept on this machine, in a file that only you can read.\n"
            f"It is sent only to {printable(self._state.address)}",
            markup=False,
            classes="about",
        )
        yield SecretInput(placeholder="sk-ant-...", password=True, classes="alone")

    def on_mount(self) -> None:
        if variable := self._state.outranked_by:
            self.remark.say(f"{variable} is set, and is used in place of a saved key.")

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        if key := self.query_one(Input).value:
            self._set_key(key)

    def action_remove(self) -> None:
        if self._state.saved:
            self._set_key(None)

    @work(description="set the key")  # by default Textual describes a worker by its arguments
    async def _set_key(self, key: str | None) -> None:
        try:
            await self._keeper.set_key(key)
        except BackendError as error:
            self.remark.say(str(error))
            self.query_one(Input).clear()
        else:
            self.dismiss(True)
