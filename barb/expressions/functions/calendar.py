import numpy as np

from barb.expressions.registry import Condition, Date, Month, Number, Reads, Time, Weekday, function
from barb.expressions.scope import Scope
from barb.market.bars import Bars, month_numbers

of_row = function("Calendar", reads=Reads.CALENDAR)
of_row_or_argument = function("Calendar", role="pointwise", reads=Reads.CALENDAR)


@of_row
def date(bars: Bars) -> Date:
    """The trading day. Compare it with text: date() >= '2024-03-15'."""
    return bars.day.astype(np.float64)


@of_row
def time(scope: Scope) -> Time:
    """The bar's opening time. Compare it with text, in trading-day order: time() < '10:00'."""
    view = scope.view
    if not view.rows.size.intraday:
        scope.note(
            f"A {view.rows.size} bar has only one time, its open. Use an intraday timeframe."
        )
    return scope.bars.clock / 60 if view.base.size.intraday else np.full(scope.size, np.nan)


@of_row
def year(bars: Bars) -> Number:
    """The trading day's year."""
    return month_numbers(bars.day) // 12 + 1970.0


@of_row
def quarter(bars: Bars) -> Number:
    """1 to 4."""
    return month_numbers(bars.day) % 12 // 3 + 1.0


@of_row
def month(bars: Bars) -> Month:
    """January is 1. Also compares with 'Jan'."""
    return month_numbers(bars.day) % 12 + 1.0


@of_row
def day_of_month(bars: Bars) -> Number:
    """1 to 31."""
    first_of_month = month_numbers(bars.day).astype("datetime64[M]").astype("datetime64[D]")
    return date(bars) - first_of_month.astype(np.int64) + 1


@of_row
def dayofweek(bars: Bars) -> Weekday:
    """Monday is 0. Also compares with 'Mon'."""
    return (date(bars) + 3) % 7


@of_row_or_argument
def hour(scope: Scope, t: Time | None = None) -> Number:
    """The hour of the time t, or of the bar's opening time."""
    return _minute_of_day(scope, t) // 60


@of_row_or_argument
def minute(scope: Scope, t: Time | None = None) -> Number:
    """The minute of the time t, or of the bar's opening time."""
    return _minute_of_day(scope, t) % 60


@of_row
def is_roll(scope: Scope) -> Condition:
    """The bar lies in, or holds, the first trading day of a new futures contract."""
    view = scope.view
    if view.history.roll_days is None:
        if view.instrument.profile != "futures" or view.instrument.synthetic:
            return np.zeros(scope.size)
        scope.note("These bars don't say when contracts rolled, so is_roll() is unknown.")
        return np.full(scope.size, np.nan)
    rolls = np.sort(np.array(view.history.roll_days, dtype=np.int32))
    last_day = view.base.day[scope.last_base_bars]
    held = rolls.searchsorted(last_day, "right") > rolls.searchsorted(scope.bars.day)
    return np.asarray(held, dtype=np.float64)


def _minute_of_day(scope: Scope, t: Time | None) -> Number:
    minutes = time(scope) if t is None else t
    return np.asarray(np.floor(minutes + scope.hours.day_start / 60) % 1440)
