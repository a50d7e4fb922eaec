"""An area chart's rows as numbers: where each lies across the chart, and each series' values."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from itertools import cycle, pairwise
from typing import Literal

from barb.contract.cards import AreaChart, Cell, Series
from barb.contract.labels import measure_of, readable
from barb_tui.blocks.axes import Label, date_labels, spaced
from barb_tui.blocks.drawing import ACCENT, CAUTION, MUTED, named_colour
from barb_tui.blocks.formats import NumberFormat, as_number, cell_text, one_line

MAX_SERIES = 8
MAX_QUIET_SERIES = 40
MOST_DWARFED = 2.5  # a quiet line may make the axis this many times longer, and no more

# Green and red are kept for gain and loss. Letters tell apart what colours can't.
COLOURS = (ACCENT, CAUTION, "$foreground", MUTED)
LETTERS = "ABCDEFGH"

Form = Literal["line", "quiet", "band", "area", "apart"]
Values = list[float | None]


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    form: Form  # apart: an area below zero, such as a drawdown, which gets a strip of its own
    letter: str  # empty unless there are several lines
    style: str
    values: Values
    lows: Values  # a band's lower edge


def _moments(cells: list[Cell]) -> list[datetime]:
    """None unless all the cells are dates or times, and in order."""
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
        elif any(map(_is_line, loud)) and not any(value and value > 0 for value in values):
            form = "apart"
        label, style = one_line(readable(series.label)), named_colour(series.color) or style
        curves.append(Curve(label, form, letter, style, values, column(series.low_key)))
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
        measures = [measure_of(block, series.key) for series in block.series]
        units = {measure.unit for measure in measures}
        known, gains = _known(self.series), any(measure.gain for measure in measures)
        self.empty = not known
        self.extremes = min(known, default=0), max(known, default=0)
        self.low, self.high = self._span(from_zero=gains or bool(self.of_form("area")))
        shared = measures[0].model_copy(update={"gain": gains}) if len(units) == 1 else None
        self.write = NumberFormat.of(shared, known)

    def of_form(self, form: Form) -> list[Curve]:
        return [curve for curve in self.series if curve.form == form]

    def _span(self, *, from_zero: bool) -> tuple[float, float]:
        """A lone quiet line, such as buy and hold, leaves the chart before it flattens it."""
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
