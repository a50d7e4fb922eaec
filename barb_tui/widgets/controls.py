"""What every screen is made of: a list, a text field, a remark, and clickable hints of keys."""

from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple

from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from barb.contract.text import printable
from barb_tui.blocks.drawing import ACCENT, MUTED, aside


class ChoiceList(OptionList):
    """An OptionList that ignores paging while it has no rows in view, where Textual's crashes."""

    DEFAULT_CSS = """
    ChoiceList {
        background: transparent;
        text-wrap: nowrap;
        text-overflow: ellipsis;
        scrollbar-size-vertical: 1;
        &:focus { background-tint: transparent; }
    }
    """

    def __init__(self, *choices: Content) -> None:
        super().__init__(*choices, compact=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        can_page = bool(self.options and self.scrollable_content_region)
        return can_page or not action.startswith("page_")


class TextField(Input):
    """One line with a still cursor, since a blinking one keeps a slow link busy."""

    def __init__(self, value: str = "", placeholder: str = "", **options: Any) -> None:
        super().__init__(printable(value), placeholder, compact=True, **options)
        self.cursor_blink = False


class Remark(Static):
    """A problem or a report. It takes no room while it has nothing to say."""

    DEFAULT_CSS = "Remark { display: none; color: $warning; }"

    def say(self, text: str) -> None:
        self.update(Content(printable(text)))
        self.display = bool(text)

    async def report(self, work: Awaitable[str]) -> None:
        """Says what the work returns, or else why it failed."""
        from barb.contract.backend import BackendError  # too heavy for the first frame

        try:
            self.say(await work)
        except BackendError as error:
            self.say(str(error))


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
