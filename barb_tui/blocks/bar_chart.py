"""A value by category, as columns on a round axis."""

import math
from collections.abc import Sequence

from rich.cells import cell_len
from textual.content import Content

from barb.contract.cards import BarChart, BarItem
from barb_tui.blocks.axes import LARGEST_DRAWN, Label, ValueAxis, fits, spaced, thinned
from barb_tui.blocks.drawing import ACCENT, FAINT, MUTED, PLAIN, Canvas, Drawing, aside, tone
from barb_tui.blocks.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    clip,
    is_gain_or_loss,
    one_line,
    widest,
)
from barb_tui.blocks.horizontal_bar import bar_lines
from barb_tui.host import host_of

WIDEST_SLOT = 13
EIGHTHS = " ▁▂▃▄▅▆▇█"


def _column(rows: float, ascii_only: bool) -> list[tuple[str, bool]]:
    """The cells of a bar from zero outwards: a glyph, and whether it is drawn in reverse."""
    whole, part = divmod(max(1, round(abs(rows) * 8)), 8)
    cells = [("#" if ascii_only else "█", False)] * whole
    if not part:
        return cells
    if ascii_only:
        return [*cells, ("#" if part > 5 else "." if rows > 0 else "'", False)]
    # No glyphs hang from the top of a cell, so a falling bar ends in a rising one, reversed.
    return [*cells, (EIGHTHS[part], False) if rows > 0 else (EIGHTHS[8 - part], True)]


def _centred(texts: Sequence[str], middles: Sequence[float]) -> list[Label]:
    return [
        (math.ceil(x - cell_len(text) / 2), text) for text, x in zip(texts, middles, strict=True)
    ]


class BarChartView(Drawing):
    DEFAULT_CSS = """
    BarChartView {
        height: 38vh;
        min-height: 8;
        max-height: 13;
        &.-expanded { height: 1fr; min-height: 11; max-height: 26; }
    }
    """

    def __init__(self, block: BarChart, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self._caption = one_line(block.value_key)
        self._category = one_line(block.category_key)
        self._gains = is_gain_or_loss(block.value_key)
        self._labels = [cell_text(row.get(block.category_key)) for row in block.rows]
        self._values = [as_number(row.get(block.value_key)) for row in block.rows]
        self._known = [value for value in self._values if value is not None]
        self._problem = None
        if not self._known:
            self._problem = "no values to chart"
        elif max(map(abs, self._known)) > LARGEST_DRAWN:
            self._problem = "values too large to chart"
        if self._problem:
            self.styles.height = self.styles.min_height = 1

    def draw(self, width: int) -> Sequence[Content]:
        if self._problem:
            return [aside(f"{self._caption}: {self._problem}")]
        count, height = len(self._values), max(4, self.size.height)
        axis = ValueAxis.fit(min(0, *self._known), max(0, *self._known), height - 3, anchor=0)
        left = widest(axis.ticks(signed=self._gains).values()) + 2
        if width - left < 2:
            return []
        crowded = (widest(self._labels) + 1) * count > width - left
        if crowded and count == len(self._known) < height:
            items = [
                BarItem(label=k, value=v) for k, v in zip(self._labels, self._known, strict=True)
            ]
            bars = bar_lines(items, width, gains=self._gains, ascii_only=host_of(self).ascii_only)
            return [aside(clip(self._caption, width)), *bars]
        return self._columns(Canvas(width, height), axis, left).lines()

    def _columns(self, canvas: Canvas, axis: ValueAxis, left: int) -> Canvas:
        """Top to bottom: the caption, the bars, their names and their values."""
        room = canvas.width - left
        share = math.ceil(len(self._values) / room)  # categories to a column
        slot = min(WIDEST_SLOT, max(1, room // len(self._values)))
        thickness = round(slot * 0.55)
        starts = range(0, len(self._values), share)
        shared = f" · the extremes of each {share}" if share > 1 else ""
        canvas.write(0, 0, clip(self._caption + shared, canvas.width), MUTED)

        zero = axis.rows + axis.first  # the line whose bottom edge is zero
        for line, label in axis.ticks(signed=self._gains).items():
            canvas.write(left - 2 - len(label), 1 + line, label, MUTED)
            canvas.put(left - 1, 1 + line, "_", FAINT)
        for x in range(left - 1, left + slot * len(starts)):
            canvas.put(x, zero, "_", FAINT)
        for place, start in enumerate(starts):
            known = [value for value in self._values[start : start + share] if value]
            x = left + place * slot + (slot - thickness) // 2
            for value in {min([0, *known]), max([0, *known])} - {0}:
                self._bar(canvas, range(x, x + thickness), zero, value / axis.unit)

        middles = [
            left + n * slot + (slot - thickness) // 2 + thickness / 2 for n in range(len(starts))
        ]
        self._name_columns(canvas, axis.rows + 1, middles, self._labels[::share])
        if share == 1:
            self._write_values(canvas, axis.rows + 2, middles)
        return canvas

    def _name_columns(
        self, canvas: Canvas, line: int, middles: Sequence[float], labels: Sequence[str]
    ) -> None:
        names = _centred([clip(label, 20) for label in labels], middles)
        for x, name in spaced(thinned(names), canvas.width, gap=1):
            canvas.write(x, line, name, MUTED)
        if cell_len(self._category) < names[0][0] - 1:
            canvas.write(0, line, self._category, MUTED)

    def _write_values(self, canvas: Canvas, line: int, middles: Sequence[float]) -> None:
        """All of them or none."""
        write = NumberFormat.brief(self._known, signed=self._gains or min(self._known) < 0)
        amounts = _centred([NULL if v is None else write(v) for v in self._values], middles)
        if fits(amounts, gap=1):
            for (x, amount), value in zip(amounts, self._values, strict=True):
                canvas.write(x, line, amount, tone(value or 0) if self._gains else PLAIN)

    def _bar(self, canvas: Canvas, columns: range, zero: int, rows: float) -> None:
        style = tone(rows) if self._gains else ACCENT
        for step, (glyph, reverse) in enumerate(_column(rows, host_of(self).ascii_only)):
            line = zero - step if rows > 0 else zero + 1 + step
            for x in columns:
                canvas.put(x, line, glyph, f"{style} reverse" if reverse else style)
