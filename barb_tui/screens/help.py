"""F1: the keys, the commands and the function reference, searchable as one page."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from barb.contract.backend import BackendError, FunctionInfo
from barb.contract.text import printable
from barb_tui.screens.base import BarbModal

_MAX_TERM_WIDTH = 26


@dataclass(frozen=True)
class Topic:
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
        self._search = Input(
            search, "Search keys, commands and functions", compact=True, select_on_focus=False
        )
        self._search.cursor_blink = False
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
            self._topics += [
                Topic(
                    f"Functions: {each.group}",
                    each.signature,
                    f"{each.description} Known: {each.known}.",
                )
                for each in await self._reference()
            ]
        except BackendError as error:
            self._topics.append(Topic("Functions", "not listed", str(error)))
        self._draw()

    def _draw(self) -> None:
        width = self._page.content_size.width
        if not width:
            return
        words = self._search.value.casefold().split()
        found = [
            topic
            for topic in self._topics
            if all(
                word in f"{topic.section} {topic.term} {topic.meaning}".casefold() for word in words
            )
        ]
        column = min(_MAX_TERM_WIDTH, width // 3)
        sections = [
            Content("\n").join(
                [
                    Content.styled(printable(name), "bold"),
                    *(_row(each, column, width) for each in topics),
                ]
            )
            for name, topics in groupby(found, lambda topic: topic.section)
        ]
        self._page.update(Content("\n\n").join(sections or [Content("Nothing matches.")]))


def _row(topic: Topic, column: int, width: int) -> Content:
    """The meaning beside its term, or under one too long for the column."""
    term = Content.styled(printable(topic.term), "$primary")
    indent = "\n" + " " * column
    gap = " " * (column - term.cell_length) if term.cell_length + 2 <= column else indent
    lines = Content(printable(topic.meaning)).wrap(max(width - column, 1))
    return term + gap + Content(indent).join(line.rstrip() for line in lines)
