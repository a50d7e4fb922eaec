"""The grid of styled cells that every chart is drawn on."""

from collections.abc import Iterable, Sequence
from itertools import groupby, product
from operator import itemgetter

from rich.cells import cell_len
from textual.content import Content

from barb_tui.blocks.drawing import FAINT, MUTED, PLAIN, Look

EIGHTHS = " ▁▂▃▄▅▆▇█"
BLANK = " ", PLAIN

Label = tuple[int, str]  # the column at which a text starts, and the text
Cells = dict[tuple[int, int], tuple[str, str]]  # by column and line: a glyph and its style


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
