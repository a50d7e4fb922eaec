"""The saved conversations: search, resume, export, delete."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime

from textual import work
from textual.binding import Binding

from barb.contract.backend import Backend, BackendError, Conversation
from barb_tui.jobs import AT_ONCE
from barb_tui.screens.base import is_alive
from barb_tui.screens.picker import Choice, Picker


class ChatsPicker(Picker):
    BINDINGS = [
        Binding("ctrl+d", "delete", show=False, priority=True),
        Binding("ctrl+s", "export", show=False, priority=True),
    ]
    KEYS = "enter resume · ^s export · ^d delete · esc close"

    def __init__(
        self,
        backend: Backend,
        current_id: str | None,
        delete: Callable[[Conversation], Awaitable[None]],
        export: Callable[[Conversation], Awaitable[str]],
    ) -> None:
        super().__init__("Chats")
        self.found: dict[str, Conversation] = {}
        self._backend = backend
        self._current_id = current_id
        self._delete = delete
        self._export = export
        self._to_delete: str | None = None

    async def find(self, words: str) -> Sequence[Choice]:
        self._to_delete = None
        conversations = await self._backend.conversations(search=words.strip() or None)
        self.found |= {each.id: each for each in conversations}
        return [
            Choice(
                each.id,
                each.title or "Untitled",
                aside=f"{each.instrument}  {_local_time(each.updated_at)}",
                current=each.id == self._current_id,
            )
            for each in conversations
        ]

    def on_option_list_option_highlighted(self) -> None:
        if self._to_delete:
            self._to_delete = None
            self.tell("")

    def action_delete(self) -> None:
        if (choice := self.highlighted) is None:
            return
        if self._to_delete != choice.value:
            self._to_delete = choice.value
            self.tell("Delete this chat and its cards for good? Press ^d again.")
            return
        self._to_delete = None
        # The app's worker, since closing the list must not leave a chat half deleted.
        self.app.run_worker(self._remove(self.found[choice.value]), group=AT_ONCE)

    async def _remove(self, conversation: Conversation) -> None:
        try:
            await self._delete(conversation)
        except BackendError as error:
            self.tell(str(error))
        else:
            if is_alive(self):
                self.reload()

    @work(group="export")
    async def action_export(self) -> None:
        if choice := self.highlighted:
            try:
                self.tell(await self._export(self.found[choice.value]))
            except BackendError as error:
                self.tell(str(error))


def _local_time(stamp: str) -> str:
    try:
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return ""
