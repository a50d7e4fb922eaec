"""An area chart's curves and axes, painted at one size."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from barb_tui.blocks import plot
from barb_tui.blocks.axes import ValueAxis
from barb_tui.blocks.curves import LETTERS, Curve, Curves
from barb_tui.blocks.drawing import FAINT, MUTED, Canvas
from barb_tui.blocks.formats import NumberFormat, widest

LETTER_EVERY = 24  # columns
BAND_TINT = 12  # percent


def _reach(points: Sequence[plot.Point], columns: int) -> dict[int, tuple[float, float]]:
    """How low and how high a curve goes in each column."""
    reach: dict[int, tuple[float, float]] = {}

    def touch(column: int, value: float) -> None:
        low, high = reach.get(column, (value, value))
        reach[column] = min(low, value), max(high, value)

    for x, value in points:
        touch(min(columns - 1, int(x * columns)), value)
    for (x0, before), (x1, after) in pairwise(points):
        for column in range(int(x0 * columns) + 1, min(columns - 1, int(x1 * columns))):
            touch(column, before + (after - before) * ((column + 0.5) / columns - x0) / (x1 - x0))
    return reach


class Look(NamedTuple):
    size: tuple[int, int]
    singled: Curve | None  # beside it the other lines are faint
    ascii_only: bool
    can_tint: bool


class CurvePicture:
    def __init__(self, curves: Curves, look: Look) -> None:
        """Top to bottom: the curves, a strip for those that are drawn apart, and the dates."""
        width, height = look.size
        self._curves, self.look = curves, look
        self.canvas = Canvas(width, height)
        apart = curves.of_form("apart")
        depth = max((-value for curve in apart for value in curve.values if value), default=0)
        self._strip = max(1, height // 5) if depth and height > 4 else 0
        self._axis = ValueAxis.fit(curves.low, curves.high, height - 1 - self._strip)
        write = curves.write
        labels = self._axis.ticks(signed=write.signed or curves.low < 0, unit=write.unit)
        if self._axis.rows_a_tick == 1:  # a number on every row is noise
            ends_of_axis = min(labels), max(labels)
            labels = {n: text for n, text in labels.items() if n in ends_of_axis or text == "0"}
        if self._strip:
            deepest = NumberFormat.brief([depth]).decimals if depth < 100 else 0
            labels[height - 2] = f"to {NumberFormat(deepest, unit=write.unit)(-depth)}"
        ends = self._line_ends()
        self.left = widest(labels.values()) + 2  # where the curves start
        self.columns = max(1, width - self.left - max(map(len, ends.values()), default=0))

        self._draw_axes(labels)
        for curve in apart if self._strip else []:
            self._fill(curve, height - 2, lambda value: (1 + value / depth) * self._strip)
        for curve in curves.of_form("area"):
            self._fill(curve, self._axis.rows - 1, self._axis.height)
        self._draw_lines()
        for curve in curves.of_form("band"):
            self._shade(curve)
        for line, ending in ends.items():
            for x, curve in enumerate(ending, start=self.left + self.columns):
                self.canvas.put(x, line, curve.letter, f"bold {curve.style}")

    def _draw_lines(self) -> None:
        curves, singled = self._curves, self.look.singled
        quiet = curves.of_form("quiet")
        bands = [] if self.look.ascii_only else curves.of_form("band")
        for band in bands:  # a tint is only as fine as a row, so its edges are drawn too
            for edge in (band, replace(band, values=band.lows)):
                self._trace(edge, f"{band.style} 40%", merge=True)
        for curve in quiet:
            style = f"{curve.style} {60 if quiet[1:] else 80}%"
            self._trace(curve, style, merge=True, dashed=not (quiet[1:] or self.look.can_tint))
        merge = not (quiet or bands or curves.of_form("area"))
        passes = {
            curve: self._trace(curve, FAINT if singled else curve.style, merge=merge)
            for curve in reversed(curves.lines)
            if curve is not singled
        }
        if singled:
            passes = {singled: self._trace(singled, singled.style, merge=False)}
        if curves.lettered:
            self._letter_along(passes)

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

    def _draw_axes(self, labels: dict[int, str]) -> None:
        bottom = self._axis.rows + self._strip
        for line in range(bottom):
            label, in_strip = labels.get(line, ""), line >= self._axis.rows
            style = f"{self._curves.of_form('apart')[0].style} 70%" if in_strip else MUTED
            self.canvas.write(self.left - 2 - len(label), line, label, style)
            if not in_strip:
                self.canvas.put(self.left - 1, line, "┤" if label else "│", FAINT)
            if label == "0":
                self.canvas.put(self.left - 1, line, "┼", FAINT)
                for x in range(self.left, self.left + self.columns):
                    self.canvas.put(x, line, "─", FAINT)
        for x, label in self._curves.labels(self.columns):
            self.canvas.write(self.left + x, bottom, label, MUTED)

    def _fill(self, curve: Curve, bottom: int, height: Callable[[float], float]) -> None:
        """In braille dots, four to a row, above the line `bottom`. Zero lies between two dots."""
        cells: dict[tuple[int, int], str] = {}
        for column, (low, high) in _reach(self._points(curve), self.columns * 2).items():
            for dot in range(round(height(min(low, 0)) * 4), round(height(max(high, 0)) * 4)):
                place = self.left + column // 2, bottom - dot // 4
                cells[place] = plot.overlay(cells.get(place, ""), plot.dot(column % 2, 3 - dot % 4))
        for (x, line), cell in cells.items():
            glyph = plot.area_as_ascii(cell) if self.look.ascii_only else cell
            self.canvas.put(x, line, glyph, f"{curve.style} 55%")

    def _shade(self, band: Curve) -> None:
        """Behind the lines. A band inside another is darker."""
        bands = self._curves.of_form("band")
        tint = f"{band.style} {BAND_TINT * min(3, 1 + bands.index(band))}%"
        lows = _reach(self._points(replace(band, values=band.lows)), self.columns)
        for column, (_, high) in _reach(self._points(band), self.columns).items():
            low, x = lows.get(column, (high, high))[0], self.left + column
            inset = min(self._axis.unit, high - low) / 2  # a row counts if its middle is inside
            for line in range(self._axis.line(high - inset), self._axis.line(low + inset) + 1):
                if self.look.can_tint:
                    self.canvas.tint(x, line, tint)
                elif self.canvas.glyph(x, line) == " ":
                    self.canvas.put(x, line, "░", FAINT)

    def _trace(
        self, curve: Curve, style: str, *, merge: bool, dashed: bool = False
    ) -> dict[int, int]:
        """Draw a line, and return a row that it passes through in each column."""
        axis, points = self._axis, self._points(curve)
        rows = axis.rows + 2  # what leaves the chart runs along a row above or below, unseen
        scaled = ((x, min(1, max(0, (axis.height(value) + 1) / rows))) for x, value in points)
        passes = {}
        for line, cells in enumerate(plot.trace(scaled, self.columns, rows)[1:-1]):
            for x, cell in enumerate(cells, start=self.left):
                if cell != " " and not (dashed and x % 2):
                    glyph = plot.overlay(self.canvas.glyph(x, line), cell) if merge else cell
                    glyph = plot.line_as_ascii(cell) if self.look.ascii_only else glyph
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

    def with_cursor(self, row: int) -> Canvas:
        canvas = self.canvas.copy()
        x = self.left + self._curves.column(row, self.columns)
        for line in range(self._axis.rows + self._strip):
            canvas.put(x, line, "│", MUTED)
        for curve in reversed(self._curves.lines):
            if (value := curve.values[row]) is not None:
                canvas.put(x, self._axis.line(value), "●", f"bold {curve.style}")
        return canvas
