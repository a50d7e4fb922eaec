"""An area chart's curves and axes, painted at one size."""

from collections.abc import Sequence
from itertools import pairwise

from textual.content import Content

from barb_tui.blocks import plot
from barb_tui.blocks.axes import ValueAxis
from barb_tui.blocks.curves import LETTERS, Curve, Curves
from barb_tui.blocks.drawing import FAINT, MUTED, Canvas
from barb_tui.blocks.formats import widest

LETTER_EVERY = 24  # columns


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


class CurvePicture:
    def __init__(
        self, curves: Curves, size: tuple[int, int], singled: Curve | None, ascii_only: bool
    ) -> None:
        """Beside a `singled` line the others are faint."""
        width, height = self.size = size
        self._curves, self._ascii_only = curves, ascii_only
        self.canvas = Canvas(width, height)
        self._axis = ValueAxis.fit(curves.low, curves.high, height - 1)
        ticks = self._axis.ticks(signed=curves.write.signed)
        ends = self._line_ends()
        self.left = widest(ticks.values()) + 2  # where the curves start
        self.columns = max(1, width - self.left - max(map(len, ends.values()), default=0))

        self._draw_axes(ticks)
        for curve in curves.series:
            if curve.filled:
                self._fill(curve)
        passes = {
            curve: self._trace(curve, FAINT if singled else curve.style, merge=True)
            for curve in reversed(curves.lines)
            if curve is not singled
        }
        if singled:
            passes = {singled: self._trace(singled, singled.style, merge=False)}
        if curves.lettered:
            self._letter_along(passes)
        for line, ending in ends.items():
            for x, curve in enumerate(ending, start=self.left + self.columns):
                self.canvas.put(x, line, curve.letter, f"bold {curve.style}")

    def _points(self, curve: Curve) -> list[plot.Point]:
        pairs = zip(self._curves.xs, curve.values, strict=True)
        return [(x, value) for x, value in pairs if value is not None]

    def _line_ends(self) -> dict[int, list[Curve]]:
        """The lettered lines by the row on which they end, highest first."""
        ends: dict[int, list[Curve]] = {}
        lines = self._curves.lines if self._curves.lettered else []
        last = {curve: points[-1][1] for curve in lines if (points := self._points(curve))}
        for curve in sorted(last, key=lambda curve: -last[curve]):
            ends.setdefault(self._axis.line(last[curve]), []).append(curve)
        return ends

    def _draw_axes(self, ticks: dict[int, str]) -> None:
        for line in range(self._axis.rows):
            label = ticks.get(line, "")
            self.canvas.write(self.left - 2 - len(label), line, label, MUTED)
            self.canvas.put(self.left - 1, line, "┤" if label else "│", FAINT)
            if label == "0":
                self.canvas.put(self.left - 1, line, "┼", FAINT)
                for x in range(self.left, self.left + self.columns):
                    self.canvas.put(x, line, "─", FAINT)
        for x, label in self._curves.labels(self.columns):
            self.canvas.write(self.left + x, self._axis.rows, label, MUTED)

    def _fill(self, curve: Curve) -> None:
        """In braille dots, four to a row. Zero lies between two dots."""
        axis = self._axis
        cells: dict[tuple[int, int], str] = {}
        for column, (low, high) in _reach(self._points(curve), self.columns * 2).items():
            for dot in range(round(axis.height(low) * 4), round(axis.height(high) * 4)):
                place = self.left + column // 2, axis.rows - 1 - dot // 4
                cells[place] = plot.overlay(cells.get(place, ""), plot.dot(column % 2, 3 - dot % 4))
        for (x, line), cell in cells.items():
            glyph = plot.area_as_ascii(cell) if self._ascii_only else cell
            self.canvas.put(x, line, glyph, f"{curve.style} 70%")

    def _trace(self, curve: Curve, style: str, *, merge: bool) -> dict[int, int]:
        """Draw a line, and return a row that it passes through in each column."""
        axis, points = self._axis, self._points(curve)
        merge = merge and not any(other.filled for other in self._curves.series)
        scaled = ((x, min(1, max(0, axis.height(value) / axis.rows))) for x, value in points)
        passes = {}
        for line, cells in enumerate(plot.trace(scaled, self.columns, axis.rows)):
            for x, cell in enumerate(cells, start=self.left):
                if cell != " ":
                    glyph = plot.overlay(self.canvas.glyph(x, line), cell) if merge else cell
                    glyph = plot.line_as_ascii(cell) if self._ascii_only else glyph
                    self.canvas.put(x, line, glyph if len(points) > 1 else "●", style)
                    passes[x] = line
        return passes

    def _letter_along(self, passes: dict[Curve, dict[int, int]]) -> None:
        """Put each line's letter on it at intervals, where it runs alone."""
        for curve, own in passes.items():
            others = {
                cell for c, other in passes.items() if c is not curve for cell in other.items()
            }
            last = self.left + self.columns
            for x, line in sorted(own.items(), reverse=True):
                beside = {self.canvas.glyph(x + side, line) for side in (-1, 0, 1)}
                if last - x >= LETTER_EVERY and (x, line) not in others and not beside & {*LETTERS}:
                    self.canvas.put(x, line, curve.letter, f"bold {curve.style}")
                    last = x

    def with_legend(self, legend: Content) -> list[Content] | None:
        """The legend set into an empty corner, which saves a line. None if there is none."""
        lines, size = self.canvas.lines(), legend.cell_length
        for line in (0, self._axis.rows - 1):
            for x in (self.left + 1, self.left + self.columns - size):
                around = range(x - 1, min(x + size + 2, self.canvas.width))
                if size < self.columns - 1 and all(
                    self.canvas.glyph(n, line) == " " for n in around
                ):
                    lines[line] = lines[line][:x] + legend + lines[line][x + size :]
                    return lines
        return None

    def with_cursor(self, row: int) -> Canvas:
        canvas = self.canvas.copy()
        x = self.left + self._curves.column(row, self.columns)
        for line in range(self._axis.rows):
            canvas.put(x, line, "│", MUTED)
        for curve in reversed(self._curves.lines):
            if (value := curve.values[row]) is not None:
                canvas.put(x, self._axis.line(value), "●", f"bold {curve.style}")
        return canvas
