"""Lines and areas over time. Full screen, a cursor reads out their values."""

import asyncio
import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from textual import events, work
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from barb.contract.cards import AreaChart
from barb_tui.blocks import plot
from barb_tui.blocks.axes import LARGEST_DRAWN, ValueAxis
from barb_tui.blocks.curves import Curve, Curves
from barb_tui.blocks.drawing import (
    ACCENT,
    FAINT,
    MUTED,
    Canvas,
    Drawing,
    aside,
    flow,
    named_colour,
)
from barb_tui.blocks.formats import NULL, clip, widest
from barb_tui.host import host_of

# Green and red are kept for gain and loss. Letters tell apart what colours can't.
LINE_COLOURS = (ACCENT, "$warning", "$foreground", "$text-muted")
LETTERS = "ABCDEFGH"
LETTER_EVERY = 32  # columns
WIDEST_NAME = 24


@dataclass(frozen=True)
class Picture:
    """The curves drawn at one size, which is all that the cursor leaves unchanged."""

    size: tuple[int, int]
    canvas: Canvas
    axis: ValueAxis
    left: int  # where the curves start
    columns: int


def _reach(points: Sequence[plot.Point], columns: int) -> dict[int, tuple[float, float]]:
    """How far below and above zero a curve goes in each column."""
    reach: dict[int, tuple[float, float]] = {}

    def touch(column: int, value: float) -> None:
        low, high = reach.get(column, (0, 0))
        reach[column] = min(low, value), max(high, value)

    for x, value in points:
        touch(min(columns - 1, int(x * columns)), value)
    for (x0, before), (x1, after) in pairwise(points):
        for column in range(int(x0 * columns) + 1, min(columns - 1, int(x1 * columns))):
            touch(column, before + (after - before) * ((column + 0.5) / columns - x0) / (x1 - x0))
    return reach


class AreaChartView(Drawing):
    DEFAULT_CSS = """
    AreaChartView {
        height: 34vh;
        min-height: 8;
        max-height: 20;
        &.-many { height: 46vh; max-height: 26; }
        &.-expanded { height: 50vh; max-height: 40; }
    }
    """
    BINDINGS = [
        Binding("left", "move(-1)", "Move the cursor", key_display="← →"),
        Binding("right", "move(1)", show=False),
        Binding("shift+left,comma", "step(-1)", show=False),
        Binding("shift+right,full_stop", "step(1)", show=False),
        Binding("home", "jump(0)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("enter", "choose", show=False),
    ]

    @dataclass
    class Chosen(Message):
        """Enter or a double click on the cursor's row, out of the chart's `rows`."""

        chart: "AreaChartView"
        row: int
        rows: int

    def __init__(self, block: AreaChart, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self.can_focus = expanded
        self.cursor = len(block.data) - 1
        self._block = block
        self._lettered = sum(series.style == "line" for series in block.series) > 1
        self.set_class(self._lettered, "-many")
        self._curves: Curves | None = None
        self._picture: Picture | None = None
        self._problem = ""

    def on_mount(self) -> None:
        self._prepare()

    @work
    async def _prepare(self) -> None:
        await asyncio.to_thread(plot.load)
        curves = await asyncio.to_thread(Curves, self._block)
        if curves.empty or max(-curves.low, curves.high) > LARGEST_DRAWN:
            self._problem = "No values to chart" if curves.empty else "Values too large to chart"
            self.styles.height = self.styles.min_height = 1
        else:
            self._curves = curves
        self.redraw()

    def draw(self, width: int) -> Sequence[Content]:
        curves = self._curves
        if curves is None:
            return [aside(self._problem)]
        legend = self._legend(curves, width)
        size = width, max(3, self.size.height - len(legend))
        if self._picture is None or self._picture.size != size:
            self._picture = self._paint(curves, size)
        canvas = self._with_cursor(curves, self._picture) if self.expanded else self._picture.canvas
        return [*legend, *canvas.lines()]

    def _style(self, curves: Curves, curve: Curve) -> str:
        nth = next(n for n, other in enumerate(curves.series) if other is curve)
        return named_colour(curve.colour) or LINE_COLOURS[nth % len(LINE_COLOURS)]

    def _legend(self, curves: Curves, width: int) -> list[Content]:
        """The series' names; with a cursor, also their values there."""
        area_mark = ":" if host_of(self).ascii_only else "■"
        entries = [Content.styled(curves.name(self.cursor), "bold")] if self.expanded else []
        for letter, curve in zip(LETTERS, curves.series, strict=False):
            mark = area_mark if curve.filled else letter if self._lettered else "─"
            entry = Content.assemble(
                (mark, f"bold {self._style(curves, curve)}"),
                (f" {clip(curve.label, WIDEST_NAME)}", MUTED),
            )
            if self.expanded:
                value = curve.values[self.cursor]
                reading = NULL if value is None else curve.write(value)
                room = widest(map(curve.write, (curves.low, curves.high)))  # so nothing jumps
                entry += Content.styled(f" {reading.ljust(room)}", "bold")
            entries.append(entry)
        if curves.left_out:
            entries.append(aside(f"{curves.left_out:,} more not drawn"))
        lines = flow(entries, width)
        return lines if self.expanded or len(lines) > 1 else [lines[0].right(width)]

    def _paint(self, curves: Curves, size: tuple[int, int]) -> Picture:
        width, height = size
        axis = ValueAxis.fit(curves.low, curves.high, height - 1)
        ticks = axis.ticks(signed=curves.gains)
        left = widest(ticks.values()) + 2
        picture = Picture(size, Canvas(width, height), axis, left, max(1, width - left))
        canvas = picture.canvas
        for line in range(axis.rows):
            label = ticks.get(line, "")
            canvas.write(left - 2 - len(label), line, label, MUTED)
            canvas.put(left - 1, line, "┼" if label == "0" else "┤" if label else "│", FAINT)
            if label == "0":
                for x in range(left, width):
                    canvas.put(x, line, "─", FAINT)
        for x, label in curves.labels(picture.columns):
            canvas.write(left + x, axis.rows, label, MUTED)

        traces = {}
        for nth, curve in sorted(enumerate(curves.series), key=lambda item: not item[1].filled):
            points = [(x, v) for x, v in zip(curves.xs, curve.values, strict=True) if v is not None]
            if curve.filled:
                self._fill(picture, points, self._style(curves, curve))
            else:
                traces[nth] = self._trace(picture, points, self._style(curves, curve))
        if self._lettered:
            self._letter(picture, curves, traces)
        return picture

    def _fill(self, picture: Picture, points: Sequence[plot.Point], style: str) -> None:
        """In half rows. Zero lies between two halves, and less than half of one isn't drawn."""
        axis = picture.axis
        glyphs = " .':" if host_of(self).ascii_only else " ▄▀█"
        for column, (low, high) in _reach(points, picture.columns).items():
            halves = range(round(axis.height(low) * 2), round(axis.height(high) * 2))
            for row in {half // 2 for half in halves}:
                glyph = glyphs[(row * 2 in halves) + 2 * (row * 2 + 1 in halves)]
                picture.canvas.put(
                    picture.left + column, axis.rows - 1 - row, glyph, f"{style} 60%"
                )

    def _trace(self, picture: Picture, points: Sequence[plot.Point], style: str) -> dict[int, int]:
        """Draw a line, and return a row that it passes through in each column."""
        axis, canvas, ascii_only = picture.axis, picture.canvas, host_of(self).ascii_only
        scaled = ((x, min(1, max(0, axis.height(value) / axis.rows))) for x, value in points)
        passes = {}
        for line, cells in enumerate(plot.trace(scaled, picture.columns, axis.rows)):
            for x, cell in enumerate(cells, start=picture.left):
                if cell == " ":
                    continue
                glyph = (
                    plot.as_ascii(cell) if ascii_only else plot.overlay(canvas.glyph(x, line), cell)
                )
                canvas.put(x, line, glyph if len(points) > 1 else "●", style)
                passes[x] = line
        return passes

    def _letter(self, picture: Picture, curves: Curves, traces: dict[int, dict[int, int]]) -> None:
        """Put each line's letter on it, at its end and at intervals, where it runs alone."""
        for nth, passes in traces.items():
            others = {cell for n, other in traces.items() if n != nth for cell in other.items()}
            last = math.inf
            for x, line in sorted(passes.items(), reverse=True):
                beside = {picture.canvas.glyph(x + side, line) for side in (-1, 0, 1)}
                alone = (x, line) not in others or (last == math.inf and x < max(passes) - 8)
                if last - x >= LETTER_EVERY and alone and beside.isdisjoint(LETTERS):
                    style = self._style(curves, curves.series[nth])
                    picture.canvas.put(x, line, LETTERS[nth], f"bold {style}")
                    last = x

    def _with_cursor(self, curves: Curves, picture: Picture) -> Canvas:
        canvas = picture.canvas.copy()
        x = picture.left + curves.column(self.cursor, picture.columns)
        for line in range(picture.axis.rows):
            if canvas.glyph(x, line) in (" ", "─"):
                canvas.put(x, line, "│", MUTED)
        for letter, curve in zip(LETTERS, curves.series, strict=False):
            value = curve.values[self.cursor]
            if value is not None and not curve.filled:
                mark = letter if self._lettered else "o" if host_of(self).ascii_only else "●"
                canvas.put(x, picture.axis.line(value), mark, f"bold {self._style(curves, curve)}")
        return canvas

    def move_to(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self._block.data) - 1))
        self.redraw()

    def _nearest(self, x: float) -> int:
        xs = self._curves.xs if self._curves else []
        after = bisect_left(xs, x)
        near = range(max(0, after - 1), min(after + 1, len(xs)))
        return min(near, key=lambda row: abs(xs[row] - x), default=0)

    def action_move(self, direction: int) -> None:
        """By a column, or by a row where rows are further apart than that."""
        if self._curves and self._picture:
            row = self._nearest(self._curves.xs[self.cursor] + direction / self._picture.columns)
            sparse = len(self._curves.xs) <= 2 * self._picture.columns
            self.move_to(self.cursor + direction if sparse or row == self.cursor else row)

    def action_step(self, direction: int) -> None:
        self.move_to(self.cursor + direction)

    def action_jump(self, end: int) -> None:
        self.move_to(end * len(self._block.data))

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self, self.cursor, len(self._block.data)))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.expanded and self._picture:
            across = (event.x - self._picture.left + 0.5) / self._picture.columns
            self.move_to(self._nearest(across))

    def on_click(self, event: events.Click) -> None:
        if self.expanded and event.chain == 2:
            self.action_choose()
