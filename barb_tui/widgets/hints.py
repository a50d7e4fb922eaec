"""Clickable text, and the line of keys under a card or at the foot of a screen."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from barb_tui.blocks.drawing import ACCENT, MUTED, aside


def clickable(text: Content, action: str) -> Content:
    return text.stylize(Style.from_meta({"@click": action}))


def tab(name: str, action: str, *, current: bool) -> Content:
    style = f"bold underline {ACCENT}" if current else MUTED
    return clickable(Content.styled(name, style), action)


def key_hint(key: str, label: str, action: str) -> Content:
    return clickable(Content.assemble((key, ACCENT), aside(f" {label}")), action)


class Hint(NamedTuple):
    key: str
    label: str
    action: str = ""  # what a click runs


def hint_line(hints: Sequence[Hint], width: int, gap: str) -> Content:
    """As many of the hints as fit, the first being the most needed."""
    parts = [key_hint(*hint) for hint in hints]
    while parts and aside(gap).join(parts).cell_length > width:
        parts.pop()
    return aside(gap).join(parts)


class HintBar(Widget):
    DEFAULT_CSS = "HintBar { dock: bottom; height: 1; padding: 0 1; }"
    ALLOW_SELECT = False

    def __init__(self, *hints: Hint) -> None:
        super().__init__()
        self.auto_links = False
        self._hints: Sequence[Hint] = hints

    def show(self, hints: Sequence[Hint]) -> None:
        self._hints = hints
        self.refresh()

    def render(self) -> Content:
        """An action that names no owner is the screen's."""
        hints = [
            hint._replace(action=f"screen.{hint.action}")
            if hint.action and "." not in hint.action
            else hint
            for hint in self._hints
        ]
        return hint_line(hints, self.size.width, "   " if self.size.width >= 100 else "  ")
