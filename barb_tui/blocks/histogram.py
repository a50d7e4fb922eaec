"""How many fall in each bin, as columns that touch, with the median pointed out."""

from collections.abc import Sequence
from dataclasses import replace

from barb.contract.cards import BarChart
from barb.contract.labels import measure_of
from barb_tui.blocks.axes import spaced, thinned
from barb_tui.blocks.bar_chart import BarChartView, Layout, centred
from barb_tui.blocks.drawing import ACCENT, MUTED, PLAIN, Canvas, tone
from barb_tui.blocks.formats import NumberFormat, as_number, clip, one_line, widest

WIDEST_BIN = 8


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

    def _name_columns(self, canvas: Canvas, line: int, layout: Layout) -> None:
        """Under the bins' edges, and beneath those the mark."""
        edges = [*self._edges, self._edges[-1] + self._bin_width][:: layout.share]
        unit = one_line(self._binned.unit or "")
        write = replace(NumberFormat.exact(edges, signed=min(edges) < 0), unit=unit)
        places = [layout.left + n * layout.slot for n in range(len(edges))]
        labels = centred(list(map(write, edges)), places)
        zero = edges.index(0) if 0 in edges else 0
        for x, label in spaced(thinned(labels, through=zero, gap=2), canvas.width, gap=1):
            canvas.write(x, line, label, MUTED)
        self._point_out(canvas, line + 1, layout, edges)

    def _point_out(self, canvas: Canvas, line: int, layout: Layout, edges: Sequence[float]) -> None:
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
