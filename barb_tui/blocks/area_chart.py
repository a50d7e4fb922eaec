"""Lines and areas over time: the curves, their picture, and a cursor that reads them out."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from itertools import cycle, pairwise
from typing import Literal

from textual import events, work
from textual.binding import Binding
from textual.content import Content
from textual.message import Message

from barb.contract.cards import AreaChart, Measure, Series
from barb.contract.formats import NULL, NumberFormat, as_number, cell_text, clip, one_line, widest
from barb.contract.labels import column_name, measure_of, readable
from barb_tui.blocks import plot
from barb_tui.blocks.axes import RowAxis, ValueAxis, why_not_drawn
from barb_tui.blocks.drawing import (
    ACCENT,
    CAUTION,
    FAINT,
    MUTED,
    Canvas,
    Drawing,
    Look,
    aside,
    flow,
    named_colour,
)

MAX_SERIES = 8
MAX_QUIET_SERIES = 40
MOST_DWARFED = 2.5  # a quiet line may make the axis this many times longer, and no more
LETTER_EVERY = 24  # columns
BAND_TINT = 12  # percent

# Green and red are kept for gain and loss. Letters tell apart what colours can't.
COLOURS = (ACCENT, CAUTION, "$foreground", MUTED)
LETTERS = "ABCDEFGH"

Form = Literal["line", "quiet", "band", "area", "apart"]
Edge = dict[int, float]  # by row, where there is a value

WIDEST_NAME = 32
MARKS = {"line": "─", "quiet": "┄", "band": "░", "area": "⣿", "apart": "⠛"}


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    form: Form  # apart: an area below zero after a leading line, as a drawdown is, in its own strip
    letter: str  # empty unless there are several lines
    style: str
    values: Edge
    edges: list[Edge]  # its values, after a band's lower edge
    measure: Measure


def _is_line(series: Series) -> bool:
    return series.style == "line" and not series.quiet


def _has_several_lines(block: AreaChart) -> bool:
    return sum(map(_is_line, block.series)) > 1


def _known(curves: Iterable[Curve]) -> set[float]:
    return {value for curve in curves for edge in curve.edges for value in edge.values()}


def _curves(block: AreaChart) -> list[Curve]:
    def edge(key: str) -> Edge:
        numbers = (as_number(row.get(key)) for row in block.data)
        return {row: number for row, number in enumerate(numbers) if number is not None}

    quiet = [series for series in block.series if series.quiet][:MAX_QUIET_SERIES]
    loud = [series for series in block.series if not series.quiet][:MAX_SERIES]
    letters = iter(LETTERS if _has_several_lines(block) else "")
    colours, curves = cycle(COLOURS), []
    for series in loud + quiet:
        values, letter, style = edge(series.key), "", ACCENT
        form: Form = "area"
        if _is_line(series):
            form, letter, style = "line", next(letters, ""), next(colours)
        elif series.style == "line":
            form, style = "quiet", MUTED
        elif series.low_key:
            form = "band"
        elif loud and _is_line(loud[0]) and all(value <= 0 for value in values.values()):
            form = "apart"
        label, style = one_line(readable(series.label)), named_colour(series.color) or style
        edges = [edge(series.low_key), values] if series.low_key else [values]
        curves.append(
            Curve(label, form, letter, style, values, edges, measure_of(block, series.key))
        )
    return curves


class Curves:
    """What is the same at any size: the curves, their range and their number formats."""

    def __init__(self, block: AreaChart) -> None:
        self.rows = RowAxis([row.get(block.x_key) for row in block.data])
        self.series = _curves(block)
        self.lines = self.of_form("line")
        measures = [curve.measure for curve in self.series if curve.form != "apart"]
        units = {measure.unit for measure in measures}
        known, gains = _known(self.series), any(measure.gain for measure in measures)
        self.extremes = [min(known), max(known)] if known else []
        self.problem = why_not_drawn(self.extremes)
        self.low, self.high = self._span(from_zero=gains or bool(self.of_form("area")))
        shared = measures[0].model_copy(update={"gain": gains}) if len(units) == 1 else None
        self.write = NumberFormat.of(shared, known)
        self.own_formats = {  # a drawdown in percent, under a curve in money
            curve: NumberFormat.of(curve.measure, curve.values.values())
            for curve in self.of_form("apart")
            if curve.measure.unit not in units
        }

    def of_form(self, *forms: Form) -> list[Curve]:
        return [curve for curve in self.series if curve.form in forms]

    def points(self, edge: Edge) -> list[plot.Point]:
        return [(self.rows.xs[row], value) for row, value in edge.items()]

    def _span(self, *, from_zero: bool) -> tuple[float, float]:
        """The axis's range. A benchmark line is left out if it would flatten the others."""
        quiet = self.of_form("quiet")
        own = _known(self.of_form("line", "band", "area")) | ({0} if from_zero else set())
        whole = own | _known(quiet) or {0}
        if len(quiet) == 1 and len(own) > 1:
            dwarfed = max(whole) - min(whole) > MOST_DWARFED * (max(own) - min(own))
            whole = own if dwarfed else whole
        return min(whole), max(whole)


def _reach(points: Sequence[plot.Point], columns: int) -> dict[int, tuple[float, float]]:
    """How low and how high a curve goes in each column."""
    touched = defaultdict(list)
    for x, value in points:
        touched[min(columns - 1, int(x * columns))].append(value)
    for (x0, before), (x1, after) in pairwise(points):
        for column in range(int(x0 * columns) + 1, min(columns - 1, int(x1 * columns))):
            share = ((column + 0.5) / columns - x0) / (x1 - x0)
            touched[column].append(before + (after - before) * share)
    return {column: (min(values), max(values)) for column, values in touched.items()}


class CurvePicture(Canvas):
    """Top to bottom: the curves, a strip for those that are drawn apart, and the dates."""

    def __init__(
        self, curves: Curves, singled: Curve | None, width: int, height: int, look: Look
    ) -> None:
        """Beside a line that is `singled` out, the others are faint."""
        super().__init__(width, height, look)
        self._curves = curves
        apart, write = curves.of_form("apart"), curves.write
        depth = -min(_known(apart), default=0)
        strip = max(1, height // 5) if depth > 0 and height > 4 else 0
        self._axis = axis = ValueAxis.fit(curves.low, curves.high, height - 1 - strip)
        ticks = axis.ticks(signed=write.signed or curves.low < 0, unit=write.unit)
        if axis.rows_a_tick == 1:  # a number on every row is noise
            ticks = {n: t for n, t in ticks.items() if n in (0, axis.rows - 1) or t == "0"}
        deepest = ""
        if strip:
            decimals = NumberFormat.brief([depth]).decimals if depth < 100 else 0
            unit = curves.own_formats.get(apart[0], write).unit
            deepest = f"to {NumberFormat(decimals, unit=unit)(-depth)}"
        ends = self._line_ends()
        self.left = widest([*ticks.values(), deepest]) + 2  # where the curves start
        self.columns = max(1, width - self.left - max(map(len, ends.values()), default=0))

        self._draw_axes(ticks)
        for curve in reversed(apart) if strip else []:
            self.write(self.left - 2 - len(deepest), height - 2, deepest, f"{curve.style} 70%")
            self._draw_area(curve, height - 2, lambda value: (1 + value / depth) * strip)
        for curve in curves.of_form("area"):
            self._draw_area(curve, axis.rows - 1, axis.height)
        self._draw_lines(singled)
        self._shade_bands()
        for line, ending in ends.items():
            for x, curve in enumerate(ending, start=self.left + self.columns):
                self.put(x, line, curve.letter, f"bold {curve.style}")

    def with_cursor(self, row: int) -> list[Content]:
        x = self.left + self._curves.rows.column(row, self.columns)
        cursor = {(x, line): ("│", MUTED) for line in range(self.height - 1)}
        for curve in reversed(self._curves.lines):
            if row in curve.values:
                cursor[x, self._axis.line(curve.values[row])] = "●", f"bold {curve.style}"
        return self.lines(cursor)

    def _line_ends(self) -> dict[int, list[Curve]]:
        """The lettered lines by the row on which they end, highest first."""
        last = {c: c.values[max(c.values)] for c in self._curves.lines if c.letter and c.values}
        ends = defaultdict(list)
        for curve in sorted(last, key=lambda curve: -last[curve]):
            ends[self._axis.line(last[curve])].append(curve)
        return ends

    def _draw_axes(self, ticks: dict[int, str]) -> None:
        self.fill([self.left - 1], range(self._axis.rows), "│", FAINT)
        for line, tick in ticks.items():
            self.write(self.left - 2 - len(tick), line, tick)
            self.put(self.left - 1, line, "┼" if tick == "0" else "┤", FAINT)
            if tick == "0":
                self.fill(range(self.left, self.left + self.columns), [line], "─", FAINT)
        self.label(self._curves.rows.labels(self.columns), self.height - 1, self.left)

    def _draw_area(self, curve: Curve, bottom: int, height: Callable[[float], float]) -> None:
        """In braille dots, above the line `bottom`. Zero lies between two dots."""
        reach = _reach(self._curves.points(curve.values), self.columns * 2)
        dots = (
            (self.left * 2 + x, y)
            for x, (low, high) in reach.items()
            for y in range(round(height(min(low, 0)) * 4), round(height(max(high, 0)) * 4))
        )
        for (x, line), cell in plot.braille(dots, bottom).items():
            glyph = plot.area_as_ascii(cell) if self.look.ascii_only else cell
            self.put(x, line, glyph, f"{curve.style} 55%")

    def _shade_bands(self) -> None:
        """A band inside another is darker."""
        axis = self._axis
        for depth, band in enumerate(self._curves.of_form("band"), start=1):
            lows, highs = (_reach(self._curves.points(edge), self.columns) for edge in band.edges)
            for column, (_, high) in highs.items():
                low = lows.get(column, (high, high))[0]
                inset = min(axis.unit, high - low) / 2  # a row counts if its middle is inside
                lines = range(axis.line(high - inset), axis.line(low + inset) + 1)
                self.shade(
                    [self.left + column], lines, f"{band.style} {BAND_TINT * min(3, depth)}%"
                )

    def _draw_lines(self, singled: Curve | None) -> None:
        curves = self._curves
        quiet = curves.of_form("quiet")
        for band in [] if self.look.ascii_only else curves.of_form("band"):
            for edge in band.edges:  # a tint is only as fine as a row, so edges are drawn too
                self._trace(edge, f"{band.style} 40%")
        for curve in quiet:
            style = f"{curve.style} {60 if quiet[1:] else 80}%"
            self._trace(curve.values, style, dashed=not (quiet[1:] or self.look.can_tint))
        merge = not curves.of_form("quiet", "band", "area")
        passes = {
            curve: self._trace(curve.values, FAINT if singled else curve.style, merge=merge)
            for curve in reversed(curves.lines)
            if curve is not singled
        }
        if singled:
            passes = {singled: self._trace(singled.values, singled.style, merge=False)}
        for curve, own in passes.items():
            if curve.letter:
                others = {cell for c in passes if c is not curve for cell in passes[c].items()}
                self._letter_along(curve, own.items() - others)

    def _trace(
        self, edge: Edge, style: str, *, merge: bool = True, dashed: bool = False
    ) -> dict[int, int]:
        """Draws a line, and returns a row that it passes through in each column."""
        axis, points = self._axis, self._curves.points(edge)
        rows = axis.rows + 2  # what leaves the chart runs along a row above or below, unseen
        scaled = ((x, min(1, max(0, (axis.height(value) + 1) / rows))) for x, value in points)
        passes = {}
        for line, cells in enumerate(plot.trace(scaled, self.columns, rows)[1:-1]):
            for x, cell in enumerate(cells, start=self.left):
                if cell != " " and not (dashed and x % 2):
                    glyph = plot.overlay(self.glyph(x, line), cell) if merge else cell
                    glyph = plot.line_as_ascii(cell) if self.look.ascii_only else glyph
                    self.put(x, line, glyph if len(points) > 1 else "●", style)
                    passes[x] = line
        return passes

    def _letter_along(self, curve: Curve, alone: set[tuple[int, int]]) -> None:
        """Puts a line's letter on it at intervals, in cells where it runs alone."""
        last = self.left + self.columns
        for x, line in sorted(alone, reverse=True):
            beside = {self.glyph(x + side, line) for side in (-1, 0, 1)}
            if last - x >= LETTER_EVERY and beside.isdisjoint(LETTERS):
                self.put(x, line, curve.letter, f"bold {curve.style}")
                last = x


class AreaChartView(Drawing):
    DEFAULT_CSS = """
    AreaChartView {
        height: 32vh;
        min-height: 8;
        max-height: 20;
        &.-many { height: 46vh; max-height: 26; }
        &.-expanded { height: 1fr; min-height: 10; max-height: 40; }
        &.-expanded.-many { min-height: 70vh; }
    }
    """
    BINDINGS = [
        Binding("left", "move(-1)", "Move the cursor", key_display="← →"),
        Binding("right", "move(1)", show=False),
        Binding("shift+left,comma", "step(-1)", "Move it by exactly one row", key_display=", ."),
        Binding("shift+right,full_stop", "step(1)", show=False),
        Binding("home", "jump(0)", show=False),
        Binding("end", "jump(1)", show=False),
        Binding("l", "single_out", "Single out each line in turn"),
        Binding("enter", "choose", "Chart the trade at the cursor"),
    ]

    @dataclass
    class Chosen(Message):
        """Enter or a double click on the cursor's row."""

        chart: "AreaChartView"
        row: int

    def __init__(self, block: AreaChart, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self.can_focus = expanded
        self.cursor = len(block.data) - 1
        self.block = block
        self.several_lines = _has_several_lines(block)
        self.set_class(self.several_lines, "-many")
        self._singled: Curve | None = None
        self._curves: Curves | None = None
        self._picture: CurvePicture | None = None
        self._paint = lru_cache(maxsize=1)(CurvePicture)  # so that the cursor moves quickly

    def on_mount(self) -> None:
        self._prepare()

    @work
    async def _prepare(self) -> None:
        await asyncio.to_thread(import_module, "plotext")
        self._curves = await asyncio.to_thread(Curves, self.block)
        if self._curves.problem:
            self.styles.height = self.styles.min_height = 1
        self.redraw()

    def draw(self, width: int) -> list[Content]:
        curves = self._curves
        if curves is None or curves.problem:
            return [aside(curves.problem.capitalize())] if curves else []
        legend = flow(self._legend(curves), width)
        height = max(3, self.size.height - len(legend))
        self._picture = picture = self._paint(curves, self._singled, width, height, self.look)
        return legend + (picture.with_cursor(self.cursor) if self.expanded else picture.lines())

    def _legend(self, curves: Curves) -> list[Content]:
        """The series' names; with a cursor, also their values there."""
        if self.expanded:
            entries = [Content.styled(cell_text(curves.rows.names[self.cursor]), "bold")]
        else:
            entries = [aside(one_line(self.block.title))] if self.block.title else []
        quiet = Counter(curve.label for curve in curves.of_form("quiet"))
        # Quiet lines of one name share an entry.
        for curve in {(c.label if c.form == "quiet" else c): c for c in curves.series}.values():
            mark = curve.letter or MARKS[curve.form]
            if curve.form in ("area", "apart") and self.look.ascii_only:
                mark = ":"
            label = clip(curve.label, WIDEST_NAME)
            if curve is curves.series[0] and not self.expanded:  # the axis has no room for "pts"
                label = column_name(Measure(label=label, unit=curves.write.unit))
            name = label, "underline" if curve is self._singled else MUTED
            reading = "" if quiet[curve.label] > 1 else self._reading(curves, curve)
            entries.append(Content.assemble((f"{mark} ", f"bold {curve.style}"), name, reading))
        if left_out := len(self.block.series) - len(curves.series):
            entries.append(aside(f"{left_out:,} more not drawn"))
        return entries

    def _reading(self, curves: Curves, curve: Curve) -> Content:
        """A curve's value at the cursor. In the chat, only a benchmark's last value."""
        values = [edge.get(self.cursor) for edge in curve.edges]
        if self.expanded:
            write = curves.own_formats.get(curve, curves.write).in_full
            text = " to ".join(NULL if value is None else write(value) for value in values)
            room = widest(map(write, curves.extremes)) * len(values)  # so nothing jumps
            return Content.styled(f" {text.ljust(room)}", "bold")
        if curve.form != "quiet" or (last := values[-1]) is None:
            return Content()
        write_last = replace(curves.write, decimals=0 if abs(last) >= 100 else 2)
        gone = " ↑" if last > curves.high else " ↓" if last < curves.low else ""
        return aside(f" {write_last.in_full(last)}{gone}")

    def move_to(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.block.data) - 1))
        self.redraw()

    def action_move(self, direction: int) -> None:
        """Moves by a column, or by a row where rows are further apart than that."""
        if self._curves and self._picture:
            rows, columns = self._curves.rows, self._picture.columns
            row = rows.nearest(rows.xs[self.cursor] + direction / columns)
            sparse = len(rows.xs) <= 2 * columns
            self.move_to(self.cursor + direction if sparse or row == self.cursor else row)

    def action_step(self, direction: int) -> None:
        self.move_to(self.cursor + direction)

    def action_jump(self, end: int) -> None:
        self.move_to(end * len(self.block.data))

    def action_single_out(self) -> None:
        if self._curves and self.several_lines:
            turns = [None, *self._curves.lines, None]
            self._singled = turns[turns.index(self._singled) + 1]
            self.redraw()

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self, self.cursor))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.expanded and self._curves and self._picture:
            across = (event.x - self._picture.left + 0.5) / self._picture.columns
            self.move_to(self._curves.rows.nearest(across))

    def on_click(self, event: events.Click) -> None:
        if self.expanded and event.chain == 2:
            self.action_choose()
