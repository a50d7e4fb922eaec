"""Bars for charts."""

import math
from datetime import date

from barb.contract.backend import BarsRequest, Candle, Candles
from barb.errors import BarbError
from barb.market import Market
from barb.market.bars import COLUMNS, Bars, day_date, day_number
from barb.market.market import View
from barb.market.timeframes import TIMEFRAMES

MAX_CANDLES = 20_000
MAX_MARGIN = 2_000


def candles(market: Market, request: BarsRequest) -> Candles:
    first, last = _day(request.first_day), _day(request.last_day)
    if first > last:
        raise BarbError(f"{request.first_day} is after {request.last_day}.")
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
    sizes = sorted({view.base.size, *filter(view.base.size.builds, TIMEFRAMES.values())})
    return Candles(
        timeframe=str(view.rows.size),
        timeframes=[str(size) for size in sizes],
        session=view.session,
        tick=market.instrument.tick,
        data_revision=market.revision,
        candles=_candles(view.rows.take(slice(max(start - margin, 0), end + 1 + margin))),
    )


def _view(market: Market, request: BarsRequest, days: str) -> View:
    """The bars that the card's period would be computed on, or else those that hold these days."""
    stored = {str(history.bars.size): history.bars.size for history in market.histories}
    period = request.period or days
    if request.timeframe is None:
        size = market.view(max(stored.values()), request.session, period).base.size
    else:
        size = stored.get(request.timeframe) or market.timeframe(request.timeframe)
    return market.view(size, request.session, period)


def _day(text: str) -> int:
    try:
        return day_number(date.fromisoformat(text))
    except ValueError:
        raise BarbError(f"'{text[:40]}' is not a date. Write it like 2024-03-15.") from None


def _candles(bars: Bars) -> list[Candle]:
    days = [day_date(day).isoformat() for day in bars.day]
    times = [stamp.isoformat() for stamp in bars.stamps()] if bars.size.intraday else days
    columns = [getattr(bars, name).tolist() for name in COLUMNS]
    return [
        Candle(time=t, day=d, open=o, high=h, low=lo, close=c, volume=None if math.isnan(v) else v)
        for t, d, o, h, lo, c, v in zip(times, days, *columns, strict=True)
    ]
