"""The bar that has not traded yet: its day, and a made-up one on which to work out its open."""

from dataclasses import replace

import numpy as np

from barb.market.bars import Bars
from barb.market.market import View


def day_after(view: View, day: int) -> int:
    """The next that has bars or, past their end, the next on the calendar."""
    later = view.base.days[view.base.days > day]
    return int(later[0]) if len(later) else view.calendar.day_after(day)


def sure_day_after(view: View) -> int | None:
    """The day after the period. None before a holiday on which the session may or may not trade."""
    calendar, later = view.calendar, day_after(view, view.last_day)
    before_holiday = calendar.is_holiday(np.arange(view.last_day + 1, later)).any()
    trades_on_some = calendar.is_holiday(view.base.days).any() or (
        view.base.size.intraday
        and calendar.instrument.profile == "futures"
        and not (calendar.drops_holidays and calendar.is_regular(view.window))
    )
    return None if before_holiday and trades_on_some else later


def with_next_bar(view: View, day: int, clock: int, price_factor: float = 1) -> View:
    """The bars before this moment, and a flat one that opens then, at the session's last price."""
    market, base = view.market, view.base
    price = float(base.close[max(_bars_before(base, day, clock) - 1, 0)]) * price_factor

    def opened(bars: Bars) -> Bars:
        at = clock if bars.size.intraday else 0
        before = bars.take(slice(_bars_before(bars, day, at)))
        return before.followed_by(day, at, view.instrument.hours.day_start, price)

    own = replace(view.history, bars=opened(view.history.bars))
    others = [
        replace(each, bars=opened(each.bars)) if day <= each.bars.day[-1] + 7 else each
        for each in market.histories
        if each is not view.history and each.bars.day[0] < day
    ]
    alone = market.holding([own]).view(view.rows.size, view.session)
    return replace(alone, market=market.holding([own, *others]))


def _bars_before(bars: Bars, day: int, clock: int) -> int:
    today = bars.between(day, day)
    return int(today.start + bars.clock[today].searchsorted(clock))
