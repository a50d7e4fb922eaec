"""An area chart's rows as numbers: where each lies across the chart, and each series' values."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise

from barb.contract.cards import AreaChart, Cell
from barb_tui.blocks.axes import Label, date_labels, spaced
from barb_tui.blocks.drawing import ACCENT, CAUTION, MUTED, named_colour
from barb_tui.blocks.formats import NumberFormat, as_number, cell_text, is_gain_or_loss, one_line

MAX_SERIES = 8
SECONDS_A_DAY = 86_400

# Green and red are kept for gain and loss. Letters tell apart what colours can't.
COLOURS = (ACCENT, CAUTION, "$foreground", MUTED)
LETTERS = "ABCDEFGH"


@dataclass(frozen=True, eq=False)
class Curve:
    label: str
    letter: str  # empty unless there are several lines
    filled: bool
    style: str
    values: list[float | None]


def _days(cells: list[Cell]) -> list[float] | None:
    """Dates in order as day numbers; rows that share a date are spread over that day."""
    try:
        moments = [datetime.fromisoformat(str(cell)) for cell in cells if isinstance(cell, str)]
    except ValueError:
        return None
    days = [m.toordinal() + (m.hour * 3600 + m.minute * 60) / SECONDS_A_DAY for m in moments]
    if len(days) < len(cells) or any(after < before for before, after in pairwise(days)):
        return None
    if any(day % 1 for day in days):
        return days
    return [day + nth / rows for day, rows in Counter(days).items() for nth in range(rows)]


def has_several_lines(block: AreaChart) -> bool:
    return sum(series.style == "line" for series in block.series) > 1


class Curves:
    def __init__(self, block: AreaChart) -> None:
        self._names = [row.get(block.x_key) for row in block.data]
        self._days = _days(self._names)
        places = self._days or range(len(self._names))
        self._start, self._end = (places[0], places[-1]) if places else (0, 0)
        self.xs = [self._across(place) for place in places]  # 0 to 1
        self.left_out = max(0, len(block.series) - MAX_SERIES)
        self.gains = any(is_gain_or_loss(series.key) for series in block.series)
        self.lettered = has_several_lines(block)
        self.series: list[Curve] = []
        for nth, series in enumerate(block.series[:MAX_SERIES]):
            values = [as_number(row.get(series.key)) for row in block.data]
            filled = series.style == "area"
            letter = LETTERS[nth] if self.lettered and not filled else ""
            style = named_colour(series.color) or COLOURS[nth % len(COLOURS)]
            self.series.append(Curve(one_line(series.label), letter, filled, style, values))
        self.lines = [curve for curve in self.series if not curve.filled]
        known = {value for curve in self.series for value in curve.values if value is not None}
        self.empty = not known
        if self.gains or any(curve.filled for curve in self.series):
            known.add(0)
        self.low, self.high = min(known, default=0), max(known, default=0)
        self.write = NumberFormat.exact(known, signed=self.gains or self.low < 0)

    def _across(self, place: float) -> float:
        span = self._end - self._start
        return (place - self._start) / span if span else 0.5

    def name(self, row: int) -> str:
        return cell_text(self._names[row])

    def column(self, row: int, width: int) -> int:
        return min(width - 1, int(self.xs[row] * width))

    def labels(self, width: int) -> list[Label]:
        """What goes under a chart `width` cells wide."""
        if self._days and int(self._end) > int(self._start):
            first, last = date.fromordinal(int(self._start)), date.fromordinal(int(self._end))
            return date_labels(
                first, last, lambda day: max(0, int(self._across(day.toordinal()) * width)), width
            )
        rows = range(0, len(self.xs), max(1, len(self.xs) // 8))
        firsts = {self.name(row): self.column(row, width) for row in reversed(rows)}
        return spaced(sorted((x, name) for name, x in firsts.items()), width, gap=3)
