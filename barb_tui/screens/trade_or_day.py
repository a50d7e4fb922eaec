"""What a candlestick chart is about, a trade or a day, and where that lies among the candles."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from pydantic import Field, field_validator

from barb.contract.backend import Candle, Candles
from barb.contract.cards import Model
from barb_tui.blocks.sheet import RawRow

TRADE_COLUMNS = {"entry_date", "exit_date", "direction", "entry_price", "exit_price"}

_LONG_TIMEFRAMES = {"daily": 1, "weekly": 5, "monthly": 21, "quarterly": 63, "yearly": 252}


_FILL = re.compile(r"([-+]\d+\.?\d*) at (-?\d+\.?\d*) after (\d{1,9})s")


class RealFill(NamedTuple):
    time: str
    quantity: float
    price: float
    opens: bool


class TradeRow(Model):
    entry_date: date
    exit_date: date
    direction: str
    entry_price: float
    exit_price: float
    entry_time: str | None = None
    exit_time: str | None = None
    pnl: float | None = None
    pnl_money: float | None = None
    exit_reason: str | None = None
    stop: float | None = None
    target: float | None = None
    fills: str | None = None  # of a real trade: "+2 at 18000.25 after 0s, ..."

    def ends(self) -> list[tuple[date, str | None]]:
        """The trading day and the time of its entry, and of its exit."""
        return [(self.entry_date, self.entry_time), (self.exit_date, self.exit_time)]

    def real_fills(self) -> list[RealFill]:
        if not self.entry_time:
            return []
        entered = datetime.fromisoformat(self.entry_time)
        return [
            RealFill(
                (entered + timedelta(seconds=int(seconds))).isoformat(),
                float(quantity),
                float(price),
                (float(quantity) > 0) == (self.direction == "long"),
            )
            for quantity, price, seconds in _FILL.findall(self.fills or "")
        ]

    @field_validator("entry_time", "exit_time")
    @classmethod
    def _iso(cls, moment: str | None) -> str | None:
        if moment:
            datetime.fromisoformat(moment)
        return moment


class DayRow(Model):
    date: date
    time: str | None = Field(default=None, pattern=r"^[0-9]{2}:[0-9]{2}")


def minutes_in(timeframe: str) -> int:
    """The most minutes of trading that a bar can hold."""
    if timeframe[:-1].isdecimal():
        return max(1, int(timeframe[:-1])) * (60 if timeframe.endswith("h") else 1)
    return _LONG_TIMEFRAMES.get(timeframe, 1) * 24 * 60


def is_intraday(candle: Candle) -> bool:
    return "T" in candle.time


def candle_at(
    candles: Sequence[Candle], day: date, moment: str | None, *, last: bool = False
) -> int:
    """The candle that holds a moment of a trading day; without one, the day's first or last."""
    end = bisect_right(candles, day.isoformat(), key=lambda candle: candle.day)
    if is_intraday(candles[0]) and moment and "T" in moment:
        when = datetime.fromisoformat(moment).timestamp()
        end = bisect_right(candles, when, key=lambda c: datetime.fromisoformat(c.time).timestamp())
    elif is_intraday(candles[0]) and not last:
        end = min(end, bisect_left(candles, day.isoformat(), key=lambda candle: candle.day) + 1)
    return max(0, end - 1)


def covers(bars: Candles, day: date, moment: str) -> bool:
    """Whether a candle was open at that moment of the trading day."""
    candle = bars.candles[candle_at(bars.candles, day, moment)]
    if not (is_intraday(candle) and "T" in moment):
        return True
    late = (
        datetime.fromisoformat(moment).timestamp() - datetime.fromisoformat(candle.time).timestamp()
    )
    return 0 <= late < 60 * minutes_in(bars.timeframe)


def trade_at_point(days: Sequence[str], point: int, trades: Sequence[RawRow]) -> int:
    """The trade that closed at a curve's point, or was open there, or else closed last."""
    day, exits = days[point], [str(trade.get("exit_date")) for trade in trades]
    first, after = bisect_left(exits, day), bisect_right(exits, day)
    if first < after:
        return min(first + point - days.index(day), after - 1)
    is_open = after < len(trades) and str(trades[after].get("entry_date")) <= day
    return after if is_open else max(0, after - 1)


def point_of_trade(days: Sequence[str], trade: int, trades: Sequence[RawRow]) -> int:
    exits = [str(each.get("exit_date")) for each in trades]
    day = exits[trade]
    return min(bisect_left(days, day) + trade - exits.index(day), bisect_right(days, day) - 1)


@dataclass(frozen=True)
class ChartSubject:
    first_day: date
    last_day: date
    trade: TradeRow | None = None
    clock: str | None = None  # the time of day that a query's row is about

    @staticmethod
    def of_trade(row: RawRow) -> "ChartSubject":
        trade = TradeRow.model_validate(row)
        return ChartSubject(trade.entry_date, trade.exit_date, trade)

    @staticmethod
    def of_day(row: RawRow) -> "ChartSubject":
        day = DayRow.model_validate(row)
        return ChartSubject(day.date, day.date, clock=day.time)

    def span(self, candles: Sequence[Candle]) -> range:
        start, end = (self.trade.entry_time, self.trade.exit_time) if self.trade else (None, None)
        first = candle_at(candles, self.first_day, start)
        return range(first, max(first, candle_at(candles, self.last_day, end, last=True)) + 1)

    def focus(self, candles: Sequence[Candle]) -> int:
        """Where the cursor starts."""
        span = self.span(candles)
        if self.clock and is_intraday(candles[0]):
            wanted = _minute_of_day(self.clock)
            return min(span, key=lambda n: (wanted - _minute_of_day(candles[n].time[11:])) % 1440)
        return span.start if self.trade else span[-1]


def _minute_of_day(clock: str) -> int:
    return int(clock[:2]) * 60 + int(clock[3:5])
