"""Candlesticks with a cursor that reads them out."""

import math
from collections.abc import Sequence
from datetime import date

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import clamp

from barb.contract.backend import Candle, Candles
from barb_tui.blocks.drawing import ACCENT, GAIN, LOSS, MUTED, Drawing, aside, flow
from barb_tui.blocks.formats import NULL, NumberFormat, clip, one_line, widest
from barb_tui.host import host_of
from barb_tui.screens.trade_or_day import Subject, Trade, candle_at
from barb_tui.widgets.candle_picture import CandlePicture, Level, Scene, drawn_lines, value_at

USUAL_PRICE = "17,020.25"
VENDORS_NOISE = 1e-7  # of a price that was once a 32-bit float: 510.440002
WIDEST_NAME = "target"
WIDEST_LABEL = 36


def _trade_levels(trade: Trade, bars: Candles) -> list[Level]:
    """A stop that moved is drawn where it was, so only its last price goes on the scale."""
    stops = [stop for stop in bars.why.stops if stop is not None] if bars.why else []
    stop = stops[-1] if stops else trade.stop
    exits = [each.price for each in bars.why.exits] if bars.why else [trade.exit_price]
    levels = [Level("entry", trade.entry_price, ACCENT)]
    levels += [] if stop is None else [Level("stop", stop, LOSS, dashed=not stops)]
    levels += [] if trade.target is None else [Level("target", trade.target, GAIN)]
    return levels + [
        Level(f"exit {n}" if exits[1:] else "exit", price, "$text", dashed=False)
        for n, price in enumerate(exits, start=1)
        if price not in (stop, trade.target)
    ]


def _levels(trade: Trade | None, bars: Candles, decimals: int) -> list[Level]:
    letters = {drawn.line.label: drawn.letter for drawn in drawn_lines(bars)}
    return (_trade_levels(trade, bars) if trade else []) + [
        Level(letters.get(name) or clip(one_line(name), 6), round(price, decimals), ACCENT)
        for name, price in ((level.label, level.value) for level in bars.levels or [])
    ]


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
        self.cursor = 0
        self.names_levels = False  # so the scale needs room for names
        self._bars: Candles | None = None
        self._trade: Trade | None = None
        self._levels: list[Level] = []
        self._span = range(0)
        self._first: int | None = None  # the leftmost candle; None until it is placed
        self._pitch = 1  # columns to a candle
        self.decimals, self._price_width = 0, len(USUAL_PRICE)
        self._readout_height = 1

    @property
    def candles(self) -> Sequence[Candle]:
        return self._bars.candles if self._bars else []

    @property
    def room(self) -> int:
        """How many candles fit side by side."""
        scale = len(" ├ ") + self._price_width + self.names_levels * len(f" {WIDEST_NAME}")
        return max(1, self.size.width - 1 - scale)

    def show(self, bars: Candles, subject: Subject, *, zoomed: bool = False) -> None:
        """After a zoom the cursor stays on the same moment."""
        span, cursor = subject.span(bars.candles), subject.focus(bars.candles)
        if zoomed and self.candles and self.cursor != subject.focus(self.candles):
            held = self.candles[self.cursor]
            cursor = candle_at(bars.candles, date.fromisoformat(held.day), held.time)
            cursor = span[-1] if self.cursor == self._span[-1] else cursor
        self._bars, self._trade = bars, subject.trade
        self._span, self.cursor = span, cursor
        self._first, self._readout_height = None, 1
        steps = [bars.tick] if bars.tick else [candle.close for candle in bars.candles]
        self.decimals = NumberFormat.exact(steps).decimals
        self._levels = _levels(subject.trade, bars, self.decimals)
        prices = [level.price for level in self._levels]
        self._price_width = widest([USUAL_PRICE, *map(self.price, prices)])
        self.redraw()

    def clear(self) -> None:
        self._bars = None
        self.redraw()

    def price(self, value: float) -> str:
        """To the tick, or finer if slippage left it between ticks."""
        on_a_tick = math.isclose(value, round(value, self.decimals), rel_tol=VENDORS_NOISE)
        exact = NumberFormat.exact([value]).decimals
        return NumberFormat(self.decimals if on_a_tick else max(self.decimals, exact))(value)

    def _in_sight(self) -> range:
        """At first a trade is in the middle and a day at the right, after what led up to it."""
        span, total = self._span, len(self.candles)
        self._pitch = clamp(self.room // (len(span) + 8 * bool(self._trade)), 1, 2)
        self._pitch = clamp(self.room // total, self._pitch, 4)
        count = max(1, self.room // self._pitch)
        if self._first is None:
            spare = count - len(span)
            before = max(3, spare // 2) if self._trade or len(span) == 1 else max(0, spare)
            self._first = span.start - before
            if not self._first <= self.cursor < self._first + count:
                self._first = self.cursor - count // 2
        self._first = clamp(self._first, self.cursor - count + 1, self.cursor)
        self._first = clamp(self._first, 0, max(0, total - count))
        return range(self._first, min(total, self._first + count))

    def draw(self, width: int) -> Sequence[Content]:
        if self._bars is None:
            return []
        in_sight, readout = self._in_sight(), self._readout(self._bars, width)
        size = widest(self.price(level.price) for level in self._levels)
        scene = Scene(
            bars=self._bars,
            trade=self._trade,
            levels=[
                (level, f"{self.price(level.price):>{size}} {level.name}") for level in self._levels
            ],
            span=self._span,
            in_sight=in_sight,
            pitch=self._pitch,
            edge=self.room + 2,
            cursor=self.cursor,
            ascii_only=host_of(self).ascii_only,
            no_colour=self.app.no_color,
            can_tint=self.can_tint,
        )
        picture = CandlePicture(scene, width, max(5, self.size.height - len(readout)))
        return [*readout, *picture.canvas.lines()]

    def _readout(self, bars: Candles, width: int) -> list[Content]:
        candle = bars.candles[self.cursor]
        prices = (candle.open, candle.high, candle.low, candle.close)
        figures = dict(zip("OHLC", map(self.price, prices), strict=True))
        if candle.volume is not None:
            figures["V"] = NumberFormat.brief([candle.volume])(candle.volume)
        entries = [Content.assemble((f"{name} ", MUTED), text) for name, text in figures.items()]
        lines = flow([Content(candle.time[:16].replace("T", " ")), *entries], width, gap="  ")
        lines += flow(self._line_readings(bars), width, gap="  ")
        self._readout_height = max(self._readout_height, len(lines))  # so the chart holds still
        return lines + [Content()] * (self._readout_height - len(lines))

    def _line_readings(self, bars: Candles) -> list[Content]:
        readings = []
        for line, letter, style in drawn_lines(bars):
            value = value_at(line.values, self.cursor)
            write = NumberFormat(self.decimals) if line.price else NumberFormat.brief([value or 0])
            label = aside(f" {clip(one_line(line.label), WIDEST_LABEL)} ")
            text = NULL if value is None else write(value)
            readings.append(Content.assemble((letter, f"bold {style}"), label, text))
        if bars.why and len(set(bars.why.stops) - {None}) > 1:
            stop = value_at(bars.why.stops, self.cursor)
            text = NULL if stop is None else self.price(stop)
            readings.append(Content.assemble(("╌", LOSS), aside(" stop "), text))
        return readings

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
