"""Labelled figures: those that matter in a row, and the rest as a list in columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from barb.contract.cards import Metric, MetricInterval, MetricsGrid
from barb.contract.formats import one_line, pad, widest
from barb.contract.labels import by_rank, figure_text, readable
from barb_tui.blocks.drawing import (
    ACCENT,
    FAINT,
    MUTED,
    Drawing,
    Look,
    aside,
    named_colour,
    wrapped,
)

MAX_METRICS = 200
MAX_INLINE_METRICS = 24
LEAST_GAP, MOST_GAP = 2, 6
LIST_GAP = 4
INTERVAL_WIDTH = 25


class MetricText(NamedTuple):
    label: str
    value: str
    style: str

    @classmethod
    def of(cls, item: Metric) -> "MetricText":
        return cls(
            one_line(readable(item.label)), one_line(figure_text(item)), named_colour(item.color)
        )


def _grid(figures: Sequence[MetricText], width: int) -> list[Content]:
    """Each label over its value. Rows of one length read better than a full one and a straggler."""
    needs = [min(width, widest([figure.label, figure.value])) for figure in figures]
    for rows in range(1, len(figures) + 1):
        columns = math.ceil(len(figures) / rows)
        sizes = [max(needs[column::columns]) for column in range(columns)]
        if sum(sizes) + LEAST_GAP * (columns - 1) <= width:
            break
    gap = Content(" " * min(MOST_GAP, (width - sum(sizes)) // max(1, columns - 1)))
    lines = []
    for start in range(0, len(figures), columns):
        row = list(zip(figures[start : start + columns], sizes, strict=False))
        lines.append(gap.join(Content.styled(pad(f.label, n), MUTED) for f, n in row))
        lines.append(gap.join(Content.styled(pad(f.value, n), f"bold {f.style}") for f, n in row))
    return lines


def _interval_line(number: float, interval: MetricInterval) -> Content:
    """The range as a line, with the statistic on it and the usual figure on or beside it."""
    values = [number, interval.low, interval.high]
    values += [] if interval.usual is None else [interval.usual]
    start, span = min(values), max(values) - min(values)
    if not 0 < span < math.inf:
        return Content()
    here, low, high, *usual = (round((v - start) / span * (INTERVAL_WIDTH - 1)) for v in values)
    cells = [("━", ACCENT) if low <= x <= high else ("╌", FAINT) for x in range(INTERVAL_WIDTH)]
    cells[here] = "●", ACCENT
    words = "95% range"
    if interval.usual is not None:
        cells[usual[0]] = "│", "bold"
        inside = interval.low <= interval.usual <= interval.high
        words = f"the usual (│) is {'within' if inside else 'outside'} the {words}"
    return Content.assemble(*cells, aside(f"  {words}")).simplify()


def _statistics(items: Sequence[Metric], width: int) -> list[Content]:
    """A line each, for figures that come with words or a range."""
    figures = list(map(MetricText.of, items))
    left = min(widest(figure.label for figure in figures), width // 3) + 2
    lines = []
    for item, figure in zip(items, figures, strict=True):
        value = Content.styled(figure.value, f"bold {figure.style}")
        label = aside(pad(figure.label, left - 2) + "  ")
        lines += wrapped(value + f" {one_line(item.remark or '')}", width, label)
        number, doubt = item.number, item.doubt
        if doubt and number is not None and (line := _interval_line(number, doubt)):
            lines.append(line.pad_left(max(0, min(left, width - line.cell_length))))
    return lines


def metrics_grid(block: MetricsGrid, width: int, look: Look) -> list[Content]:
    """A card's main metrics."""
    main, _ = by_rank(block.items)
    items = main[: MAX_METRICS if look.expanded else MAX_INLINE_METRICS]
    worded = [item for item in items if item.remark or item.doubt]
    bare = [MetricText.of(item) for item in items if not (item.remark or item.doubt)]
    if worded and len(bare) <= 2:  # a row of these would take as many lines
        worded, bare = items, []
    title = one_line(block.title or "")
    return [
        *([aside(title)] if title else []),
        *_statistics(worded, width),
        *(_grid(bare, width) if bare else []),
        *([aside(f"and {len(main) - len(items):,} more")] if len(main) > len(items) else []),
    ]


class DetailFigures(Drawing):
    """Each label beside its value, down as many columns as fit."""

    def __init__(self, items: Sequence[Metric]) -> None:
        super().__init__()
        self._figures = list(map(MetricText.of, items[:MAX_METRICS]))

    def draw(self, width: int) -> list[Content]:
        figures = self._figures
        for rows in range(min(3, len(figures)), len(figures) + 1):
            columns = [figures[start : start + rows] for start in range(0, len(figures), rows)]
            sizes = [(widest(f.label for f in c) + 2, widest(f.value for f in c)) for c in columns]
            if sum(map(sum, sizes)) + LIST_GAP * (len(columns) - 1) <= width:
                break
        return [
            Content(" " * LIST_GAP).join(
                Content.assemble(
                    (pad(figure.label, min(label, width - value)), MUTED),
                    (pad(figure.value, min(value, width), right=True), figure.style),
                )
                for column, (label, value) in zip(columns, sizes, strict=True)
                for figure in column[row : row + 1]
            )
            for row in range(rows)
        ]
