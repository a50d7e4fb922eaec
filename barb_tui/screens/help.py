"""F1: the keys, the commands and the function reference, searchable as one page."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from barb.contract.backend import BackendError, FunctionInfo
from barb.contract.text import printable
from barb_tui.screens.base import BarbModal
from barb_tui.widgets.controls import TextField

_MAX_TERM_WIDTH = 26


class Topic(NamedTuple):
    section: str
    term: str
    meaning: str


_KEYS = {
    "In the prompt": {
        "enter": "Send",
        "ctrl+j, shift+enter": "Start a new line",
        "up, down": "Go through what you sent before",
        "/": "Start a command; tab completes it",
        "esc": "Stop the answer or the tool",
        "ctrl+r": "Try the last question again",
    },
    "In the chat": {
        "tab, shift+tab": "Go to the cards and between them; so do alt+up and alt+down",
        "page up, page down": "Scroll",
        "ctrl+home, ctrl+end": "Go to the start or the end",
        "ctrl+t": "Show or fold the model's thinking",
        "ctrl+c": "Copy the text selected with the mouse",
        "ctrl+n, ctrl+o": "Start a new chat, or open a saved one",
        "ctrl+l": "Open the playbook of saved strategies",
        "ctrl+p": "Find a command",
        "f2, f3, f4": "Choose the instrument, the model, the theme",
        "ctrl+q": "Quit",
    },
}


class HelpScreen(BarbModal[None]):
    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("escape", "dismiss", show=False),
        Binding("up", "scroll(-1)", show=False),
        Binding("down", "scroll(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
    ]

    def __init__(
        self,
        first: Sequence[Topic],
        more: Sequence[Topic],
        reference: Callable[[], Awaitable[list[FunctionInfo]]],
        search: str = "",
    ) -> None:
        super().__init__()
        keys = [Topic(section, *row) for section, rows in _KEYS.items() for row in rows.items()]
        self._topics = [*first, *keys, *more]
        self._reference = reference
        about = "Search keys, commands and functions"
        self._search = TextField(search, about, select_on_focus=False)
        self._page = Static()
        self._scroller = VerticalScroll(self._page, can_focus=False)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Help"
            dialog.border_subtitle = "↑↓ scroll · esc close"
            yield from (self._search, self._scroller)

    def on_mount(self) -> None:
        self._add_functions()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_input_changed(self) -> None:
        self._draw()
        self._scroller.scroll_home(animate=False)

    def action_scroll(self, lines: int) -> None:
        self._scroller.scroll_relative(y=lines, animate=False)

    def action_page(self, direction: int) -> None:
        self.action_scroll(direction * (self._scroller.size.height - 1))

    @work
    async def _add_functions(self) -> None:
        try:
            for each in await self._reference():
                meaning = f"{each.description} Known: {each.known}."
                self._topics.append(Topic(f"Functions: {each.group}", each.signature, meaning))
        except BackendError as error:
            self._topics.append(Topic("Functions", "not listed", str(error)))
        self._draw()

    def _draw(self) -> None:
        width = self._page.content_size.width
        if not width:
            return
        found = _matching(self._topics, self._search.value.casefold().split())
        column, sections = min(_MAX_TERM_WIDTH, width // 3), []
        for name, topics in groupby(found, lambda topic: topic.section):
            rows = [_row(each, column, width) for each in topics]
            sections.append(Content("\n").join([Content.styled(printable(name), "bold"), *rows]))
        self._page.update(Content("\n\n").join(sections or [Content("Nothing matches.")]))


def _matching(topics: Sequence[Topic], words: Sequence[str]) -> Sequence[Topic]:
    """Those named by the words come first, and a flag that tools share shows once."""
    found: dict[tuple[str, str], Topic] = {}
    for topic in topics:
        if all(word in " ".join(topic).casefold() for word in words):
            found.setdefault((topic.term, topic.meaning), topic)
    ranked = sorted(found.values(), key=lambda t: not any(w in t.term.casefold() for w in words))
    return ranked if words else topics


def _row(topic: Topic, column: int, width: int) -> Content:
    """The meaning beside its term, or under one too long for the column."""
    term = Content.styled(printable(topic.term), "$primary")
    indent = "\n" + " " * column
    gap = " " * (column - term.cell_length) if term.cell_length + 2 <= column else indent
    lines = Content(printable(topic.meaning)).wrap(max(width - column, 1))
    return term + gap + Content(indent).join(line.rstrip() for line in lines)
