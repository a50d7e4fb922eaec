"""The list from which every screen lets the user choose."""

from textual.widgets import OptionList


class Options(OptionList):
    """An OptionList that ignores paging while it has no rows in view, where Textual's crashes."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        can_page = bool(self.options and self.scrollable_content_region)
        return can_page or not action.startswith("page_")
