"""Values as bars: lying on either side of a zero line, or standing on a round axis."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rich.cells import cell_len
from textual.content import Content

from barb.contract.cards import BarChart, HorizontalBar, Measure, Row
from barb.contract.formats import (
    NULL,
    NumberFormat,
    as_number,
    cell_text,
    clip,
    in_a_sentence,
    one_line,
    pad,
    widest,
)
from barb.contract.labels import THIN, column_name, is_thin, measure_of, readable
from barb_tui.blocks.axes import ValueAxis, fits, spaced, thinned, why_not_drawn
from barb_tui.blocks.drawing import (
    ACCENT,
    FAINT,
    MUTED,
    PLAIN,
    Canvas,
    Label,
    Look,
    aside,
    flow,
    tone,
)

MAX_BARS = 500
MAX_INLINE_BARS = 12
SHORTEST_SCALE, LONGEST_SCALE = 10, 60  # cells for the lying bars on both sides of zero
WIDEST_SLOT, WIDEST_BIN = 13, 8  # cells for a standing bar with its gap, and for a histogram's


class Bar(NamedTuple):
    label: str
    value: float
    style: str
    detail: str = ""
    thin: bool = False
    missing: bool = False  # it has no value, and stands at zero


def _colour(measure: Measure, value: float) -> str:
    return tone(value) if measure.gain else ACCENT


def _amount(text: str, bar: Bar) -> tuple[str, str]:
    """Only a gain or a loss is written in its bar's colour."""
    return text, PLAIN if bar.style == ACCENT else bar.style


def horizontal_bar(
    block: HorizontalBar, width: int, look: Look, *, minor: bool = False
) -> list[Content]:
    """Bars that are `minor` give way to their amounts where lines are scarce."""
    measure = measure_of(block, "value")
    bars = []
    for item in block.items[: MAX_BARS if look.expanded else MAX_INLINE_BARS]:
        label, detail = one_line(readable(item.label)), one_line(item.detail or "")
        bars.append(Bar(label, item.value, _colour(measure, item.value), detail))
    write = NumberFormat.rounded(measure, (bar.value for bar in bars))
    lines = [aside(clip(one_line(block.title), width))] if block.title else []
    if minor and not look.roomy:
        amounts = [
            Content.assemble(aside(f"{bar.label} "), _amount(write.in_full(bar.value), bar))
            for bar in bars
        ]
        lines += flow(amounts, width) if bars[1:] else []  # one is the total
    elif bars:
        lines += _lying(bars, write, width, look)
    if len(block.items) > len(bars):
        lines.append(aside(f"and {len(block.items) - len(bars):,} more"))
    return lines


def _lying(bars: Sequence[Bar], write: NumberFormat, width: int, look: Look) -> list[Content]:
    """A line for each: its label, the bar, its amount and its detail."""
    values, details = [bar.value for bar in bars], [bar.detail for bar in bars]
    largest = max(map(abs, values)) or 1
    below, above = max(0, -min(values)) / largest, max(0, max(values)) / largest
    label_width = min(widest(bar.label for bar in bars), width // 3)
    amount_width = widest(map(write.in_full, values))
    free = width - label_width - amount_width - 4
    detail_width = min(widest(details) + 3, free - SHORTEST_SCALE) if any(details) else 0
    scale = max(2, min(LONGEST_SCALE, free - max(0, detail_width)))
    cells = (scale - 1) / (below + above or 1)  # one is kept for rounding
    left = max(1, round(below * cells + 0.25)) if below else 0
    full, tip = "#:" if look.ascii_only else "■▪"

    lines = []
    for bar in bars:
        whole, half = divmod(max(1, round(abs(bar.value) / largest * cells * 2)), 2)
        outwards = full * whole + tip * half
        picture = Content.assemble(
            ((outwards[::-1] if bar.value < 0 else "").rjust(left), bar.style),
            ("│", FAINT),
            ((outwards if bar.value > 0 else "").ljust(scale - left), bar.style),
        )
        line = Content.assemble(
            f"{pad(bar.label, label_width)}  ",
            picture if free >= 2 else "",
            _amount(write.in_full(bar.value).rjust(amount_width + 1), bar),
            (clip(f"   {bar.detail}", detail_width) if bar.detail else "", MUTED),
        )
        lines.append(aside(line.plain) if bar.thin else line)
    return lines


def bar_chart(block: BarChart, width: int, look: Look) -> list[Content]:
    """Standing bars, unless their names have no room or each value has its range."""
    measure, category = measure_of(block, block.value_key), measure_of(block, block.category_key)
    by = in_a_sentence(column_name(category))
    caption = one_line(block.title or f"{column_name(measure)} by {by}")
    numbers = (as_number(row.get(block.value_key)) for row in block.rows)
    known = [number for number in numbers if number is not None]
    if problem := why_not_drawn(known):
        return [aside(f"{caption}: {problem}")]
    write, bin_width = NumberFormat.rounded(measure, known), max(0, block.bin_width or 0)
    bars = [_bar_of(block, row, measure, write) for row in block.rows]
    rows = (13 if look.expanded else 10) if look.roomy else 8 if look.expanded else 6
    axis = ValueAxis.fit(min(0, *known), max(0, *known), rows, anchor=0)
    standing = StandingBars(axis, axis.ticks(signed=measure.gain, unit=write.unit), width, look)
    if standing.room < 2:
        return []

    crowded = (widest(bar.label for bar in bars) + 1) * len(bars) > standing.room
    can_lie = len(bars) == len(known) <= (MAX_INLINE_BARS if block.low_key else rows + 2)
    if bin_width:
        lines = standing.histogram(bars, block, category, bin_width)
    elif can_lie and (crowded or block.low_key):
        lines = _lying(bars, write, width, look)
    else:
        lines = standing.by_category(bars, write)
    caption += f" · the extremes of each {standing.share}" if standing.share > 1 else ""
    caption += f" · {THIN}" if any(bar.thin for bar in bars) else ""
    return [aside(clip(caption, width)), *lines]


def _bar_of(block: BarChart, row: Row, measure: Measure, write: NumberFormat) -> Bar:
    value, low, high = (
        as_number(row.get(key or "")) for key in (block.value_key, block.low_key, block.high_key)
    )
    thin = is_thin(block, row)
    label = cell_text(row.get(block.category_key)) + ("*" if thin else "")
    detail = "" if low is None or high is None else f"95%: {write(low)} to {write(high)}"
    return Bar(label, value or 0, _colour(measure, value or 0), detail, thin, value is None)


def _centred(texts: Sequence[str], middles: Sequence[float]) -> list[Label]:
    return [
        (math.ceil(x - cell_len(text) / 2), text) for text, x in zip(texts, middles, strict=True)
    ]


class StandingBars(Canvas):
    """An axis to stand bars on, with two lines for labels under it."""

    def __init__(self, axis: ValueAxis, ticks: dict[int, str], width: int, look: Look) -> None:
        super().__init__(width, axis.rows + 2, look)
        self._axis, self._left = axis, widest(ticks.values()) + 2
        self.room = width - self._left
        self.share = 1  # bars to a slot
        for line, tick in ticks.items():
            self.write(self._left - 2 - len(tick), line, tick)
            self.put(self._left - 1, line, "_", FAINT)

    def _stand(self, bars: Sequence[Bar], slot: int, thickness: int) -> list[float]:
        """Draws each slot's highest and lowest bar, and returns the slots' middles."""
        self.share = math.ceil(len(bars) / self.room)
        slots = [bars[start : start + self.share] for start in range(0, len(bars), self.share)]
        zero = self._axis.rows + self._axis.first - 1  # the line whose bottom edge is zero
        self.fill(range(self._left - 1, self._left + slot * len(slots)), [zero], "_", FAINT)
        middles = []
        for place, shared in enumerate(slots):
            x = self._left + place * slot + (slot - thickness) // 2
            middles.append(x + thickness / 2)
            ranked = sorted(shared, key=lambda bar: bar.value)
            for bar, side in ((ranked[0], -1), (ranked[-1], 1)):
                if bar.value * side > 0:
                    style = FAINT if bar.thin else bar.style
                    self.column(range(x, x + thickness), zero, bar.value / self._axis.unit, style)
        return middles

    def by_category(self, bars: Sequence[Bar], write: NumberFormat) -> list[Content]:
        """Under the bars go their names, and their values if all of those fit."""
        slot = min(WIDEST_SLOT, max(1, self.room // len(bars)))
        middles = self._stand(bars, slot, round(slot * 0.55))
        names = _centred([clip(bar.label, 20) for bar in bars[:: self.share]], middles)
        self.label(spaced(thinned(names), self.width, gap=1), self.height - 2)
        texts = [NULL if bar.missing else write(bar.value) for bar in bars]
        if self.share == 1 and fits(amounts := _centred(texts, middles), gap=1):
            for (x, amount), bar in zip(amounts, bars, strict=True):
                self.write(x, self.height - 1, *_amount(amount, bar))
        return self.lines()

    def histogram(
        self, bars: Sequence[Bar], block: BarChart, binned: Measure, bin_width: float
    ) -> list[Content]:
        """Under the bins go their edges, and the median's mark."""
        starts = [as_number(row.get(block.category_key)) or 0 for row in block.rows]
        bins = [
            bar._replace(style=_colour(binned, start + bin_width / 2))
            for bar, start in zip(bars, starts, strict=True)
        ]
        slot, end = min(WIDEST_BIN, max(1, self.room // len(bins))), starts[-1] + bin_width
        self._stand(bins, slot, slot)
        edges, unit = [*starts, end][:: self.share], one_line(binned.unit or "")
        write = replace(NumberFormat.exact(edges, signed=min(edges) < 0), unit=unit)
        places = [self._left + n * slot for n in range(len(edges))]
        labels = _centred(list(map(write, edges)), places)
        labels = thinned(labels, through=edges.index(0) if 0 in edges else 0, gap=2)
        self.label(spaced(labels, self.width, gap=1), self.height - 2)
        if (mark := block.mark) and starts[0] <= mark.value <= end:
            passed = min((mark.value - starts[0]) / bin_width, len(bins) - 1e-9)
            x = self._left + int(passed / self.share * slot)
            amount = NumberFormat.rounded(binned, [mark.value]).in_full(mark.value)
            text = f"{clip(one_line(mark.label), 20)} {amount}"
            start = x + 2 if x + 2 + cell_len(text) <= self.width else x - 1 - cell_len(text)
            self.put(x, self.height - 1, "▲", "bold")
            self.write(start, self.height - 1, text, PLAIN)
        return self.lines()
