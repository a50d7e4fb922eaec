"""Lists to choose from, narrowed by typing: any options, or the saved chats."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.cells import cell_len
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from barb.contract.backend import Backend, BackendError, Conversation
from barb_tui.blocks.formats import clip, one_line
from barb_tui.jobs import AT_ONCE
from barb_tui.screens.base import BarbModal, is_alive
from barb_tui.widgets.controls import ChoiceList, Remark, TextField

MAX_LISTED = 500
_ROWS_AROUND_THE_LIST = 9


@dataclass(frozen=True)
class PickerOption:
    value: str
    detail: str = ""
    aside: str = ""  # at the right edge
    current: bool = False
    name: str = ""  # shown in place of the value

    @property
    def label(self) -> str:
        return self.name or self.value


class Picker(BarbModal[str]):
    """Dismissed with the chosen value, or with None."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape", "dismiss", show=False),
        Binding("up", "list('cursor_up')", show=False),
        Binding("down", "list('cursor_down')", show=False),
        Binding("pageup", "list('page_up')", show=False),
        Binding("pagedown", "list('page_down')", show=False),
    ]
    KEYS = "enter choose · esc close"

    def __init__(self, title: str, choices: Sequence[PickerOption] = ()) -> None:
        super().__init__()
        self._title = title
        self._all = choices
        self._listed: Sequence[PickerOption] = ()
        self._searching = self._choose_when_found = False
        self.search = TextField(placeholder="Type to search", select_on_focus=False)
        self.remark, self._list = Remark(), ChoiceList()
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = self._title
            dialog.border_subtitle = self.KEYS
            yield from (self.search, self._list, self.remark)

    @property
    def highlighted(self) -> PickerOption | None:
        index = self._list.highlighted
        return None if index is None else self._listed[index]

    async def find(self, words: str) -> Sequence[PickerOption]:
        wanted = words.casefold().split()
        found = [
            choice
            for choice in self._all
            if all(word in f"{choice.label} {choice.detail}".casefold() for word in wanted)
        ]
        return sorted(
            found, key=lambda choice: not all(w in choice.label.casefold() for w in wanted)
        )

    def on_mount(self) -> None:
        self.reload()

    def on_input_changed(self) -> None:
        self.reload()

    def on_resize(self) -> None:
        self._list.styles.max_height = max(self.size.height - _ROWS_AROUND_THE_LIST, 3)
        self.call_after_refresh(self._fill)

    def on_input_submitted(self) -> None:
        if self._searching:  # Enter came in one burst with the letters
            self._choose_when_found = True
        elif choice := self.highlighted:
            self.dismiss(choice.value)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)

    def on_click(self, event: Click) -> None:
        if event.widget is self:
            self.dismiss()

    async def action_list(self, action: str) -> None:
        await self._list.run_action(action)

    def reload(self) -> None:
        self._searching, self._choose_when_found = True, False
        self._search()

    @work(exclusive=True)
    async def _search(self) -> None:
        self.remark.say("")
        try:
            found = await self.find(self.search.value)
        except BackendError as error:
            found = []
            self.remark.say(str(error))
        else:
            if not found:
                self.remark.say("Nothing matches." if self.search.value else "Nothing here yet.")
            elif len(found) > MAX_LISTED:
                self.remark.say(
                    f"The first {MAX_LISTED} of {len(found):,}. Search to find the rest."
                )
        self._listed = list({choice.value: choice for choice in found[:MAX_LISTED]}.values())
        self._list.highlighted = None
        self._fill()
        self._searching = False
        if self._choose_when_found:
            self.on_input_submitted()

    def _fill(self) -> None:
        place = self._list.highlighted
        if place is None:
            marked = (i for i, choice in enumerate(self._listed) if choice.current)
            place = 0 if self.search.value else next(marked, 0)
        column = max((cell_len(choice.label) for choice in self._listed), default=0)
        width = self._list.content_size.width - 2  # clear of the scrollbar
        self._list.set_options(
            Option(_row(each, column, width), each.value) for each in self._listed
        )
        self._list.highlighted = place if self._listed else None


def _row(choice: PickerOption, column: int, width: int) -> Content:
    label, detail, aside = map(one_line, (choice.label, choice.detail, choice.aside))
    left = Content.assemble("• " if choice.current else "  ", label)
    if detail:
        left += Content.assemble(" " * (column - cell_len(label) + 2), (detail, "$text-muted"))
    right = Content.styled(f"  {aside}" if aside else "", "$text-muted")
    room = max(width - right.cell_length, 12)
    if left.cell_length > room:
        left = left[: len(clip(left.plain, room)) - 1] + "…"
    return left.truncate(room, pad=True) + right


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

    async def find(self, words: str) -> Sequence[PickerOption]:
        self._to_delete = None
        conversations = await self._backend.conversations(search=words.strip() or None)
        self.found |= {each.id: each for each in conversations}
        return [
            PickerOption(
                each.id,
                name=each.title or "Untitled",
                aside=f"{each.instrument}  {_local_time(each.updated_at)}",
                current=each.id == self._current_id,
            )
            for each in conversations
        ]

    def on_option_list_option_highlighted(self) -> None:
        if self._to_delete:
            self._to_delete = None
            self.remark.say("")

    def action_delete(self) -> None:
        if (choice := self.highlighted) is None:
            return
        if self._to_delete != choice.value:
            self._to_delete = choice.value
            self.remark.say("Delete this chat and its cards for good? Press ^d again.")
            return
        self._to_delete = None
        # The app's worker, since closing the list must not leave a chat half deleted.
        self.app.run_worker(self._remove(self.found[choice.value]), group=AT_ONCE)

    async def _remove(self, conversation: Conversation) -> None:
        try:
            await self._delete(conversation)
        except BackendError as error:
            self.remark.say(str(error))
        else:
            if is_alive(self):
                self.reload()

    @work(group="export")
    async def action_export(self) -> None:
        if choice := self.highlighted:
            await self.remark.report(self._export(self.found[choice.value]))


def _local_time(stamp: str) -> str:
    try:
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return ""
