"""A value by category, or a count by bin, as columns on a round axis."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.cells import cell_len
from textual.content import Content

from barb.contract.cards import BarChart, BarItem, Row
from barb.contract.labels import THIN, column_name, is_thin, measure_of
from barb_tui.blocks.axes import LARGEST_DRAWN, Label, ValueAxis, fits, spaced, thinned
from barb_tui.blocks.drawing import ACCENT, FAINT, MUTED, PLAIN, Canvas, Drawing, aside, tone
from barb_tui.blocks.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    clip,
    in_a_sentence,
    one_line,
    widest,
)
from barb_tui.blocks.horizontal_bar import MAX_INLINE_BARS, bar_lines

WIDEST_SLOT = 13
EIGHTHS = " ▁▂▃▄▅▆▇█"

WIDEST_BIN = 8


def column_cells(rows: float, ascii_only: bool) -> list[tuple[str, bool]]:
    """The cells of a bar from zero outwards: a glyph, and whether it is drawn in reverse."""
    whole, part = divmod(max(1, round(abs(rows) * 8)), 8)
    cells = [("#" if ascii_only else "█", False)] * whole
    if not part:
        return cells
    if ascii_only:
        return [*cells, ("#" if part > 5 else "." if rows > 0 else "'", False)]
    # No glyphs hang from the top of a cell, so a falling bar ends in a rising one, reversed.
    return [*cells, (EIGHTHS[part], False) if rows > 0 else (EIGHTHS[8 - part], True)]


def centred(texts: Sequence[str], middles: Sequence[float]) -> list[Label]:
    return [
        (math.ceil(x - cell_len(text) / 2), text) for text, x in zip(texts, middles, strict=True)
    ]


class BarLayout(NamedTuple):
    left: int  # where the first slot starts
    slot: int
    thickness: int  # of the bar in a slot
    share: int  # categories to a slot

    def columns(self, place: int) -> range:
        start = self.left + place * self.slot + (self.slot - self.thickness) // 2
        return range(start, start + self.thickness)


class BarChartView(Drawing):
    def __init__(self, block: BarChart, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self._block = block
        self._measure = measure_of(block, block.value_key)
        by = in_a_sentence(column_name(measure_of(block, block.category_key)))
        self._caption = one_line(block.title or f"{column_name(self._measure)} by {by}")
        self._thin = [is_thin(block, row) for row in block.rows]
        self._labels = [
            cell_text(row.get(block.category_key)) + ("*" if thin else "")
            for row, thin in zip(block.rows, self._thin, strict=True)
        ]
        self._values = [as_number(row.get(block.value_key)) for row in block.rows]
        self._known = [value for value in self._values if value is not None]
        self._write = NumberFormat.rounded(self._measure, self._known)
        self._problem = None
        if not self._known:
            self._problem = "no values to chart"
        elif max(map(abs, self._known)) > LARGEST_DRAWN:
            self._problem = "values too large to chart"

    def draw(self, width: int) -> Sequence[Content]:
        if self._problem:
            return [aside(f"{self._caption}: {self._problem}")]
        height = self._height()
        axis = ValueAxis.fit(min(0, *self._known), max(0, *self._known), height - 3, anchor=0)
        ticks = axis.ticks(signed=self._measure.gain, unit=self._write.unit)
        left = widest(ticks.values()) + 2
        if width - left < 2:
            return []
        if self._reads_better_sideways(width - left, height):
            return [self._heading(width), *self._sideways(width)]
        share = math.ceil(len(self._values) / (width - left))
        layout = BarLayout(left, *self._slots(width - left), share)
        canvas = Canvas(width, height - 1)
        for line, label in ticks.items():
            canvas.write(left - 2 - len(label), line, label, MUTED)
            canvas.put(left - 1, line, "_", FAINT)
        self._draw_columns(canvas, axis, layout)
        self._name_columns(canvas, axis.rows, layout)
        return [self._heading(width, share), *canvas.lines()]

    def _height(self) -> int:
        return (16 if self.expanded else 13) if self.roomy else 11 if self.expanded else 9

    def _heading(self, width: int, share: int = 1) -> Content:
        parts = [
            self._caption,
            f"the extremes of each {share}" if share > 1 else "",
            THIN if any(self._thin) else "",
        ]
        return aside(clip(" · ".join(filter(None, parts)), width))

    def _reads_better_sideways(self, room: int, height: int) -> bool:
        """True when the names have no room under the columns, or each value has its range."""
        count = len(self._values)
        crowded = (widest(self._labels) + 1) * count > room
        most = MAX_INLINE_BARS if self._block.low_key else height - 1
        return bool(crowded or self._block.low_key) and count == len(self._known) <= most

    def _sideways(self, width: int) -> list[Content]:
        items = [
            BarItem(label=label, value=value, detail=self._range(row))
            for label, value, row in zip(self._labels, self._known, self._block.rows, strict=True)
        ]
        lines = bar_lines(items, self._measure, width, ascii_only=self.ascii_only)
        return [aside(n.plain) if thin else n for n, thin in zip(lines, self._thin, strict=True)]

    def _range(self, row: Row) -> str:
        low, high = (
            as_number(row.get(k or "")) for k in (self._block.low_key, self._block.high_key)
        )
        if low is None or high is None:
            return ""
        return f"95%: {self._write(low)} to {self._write(high)}"

    def _slots(self, room: int) -> tuple[int, int]:
        slot = min(WIDEST_SLOT, max(1, room // len(self._values)))
        return slot, round(slot * 0.55)

    def _draw_columns(self, canvas: Canvas, axis: ValueAxis, layout: BarLayout) -> None:
        zero = axis.rows + axis.first - 1  # the line whose bottom edge is zero
        starts = range(0, len(self._values), layout.share)
        for x in range(layout.left - 1, layout.left + layout.slot * len(starts)):
            canvas.put(x, zero, "_", FAINT)
        for place, start in enumerate(starts):
            known = [value for value in self._values[start : start + layout.share] if value]
            for value in {min([0, *known]), max([0, *known])} - {0}:
                style = FAINT if self._thin[start] else self._colour(start, value)
                self._bar(canvas, layout.columns(place), zero, value / axis.unit, style)

    def _colour(self, row: int, value: float) -> str:
        return tone(value) if self._measure.gain else ACCENT

    def _name_columns(self, canvas: Canvas, line: int, layout: BarLayout) -> None:
        """Writes the category names, and under them the values if all of those fit."""
        labels = [clip(label, 20) for label in self._labels[:: layout.share]]
        middles = [layout.columns(n).start + layout.thickness / 2 for n in range(len(labels))]
        for x, name in spaced(thinned(centred(labels, middles)), canvas.width, gap=1):
            canvas.write(x, line, name, MUTED)
        if layout.share > 1:
            return
        amounts = centred([NULL if v is None else self._write(v) for v in self._values], middles)
        if fits(amounts, gap=1):
            for (x, amount), value in zip(amounts, self._values, strict=True):
                canvas.write(x, line + 1, amount, tone(value or 0) if self._measure.gain else PLAIN)

    def _bar(self, canvas: Canvas, columns: range, zero: int, rows: float, style: str) -> None:
        for step, (glyph, reverse) in enumerate(column_cells(rows, self.ascii_only)):
            line = zero - step if rows > 0 else zero + 1 + step
            for x in columns:
                canvas.put(x, line, glyph, f"{style} reverse" if reverse else style)


class HistogramView(BarChartView):
    def __init__(self, block: BarChart, *, expanded: bool = False) -> None:
        super().__init__(block, expanded=expanded)
        self._bin_width = block.bin_width or 1
        self._binned = measure_of(block, block.category_key)
        self._edges = [as_number(row.get(block.category_key)) or 0 for row in block.rows]

    def _reads_better_sideways(self, room: int, height: int) -> bool:
        return False

    def _slots(self, room: int) -> tuple[int, int]:
        slot = min(WIDEST_BIN, max(1, room // len(self._values)))
        return slot, slot

    def _colour(self, row: int, value: float) -> str:
        return tone(self._edges[row] + self._bin_width / 2) if self._binned.gain else ACCENT

    def _name_columns(self, canvas: Canvas, line: int, layout: BarLayout) -> None:
        """Writes the bins' edges, and under them the median's mark."""
        edges = [*self._edges, self._edges[-1] + self._bin_width][:: layout.share]
        unit = one_line(self._binned.unit or "")
        write = replace(NumberFormat.exact(edges, signed=min(edges) < 0), unit=unit)
        places = [layout.left + n * layout.slot for n in range(len(edges))]
        labels = centred(list(map(write, edges)), places)
        zero = edges.index(0) if 0 in edges else 0
        for x, label in spaced(thinned(labels, through=zero, gap=2), canvas.width, gap=1):
            canvas.write(x, line, label, MUTED)
        self._point_out(canvas, line + 1, layout, edges)

    def _point_out(
        self, canvas: Canvas, line: int, layout: BarLayout, edges: Sequence[float]
    ) -> None:
        mark = self._block.mark
        if mark is None or not edges[0] <= mark.value <= self._edges[-1] + self._bin_width:
            return
        bins = min((mark.value - edges[0]) / self._bin_width, len(self._edges) - 1e-9)
        x = layout.left + int(bins / layout.share * layout.slot)
        amount = NumberFormat.rounded(self._binned, [mark.value]).in_full(mark.value)
        text = f"{clip(one_line(mark.label), 20)} {amount}"
        canvas.put(x, line, "▲", "bold")
        size = widest([text])
        canvas.write(x + 2 if x + 2 + size <= canvas.width else x - 1 - size, line, text, PLAIN)
