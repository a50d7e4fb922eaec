"""The dialog that names a strategy, to save it or to rename it."""

from collections.abc import Awaitable, Callable

from textual import work
from textual.app import ComposeResult
from textual.widgets import Static

from barb.contract.backend import BackendError
from barb.contract.cards import CardRequest
from barb.contract.text import printable
from barb_tui.host import host_of
from barb_tui.screens.dialog import Dialog
from barb_tui.widgets.controls import TextField
from barb_tui.widgets.hints import Hint

MAX_NAME = 60
WHERE = "Ctrl+L opens the playbook."


class NameScreen(Dialog[None]):
    """`act` does the work and says what it did. If it fails, the dialog stays to say why."""

    def __init__(
        self, title: str, about: str, name: str, act: Callable[[str], Awaitable[str]]
    ) -> None:
        super().__init__(title, Hint("enter", "save", "submit"))
        self._about, self._act, self._busy = about, act, False
        self._input = TextField(name, "A name", max_length=MAX_NAME, classes="alone")

    def body(self) -> ComposeResult:
        yield from (Static(self._about, classes="about"), self._input)

    def on_input_changed(self) -> None:
        self.remark.say("")

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        if self._input.value.strip() and not self._busy:
            self._busy = True
            self._submit(self._input.value.strip())

    @work
    async def _submit(self, name: str) -> None:
        try:
            self.app.notify(printable(await self._act(name)), markup=False)
            self.dismiss()
        except BackendError as error:
            self.remark.say(str(error))
            self._busy = False


class SaveScreen(NameScreen):
    def __init__(self, request: CardRequest) -> None:
        name = str(request.input.get("title") or "")[:MAX_NAME]
        about = "From now on Barb scores it on each new day of bars, which it has never seen."
        super().__init__("Keep in the playbook", about, name, self._save)
        self._request = request
        self._may_replace: str | None = None

    async def _save(self, name: str) -> str:
        host, asked = host_of(self), self._may_replace == name
        taken = [each.name.casefold() for each in await host.backend.saved_strategies()]
        if name.casefold() in taken and not asked:
            self._may_replace = name
            raise BackendError(
                "That name is in use. Press Enter again to replace it: "
                "with other rules, its record starts again."
            )
        return f"{await host.save_strategy(name, self._request, replace=asked)} {WHERE}"
