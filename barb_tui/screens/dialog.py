"""A small framed screen: its own widgets, then a line for problems, then its keys."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalGroup
from textual.content import Content

from barb_tui.screens.base import BarbModal, Result
from barb_tui.widgets.controls import Remark
from barb_tui.widgets.hints import Hint, HintBar


class Dialog(BarbModal[Result]):
    AUTO_FOCUS = "ChoiceList, Input"
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        & > Vertical {
            width: 72;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 1 1 0 1;
            background: $background;
            border: round $primary;
            border-title-style: bold;
        }
        & ChoiceList { max-height: 60vh; }
        & Input.alone, & Input.alone:focus { margin-top: 1; padding: 0 1; background: $surface; }
        & Input > .input--placeholder, & .about { color: $text-muted; }
        & .remark { min-height: 1; }
        & HintBar { padding: 0; }
    }
    """
    BINDINGS = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, title: str, *hints: Hint) -> None:
        super().__init__()
        self._title, self._hints = title, hints
        self.remark = Remark()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title = Content(self._title)
            yield from self.body()
            yield VerticalGroup(self.remark, classes="remark")
            yield HintBar(*self._hints, Hint("esc", "cancel", "dismiss"))
