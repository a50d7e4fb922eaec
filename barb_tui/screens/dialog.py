"""The frame that the small screens over a card share."""

from textual.binding import Binding

from barb_tui.screens.base import BarbModal


class CardDialog(BarbModal[None]):
    DEFAULT_CSS = """
    CardDialog {
        align: center middle;
        & > .frame {
            width: 72;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 1 1 0 1;
            background: $background;
            border: round $primary;
            border-title-style: bold;
        }
        & OptionList, & OptionList:focus {
            height: auto;
            max-height: 60vh;
            padding: 0;
            border: none;
            background: transparent;
            background-tint: transparent;
            scrollbar-size-vertical: 1;
            text-wrap: nowrap;
            text-overflow: ellipsis;
        }
        & .status { height: auto; min-height: 1; color: $warning; }
        & HintBar { padding: 0; }
    }
    """
    BINDINGS = [Binding("escape", "dismiss", "Cancel")]
