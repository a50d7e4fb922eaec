"""Candlesticks with their volume, lines and a trade's fills, and a cursor that reads them out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import clamp

from barb.contract.backend import Candle, Candles, Line
from barb_tui.blocks import plot
from barb_tui.blocks.axes import Label, ValueAxis, date_labels, fits, month_name, spaced
from barb_tui.blocks.bar_chart import column_cells
from barb_tui.blocks.curves import LETTERS
from barb_tui.blocks.drawing import ACCENT, FAINT, GAIN, LOSS, MUTED, Canvas, Drawing, aside, flow
from barb_tui.blocks.formats import NULL, NumberFormat, clip, one_line, widest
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


class StyledLine(NamedTuple):
    line: Line
    letter: str
    style: str


def drawn_lines(bars: Candles) -> list[StyledLine]:
    pairs = enumerate(zip(bars.lines or [], LETTERS, strict=False))
    return [
        StyledLine(line, letter, LINE_COLOURS[n % len(LINE_COLOURS)]) for n, (line, letter) in pairs
    ]


def value_at(values: Sequence[float | None], index: int) -> float | None:
    return values[index] if 0 <= index < len(values) else None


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


@dataclass(frozen=True)
class Scene:
    bars: Candles
    trade: TradeRow | None
    levels: Sequence[tuple[ScaleLevel, str]]  # each with its label
    span: range  # the candles that the chart is about
    in_sight: range
    pitch: int  # columns to a candle
    edge: int  # the column of the price scale
    cursor: int
    ascii_only: bool
    no_colour: bool
    can_tint: bool

    def x(self, index: int) -> int:
        return 1 + (index - self.in_sight.start) * self.pitch


class CandlePicture:
    """Top to bottom: the prices, a pane for volume or for lines that are no prices, and times."""

    def __init__(self, scene: Scene, width: int, height: int) -> None:
        self._scene, self.canvas = scene, Canvas(width, height)
        self._candles = {n: scene.bars.candles[n] for n in scene.in_sight}
        pairs = pairwise(self._candles.items())
        self._day_starts = [n for (_, a), (n, b) in pairs if is_intraday(b) and a.day != b.day]
        lines = drawn_lines(scene.bars)
        prices, others = ([d for d in lines if d.line.price is kind] for kind in (True, False))
        has_pane = others or any(candle.volume for candle in self._candles.values())
        self._pane = max(2, height // (5 if others else 8)) if has_pane and height > 10 else 0
        self._axis = self._price_axis(prices, height - 1 - self._pane)
        self._floor = height - 1  # the line of the times

        self._draw_dividers()
        self._draw_scale()
        for drawn in prices:
            self._draw_line(drawn, self._axis, 0)
        self._draw_paths()
        for index in self._candles:
            self._draw_candle(index)
        self._draw_fills()
        if self._pane and others:
            self._draw_others(others)
        elif self._pane:
            self._draw_volume()
        self._shade_nights()
        for x, label in _time_labels(list(self._candles.values()), scene.pitch, scene.edge + 5):
            self.canvas.write(1 + x, self._floor, label, MUTED)

    def _seen(self, values: Sequence[float | None]) -> dict[int, float]:
        return {n: v for n in self._candles if (v := value_at(values, n)) is not None}

    def _price_axis(self, lines: Sequence[StyledLine], rows: int) -> ValueAxis:
        candles, why = self._candles.values(), self._scene.bars.why
        low, high = min(c.low for c in candles), max(c.high for c in candles)
        levels = [level.price for level, _ in self._scene.levels]
        if why:
            levels += [*self._seen(why.stops).values(), *self._seen(why.targets).values()]
        seen = (point for drawn in lines for point in self._seen(drawn.line.values).items())
        points = [value for index, value in seen if index in self._scene.span]
        near = [
            price
            for prices, reach in ((levels, FURTHEST_LEVEL), (points, FURTHEST_LINE))
            for price in prices
            if max(low - price, price - high) <= reach * (high - low)
        ]
        return ValueAxis.fit(min([low, *near]), max([high, *near]), rows)

    def _draw_dividers(self) -> None:
        """A line before each day's first candle, unless days are only a few candles wide."""
        scene = self._scene
        starts = self._day_starts if 5 * len(self._day_starts) <= len(self._candles) else []
        for line in range(self._floor):
            for index in starts:
                self.canvas.put(scene.x(index) - (scene.pitch > 1), line, "│", FAINT)
            self.canvas.put(scene.x(scene.cursor), line, "┊", f"{MUTED} 60%")

    def _shade_nights(self) -> None:
        scene = self._scene
        nights = (n for n, candle in self._candles.items() if candle.overnight)
        for x in (x for n in nights for x in range(scene.x(n), scene.x(n + 1))):
            if scene.can_tint:
                for line in range(self._floor):
                    self.canvas.tint(x, line, NIGHT)
            elif self.canvas.glyph(x, 0) == " ":
                self.canvas.put(x, 0, "░", FAINT)

    def _draw_scale(self) -> None:
        """Ticks at the right, where a level's name and exact price take a tick's place."""
        scene, axis, canvas, edge = self._scene, self._axis, self.canvas, self._scene.edge
        labels, names = {n: (text, MUTED) for n, text in axis.ticks().items()}, dict(scene.levels)
        for line in range(self._floor):
            canvas.put(edge, line, "├" if line in labels else "│", FAINT)
        for level in reversed(names):
            height, line = axis.height(level.price), axis.line(level.price)
            if not 0 <= height <= axis.rows:
                canvas.put(edge, line, "↑" if height > 0 else "↓", level.style)
            elif level.dashed:
                for x in range(max(0, scene.x(scene.span.start)), edge + 1):
                    canvas.put(x, line, "╌", f"{level.style} 70%")
        for line, level in _label_lines(list(names), axis).items():
            labels[line] = names[level], level.style
        for line, (label, style) in labels.items():
            canvas.write(edge + 2, line, label, style)

    def _draw_line(self, drawn: StyledLine, axis: ValueAxis, top: int) -> None:
        """In braille dots, sloping towards the next value unless it is a step. A letter ends it."""
        scene, values, last = self._scene, self._seen(drawn.line.values), None
        for index, value in values.items():
            before, after, beyond = (values.get(index + n) for n in (-1, 1, 2))
            ends_day = index + 1 in self._day_starts
            step = ends_day or value == before or after == beyond
            rise = 0 if after is None or step else after - value
            for half in range(2 * scene.pitch):
                dot = math.floor(4 * axis.height(value + rise * half / (2 * scene.pitch)))
                if 0 <= dot < 4 * axis.rows:
                    last = x, line = scene.x(index) + half // 2, top + axis.rows - 1 - dot // 4
                    cell = plot.overlay(self.canvas.glyph(x, line), plot.dot(half % 2, 3 - dot % 4))
                    self.canvas.put(x, line, "." if scene.ascii_only else cell, drawn.style)
        if last:
            self.canvas.put(
                min(last[0] + 1, scene.edge), last[1], drawn.letter, f"bold {drawn.style}"
            )

    def _draw_paths(self) -> None:
        scene, why = self._scene, self._scene.bars.why
        for path, style in ((why.targets, GAIN), (why.stops, LOSS)) if why else ():
            for index, price in self._seen(path).items():
                if 0 <= self._axis.height(price) <= self._axis.rows:
                    for x in range(scene.x(index), scene.x(index + 1)):
                        self.canvas.put(x, self._axis.line(price), "╌", style)

    def _draw_candle(self, index: int) -> None:
        scene, candle = self._scene, self._candles[index]
        rising = candle.close >= candle.open
        style = (GAIN if rising else LOSS) + ("" if index in scene.span else " dim")
        for line, upper, lower in _cells(candle, self._axis):
            glyph = GLYPHS[upper][lower]
            if BODY in (upper, lower) and (scene.ascii_only or scene.no_colour):
                glyph = ("O" if rising else "#") if scene.ascii_only else "░" if rising else "█"
            self.canvas.put(scene.x(index), line, glyph, style)

    def _draw_fills(self) -> None:
        """An arrow points at each entry from its left, and one at each exit from its right."""
        scene, axis, trade, why = self._scene, self._axis, self._scene.trade, self._scene.bars.why
        if trade is None:
            return
        if fills := trade.real_fills():
            at = partial(candle_at, scene.bars.candles)
            marks = [(at(date.fromisoformat(f.time[:10]), f.time), f.price, f.opens) for f in fills]
        else:
            marks = [(e.candle, e.price, True) for e in why.entries] if why else []
            marks = marks or [(scene.span[0], trade.entry_price, True)]
            last = [(scene.span[-1], trade.exit_price, False)]
            marks += [(e.candle, e.price, False) for e in why.exits] if why else last
        for index, price, opens in marks:
            side, glyph, style = (-1, "►", ACCENT) if opens else (1, "◄", "$text")
            if index in scene.in_sight and 0 <= axis.height(price) <= axis.rows:
                self.canvas.put(scene.x(index) + side, axis.line(price), glyph, f"bold {style}")
        if why and why.signal_candle in self._candles:
            under = axis.line(self._candles[why.signal_candle].low) + 1
            self.canvas.put(scene.x(why.signal_candle), under, "▲", f"bold {ACCENT}")

    def _draw_volume(self) -> None:
        scene = self._scene
        faint = f"{FAINT} dim" if scene.no_colour else FAINT
        most = max(candle.volume or 0 for candle in self._candles.values())
        for index, candle in self._candles.items():
            share = (candle.volume or 0) / most if most > 0 else 0
            cells = column_cells(share * (self._pane - 0.25), scene.ascii_only) if share > 0 else []
            for step, (glyph, _) in enumerate(cells, start=1):
                style = MUTED if index == scene.cursor else faint
                if self.canvas.glyph(scene.x(index), self._floor - step) != "▲":
                    self.canvas.put(scene.x(index), self._floor - step, glyph, style)
        self.canvas.write(scene.edge + 2, self._floor - 1, "volume", MUTED)

    def _draw_others(self, lines: Sequence[StyledLine]) -> None:
        """Each on a scale of its own; the first one's is labelled."""
        for drawn in reversed(lines):
            if values := self._seen(drawn.line.values).values():
                low, high = min(values), max(values)
                self._draw_line(drawn, ValueAxis.fit(low, high, self._pane), self._axis.rows)
        if values:
            write = NumberFormat.brief(values)
            for line, text in ((self._axis.rows, write(high)), (self._floor - 1, write(low))):
                self.canvas.write(self._scene.edge + 2, line, f"{text} {drawn.letter}", drawn.style)


def _trade_levels(trade: TradeRow, bars: Candles) -> list[ScaleLevel]:
    """A level that moved is drawn where it was, so only its last price goes on the scale."""
    stops = [stop for stop in bars.why.stops if stop is not None] if bars.why else []
    stop = stops[-1] if stops else trade.stop
    exits = [each.price for each in bars.why.exits] if bars.why else [trade.exit_price]
    targets = [each for each in bars.why.targets if each is not None] if bars.why else []
    target = targets[-1] if targets else trade.target
    levels = [
        ScaleLevel("avg" if bars.why and bars.why.entries else "entry", trade.entry_price, ACCENT)
    ]
    levels += [] if stop is None else [ScaleLevel("stop", stop, LOSS, dashed=not stops)]
    levels += [] if target is None else [ScaleLevel("target", target, GAIN, dashed=not targets)]
    return levels + [
        ScaleLevel(f"exit {n}" if exits[1:] else "exit", price, "$text", dashed=False)
        for n, price in enumerate(exits, start=1)
        if price not in (stop, target)
    ]


def _levels(trade: TradeRow | None, bars: Candles, decimals: int) -> list[ScaleLevel]:
    letters = {drawn.line.label: drawn.letter for drawn in drawn_lines(bars)}
    return (_trade_levels(trade, bars) if trade else []) + [
        ScaleLevel(letters.get(name) or clip(one_line(name), 6), round(price, decimals), ACCENT)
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
        self._trade: TradeRow | None = None
        self._levels: list[ScaleLevel] = []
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
        name = len(f" {WIDEST_NAME}") if self.names_levels else 0
        scale = len(" ├ ") + self._price_width + name
        return max(1, self.size.width - 1 - scale)

    def show(self, bars: Candles, subject: ChartSubject, *, zoomed: bool = False) -> None:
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
        self._pitch = clamp(self.room // (len(span) + (8 if self._trade else 0)), 1, 2)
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
            ascii_only=self.ascii_only,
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
        why = bars.why
        paths = (("stop", why.stops, LOSS), ("target", why.targets, GAIN)) if why else ()
        for name, path, style in paths:
            if len(set(path) - {None}) > 1:
                level = value_at(path, self.cursor)
                text = NULL if level is None else self.price(level)
                readings.append(Content.assemble(("╌", style), aside(f" {name} "), text))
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
