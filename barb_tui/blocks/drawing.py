"""The base of whatever lays out its own lines: its colours, text helpers and grid of cells."""

from collections.abc import Iterable, Sequence
from itertools import groupby, product
from operator import itemgetter
from typing import NamedTuple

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

NO_MEMORY = "Barb ran out of memory, so this is not shown."
ROOMY_HEIGHT = 34  # from this terminal height on, a card spends lines on being easy to read

EIGHTHS = " ▁▂▃▄▅▆▇█"
BLANK = " ", PLAIN

Label = tuple[int, str]  # the column at which a text starts, and the text
Cells = dict[tuple[int, int], tuple[str, str]]  # by column and line: a glyph and its style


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


class Canvas:
    """Lines count from the top. What falls outside is not shown."""

    def __init__(self, width: int, height: int, look: Look) -> None:
        self.width, self.height, self.look = width, height, look
        self._cells: Cells = {}

    def glyph(self, x: int, y: int) -> str:
        return self._cells.get((x, y), BLANK)[0]

    def put(self, x: int, y: int, glyph: str, style: str) -> None:
        self._cells[x, y] = glyph, style

    def fill(self, xs: Iterable[int], ys: Iterable[int], glyph: str, style: str) -> None:
        self._cells.update(dict.fromkeys(product(xs, ys), (glyph, style)))

    def write(self, x: int, y: int, text: str, style: str = MUTED) -> None:
        """Text is written whole or not at all, so no number loses its end."""
        end = x + cell_len(text)
        if 0 <= x < end <= self.width:
            self.fill(range(x, end), [y], "", style)
            self.put(x, y, text, style)

    def label(self, labels: Iterable[Label], y: int, left: int = 0) -> None:
        for x, text in labels:
            self.write(left + x, y, text)

    def shade(self, xs: Iterable[int], ys: Iterable[int], tint: str) -> None:
        """A tint behind what is drawn. Where none can be blended, the blanks are hatched."""
        for x, y in product(xs, ys):
            glyph, style = self._cells.get((x, y), BLANK)
            if self.look.can_tint:
                self.put(x, y, glyph, f"{style} on {tint}")
            elif glyph == " ":
                self.put(x, y, "░", FAINT)

    def column(self, xs: Sequence[int], zero: int, rows: float, style: str) -> None:
        """A bar that rises from the bottom edge of the line `zero`, or falls from it."""
        whole, part = divmod(max(1, round(abs(rows) * 8)), 8)
        rises = rows > 0
        body = range(zero, zero - whole, -1) if rises else range(zero + 1, zero + 1 + whole)
        self.fill(xs, body, "#" if self.look.ascii_only else "█", style)
        if self.look.ascii_only:
            tip = "#" if part > 5 else "." if rises else "'"
        elif rises:
            tip = EIGHTHS[part]
        else:  # no glyphs hang from the top of a cell, so this is a rising one, reversed
            tip, style = EIGHTHS[8 - part], f"{style} reverse"
        if part:
            self.fill(xs, [body.stop], tip, style)

    def lines(self, over: Cells | None = None) -> list[Content]:
        """`over` is shown on top and not kept, as a cursor is."""
        rows = [[BLANK] * self.width for _ in range(self.height)]
        for (x, y), cell in (self._cells | (over or {})).items():
            if 0 <= x < self.width and 0 <= y < self.height:
                rows[y][x] = cell
        return list(map(_joined, rows))


def _joined(cells: Iterable[tuple[str, str]]) -> Content:
    runs = groupby(cells, key=itemgetter(1))
    return Content.assemble(*(("".join(glyph for glyph, _ in run), style) for style, run in runs))
