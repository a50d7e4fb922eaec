"""The base of every picture: a grid of styled cells, redrawn when its size changes."""

from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len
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

ROOMY_HEIGHT = 34  # from this terminal height on, a card spends lines on being easy to read


def tone(value: float) -> str:
    return GAIN if value > 0 else LOSS if value < 0 else PLAIN


def named_colour(name: str | None) -> str | None:
    return {"green": GAIN, "red": LOSS}.get(name or "")


class Canvas:
    """Cells to write on. What falls outside is dropped."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self._cells = [[(" ", PLAIN)] * width for _ in range(height)]

    def put(self, x: int, y: int, glyph: str, style: str) -> None:
        if 0 <= y < len(self._cells) and 0 <= x < self.width:
            self._cells[y][x] = (glyph, style)

    def write(self, x: int, y: int, text: str, style: str) -> None:
        """Text is written whole or not at all, so no number loses its end."""
        width = cell_len(text)
        if width and x >= 0 and x + width <= self.width:
            self.put(x, y, text, style)
            for covered in range(1, width):
                self.put(x + covered, y, "", style)

    def glyph(self, x: int, y: int) -> str:
        inside = 0 <= y < len(self._cells) and 0 <= x < self.width
        return self._cells[y][x][0] if inside else ""

    def tint(self, x: int, y: int, background: str) -> None:
        if glyph := self.glyph(x, y):
            self.put(x, y, glyph, f"{self._cells[y][x][1]} on {background}")

    def copy(self) -> "Canvas":
        twin = Canvas(self.width, 0)
        twin._cells = [list(row) for row in self._cells]
        return twin

    def lines(self) -> list[Content]:
        return [
            Content.assemble(
                *(
                    ("".join(glyph for glyph, _ in run), style)
                    for style, run in groupby(row, key=lambda cell: cell[1])
                )
            )
            for row in self._cells
        ]


class Drawing(Widget):
    """A widget drawn as cached lines. Styles name theme variables, so it follows the theme."""

    DEFAULT_CSS = """
    Drawing {
        height: auto;
        text-wrap: nowrap;
        text-overflow: ellipsis;
    }
    """

    def __init__(self, *, expanded: bool = False) -> None:
        super().__init__(classes="-expanded" if expanded else None)
        self.expanded = expanded  # full screen, as opposed to in the chat
        self._drawn: tuple[tuple[int, int, bool, bool], Sequence[Content]] | None = None

    @property
    def roomy(self) -> bool:
        return self.app.size.height >= ROOMY_HEIGHT

    @property
    def ascii_only(self) -> bool:
        return getattr(self.app, "ascii_only", False)

    @property
    def can_tint(self) -> bool:
        """The terminal's own colours can't be blended."""
        return not (self.app.current_theme.ansi or self.app.no_color)

    def draw(self, width: int) -> Sequence[Content]:
        raise NotImplementedError

    def redraw(self, *, layout: bool = False) -> None:
        self._drawn = None
        self.refresh(layout=layout)

    def _lines(self, width: int) -> Sequence[Content]:
        fixed_height = 0 if self.styles.is_auto_height else self.size.height
        room = width, fixed_height, self.roomy, self.can_tint
        if self._drawn is None or self._drawn[0] != room:
            self._drawn = room, self.draw(width) if width > 0 else []
        return self._drawn[1]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        # Never at no width, or a scrollbar that takes the last cell would come and go for good.
        return len(self._lines(max(width, 1)))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))


def aside(text: str) -> Content:
    """A quiet line about a block: what it leaves out, or why it is empty."""
    return Content.styled(text, MUTED)


def wrapped(text: Content, width: int, lead: Content | None = None) -> list[Content]:
    """Lines that hang beside a `lead`, such as a bullet."""
    lead = lead or Content()
    lines = [line.rstrip() for line in text.wrap(max(2, width - lead.cell_length))]
    return [line.pad_left(lead.cell_length) if n else lead + line for n, line in enumerate(lines)]


def flow(entries: Sequence[Content], width: int, gap: str = "   ") -> list[Content]:
    """Entries side by side, on as many lines as they need."""
    lines: list[Content] = []
    for entry in entries:
        if lines and lines[-1].cell_length + len(gap) + entry.cell_length <= width:
            lines[-1] = Content.assemble(lines[-1], gap, entry)
        else:
            lines.append(entry)
    return lines
