"""Labelled figures in columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from barb.contract.cards import MetricsGrid
from barb_tui.blocks.drawing import MUTED, Drawing, aside, flow, named_colour
from barb_tui.blocks.formats import one_line, pad, widest

MAX_METRICS = 200
MAX_INLINE_METRICS = 24
HEADLINE_METRICS = 8  # a backtest's main figures, which share a row where they can
LEAST_GAP, MOST_GAP = 2, 6


class Figure(NamedTuple):
    label: str
    value: str
    style: str


def _column_widths(figures: Sequence[Figure], columns: int) -> list[int]:
    return [
        widest(text for figure in figures[column::columns] for text in figure[:2])
        for column in range(columns)
    ]


def _width(figures: Sequence[Figure], columns: int) -> int:
    return sum(_column_widths(figures, columns)) + LEAST_GAP * (columns - 1)


def _most_columns(figures: Sequence[Figure], width: int, *, wrapping: bool) -> int:
    for columns in range(min(len(figures), width), 1, -1):
        if _width(figures if wrapping else figures[:columns], columns) <= width:
            return columns
    return 1


def _grid(figures: Sequence[Figure], columns: int, width: int) -> list[Content]:
    sizes = [min(size, width) for size in _column_widths(figures, columns)]
    gap = Content(" " * min(MOST_GAP, (width - sum(sizes)) // max(1, columns - 1)))
    lines = []
    for start in range(0, len(figures), columns):
        row = list(zip(figures[start : start + columns], sizes, strict=False))
        lines.append(gap.join(Content.styled(pad(f.label, size), MUTED) for f, size in row))
        lines.append(gap.join(Content.styled(pad(f.value, size), f.style) for f, size in row))
    return lines


class MetricsGridView(Drawing):
    def __init__(self, block: MetricsGrid, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        shown = block.items[: MAX_METRICS if expanded else MAX_INLINE_METRICS]
        self._left_out = len(block.items) - len(shown)
        self._figures = [
            Figure(one_line(i.label), one_line(i.value), f"bold {named_colour(i.color) or ''}")
            for i in shown
        ]

    def draw(self, width: int) -> list[Content]:
        more = [aside(f"and {self._left_out:,} more")] if self._left_out else []
        return (self._lay_out(width) if self._figures else []) + more

    def _lay_out(self, width: int) -> list[Content]:
        figures = self._figures
        leading = _most_columns(figures, width, wrapping=False)
        columns = _most_columns(figures, width, wrapping=True)
        if self.roomy:
            # Rows of about one length read better than a full row and a straggler.
            balanced = math.ceil(len(figures) / math.ceil(len(figures) / columns))
            wanted = min(columns, max(balanced, HEADLINE_METRICS))
            fits = _width(figures, wanted) <= width
            return _grid(figures, wanted if fits else columns, width)
        pairs = [
            Content.assemble((f"{figure.label} ", MUTED), (figure.value, figure.style))
            for figure in figures[leading:]
        ]
        # After the first row, label and value go side by side if that saves lines.
        compact = _grid(figures[:leading], leading, width) + flow(pairs, width)
        even = _grid(figures, columns, width)
        whole = all(pair.cell_length <= width for pair in pairs)
        return compact if whole and len(compact) < len(even) else even
