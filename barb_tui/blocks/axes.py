"""Round ticks for values, and calendar ticks for dates."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import count, pairwise
from typing import Self

from rich.cells import cell_len

from barb.contract.cards import Cell
from barb.contract.formats import LARGEST_PLAIN, MAX_DECIMALS, NumberFormat, cell_text
from barb_tui.blocks.drawing import Label

LARGEST_DRAWN = 1e100  # arithmetic on an axis must not overflow
SMALLEST_SPAN = 1e-100
_SHORT_STEPS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


def why_not_drawn(values: Collection[float]) -> str:
    if not values:
        return "no values to chart"
    return "values too large to chart" if max(map(abs, values)) > LARGEST_DRAWN else ""


def _round_steps(least: float, rows: int) -> Iterator[float]:
    """A short axis has no rows to waste, so it may also take steps that are less round."""
    for power in count(math.floor(math.log10(least))):
        for digits in _SHORT_STEPS if rows < 10 else (1, 2, 2.5, 5):
            yield digits * 10.0**power


@dataclass(frozen=True)
class ValueAxis:
    """Rows of equal worth, chosen so that every tick falls exactly on a row."""

    rows: int
    unit: float  # what a row is worth
    first: int  # the bottom row stands for first * unit
    rows_a_tick: int
    anchor: float  # where in its row a value sits: 0.5 is the middle, 0 the bottom edge

    @classmethod
    def fit(cls, low: float, high: float, rows: int, anchor: float = 0.5) -> Self:
        """A tight axis from `low` to `high`; of two that are near, the one with more ticks."""
        size = max(abs(low), abs(high))
        span = max(high - low or size / 100 or 1, size * 1e-9, SMALLEST_SPAN)
        fitting = []
        for rows_a_tick in range(1 if rows < 6 else 2, max(2, min(5, rows // 2)) + 1):
            for step in _round_steps(span / rows, rows):
                unit = step / rows_a_tick
                first = math.floor(low / unit + anchor)
                spare = rows - (math.ceil(high / unit + anchor) - first)
                if spare >= 0:
                    below = 0 if low == 0 else spare // 2
                    fitting.append(cls(rows, unit, first - below, rows_a_tick, anchor))
                    break
        return min(fitting, key=lambda axis: axis.unit * (1 + axis.rows_a_tick / 10))

    def height(self, value: float) -> float:
        """How many rows above the axis's bottom edge a value lies."""
        return value / self.unit - self.first + self.anchor

    def holds(self, value: float) -> bool:
        return 0 <= self.height(value) <= self.rows

    def line(self, value: float) -> int:
        """The row that holds a value, counted from the top."""
        return self.rows - 1 - min(self.rows - 1, max(0, math.floor(self.height(value) + 1e-9)))

    def ticks(self, *, signed: bool = False, unit: str = "") -> dict[int, str]:
        """Labels by row, counted from the top."""
        values = {
            self.rows - 1 - row: (self.first + row) * self.unit
            for row in range(self.rows)
            if (self.first + row) % self.rows_a_tick == 0
        }
        step = self.unit * self.rows_a_tick
        if step < 10**-MAX_DECIMALS or any(abs(v) >= LARGEST_PLAIN for v in values.values()):
            return {line: f"{value:.12g}" for line, value in values.items()}
        write = NumberFormat(NumberFormat.exact([step]).decimals, signed, unit=unit)
        return {line: write(value) if value else "0" for line, value in values.items()}


def fits(labels: Sequence[Label], gap: int) -> bool:
    return all(x + cell_len(text) + gap <= after for (x, text), (after, _) in pairwise(labels))


def thinned(labels: list[Label], *, through: int = 0, gap: int = 1) -> list[Label]:
    """Every label, or every second, or third: as many as don't touch. One is `through`."""
    choices = (labels[through % step :: step] for step in range(1, len(labels) + 1))
    return next((chosen for chosen in choices if fits(chosen, gap)), [])


def spaced(labels: Iterable[Label], width: int, gap: int = 2) -> list[Label]:
    """Those labels that fit whole, from left to right."""
    kept: list[Label] = []
    for label in labels:
        if 0 <= label[0] <= width - cell_len(label[1]) and fits([*kept[-1:], label], gap):
            kept.append(label)
    return kept


def month_name(day: date) -> str:
    """In English like the rest of a card, whatever the locale."""
    return "JanFebMarAprMayJunJulAugSepOctNovDec"[day.month * 3 - 3 : day.month * 3]


def _calendars(first: date, last: date, most: int) -> Iterator[list[tuple[date, str]]]:
    """Ways to mark the time from `first` to `last` with up to `most` ticks, finest first."""
    for step in (1, 2, 7, 14):
        days = range(first.toordinal(), last.toordinal() + 1, step)
        if len(days) <= most and (last - first).days < 100:
            yield [(day, f"{month_name(day)} {day.day}") for day in map(date.fromordinal, days)]
    nearly_whole = first.day - 1 <= (last - first).days / 25  # so its month is named too
    start = first.year * 12 + first.month - nearly_whole
    for step in (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 12_000):
        months = range(start + -start % step, last.year * 12 + last.month, step)
        if len(months) <= most:
            starts = [date(month // 12, month % 12 + 1, 1) for month in months]
            yield [(day, month_name(day) if day.month > 1 else str(day.year)) for day in starts]


def date_labels(first: date, last: date, column: Callable[[date], int], width: int) -> list[Label]:
    """Labels that start at their date's column, or else end at the edge. A year is among them."""
    for ticks in _calendars(first, last, width // 4):
        if ticks and not any(text == str(day.year) for day, text in ticks):
            ticks[0] = ticks[0][0], f"{ticks[0][1]} {ticks[0][0].year}"
        labels = list({column(day): text for day, text in ticks}.items())  # a weekend has no room
        whole = [(max(0, min(x, width - len(text))), text) for x, text in labels]
        has_year = any(text[-4:].isdigit() for _, text in labels)
        if has_year and fits(labels, gap=3) and fits(whole, gap=2):
            return whole
    return spaced([(0, first.isoformat()), (width - 10, last.isoformat())], width)


def _moments(cells: Sequence[Cell]) -> list[datetime]:
    """Empty unless all the cells are dates or times, and in order."""
    try:
        moments = [datetime.fromisoformat(cell) for cell in cells if isinstance(cell, str)]
    except ValueError:
        return []
    in_order = all(before.date() <= after.date() for before, after in pairwise(moments))
    return moments if in_order and len(moments) == len(cells) else []


class RowAxis:
    """Where a chart's rows lie, from 0 to 1: by the calendar if they are days, or else evenly."""

    def __init__(self, names: Sequence[Cell]) -> None:
        self.names = names
        moments = _moments(names)
        self._days = [moment.toordinal() for moment in moments]
        # Bars with a time of day lie side by side, as on a price chart: nights take no room.
        self._by_calendar = bool(moments) and not any(m.hour or m.minute for m in moments)
        places: Sequence[float] = range(len(names))
        if self._by_calendar:  # rows that share a date are spread over that day
            places = [day + n / k for day, k in Counter(self._days).items() for n in range(k)]
        self._start = min(places, default=0)
        self._span = max(places, default=0) - self._start
        self.xs = list(map(self._across, places))

    def _across(self, place: float) -> float:
        return (place - self._start) / self._span if self._span else 0.5

    def column(self, row: int, width: int) -> int:
        return min(width - 1, int(self.xs[row] * width))

    def nearest(self, x: float) -> int:
        after = bisect_left(self.xs, x)
        near = range(max(0, after - 1), min(after + 1, len(self.xs)))
        return min(near, key=lambda row: abs(self.xs[row] - x))

    def labels(self, width: int) -> list[Label]:
        days = self._days

        def column_of(day: date) -> int:
            place = day.toordinal() if self._by_calendar else bisect_left(days, day.toordinal())
            return max(0, int(self._across(place) * width))

        if days and days[-1] > days[0]:
            first, last = date.fromordinal(days[0]), date.fromordinal(days[-1])
            return date_labels(first, last, column_of, width)
        rows = range(0, len(self.xs), max(1, len(self.xs) // 8))
        firsts = {cell_text(self.names[row]): self.column(row, width) for row in reversed(rows)}
        return spaced(sorted((x, name) for name, x in firsts.items()), width, gap=3)
