"""Where the stored bars end: in which trading day, how far into it, and how long ago."""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import hours_of_a_day
from barb.expressions.scope import Check, Scope
from barb.market.bars import Bars, Ints, day_date
from barb.market.market import History, Market
from barb.market.next_bar import with_next_bar
from barb.market.sessions import DAY, WHOLE_DAY, before_midnight
from barb.market.timeframes import DAILY

_GRACE = timedelta(minutes=15)  # by which free quotes are delayed


def until(market: Market, time: datetime) -> Market:
    """The market as it would have been stored then: finished bars only, and no later roll."""
    local = time.astimezone(ZoneInfo(market.instrument.timezone)).replace(tzinfo=None)
    now = (local - _wall(market, 0)).total_seconds()
    kept = []
    for history in market.histories:
        if history.bars.size <= DAILY and (ended := _ends(market, history) <= now).any():
            kept.append(_cut(history, history.bars.take(ended)))
    if not kept:
        raise BarbError(f"{market.instrument.symbol} has no bars before {local:%Y-%m-%d %H:%M}.")
    return market.holding(kept)


def _cut(history: History, bars: Bars) -> History:
    """These first bars of a history, at the prices of their own last contract or share count."""
    gaps = tuple(gap for gap in history.closed_gaps if gap[0] <= bars.time[-1])
    rolled_today = bool(gaps) and gaps[-1][0] >= bars.time[bars.day_starts[-2]]
    last_roll_day = bars.day[-1] if rolled_today else bars.day[-1] - 1
    days = history.roll_days
    return replace(
        history,
        bars=bars.less(float(history.shift_at(bars.time[-1:])[0])).times(
            float(history.scale_on(bars.day[-1:])[0])
        ),
        roll_days=days and tuple(day for day in days if day <= last_roll_day),
        closed_gaps=gaps,
        splits=tuple(split for split in history.splits if split[0] <= bars.day[-1]),
    )


def _ends(market: Market, history: History) -> Ints:
    """When each bar ends, in seconds of trading days since 1970."""
    bars = history.bars
    length = bars.size.seconds
    if not bars.size.intraday:
        length = hours_of_a_day(market.holding([history]).view(bars.size)).end
    return bars.day.astype(np.int64) * DAY + bars.clock + length


def _wall(market: Market, seconds: int) -> datetime:
    """The exchange's clock, from seconds of trading days since 1970."""
    seconds -= before_midnight(market.instrument.hours.day_start)
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)


class Moment:
    """The end of the bars that reach furthest."""

    def __init__(self, market: Market, check: Check) -> None:
        usable = [history for history in market.histories if history.bars.size <= DAILY]
        if not usable:
            raise BarbError(f"{market.instrument.symbol} has no daily or finer bars.")
        # Intraday bars say more than a daily one, unless they stop before that day's close.
        close = market.instrument.hours.window(None).end

        def reach(history: History) -> int:
            if history.bars.size.intraday:
                return int(_ends(market, history)[-1])
            return int(history.bars.day[-1]) * DAY + close

        latest = max(usable, key=reach)
        self.market, self.check = market, check
        self.view = view = market.holding([latest]).view(DAILY)  # the usual session's days
        self.bars = view.history.bars  # in and out of the session
        self.end = int(_ends(market, latest)[-1])
        self.time, self.price = self._time(self.end), float(self.bars.close[-1])
        self.is_open, last = view.day_unfinished, int(self.bars.day[-1])
        over = last == view.last_day or self.bars.clock[-1] >= view.window.start
        # The day whose session is under way, or else comes next.
        coming = market.calendar.day_after(last if over else last - 1)
        self.day = view.last_day if self.is_open else coming
        # How far the bars reach into that day, in whole minutes. None if they stop before it.
        self.clock = math.ceil((self.end - self.day * DAY) / 60) * 60 if last == self.day else None
        self.earlier_days: list[int] = [day for day in view.rows.days.tolist() if day < self.day]
        if not self.earlier_days:
            raise BarbError(f"{market.instrument.symbol} has no whole day of bars yet.")

    def period(self, days: int = 0) -> str:
        """The last so many days before this one, or all of them."""
        return f"{day_date(self.earlier_days[-days:][0])}:{day_date(self.earlier_days[-1])}"

    @cached_property
    def scope(self) -> Scope:
        """Its last row is the day's: before the open, a made-up one."""
        view = self.view
        if not self.is_open:
            view = with_next_bar(view, self.day, view.window.start if view.session else 0)
        return Scope.of(replace(view, first_day=self.day, last_day=self.day))

    def value(self, expression: str) -> float | None:
        """None where it is unknown, or these bars can't give it, as a value area needs volume."""
        try:
            value = evaluate(compile_expression(expression, self.scope), self.scope)[-1]
        except BarbError:
            return None
        return float(value) if math.isfinite(value) else None

    def is_stale(self, now: datetime) -> bool:
        """Whether a later bar has had the time to finish."""
        bars, due = self.bars, self.end + self.bars.size.seconds
        if not bars.size.intraday:
            due = self.day * DAY + hours_of_a_day(self.view).end
        elif not self.view.market.view(DAILY, WHOLE_DAY).day_unfinished:
            opens = int(bars.clock[bars.day_starts[-2]]) + bars.size.seconds
            due = self.market.calendar.day_after(int(bars.day[-1])) * DAY + opens
        return now > self._time(due) + _GRACE

    def _time(self, seconds: int) -> datetime:
        return _wall(self.market, seconds).replace(tzinfo=ZoneInfo(self.market.instrument.timezone))
