"""Candlesticks with a cursor, and a trade's entry, exit, stop and target drawn in."""

import math
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import clamp

from barb.contract.backend import Candle, Candles
from barb_tui.blocks.axes import Label, ValueAxis, date_labels, fits, month_name, spaced
from barb_tui.blocks.drawing import ACCENT, FAINT, GAIN, LOSS, MUTED, Canvas, Drawing, flow
from barb_tui.blocks.formats import NumberFormat, widest
from barb_tui.host import host_of
from barb_tui.screens.trade_or_day import Subject, Trade, candle_at, is_intraday

USUAL_PRICE_WIDTH = len("17,020.25")
AROUND_A_PRICE = len(" ├  target ")
FURTHEST_LEVEL = 3  # a level this many chart heights away is named at the edge, not drawn

NOTHING, WICK, BODY = range(3)
# By what the upper and the lower half of a cell hold.
GLYPHS = (" ╷╻", "╵│╽", "╹╿┃")


class Level(NamedTuple):
    name: str
    price: float
    style: str


def _levels(trade: Trade | None) -> list[Level]:
    if trade is None:
        return []
    named = [
        ("entry", trade.entry_price, ACCENT),
        ("stop", trade.stop, LOSS),
        ("target", trade.target, GAIN),
        ("exit", trade.exit_price, "$text"),
    ]
    levels = [Level(name, price, style) for name, price, style in named if price is not None]
    at_a_level = trade.exit_price in (trade.stop, trade.target)
    return levels[:-1] if at_a_level else levels


def _label_lines(levels: Sequence[Level], axis: ValueAxis) -> dict[int, Level]:
    """Each level on its own line or, if another has that, the nearest free one on its side."""
    placed = {axis.line(level.price): level for level in reversed(levels)}
    for level in levels:
        own = axis.line(level.price)
        if placed[own] is not level:
            side = 1 if level.price < placed[own].price else -1
            free = (line for line in range(axis.rows) if line not in placed)
            placed[min(free, key=lambda line: ((line - own) * side < 0, abs(line - own)))] = level
    return placed


def _cells(candle: Candle, axis: ValueAxis) -> Iterator[tuple[int, int, int]]:
    """Each line that a candle crosses, with what its upper and lower half hold."""
    low, opened, closed, high = (
        clamp(math.floor(axis.height(price) * 2), 0, axis.rows * 2 - 1)
        for price in (candle.low, candle.open, candle.close, candle.high)
    )

    def holds(half: int) -> int:
        if min(opened, closed) <= half <= max(opened, closed):
            return BODY
        return WICK if low <= half <= high else NOTHING

    for row in range(low // 2, high // 2 + 1):
        yield axis.rows - 1 - row, holds(row * 2 + 1), holds(row * 2)


def _time_labels(candles: Sequence[Candle], pitch: int, width: int) -> list[Label]:
    """The date where it changes, and round times between."""
    if not is_intraday(candles[0]):
        days = [date.fromisoformat(candle.day) for candle in candles]
        return date_labels(days[0], days[-1], lambda d: sum(day < d for day in days) * pitch, width)
    starts = [n for n, c in enumerate(candles) if not n or c.time[:10] != candles[n - 1].time[:10]]
    days = [date.fromisoformat(candles[n].time[:10]) for n in starts]
    dates = [(n * pitch, f"{month_name(d)} {d.day}") for n, d in zip(starts, days, strict=True)]
    dates = spaced(dates if fits(dates[:2], gap=2) else dates[1:], width)
    clocks = [(n * pitch, candle.time[11:16]) for n, candle in enumerate(candles)]
    for step in (5, 15, 30, 60, 120, 240, 360, 720):
        times = [(x, t) for x, t in clocks if (int(t[:2]) * 60 + int(t[3:])) % step == 0]
        if fits(times, gap=3):
            clear = [time for time in times if fits(sorted([*dates, time]), gap=2)]
            return sorted(dates + clear)
    return dates


class CandleChart(Drawing, can_focus=True):
    DEFAULT_CSS = "CandleChart { height: 1fr; }"
    BINDINGS = [
        Binding("left", "move(-1)", "Move the cursor", key_display="← →"),
        Binding("right", "move(1)", show=False),
        Binding("shift+left,pageup", "move(-30)", show=False),
        Binding("shift+right,pagedown", "move(30)", show=False),
        Binding("home", "jump(0)", "To the entry, or the day's first bar"),
        Binding("end", "jump(-1)", "To the exit, or the day's last bar"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.candles: Sequence[Candle] = []
        self.cursor = 0
        self._trade: Trade | None = None
        self._span = range(0)
        self._first: int | None = None  # the leftmost candle; None until it is placed
        self._pitch = 1  # columns to a candle
        self._decimals = self._price_width = 0
        self._readout_height = 1

    @property
    def room(self) -> int:
        """How many candles fit side by side."""
        return max(1, self.size.width - max(USUAL_PRICE_WIDTH, self._price_width) - AROUND_A_PRICE)

    def show(self, bars: Candles, subject: Subject, *, zoomed: bool = False) -> None:
        """After a zoom the cursor stays on the same moment."""
        span, cursor = subject.span(bars.candles), subject.focus(bars.candles)
        if zoomed and self.candles and self.cursor != subject.focus(self.candles):
            held = self.candles[self.cursor]
            cursor = candle_at(bars.candles, date.fromisoformat(held.day), held.time)
            cursor = span[-1] if self.cursor == self._span[-1] else cursor
        self.candles, self._trade = bars.candles, subject.trade
        self._span, self.cursor = span, cursor
        self._first = None
        steps = [bars.tick] if bars.tick else [candle.close for candle in bars.candles]
        self._decimals = NumberFormat.exact(steps).decimals
        self._price_width = widest(self.price(level.price) for level in _levels(self._trade))
        self.redraw()

    def clear(self) -> None:
        self.candles = []
        self.redraw()

    def price(self, value: float) -> str:
        """To the tick, or finer if slippage left it between ticks."""
        return NumberFormat(max(self._decimals, NumberFormat.exact([value]).decimals))(value)

    def _in_sight(self) -> range:
        """Centred on the subject at first; after that it moves only to keep the cursor in."""
        wanted = len(self._span) + 8 if len(self.candles) > len(self._span) else len(self.candles)
        widest_pitch = 4 if len(self.candles) == len(self._span) else 2
        self._pitch = clamp(self.room // wanted, 1, widest_pitch)
        count = max(1, self.room // self._pitch)
        if self._first is None:
            self._first = self._span.start - max(3, (count - len(self._span)) // 2)
            if not self._first <= self.cursor < self._first + count:
                self._first = self.cursor - count // 2
        self._first = clamp(self._first, self.cursor - count + 1, self.cursor)
        self._first = clamp(self._first, 0, max(0, len(self.candles) - count))
        return range(self._first, min(len(self.candles), self._first + count))

    def _x(self, index: int) -> int:
        return 1 + (index - (self._first or 0)) * self._pitch

    def draw(self, width: int) -> Sequence[Content]:
        if not self.candles:
            return []
        in_sight, readout = self._in_sight(), self._readout(width)
        candles = self.candles[in_sight.start : in_sight.stop]
        low, high = min(c.low for c in candles), max(c.high for c in candles)
        reach = FURTHEST_LEVEL * (high - low)
        levels = _levels(self._trade)
        near = [level.price for level in levels if low - reach <= level.price <= high + reach]
        rows = max(4, self.size.height - 1 - len(readout))
        axis = ValueAxis.fit(min([low, *near]), max([high, *near]), rows)

        canvas = Canvas(width, rows + 1)
        for line in range(rows):
            canvas.put(self._x(self.cursor), line, "┊", FAINT)
        self._draw_scale(canvas, axis, levels)
        for index in in_sight:
            self._draw_candle(canvas, axis, index)
        if self._trade:
            self._draw_fills(canvas, axis, self._trade, in_sight)
        for x, label in _time_labels(candles, self._pitch, self.room + 6):
            canvas.write(self._x(in_sight.start) + x, rows, label, MUTED)
        return [*readout, *canvas.lines()]

    def _readout(self, width: int) -> list[Content]:
        candle = self.candles[self.cursor]
        prices = (candle.open, candle.high, candle.low, candle.close)
        figures = dict(zip("OHLC", map(self.price, prices), strict=True))
        if candle.volume is not None:
            figures["V"] = NumberFormat.brief([candle.volume])(candle.volume)
        entries = [Content.assemble((f"{name} ", MUTED), text) for name, text in figures.items()]
        lines = flow([Content(candle.time[:16].replace("T", " ")), *entries], width, gap="  ")
        self._readout_height = max(self._readout_height, len(lines))  # so the chart holds still
        return lines + [Content()] * (self._readout_height - len(lines))

    def _draw_scale(self, canvas: Canvas, axis: ValueAxis, levels: Sequence[Level]) -> None:
        """Ticks at the right, where a level's name and exact price take a tick's place."""
        edge = min(self.room, len(self.candles) * self._pitch + 1) + 1
        labels = {line: (label, MUTED) for line, label in axis.ticks().items()}
        for line in range(axis.rows):
            canvas.put(edge, line, "├" if line in labels else "│", FAINT)
        for level in reversed(levels):
            height, line = axis.height(level.price), axis.line(level.price)
            if not 0 <= height <= axis.rows:
                canvas.put(edge, line, "↑" if height > 0 else "↓", level.style)
            elif level.name != "exit":
                for x in range(max(0, self._x(self._span.start)), edge + 1):
                    canvas.put(x, line, "╌", f"{level.style} 70%")
        for line, level in _label_lines(levels, axis).items():
            price = self.price(level.price).rjust(self._price_width)
            labels[line] = f"{price} {level.name}", level.style
        for line, (label, style) in labels.items():
            canvas.write(edge + 2, line, label, style)

    def _draw_candle(self, canvas: Canvas, axis: ValueAxis, index: int) -> None:
        candle, x = self.candles[index], self._x(index)
        rising = candle.close >= candle.open
        style = (GAIN if rising else LOSS) + ("" if index in self._span else " dim")
        ascii_only = host_of(self).ascii_only
        for line, upper, lower in _cells(candle, axis):
            glyph = GLYPHS[upper][lower]
            if BODY in (upper, lower) and (ascii_only or self.app.no_color):
                glyph = ("O" if rising else "#") if ascii_only else "░" if rising else "█"
            canvas.put(x, line, glyph, style)

    def _draw_fills(self, canvas: Canvas, axis: ValueAxis, trade: Trade, in_sight: range) -> None:
        """An arrow points at the entry from its left, and one at the exit from its right."""
        for index, side, price, glyph, style in (
            (self._span[0], -1, trade.entry_price, "►", ACCENT),
            (self._span[-1], 1, trade.exit_price, "◄", "$text"),
        ):
            if index in in_sight and 0 <= axis.height(price) <= axis.rows:
                canvas.put(self._x(index) + side, axis.line(price), glyph, f"bold {style}")

    def action_move(self, candles: int) -> None:
        self.cursor = clamp(self.cursor + candles, 0, max(0, len(self.candles) - 1))
        self.redraw()

    def action_jump(self, end: int) -> None:
        if self.candles:
            self.action_move(self._span[end] - self.cursor)

    def on_resize(self) -> None:
        self._first, self._readout_height = None, 1
        self.redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        place = (event.x - 1) // self._pitch
        if 0 <= place < self.room // self._pitch:
            self.action_move((self._first or 0) + place - self.cursor)

    def on_mouse_scroll_up(self) -> None:
        self._pan(-5)

    def on_mouse_scroll_down(self) -> None:
        self._pan(5)

    def _pan(self, candles: int) -> None:
        self._first = (self._first or 0) + candles
        self.action_move(candles)
