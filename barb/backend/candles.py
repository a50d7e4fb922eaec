"""Bars for charts."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np

from barb.backend.chart_lines import MAX_LINES, Shown, drawn, levels_for, listed
from barb.backend.trade_chart import find_trade
from barb.contract.backend import BarsRequest, Candle, Candles
from barb.errors import BarbError
from barb.expressions.needs import needs_of
from barb.expressions.scope import Others, no_others
from barb.market import Market
from barb.market.bars import PRICES, day_date, day_number
from barb.market.market import View
from barb.market.next_bar import day_after
from barb.market.sessions import WHOLE_DAY
from barb.market.timeframes import TIMEFRAMES

MAX_CANDLES = 20_000
MAX_MARGIN = 2_000


def candles(market: Market, request: BarsRequest, others: Others = no_others) -> Candles:
    first, last = _day(request.first_day), _day(request.last_day)
    if first > last:
        raise BarbError(f"{request.first_day} is after {request.last_day}.")
    trade = request.trade and find_trade(market, request.trade, others)
    market = trade.market if trade else market
    waiting = None if trade else _before_the_open(market, request.session, last)
    if waiting and first == last:  # the night is all that there is to show
        request = request.model_copy(update={"session": WHOLE_DAY})
    view = _view(market, request, f"{day_date(first)}:{day_date(last)}")
    base = view.base.between(first, last)
    if base.start == base.stop:
        raise BarbError(f"No bars from {request.first_day} to {request.last_day}.")
    # By base bar, as a weekly bar that holds the first day may open before it.
    start, end = view.rows_holding(base.start, base.stop - 1)
    if end + 1 - start > MAX_CANDLES:
        raise BarbError(
            f"That is {end + 1 - start:,} {view.rows.size} bars, and a chart holds at most "
            f"{MAX_CANDLES:,}. Choose a longer timeframe."
        )
    margin = min(max(request.margin, 0), MAX_MARGIN)
    sizes = {view.base.size, view.rows.size, *filter(view.base.size.builds, TIMEFRAMES.values())}
    rows = range(max(start - margin, 0), min(end + 1 + margin, len(view.rows)))
    # The contract is that of a trade's entry, of the day that levels are for, or of the last day.
    times = np.append(view.base.time[base.stop - 1 : base.stop + 1], np.iinfo(np.int64).max)
    quoted_at = trade.entry_time if trade else times[1 if request.next_day else 0]
    stored = view.history.bars
    quoted_on = np.append(stored.day, stored.day[-1] + 1)[stored.time.searchsorted([quoted_at])]
    shift, scale = view.history.shift_at(np.array([quoted_at])), view.history.scale_on(quoted_on)
    shown = Shown(view, rows, float(shift[0]), float(scale[0]))
    lines, problems = drawn(request.draw or [], shown, others)
    chart = Candles(
        timeframe=str(view.rows.size),
        timeframes=[str(size) for size in sorted(sizes)],
        session=view.session,
        tick=market.instrument.tick,
        data_revision=market.revision,
        candles=_candles(shown),
        lines=lines or None,
    )
    if trade:
        chart.lines, chart.why = trade.lines(shown) + lines, trade.why(shown)
    if request.next_day:
        view = waiting or view
        day = day_after(view, view.last_day if waiting else last)
        prices = [line.label for line in lines if line.price]
        chart.next_day, chart.levels = day_date(day), levels_for(day, view, prices, others)
        if not waiting and view.day_unfinished and last >= view.base.day[-1]:
            problems.append("The bars end before this day's close, so the levels may yet change.")
    chart.problems = problems or None
    return chart


def _before_the_open(market: Market, session: str | None, day: int) -> View | None:
    """The session's bars, if the data ends on this day before it has any."""
    for history in market.histories:
        bars = history.bars
        if bars.size.intraday and bars.day[-1] == day:
            with suppress(BarbError):
                regular = None if session == WHOLE_DAY else session
                view = market.holding([history]).view(bars.size, regular)
                return replace(view, market=market) if view.last_day < day else None
    return None


def _view(market: Market, request: BarsRequest, days: str) -> View:
    """The bars that the card's period would be computed on, or else those that hold these days."""
    stored = {str(history.bars.size): history.bars.size for history in market.histories}
    period = request.period or days
    if request.timeframe is None:
        size = market.view(max(stored.values()), request.session, period).base.size
    else:
        size = stored.get(request.timeframe) or market.timeframe(request.timeframe)
    needs_clock = needs_of((request.draw or [])[:MAX_LINES]).intraday
    return market.view(size, request.session, period, needs_clock=needs_clock)


def _day(text: str) -> int:
    try:
        return day_number(date.fromisoformat(text))
    except ValueError:
        raise BarbError(f"'{text[:40]}' is not a date. Write it like 2024-03-15.") from None


def _candles(shown: Shown) -> list[Candle]:
    rows = shown.view.rows.take(slice(shown.rows.start, shown.rows.stop))
    bars, hours = rows.less(shown.shift).times(shown.scale), shown.view.instrument.hours
    days = [day_date(day).isoformat() for day in bars.day]
    times = [stamp.isoformat() for stamp in bars.stamps()] if bars.size.intraday else days
    columns = [getattr(bars, name).tolist() for name in PRICES]
    regular = hours.window(None)
    outside = (bars.clock + bars.size.seconds <= regular.start) | (bars.clock >= regular.end)
    nights = [True if night and bars.size.intraday else None for night in outside]
    return [
        Candle(time=t, day=d, open=o, high=h, low=lo, close=c, volume=v, overnight=night)
        for t, d, o, h, lo, c, v, night in zip(
            times, days, *columns, listed(bars.volume), nights, strict=True
        )
    ]
