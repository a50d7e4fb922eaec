"""A list to choose from, narrowed by typing."""

from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from rich.cells import cell_len
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.widget import Widget

from barb.contract.backend import BackendError
from barb.contract.formats import clip, one_line
from barb_tui.screens.base import BarbModal
from barb_tui.widgets.controls import ChoiceList, Remark, TextField

MAX_LISTED = 500
_ROWS_AROUND_THE_LIST = 9


class SearchScreen(BarbModal[str]):
    """A search field over its results. It keeps the focus, and passes the keys that move on."""

    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape", "dismiss"),
        Binding("up", "results('cursor_up')"),
        Binding("down", "results('cursor_down')"),
        Binding("pageup", "results('page_up')"),
        Binding("pagedown", "results('page_down')"),
    ]
    KEYS = "enter choose · esc close"
    PLACEHOLDER = "Type to search"

    def __init__(self, title: str, results: Widget, words: str) -> None:
        super().__init__()
        self._title, self._results, self.remark = title, results, Remark()
        self.field = TextField(words, self.PLACEHOLDER, select_on_focus=False)
        results.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = self._title, self.KEYS
            yield from (self.field, self._results, self.remark)

    def on_click(self, event: Click) -> None:
        if event.widget is self:
            self.dismiss()

    async def action_results(self, action: str) -> None:
        await self._results.run_action(action)


class PickerOption(NamedTuple):
    value: str
    detail: str = ""
    aside: str = ""  # at the right edge
    current: bool = False
    name: str = ""  # shown in place of the value

    @property
    def label(self) -> str:
        return self.name or self.value


class Picker(SearchScreen):
    """Dismissed with the chosen value, or with None."""

    def __init__(self, title: str, options: Sequence[PickerOption] = (), words: str = "") -> None:
        self._list = ChoiceList()
        super().__init__(title, self._list, words)
        self._options = options
        self._listed: list[PickerOption] = []

    @property
    def chosen(self) -> str | None:
        place = self._list.highlighted
        return None if place is None else self._listed[place].value

    async def find(self, words: str) -> list[PickerOption]:
        """Those whose labels have the words come first."""

        def has_words(text: str) -> bool:
            return all(word in text.casefold() for word in words.casefold().split())

        found = [each for each in self._options if has_words(f"{each.label} {each.detail}")]
        return sorted(found, key=lambda each: not has_words(each.label))

    def on_mount(self) -> None:
        self._searching = self.search()

    def on_input_changed(self) -> None:
        self._searching = self.search()

    def on_input_submitted(self) -> None:
        if self._searching.is_finished:
            self._list.action_select()
        else:  # Enter came in one burst with the letters
            self.search(then_choose=True)

    def on_option_list_option_selected(self) -> None:
        self.dismiss(self.chosen)

    def on_resize(self) -> None:
        self._list.styles.max_height = max(self.size.height - _ROWS_AROUND_THE_LIST, 3)
        self.call_after_refresh(lambda: self._fill(self._list.highlighted or 0))

    @work(exclusive=True)
    async def search(self, *, then_choose: bool = False) -> None:
        words = self.field.value
        try:
            found = await self.find(words)
            problem = "" if found else "Nothing matches." if words else "Nothing here yet."
        except BackendError as error:
            found, problem = [], str(error)
        if len(found) > MAX_LISTED:
            problem = f"The first {MAX_LISTED} of {len(found):,}. Search to find the rest."
        self.remark.say(problem)
        self._listed = found[:MAX_LISTED]
        marked = (place for place, each in enumerate(self._listed) if each.current)
        self._fill(0 if words else next(marked, 0))
        if then_choose:
            self._list.action_select()

    def _fill(self, highlighted: int) -> None:
        column = max((cell_len(each.label) for each in self._listed), default=0)
        width = self._list.content_size.width - 2  # clear of the scrollbar
        self._list.set_options(_row(each, column, width) for each in self._listed)
        self._list.highlighted = highlighted if self._listed else None


def _row(option: PickerOption, column: int, width: int) -> Content:
    label, detail, aside = map(one_line, (option.label, option.detail, option.aside))
    left = Content.assemble("• " if option.current else "  ", label)
    if detail:
        left += Content.assemble(" " * (column - cell_len(label) + 2), (detail, "$text-muted"))
    right = Content.styled(f"  {aside}" if aside else "", "$text-muted")
    room = max(width - right.cell_length, 12)
    if left.cell_length > room:
        left = left[: len(clip(left.plain, room)) - 1] + "…"
    return left.truncate(room, pad=True) + right


def pick(app: App[None], command: str, title: str, options: Sequence[PickerOption]) -> None:
    """Asks for the word that a command lacks, and runs it again with that."""

    async def chosen(value: str | None) -> None:
        if value:
            line = f"{command} {quote(value)}"
            await app.run_action(f"command({line!r})")

    app.push_screen(Picker(title, options), chosen)
