"""The base of whatever lays out its own lines, and the colours and helpers to do it with."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

ACCENT = "$primary"
GAIN = "$success"
LOSS = "$error"
CAUTION = "$warning"
MUTED = "$text-muted"
FAINT = "$border-blurred"
PLAIN = ""

NO_MEMORY = "Barb ran out of memory, so this is not shown."
ROOMY_HEIGHT = 34  # from this terminal height on, a card spends lines on being easy to read


class Look(NamedTuple):
    """What a picture depends on, beside its data and its size."""

    expanded: bool  # full screen, as opposed to in the chat
    roomy: bool
    ascii_only: bool
    can_tint: bool  # the terminal's own colours can't be blended
    true_colour: bool
    dark: bool


class Drawing(Widget):
    """A widget drawn as cached lines. Styles name theme variables, so it follows the theme."""

    DEFAULT_CSS = "Drawing { height: auto; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, *, expanded: bool = False) -> None:
        super().__init__(classes="-expanded" if expanded else None)
        self.expanded = expanded
        self._drawn: tuple[tuple[int, int, Look], Sequence[Content]] | None = None

    @property
    def look(self) -> Look:
        return Look(
            expanded=self.expanded,
            roomy=self.app.size.height >= ROOMY_HEIGHT,
            ascii_only=getattr(self.app, "ascii_only", False),
            can_tint=not (self.app.current_theme.ansi or self.app.no_color),
            true_colour=getattr(self.app, "true_colour", True),
            dark=self.app.current_theme.dark,
        )

    def draw(self, width: int) -> Sequence[Content]:
        raise NotImplementedError

    def redraw(self, *, layout: bool = False) -> None:
        self._drawn = None
        self.refresh(layout=layout)

    def _lines(self, width: int) -> Sequence[Content]:
        room = width, 0 if self.styles.is_auto_height else self.size.height, self.look
        if self._drawn is None or self._drawn[0] != room:
            try:
                self._drawn = room, self.draw(width) if width > 0 else []
            except MemoryError:
                self._drawn = room, [Content.styled(NO_MEMORY, CAUTION)]
        return self._drawn[1]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        # Never at no width, or a scrollbar that takes the last cell would come and go for good.
        return len(self._lines(max(width, 1)))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))


def tone(value: float) -> str:
    return GAIN if value > 0 else LOSS if value < 0 else PLAIN


def named_colour(name: str | None) -> str:
    return {"green": GAIN, "red": LOSS}.get(name or "", PLAIN)


def aside(text: str) -> Content:
    """Quiet text, such as what a block leaves out, or why it is empty."""
    return Content.styled(text, MUTED)


def wrapped(text: Content, width: int, lead: Content | str = "") -> list[Content]:
    """Lines that hang beside a `lead`, such as a bullet."""
    lead = Content.assemble(lead)
    lines = text.expand_tabs(4).wrap(max(2, width - lead.cell_length))
    first, *rest = (line.rstrip() for line in lines)
    return [lead + first, *(line.pad_left(lead.cell_length) for line in rest)]


def flow(entries: Sequence[Content], width: int, gap: str = "   ") -> list[Content]:
    """Entries side by side, on as many lines as they need."""
    lines: list[Content] = []
    for entry in entries:
        if lines and lines[-1].cell_length + len(gap) + entry.cell_length <= width:
            lines[-1] = Content.assemble(lines[-1], gap, entry)
        else:
            lines.append(entry)
    return lines
