"""F1: the keys, the commands and the function reference, searchable as one page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen

from barb.contract.text import printable
from barb_tui.blocks.drawing import ACCENT, Drawing, wrapped
from barb_tui.screens.picker import SearchScreen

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


class TopicList(Drawing):
    topics: Sequence[Topic] = ()

    def draw(self, width: int) -> list[Content]:
        """Each meaning beside its term, or under one too long for the column."""
        column, lines = min(_MAX_TERM_WIDTH, width // 3), list[Content]()
        for section, topics in groupby(self.topics, lambda topic: topic.section):
            lines += [Content(), Content.styled(printable(section), "bold")]
            for topic in topics:
                term = Content.styled(printable(topic.term), ACCENT)
                if term.cell_length + 2 > column:
                    lines.append(term)
                    term = Content()
                lead = term + " " * (column - term.cell_length)
                lines += wrapped(Content(printable(topic.meaning)), width, lead)
        return lines[1:] or [Content("Nothing matches.")]


class HelpPage(VerticalScroll):
    action_cursor_up = VerticalScroll.action_scroll_up
    action_cursor_down = VerticalScroll.action_scroll_down


class HelpScreen(SearchScreen):
    KEYS = "↑↓ scroll · esc close"
    PLACEHOLDER = "Search keys, commands and functions"

    def __init__(self, commands: Sequence[Topic], words: str = "") -> None:
        self._list = TopicList()
        super().__init__("Help", HelpPage(self._list), words)
        keys = [Topic(section, *row) for section, rows in _KEYS.items() for row in rows.items()]
        chat, below = self.session.chat, self.app.screen
        is_elsewhere = below is not chat.screen or chat.transcript.has_focus_within
        self._topics = [*(_keys_of(below) if is_elsewhere else []), *keys, *commands]
        for each in chat.catalog.functions:
            meaning = f"{each.description} Known: {each.known}."
            self._topics.append(Topic(f"Functions: {each.group}", each.signature, meaning))
        if not chat.catalog.functions:
            why = "This server doesn't send its function reference."
            self._topics.append(Topic("Functions", "not listed", why))
        self._list.topics = self._topics

    def on_input_changed(self) -> None:
        self._list.topics = _matching(self._topics, self.field.value.casefold().split())
        self._list.redraw(layout=True)
        self._results.scroll_home(animate=False)


def _keys_of(screen: Screen[object]) -> Iterator[Topic]:
    """Those of the focused card, or of a screen that is open over the chat."""
    keys: dict[str, list[str]] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        ours = type(node).__module__.startswith("barb_tui")
        if ours and enabled and binding.show and node is not screen.app:
            keys.setdefault(binding.description, []).append(screen.app.get_key_display(binding))
    for meaning, names in keys.items():
        yield Topic("Here", ", ".join(dict.fromkeys(names)), meaning[:1].upper() + meaning[1:])


def _matching(topics: Sequence[Topic], words: Sequence[str]) -> Sequence[Topic]:
    """Those named by the words come first, and a flag that tools share shows once."""
    found: dict[tuple[str, str], Topic] = {}
    for topic in topics:
        if all(word in " ".join(topic).casefold() for word in words):
            found.setdefault((topic.term, topic.meaning), topic)
    ranked = sorted(found.values(), key=lambda t: not any(w in t.term.casefold() for w in words))
    return ranked if words else topics
