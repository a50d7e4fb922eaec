"""Candlesticks with their volume, lines and a trade's fills, and a cursor that reads them out."""

import math
from collections.abc import Sequence
from datetime import date
from functools import partial
from itertools import cycle, pairwise
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import clamp

from barb.contract.backend import Candle, Candles, Why
from barb.contract.formats import NULL, NumberFormat, clip, one_line, widest
from barb_tui.blocks import plot
from barb_tui.blocks.area_chart import LETTERS
from barb_tui.blocks.axes import ValueAxis, date_labels, fits, month_name, spaced
from barb_tui.blocks.drawing import (
    ACCENT,
    FAINT,
    GAIN,
    LOSS,
    MUTED,
    Canvas,
    Drawing,
    Label,
    aside,
    flow,
)
from barb_tui.screens.trade_or_day import ChartSubject, TradeRow, candle_at, is_intraday

FURTHEST_LEVEL = 3  # a level this many chart heights away is named at the edge, not drawn
FURTHEST_LINE = 0.5  # and a line this far away is not made room for
LINE_COLOURS = (ACCENT, "$foreground", MUTED)
NIGHT = "$panel 45%"

NOTHING, WICK, BODY = range(3)
# By what the upper and the lower half of a cell hold.
GLYPHS = (" ╷╻", "╵│╽", "╹╿┃")

USUAL_PRICE = "17,020.25"
VENDORS_NOISE = 1e-7  # of a price that was once a 32-bit float: 510.440002
WIDEST_NAME = "target"
WIDEST_LABEL = 36


class ScaleLevel(NamedTuple):
    """A price that is named on the scale."""

    name: str
    price: float
    style: str
    dashed: bool = True


class Overlay(NamedTuple):
    """A value at each candle: an expression's line, or the path of a stop or a target."""

    label: str
    mark: str  # a line's letter, or a dash
    style: str
    values: dict[int, float]  # by candle, where there is one
    price: bool = True  # whether it belongs on the scale of the prices


def _known(values: Sequence[float | None]) -> dict[int, float]:
    return {index: value for index, value in enumerate(values) if value is not None}


def _trade_levels(trade: TradeRow, why: Why | None, paths: Sequence[Overlay]) -> list[ScaleLevel]:
    """A level that moved is drawn where it was, so only its last price goes on the scale."""
    levels = [ScaleLevel("avg" if why and why.entries else "entry", trade.entry_price, ACCENT)]
    for path, fixed in zip(paths, (trade.stop, trade.target), strict=True):
        price = path.values[max(path.values)] if path.values else fixed
        if price is not None:
            levels.append(ScaleLevel(path.label, price, path.style, dashed=not path.values))
    exits = [each.price for each in why.exits] if why else [trade.exit_price]
    return levels + [
        ScaleLevel(f"exit {n}" if exits[1:] else "exit", price, "$text", dashed=False)
        for n, price in enumerate(exits, start=1)
        if all(price != level.price for level in levels[1:])
    ]


def _fills(trade: TradeRow, bars: Candles, span: range) -> list[tuple[int, float, bool]]:
    """The candle and the price of each, and whether it is an entry."""
    if real := trade.real_fills():
        at = partial(candle_at, bars.candles)
        return [(at(date.fromisoformat(f.time[:10]), f.time), f.price, f.opens) for f in real]
    entry = span[0], trade.entry_price, True
    if not bars.why:
        return [entry, (span[-1], trade.exit_price, False)]
    entries = [(each.candle, each.price, True) for each in bars.why.entries] or [entry]
    return entries + [(each.candle, each.price, False) for each in bars.why.exits]


def _label_lines(levels: Sequence[ScaleLevel], axis: ValueAxis) -> dict[int, ScaleLevel]:
    """Each level on its own line or, if another has that, the nearest free one on its side."""
    placed = {axis.line(level.price): level for level in reversed(levels)}
    for level in levels[: axis.rows]:
        own = axis.line(level.price)
        free = [line for line in range(axis.rows) if line not in placed]
        if placed[own] is not level and free:
            side = 1 if level.price < placed[own].price else -1
            placed[min(free, key=lambda line: ((line - own) * side < 0, abs(line - own)))] = level
    in_order = sorted(placed.values(), key=lambda level: -level.price)
    return dict(zip(sorted(placed), in_order, strict=True))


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
    """It is blank, and holds nothing but its cursor and scale, until `show` is called."""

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
        self.names_levels = False  # so the scale needs room for names
        self.decimals, self._price_width = 0, len(USUAL_PRICE)
        self._first: int | None = None  # the leftmost candle; None until it is placed
        self._pitch = 1  # columns to a candle

    @property
    def room(self) -> int:
        """How many candles fit side by side."""
        name = len(f" {WIDEST_NAME}") if self.names_levels else 0
        scale = len(" ├ ") + self._price_width + name
        return max(1, self.size.width - 1 - scale)

    def show(self, bars: Candles, subject: ChartSubject, *, zoomed: bool = False) -> None:
        """After a zoom the cursor stays on the same moment."""
        span, cursor = subject.span(bars.candles), subject.focus(bars.candles)
        if zoomed and self.candles and self.cursor != subject.focus(self.candles):
            held = self.candles[self.cursor]
            cursor = candle_at(bars.candles, date.fromisoformat(held.day), held.time)
            cursor = span[-1] if self.cursor == subject.span(self.candles)[-1] else cursor
        self.candles, self.cursor = bars.candles, cursor
        self._span = span  # the candles that the chart is about
        steps = [bars.tick] if bars.tick else [candle.close for candle in bars.candles]
        self.decimals = NumberFormat.exact(steps).decimals

        trade, why = subject.trade, bars.why
        self._overlays = [
            Overlay(line.label, letter, style, _known(line.values), line.price)
            for line, letter, style in zip(bars.lines or [], LETTERS, cycle(LINE_COLOURS))
        ]
        self._paths = [
            Overlay("stop", "╌", LOSS, _known(why.stops if why else [])),
            Overlay("target", "╌", GAIN, _known(why.targets if why else [])),
        ]
        self._fills = _fills(trade, bars, span) if trade else []
        self._signal = why.signal_candle if why else None
        self._levels = _trade_levels(trade, why, self._paths) if trade else []
        letters = {line.label: line.mark for line in self._overlays}
        for level in bars.levels or []:
            name = letters.get(level.label) or clip(one_line(level.label), 6)
            self._levels.append(ScaleLevel(name, round(level.value, self.decimals), ACCENT))
        self._price_width = widest([USUAL_PRICE, *(self.price(x.price) for x in self._levels)])
        self.on_resize()

    def clear(self) -> None:
        self.candles = []
        self.redraw()

    def price(self, value: float) -> str:
        """To the tick, or finer if slippage left it between ticks."""
        on_a_tick = math.isclose(value, round(value, self.decimals), rel_tol=VENDORS_NOISE)
        exact = NumberFormat.exact([value]).decimals
        return NumberFormat(self.decimals if on_a_tick else max(self.decimals, exact))(value)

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

    def _in_sight(self) -> range:
        """At first a trade is in the middle and a day at the right, after what led up to it."""
        span, total = self._span, len(self.candles)
        self._pitch = clamp(self.room // (len(span) + (8 if self._fills else 0)), 1, 2)
        self._pitch = clamp(self.room // total, self._pitch, 4)
        count = max(1, self.room // self._pitch)
        if self._first is None:
            spare = count - len(span)
            before = max(3, spare // 2) if self._fills or len(span) == 1 else max(0, spare)
            self._first = span.start - before
            if not self._first <= self.cursor < self._first + count:
                self._first = self.cursor - count // 2
        self._first = clamp(self._first, self.cursor - count + 1, self.cursor)
        self._first = clamp(self._first, 0, max(0, total - count))
        return range(self._first, min(total, self._first + count))

    def _x(self, index: int) -> int:
        return 1 + (index - (self._first or 0)) * self._pitch

    def _seen(self, overlay: Overlay) -> dict[int, float]:
        return {n: overlay.values[n] for n in self._shown if n in overlay.values}

    def draw(self, width: int) -> list[Content]:
        """Top to bottom: the readout, prices, a pane for volume or for other lines, and times."""
        if not self.candles:
            return []
        self._shown = shown = {n: self.candles[n] for n in self._in_sight()}
        pairs = pairwise(shown.items())
        self._day_starts = [n for (_, a), (n, b) in pairs if is_intraday(b) and a.day != b.day]
        readout = self._readout(width)
        height = max(5, self.size.height - len(readout))
        prices = [line for line in self._overlays if line.price]
        others = [line for line in self._overlays if not line.price]
        has_pane = others or any(candle.volume for candle in shown.values())
        pane = max(2, height // (5 if others else 8)) if has_pane and height > 10 else 0
        canvas, axis = Canvas(width, height, self.look), self._price_axis(prices, height - 1 - pane)

        self._draw_dividers(canvas)
        self._draw_scale(canvas, axis)
        for line in prices:
            self._draw_line(canvas, line, axis, axis.rows - 1)
        self._draw_candles(canvas, axis)
        if pane and others:
            self._draw_others(canvas, others, pane)
        elif pane:
            self._draw_volume(canvas, pane)
        self._draw_fills(canvas, axis)
        for index, candle in shown.items():
            if candle.overnight:
                lines = range(height - 1 if canvas.look.can_tint else 1)
                canvas.shade(range(self._x(index), self._x(index + 1)), lines, NIGHT)
        canvas.label(_time_labels(list(shown.values()), self._pitch, self.room + 7), height - 1, 1)
        return readout + canvas.lines()

    def _readout(self, width: int) -> list[Content]:
        candle = self.candles[self.cursor]
        prices = (candle.open, candle.high, candle.low, candle.close)
        figures = dict(zip("OHLC", map(self.price, prices), strict=True))
        if candle.volume is not None:
            figures["V"] = NumberFormat.brief([candle.volume])(candle.volume)
        entries = [Content.assemble((f"{name} ", MUTED), text) for name, text in figures.items()]
        lines = flow([Content(candle.time[:16].replace("T", " ")), *entries], width, gap="  ")
        moving = [path for path in self._paths if len(set(path.values.values())) > 1]
        lines += flow(list(map(self._reading, self._overlays + moving)), width, gap="  ")
        self._readout_height = max(self._readout_height, len(lines))  # so the chart holds still
        return lines + [Content()] * (self._readout_height - len(lines))

    def _reading(self, overlay: Overlay) -> Content:
        value = overlay.values.get(self.cursor)
        if value is None:
            text = NULL
        elif overlay in self._paths:
            text = self.price(value)
        else:
            write = NumberFormat(self.decimals) if overlay.price else NumberFormat.brief([value])
            text = write(value)
        label = aside(f" {clip(one_line(overlay.label), WIDEST_LABEL)} ")
        return Content.assemble((overlay.mark, f"bold {overlay.style}"), label, text)

    def _price_axis(self, lines: Sequence[Overlay], rows: int) -> ValueAxis:
        low = min(candle.low for candle in self._shown.values())
        high = max(candle.high for candle in self._shown.values())
        levels = [level.price for level in self._levels]
        levels += [price for path in self._paths for price in self._seen(path).values()]
        points = [v for line in lines for n, v in self._seen(line).items() if n in self._span]
        near = [
            price
            for prices, reach in ((levels, FURTHEST_LEVEL), (points, FURTHEST_LINE))
            for price in prices
            if max(low - price, price - high) <= reach * (high - low)
        ]
        return ValueAxis.fit(min([low, *near]), max([high, *near]), rows)

    def _draw_dividers(self, canvas: Canvas) -> None:
        """A line before each day's first candle, unless days are only a few candles wide."""
        lines = range(canvas.height - 1)
        if 5 * len(self._day_starts) <= len(self._shown):
            canvas.fill(
                [self._x(n) - (self._pitch > 1) for n in self._day_starts], lines, "│", FAINT
            )
        canvas.fill([self._x(self.cursor)], lines, "┊", f"{MUTED} 60%")

    def _draw_scale(self, canvas: Canvas, axis: ValueAxis) -> None:
        """Ticks at the right, where a level's name and exact price take a tick's place."""
        edge, labels = self.room + 2, {line: (tick, MUTED) for line, tick in axis.ticks().items()}
        canvas.fill([edge], range(canvas.height - 1), "│", FAINT)
        canvas.fill([edge], labels, "├", FAINT)
        for level in reversed(self._levels):
            line = axis.line(level.price)
            if not axis.holds(level.price):
                canvas.put(edge, line, "↓" if line else "↑", level.style)
            elif level.dashed:
                xs = range(max(0, self._x(self._span.start)), edge + 1)
                canvas.fill(xs, [line], "╌", f"{level.style} 70%")
        size = widest(self.price(level.price) for level in self._levels)
        for line, level in _label_lines(self._levels, axis).items():
            labels[line] = f"{self.price(level.price):>{size}} {level.name}", level.style
        for line, (label, style) in labels.items():
            canvas.write(edge + 2, line, label, style)

    def _draw_line(self, canvas: Canvas, overlay: Overlay, axis: ValueAxis, bottom: int) -> None:
        """In braille dots, sloping towards the next value unless it is a step. A letter ends it."""
        values, dots = self._seen(overlay), []
        for index, value in values.items():
            before, after, beyond = (values.get(index + n) for n in (-1, 1, 2))
            step = index + 1 in self._day_starts or value == before or after == beyond
            rise = 0 if after is None or step else after - value
            for half in range(2 * self._pitch):
                dot = math.floor(4 * axis.height(value + rise * half / (2 * self._pitch)))
                if 0 <= dot < 4 * axis.rows:
                    dots.append((2 * self._x(index) + half, dot))
        for (x, line), cell in plot.braille(dots, bottom).items():
            glyph = "." if canvas.look.ascii_only else plot.overlay(canvas.glyph(x, line), cell)
            canvas.put(x, line, glyph, overlay.style)
        for x, line in plot.braille(dots[-1:], bottom):
            canvas.put(min(x + 1, self.room + 2), line, overlay.mark, f"bold {overlay.style}")

    def _draw_candles(self, canvas: Canvas, axis: ValueAxis) -> None:
        """To half a line, over the paths of the stop and the target."""
        for path in reversed(self._paths):
            for index, price in self._seen(path).items():
                if axis.holds(price):
                    xs = range(self._x(index), self._x(index + 1))
                    canvas.fill(xs, [axis.line(price)], path.mark, path.style)
        bodies = "#O" if canvas.look.ascii_only else "█░" if self.app.no_color else ""
        for index, candle in self._shown.items():
            rising = candle.close >= candle.open
            style = (GAIN if rising else LOSS) + ("" if index in self._span else " dim")
            low, bottom, top, high = (
                clamp(math.floor(axis.height(price) * 2), 0, axis.rows * 2 - 1)
                for price in (candle.low, *sorted([candle.open, candle.close]), candle.high)
            )
            halves = dict.fromkeys(range(low, high + 1), WICK)
            halves |= dict.fromkeys(range(bottom, top + 1), BODY)
            for row in range(low // 2, high // 2 + 1):
                upper, lower = halves.get(row * 2 + 1, NOTHING), halves.get(row * 2, NOTHING)
                glyph = (
                    bodies[rising] if bodies and BODY in (upper, lower) else GLYPHS[upper][lower]
                )
                canvas.put(self._x(index), axis.rows - 1 - row, glyph, style)

    def _draw_fills(self, canvas: Canvas, axis: ValueAxis) -> None:
        """An arrow points at each entry from its left, and one at each exit from its right."""
        for index, price, opens in self._fills:
            side, glyph, style = (-1, "►", ACCENT) if opens else (1, "◄", "$text")
            if index in self._shown and axis.holds(price):
                canvas.put(self._x(index) + side, axis.line(price), glyph, f"bold {style}")
        if self._signal in self._shown:
            under = axis.line(self._shown[self._signal].low) + 1
            canvas.put(self._x(self._signal), under, "▲", f"bold {ACCENT}")

    def _draw_volume(self, canvas: Canvas, pane: int) -> None:
        faint = f"{FAINT} dim" if self.app.no_color else FAINT
        volumes = {n: c.volume for n, c in self._shown.items() if c.volume and c.volume > 0}
        most, bottom = max(volumes.values(), default=0), canvas.height - 2
        for index, volume in volumes.items():
            style = MUTED if index == self.cursor else faint
            canvas.column([self._x(index)], bottom, volume / most * (pane - 0.25), style)
        canvas.write(self.room + 4, bottom, "volume")

    def _draw_others(self, canvas: Canvas, lines: Sequence[Overlay], pane: int) -> None:
        """Each on a scale of its own; the first one's is labelled."""
        bottom = canvas.height - 2
        for line in reversed(lines):
            if values := self._seen(line).values():
                low, high = min(values), max(values)
                self._draw_line(canvas, line, ValueAxis.fit(low, high, pane), bottom)
        if values:
            write = NumberFormat.brief(values)
            for y, value in ((bottom + 1 - pane, high), (bottom, low)):
                canvas.write(self.room + 4, y, f"{write(value)} {line.mark}", line.style)
