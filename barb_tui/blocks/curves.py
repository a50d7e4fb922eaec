"""An area chart's rows as curves, and their picture at one size."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import cycle, pairwise
from typing import Literal, NamedTuple

from barb.contract.cards import AreaChart, Cell, Measure, Series
from barb.contract.labels import measure_of, readable
from barb_tui.blocks import plot
from barb_tui.blocks.axes import Label, ValueAxis, date_labels, spaced
from barb_tui.blocks.drawing import ACCENT, CAUTION, FAINT, MUTED, Canvas, named_colour
from barb_tui.blocks.formats import NumberFormat, as_number, cell_text, one_line, widest

MAX_SERIES = 8
MAX_QUIET_SERIES = 40
MOST_DWARFED = 2.5  # a quiet line may make the axis this many times longer, and no more

# Green and red are kept for gain and loss. Letters tell apart what colours can't.
COLOURS = (ACCENT, CAUTION, "$foreground", MUTED)
LETTERS = "ABCDEFGH"

Form = Literal["line", "quiet", "band", "area", "apart"]
Values = list[float | None]

LETTER_EVERY = 24  # columns
BAND_TINT = 12  # percent


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    form: Form  # apart: an area below zero after a leading line, as a drawdown is, in its own strip
    letter: str  # empty unless there are several lines
    style: str
    values: Values
    lows: Values  # a band's lower edge
    measure: Measure


def _moments(cells: list[Cell]) -> list[datetime]:
    """Empty unless all the cells are dates or times, and in order."""
    try:
        moments = [datetime.fromisoformat(cell) for cell in cells if isinstance(cell, str)]
    except ValueError:
        return []
    in_order = all(before.date() <= after.date() for before, after in pairwise(moments))
    return moments if in_order and len(moments) == len(cells) else []


def _is_line(series: Series) -> bool:
    return series.style == "line" and not series.quiet


def has_several_lines(block: AreaChart) -> bool:
    return sum(map(_is_line, block.series)) > 1


def _known(curves: Iterable[Curve]) -> set[float]:
    return {v for curve in curves for v in (*curve.values, *curve.lows) if v is not None}


def _curves(block: AreaChart) -> list[Curve]:
    def column(key: str | None) -> Values:
        return [as_number(row.get(key)) for row in block.data] if key else []

    quiet = [series for series in block.series if series.quiet][:MAX_QUIET_SERIES]
    loud = [series for series in block.series if not series.quiet][:MAX_SERIES]
    letters = iter(LETTERS if has_several_lines(block) else "")
    colours, curves = cycle(COLOURS), []
    for series in loud + quiet:
        values, letter, style = column(series.key), "", ACCENT
        form: Form = "area"
        if _is_line(series):
            form, letter, style = "line", next(letters, ""), next(colours)
        elif series.style == "line":
            form, style = "quiet", MUTED
        elif series.low_key:
            form = "band"
        elif _is_line(loud[0] if loud else series) and not any(v and v > 0 for v in values):
            form = "apart"
        label, style = one_line(readable(series.label)), named_colour(series.color) or style
        lows, measure = column(series.low_key), measure_of(block, series.key)
        curves.append(Curve(label, form, letter, style, values, lows, measure))
    return curves


class Curves:
    def __init__(self, block: AreaChart) -> None:
        self._names = [row.get(block.x_key) for row in block.data]
        moments = _moments(self._names)
        self._days = [moment.toordinal() for moment in moments]
        # Bars with a time of day lie side by side, as on a price chart: nights take no room.
        self._by_calendar = bool(moments) and not any(m.hour or m.minute for m in moments)
        places = self._calendar_places() if self._by_calendar else range(len(self._names))
        self._start, self._end = (places[0], places[-1]) if places else (0, 0)
        self.xs = [self._across(place) for place in places]  # 0 to 1

        self.series = _curves(block)
        self.left_out = len(block.series) - len(self.series)
        self.lettered = has_several_lines(block)
        self.lines = self.of_form("line")
        on_axis = [curve for curve in self.series if curve.form != "apart"]
        measures = [curve.measure for curve in on_axis]
        units = {measure.unit for measure in measures}
        known, gains = _known(self.series), any(measure.gain for measure in measures)
        self.empty = not known
        self.extremes = min(known, default=0), max(known, default=0)
        self.low, self.high = self._span(from_zero=gains or bool(self.of_form("area")))
        shared = measures[0].model_copy(update={"gain": gains}) if len(units) == 1 else None
        self.write = NumberFormat.of(shared, known)
        self.own_formats = {  # a drawdown in percent, under a curve in money
            curve: NumberFormat.of(curve.measure, _known([curve]))
            for curve in self.of_form("apart")
            if curve.measure.unit not in units
        }

    def of_form(self, form: Form) -> list[Curve]:
        return [curve for curve in self.series if curve.form == form]

    def _span(self, *, from_zero: bool) -> tuple[float, float]:
        """The axis's range. A benchmark line is left out if it would flatten the others."""
        quiet = self.of_form("quiet")
        own = _known(c for c in self.series if c.form not in ("quiet", "apart"))
        own |= {0} if from_zero else set()
        whole = own | _known(quiet) or {0}
        if len(quiet) == 1 and len(own) > 1:
            dwarfed = max(whole) - min(whole) > MOST_DWARFED * (max(own) - min(own))
            whole = own if dwarfed else whole
        return min(whole), max(whole)

    def _calendar_places(self) -> list[float]:
        """Rows that share a date are spread over that day."""
        return [
            day + nth / rows for day, rows in Counter(self._days).items() for nth in range(rows)
        ]

    def _across(self, place: float) -> float:
        span = self._end - self._start
        return (place - self._start) / span if span else 0.5

    def name(self, row: int) -> str:
        return cell_text(self._names[row])

    def column(self, row: int, width: int) -> int:
        return min(width - 1, int(self.xs[row] * width))

    def labels(self, width: int) -> list[Label]:
        """What goes under a chart `width` cells wide."""

        def column_of(day: date) -> int:
            place = (
                day.toordinal() if self._by_calendar else bisect_left(self._days, day.toordinal())
            )
            return max(0, int(self._across(place) * width))

        if self._days and self._days[-1] > self._days[0]:
            first, last = date.fromordinal(self._days[0]), date.fromordinal(self._days[-1])
            return date_labels(first, last, column_of, width)
        rows = range(0, len(self.xs), max(1, len(self.xs) // 8))
        firsts = {self.name(row): self.column(row, width) for row in reversed(rows)}
        return spaced(sorted((x, name) for name, x in firsts.items()), width, gap=3)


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


class CurveOptions(NamedTuple):
    size: tuple[int, int]
    singled: Curve | None  # beside it the other lines are faint
    ascii_only: bool
    can_tint: bool


class CurvePicture:
    def __init__(self, curves: Curves, look: CurveOptions) -> None:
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
            unit = curves.own_formats.get(apart[0], write).unit
            labels[height - 2] = f"to {NumberFormat(deepest, unit=unit)(-depth)}"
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
        """Tints a band behind the lines. A band inside another is darker."""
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
