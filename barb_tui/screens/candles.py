"""The candlestick chart of a trade or of a day, with keys to step to the next and to zoom."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import groupby
from typing import Any

from pydantic import ValidationError
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from barb.contract.backend import BackendError, BarsRequest, Candles, ChartedTrade, Clause
from barb.contract.cards import CardRequest, Measure
from barb.contract.formats import NumberFormat, one_line
from barb.contract.labels import readable
from barb_tui.blocks.drawing import ACCENT, MUTED, aside, flow, tone
from barb_tui.blocks.sheet import RawRow
from barb_tui.screens.base import BarbScreen
from barb_tui.screens.trade_or_day import ChartSubject, RealFill, covers, minutes_in
from barb_tui.widgets.candle_chart import NIGHT, CandleChart
from barb_tui.widgets.controls import Hint, HintBar, Remark, tab

MARGIN = 200  # candles on either side
MOST_FILLS = 6  # in a heading
WHOLE_DAY = "all"
REVISED = "The bars have changed since this card was made, so the chart may not match it."
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def _clock(moment: str) -> str:
    return one_line(moment[:16].replace("T", " "))


def _named_day(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()]} {day}"


class CandleScreen(BarbScreen[None]):
    """Steps through `rows`, each of which names a day."""

    NOUN = "day"
    DEFAULT_CSS = """
    CandleScreen {
        & > Static { padding: 0 1; }
        & > #heading, & > #zooms { text-wrap: nowrap; text-overflow: ellipsis; }
        & > #zooms { height: 1; }
        & > CandleChart { margin: 0 0 0 1; }
    }
    """
    BINDINGS = [
        Binding("escape,q", "dismiss", "Back"),
        Binding("down,n", "step(1)", "Next"),
        Binding("up,p", "step(-1)", "Previous"),
        Binding("plus,equals_sign", "zoom(-1)", "Finer bars"),
        Binding("minus", "zoom(1)", "Coarser bars"),
        Binding("z", "switch", "Switch between signal and base bars"),
        Binding("o", "overnight", "Show or hide the overnight session"),
    ]

    def __init__(
        self, symbol: str, rows: Sequence[RawRow], index: int, request: CardRequest | None
    ) -> None:
        super().__init__()
        self.index = index
        self.bars: Candles | None = None
        self.chart = CandleChart()
        self._symbol, self._rows, self._request = symbol, rows, request
        self._tool = self.session.catalog.tool_of(request) if request else None
        given = request.input if request else {}
        given = self._tool.bar_settings(given) if self._tool else given
        settings = {name: str(value) for name, value in given.items() if value is not None}
        self._signal_timeframe = settings.get("timeframe") or settings.get("from") or "daily"
        self._hours, self._period = settings.get("session"), settings.get("period")
        self._whole_day = False
        self._chosen_whole_day: bool | None = None  # until the user chooses, if a fill needs it
        self._chosen_timeframe: str | None = None  # until the user zooms, whichever fits best
        self._heading, self._zooms = Static(id="heading"), Static(id="zooms")
        self._warning = Remark()
        self._zooms.auto_links = False
        self._parts: list[list[Content]] = []

    def subject(self) -> ChartSubject:
        return ChartSubject.of_day(self._rows[self.index])

    def describe(self, subject: ChartSubject) -> list[list[Content]]:
        """The heading's paragraphs, each in pieces that may go on one line."""
        place = aside(f"row {self.index + 1:,} of {len(self._rows):,}")
        return [[Content.styled(_named_day(subject.first_day), "bold"), place]]

    def extras(self, subject: ChartSubject) -> dict[str, Any]:
        """What else to ask for with the bars."""
        return {}

    def own_hints(self, *, intraday: bool) -> list[Hint]:
        return [Hint("z", "signal/base", "switch")] if intraday else []

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._warning, self.chart, self._zooms)
        yield HintBar(*self._hints(intraday=True))

    def _hints(self, *, intraday: bool) -> list[Hint]:
        return [
            Hint("esc", "back", "dismiss"),
            Hint("↑", "previous", "step(-1)"),
            Hint("↓", f"next {self.NOUN}", "step(1)"),
            Hint("+ -", "zoom", "zoom(-1)"),
            *([Hint("o", "overnight", "overnight")] if intraday else []),
            *self.own_hints(intraday=intraday),
            Hint("←→", "cursor"),
        ]

    def on_mount(self) -> None:
        self.call_after_refresh(self.load)  # the best zoom depends on the chart's width

    def on_resize(self) -> None:
        gap = "   " if self.size.width >= 100 else "  "
        lines = [line for parts in self._parts for line in flow(parts, self.size.width - 2, gap)]
        self._heading.update(Content("\n").join(lines))

    async def fetch(self, subject: ChartSubject, timeframe: str | None, **more: Any) -> Candles:
        if not self._symbol:
            raise BackendError("No stored bars fit this trade, so it has no chart.")
        request = BarsRequest(
            symbol=self._symbol,
            first_day=subject.first_day.isoformat(),
            last_day=subject.last_day.isoformat(),
            timeframe=timeframe,
            session=WHOLE_DAY if self._whole_day else self._hours,
            period=self._period,
            **more,
        )
        bars = await self.session.backend.bars(request)
        if not bars.candles:
            raise BackendError(f"There are no bars for {subject.first_day}.")
        if timeframe == self._signal_timeframe:
            self._signal_timeframe = bars.timeframe  # as the backend spells it
        # An unusual size, such as 3m, stays among the zooms while another is shown.
        own, sizes = self._signal_timeframe, bars.timeframes
        if sizes and own not in sizes and minutes_in(sizes[0]) < minutes_in(own) < 24 * 60:
            bars.timeframes = sorted([*sizes, own], key=minutes_in)
        return bars

    async def _choose_hours(self, subject: ChartSubject) -> None:
        """Without the night, a fill in it would be drawn on a candle that never traded there."""
        self._whole_day = bool(self._chosen_whole_day)
        if subject.trade and self._chosen_whole_day is None:
            for day, moment in subject.trade.ends():
                if moment and not await self._has_bar_at(day, moment):
                    self._whole_day = True
                    return

    async def _has_bar_at(self, day: date, moment: str) -> bool:
        try:
            bars = await self.fetch(ChartSubject(day, day), None)
        except BackendError:  # as on a holiday
            return False
        return covers(bars, day, moment)

    async def _best_fit(self, subject: ChartSubject) -> str:
        """The finest bars that show the whole subject. Each try tells more about its length."""
        tried: set[str] = set()
        timeframe = self._signal_timeframe
        while timeframe not in tried and not subject.clock:  # a row with a time is itself a bar
            tried.add(timeframe)
            bars = await self.fetch(subject, timeframe)
            minutes = len(subject.span(bars.candles)) * minutes_in(bars.timeframe)
            fitting = (t for t in bars.timeframes if minutes <= minutes_in(t) * self.chart.room)
            timeframe = next(fitting, timeframe)
        return timeframe

    @work(exclusive=True)
    async def load(self, zoom_to: str | None = None) -> None:
        subject = None
        try:
            subject = self.subject()
            await self._choose_hours(subject)
            chosen = zoom_to or self._chosen_timeframe
            timeframe = chosen or await self._best_fit(subject)
            bars = await self.fetch(subject, timeframe, margin=MARGIN, **self.extras(subject))
        except (BackendError, ValidationError) as error:
            problem = one_line(error) if subject else f"This row can't be read as a {self.NOUN}."
            self._warning.say(problem)
            if zoom_to:  # the chart on screen is still right
                return
            self.bars = None
            self.chart.clear()
        else:
            self.bars, self._chosen_timeframe = bars, chosen
            self.chart.show(bars, subject, zoomed=bool(zoom_to))
            revised = self._request and bars.data_revision not in (
                self._request.data_revision,
                (self._request.other_revisions or {}).get(self._symbol),
            )
            problems = ([REVISED] if revised else []) + (bars.problems or [])
            self._warning.say(one_line(" ".join(problems)))
            self._show_zooms(bars)
            intraday = any(minutes_in(each) < minutes_in("daily") for each in bars.timeframes)
            self.query_one(HintBar).show(self._hints(intraday=intraday))
        self._parts = self.describe(subject) if subject else []
        self.on_resize()

    def _show_zooms(self, bars: Candles) -> None:
        session = "whole day" if bars.session == WHOLE_DAY else bars.session or ""
        parts = [aside(one_line(f"{self._symbol} {session}") + " ")]
        for n, timeframe in enumerate(bars.timeframes):
            current = timeframe == bars.timeframe
            if current or minutes_in(timeframe) <= minutes_in("weekly"):
                parts.append(tab(one_line(timeframe), f"screen.zoom_to({n})", current=current))
        if any(candle.overnight for candle in bars.candles):
            swatch = ("  ", f"on {NIGHT}") if self.chart.look.can_tint else ("░", MUTED)
            parts.append(Content.assemble(" ", swatch, aside(" overnight")))
        self._zooms.update(Content("  " if self.size.width >= 70 else " ").join(parts))

    def action_step(self, rows: int) -> None:
        if 0 <= self.index + rows < len(self._rows):
            self.index += rows
            self.load()

    def action_zoom_to(self, place: int) -> None:
        if self.bars and 0 <= place < len(self.bars.timeframes):
            self.load(self.bars.timeframes[place])

    def action_zoom(self, steps: int) -> None:
        if self.bars and self.bars.timeframe in self.bars.timeframes:
            self.action_zoom_to(self.bars.timeframes.index(self.bars.timeframe) + steps)

    def action_overnight(self) -> None:
        self._chosen_whole_day, self._chosen_timeframe = not self._whole_day, None
        self.load()

    def action_switch(self) -> None:
        if self.bars and self.bars.timeframe == self._signal_timeframe:
            self.action_zoom_to(0)
        else:
            self.load(self._signal_timeframe)


class TradeScreen(CandleScreen):
    NOUN = "trade"

    def __init__(
        self, rows: Sequence[RawRow], index: int, request: CardRequest, money: Measure | None
    ) -> None:
        super().__init__(request.symbol, rows, index, request)
        self._money = money
        self.chart.names_levels = True
        if "bars" in rows[index]:  # real trades come at any hour, and a review's period is theirs
            self._chosen_whole_day, self._period = True, None

    def subject(self) -> ChartSubject:
        row = self._rows[self.index]
        if (symbol := str(row.get("bars", self._symbol) or "")) != self._symbol:
            self._symbol, self._chosen_timeframe = symbol, None
        return ChartSubject.of_trade(row)

    def extras(self, subject: ChartSubject) -> dict[str, Any]:
        trade, request, tool = subject.trade, self._request, self._tool
        if not (trade and trade.entry_time and request and tool and tool.explains_trades):
            return {}
        entry = {"entry_time": trade.entry_time, "entry_price": trade.entry_price}
        return {"trade": ChartedTrade.model_validate({"input": request.input, **entry})}

    def describe(self, subject: ChartSubject) -> list[list[Content]]:
        trade, why = subject.trade, self.bars and self.bars.why
        assert trade is not None
        entered = _clock(trade.entry_time or str(trade.entry_date))
        left = _clock(trade.exit_time or str(trade.exit_date)).removeprefix(f"{entered[:10]} ")
        pnl, reason = trade.pnl or 0, one_line(readable(trade.exit_reason or ""))
        result = NumberFormat(self.chart.decimals, signed=True)(pnl) + " pts"
        if self._money and self._money.unit and trade.pnl_money is not None:
            money = NumberFormat.of(self._money, [trade.pnl_money])
            result += f" ({money.in_full(trade.pnl_money)})"
        traded = f"{self._rows[self.index].get('contract') or ''} ".lstrip()
        heading = [
            Content.styled(f"Trade {self.index + 1:,} of {len(self._rows):,}", "bold"),
            Content(one_line(f"{trade.direction} {traded}{entered} → {left}")),
            Content.styled("" if trade.pnl is None else result, f"bold {tone(pnl)}"),
        ]
        if not (why and why.exits[1:]):
            heading[-1] += aside(f" {reason}")
        if not why:
            runs = groupby(trade.real_fills(), lambda fill: (fill.opens, fill.time[:16]))
            return [heading, _at_most([self._averaged(list(run)) for _, run in runs])]
        fills = _at_most([self._fill(True, each.quantity, each.price) for each in why.entries])
        for each in why.exits if why.exits[1:] else []:
            fills.append(self._fill(False, each.quantity, each.price, readable(each.reason)))
        signal = _clock(why.signal_time).removeprefix(f"{entered[:10]} ")
        lead = Content.assemble(("▲", f"bold {ACCENT}"), aside(f" signal {signal}"))
        return [heading, fills, [lead, *map(_clause, why.clauses)]]

    def _averaged(self, run: Sequence[RealFill]) -> Content:
        """Those of one side and minute, at their average price."""
        size = sum(abs(fill.quantity) for fill in run)
        price = sum(abs(fill.quantity) * fill.price for fill in run) / (size or 1)
        return self._fill(run[0].opens, size, price, run[0].time[11:19])

    def _fill(self, opens: bool, size: float, price: float, note: str = "") -> Content:
        mark, text = ("►", ACCENT) if opens else "◄", f" {size:,.6g} at {self.chart.price(price)}"
        return Content.assemble(mark, text, " " if note else "", aside(one_line(note)))


def _at_most(fills: list[Content]) -> list[Content]:
    more = [aside(f"and {len(fills) - MOST_FILLS} more")] if fills[MOST_FILLS:] else []
    return fills[:MOST_FILLS] + more


def _clause(clause: Clause) -> Content:
    mark = {True: "✓", False: "✗", None: "?"}[clause.holds]
    values = one_line(" vs ".join(clause.values))
    return Content.assemble(
        aside(f"{mark} {one_line(clause.text)}{': ' if values else ''}"), values
    )


class DayScreen(CandleScreen):
    """One trading day of an instrument, from which the keys step to its neighbours."""

    BINDINGS = [Binding("l", "levels", "Show or hide the levels for the next day")]

    def __init__(
        self, symbol: str, day: str | date, draw: Sequence[str] = (), *, levels: bool = False
    ) -> None:
        super().__init__(symbol, [{"date": str(day)}], 0, None)
        self._draw = list(draw)
        self.chart.names_levels = levels

    def extras(self, subject: ChartSubject) -> dict[str, Any]:
        return {"draw": self._draw or None, "next_day": self.chart.names_levels or None}

    def own_hints(self, *, intraday: bool) -> list[Hint]:
        return [Hint("l", "levels", "levels")]

    def describe(self, subject: ChartSubject) -> list[list[Content]]:
        parts = [Content.styled(_named_day(subject.first_day), "bold")]
        if self.bars and self.bars.next_day:
            day = _named_day(self.bars.next_day)
            parts.append(Content.assemble(("╌", ACCENT), f" levels for {day}, as of its open"))
        return [parts]

    def action_levels(self) -> None:
        self.chart.names_levels = not self.chart.names_levels
        self.load()

    def action_step(self, rows: int) -> None:
        self._step_days(rows)

    @work(exclusive=True, group="step")
    async def _step_days(self, days: int) -> None:
        today = str(self._rows[0]["date"])
        with suppress(BackendError):  # the screen already says why this day has no chart
            near = (await self.fetch(self.subject(), "daily", margin=1)).candles
            beyond = [c.day for c in near[::days] if (c.day > today if days > 0 else c.day < today)]
            if beyond:
                self._rows = [{"date": beyond[0]}]
                self.load()
