"""The list, the text field and the remark that every screen is made of."""

from collections.abc import Awaitable
from typing import Any

from textual.content import Content
from textual.widgets import Input, OptionList, Static

from barb.contract.text import printable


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
