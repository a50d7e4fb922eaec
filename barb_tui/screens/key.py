"""The dialog that takes an API key without showing it."""

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input, Static

from barb.contract.backend import BackendError, KeyKeeper, KeyState
from barb.contract.text import printable
from barb_tui.screens.base import BarbModal
from barb_tui.widgets.hints import Hint, HintBar


class SecretInput(Input):
    takes_secrets = True

    def on_paste(self, event: events.Paste) -> None:
        """Textual keeps only the first line, and a key copied from a narrow window has two."""
        event.stop()
        event.prevent_default()
        self.value = "".join(line.strip() for line in event.text.splitlines())
        self.cursor_position = len(self.value)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("copy", "cut")


class KeyScreen(BarbModal[bool]):
    """Its result is true if the key has changed."""

    AUTO_FOCUS = "Input"
    DEFAULT_CSS = """
    KeyScreen {
        align: center middle;
        background: $background 80%;
        & > Vertical {
            width: 68;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 1 2 0 2;
            background: $background;
            border: round $primary;
            border-title-style: bold;
        }
        & Input, & Input:focus { margin-top: 1; padding: 0 1; background: $surface; }
        & Input > .input--placeholder, & .about { color: $text-muted; }
        & .status { min-height: 1; color: $warning; }
        & HintBar { padding: 0; }
    }
    """
    BINDINGS = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("ctrl+d", "remove", "Remove the saved key", priority=True),
    ]

    def __init__(self, keeper: KeyKeeper, state: KeyState) -> None:
        super().__init__()
        self._keeper, self._state = keeper, state
        variable = state.outranked_by
        remark = f"{variable} is set, and is used in place of a saved key." if variable else ""
        self._status = Static(remark, markup=False, classes="status")

    def compose(self) -> ComposeResult:
        saved = self._state.saved
        removal = [Hint("^d", "remove the saved key", "remove")] if saved else []
        with Vertical() as frame:
            frame.border_title = "Claude API key"
            if saved:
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
            field = SecretInput(placeholder="sk-ant-...", password=True, compact=True)
            field.cursor_blink = False
            yield field
            yield self._status
            yield HintBar(Hint("enter", "save", "save"), *removal, Hint("esc", "cancel", "dismiss"))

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
            self._status.update(str(error))
            self.query_one(Input).clear()
        else:
            self.dismiss(True)
