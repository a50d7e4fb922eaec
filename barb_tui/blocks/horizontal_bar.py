"""Signed amounts as bars on either side of a zero line."""

from collections.abc import Sequence

from textual.content import Content

from barb.contract.cards import BarItem, HorizontalBar, Measure
from barb.contract.labels import measure_of, readable
from barb_tui.blocks.drawing import ACCENT, FAINT, MUTED, PLAIN, Drawing, aside, flow, tone
from barb_tui.blocks.formats import NumberFormat, clip, one_line, pad, widest

MAX_BARS = 500
MAX_INLINE_BARS = 12
SHORTEST_SCALE, LONGEST_SCALE = 10, 60  # cells for the bars on both sides of zero


def _bar(cells: float, *, leftward: bool, ascii_only: bool) -> str:
    """A bar of this many cells, and at least half a cell."""
    whole, half = divmod(max(1, round(cells * 2)), 2)
    full, tip = ("#", ":") if ascii_only else ("■", "▪")
    return tip * half + full * whole if leftward else full * whole + tip * half


def bar_lines(
    items: Sequence[BarItem], measure: Measure, width: int, *, ascii_only: bool
) -> list[Content]:
    """A line an item: label, bar, amount, detail."""
    values, gains = [item.value for item in items], measure.gain
    largest = max(map(abs, values)) or 1
    below, above = max(0, -min(values)) / largest, max(0, max(values)) / largest
    amounts = list(map(NumberFormat.rounded(measure, values).in_full, values))
    labels = [one_line(readable(item.label)) for item in items]
    details = [one_line(item.detail or "") for item in items]

    label_width, amount_width = min(widest(labels), width // 3), widest(amounts)
    free = width - label_width - amount_width - 4
    detail_width = min(widest(details) + 3, free - SHORTEST_SCALE) if any(details) else 0
    scale = max(2, min(LONGEST_SCALE, free - max(0, detail_width)))
    cells = (scale - 1) / (below + above or 1)  # one is kept for rounding
    left = max(1, round(below * cells + 0.25)) if below else 0

    lines = []
    for value, label, amount, detail in zip(values, labels, amounts, details, strict=True):
        style = tone(value) if gains else ACCENT
        bar = _bar(abs(value) / largest * cells, leftward=value < 0, ascii_only=ascii_only)
        picture = Content.assemble(
            ((bar if value < 0 else "").rjust(left), style),
            ("│", FAINT),
            ((bar if value > 0 else "").ljust(scale - left), style),
        )
        lines.append(
            Content.assemble(
                f"{pad(label, label_width)}  ",
                picture if free >= 2 else "",
                (amount.rjust(amount_width + 1), style if gains else PLAIN),
                (clip(f"   {detail}", detail_width) if detail else "", MUTED),
            )
        )
    return lines


class HorizontalBarView(Drawing):
    def __init__(
        self, block: HorizontalBar, *, expanded: bool = False, minor: bool = False
    ) -> None:
        """Bars that are `minor` give way to their amounts where lines are scarce."""
        super().__init__(expanded=expanded)
        self._block, self._minor = block, minor
        self._measure = measure_of(block, "value")

    def draw(self, width: int) -> list[Content]:
        title, items = self._block.title, self._block.items
        shown = items[: MAX_BARS if self.expanded else MAX_INLINE_BARS]
        lines = [aside(clip(one_line(title), width))] if title else []
        if self._minor and not self.roomy:
            lines += flow(self._amounts(shown), width) if shown[1:] else []  # one is the total
        elif shown:
            lines += bar_lines(shown, self._measure, width, ascii_only=self.ascii_only)
        if len(items) > len(shown):
            lines.append(aside(f"and {len(items) - len(shown):,} more"))
        return lines

    def _amounts(self, items: Sequence[BarItem]) -> list[Content]:
        write = NumberFormat.rounded(self._measure, (item.value for item in items))
        return [
            Content.assemble(
                aside(f"{one_line(readable(item.label))} "),
                (write.in_full(item.value), tone(item.value) if self._measure.gain else PLAIN),
            )
            for item in items
        ]
