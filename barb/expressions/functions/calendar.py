"""Dates, times of day, and the exchange's calendar."""

import datetime
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from barb.errors import BarbError
from barb.expressions.kinds import MONTHS, WEEKDAYS, Kind
from barb.expressions.nodes import Call, Constant, Node
from barb.expressions.registry import (
    Condition,
    Count,
    Date,
    Function,
    Number,
    Reads,
    Time,
    Words,
    unlisted,
)
from barb.expressions.scope import Scope
from barb.market.bars import Bars, Days, Flags, Floats, Ints, day_number, month_numbers
from barb.market.sessions import DAY, on_exchange_clock
from barb.notes import warning

of_row = partial(Function, "Calendar", reads=Reads.CALENDAR)
of_row_or_argument = partial(of_row, role="pointwise")


@of_row("the date")
def date(bars: Bars) -> Date:
    """The trading day. Compare it with text: date() >= '2024-03-15'."""
    return bars.day.astype(np.float64)


@of_row("the opening time")
def time(scope: Scope) -> Time:
    """The bar's opening time. Compare it with text, in trading-day order: time() < '10:00'."""
    view = scope.view
    if not view.rows.size.intraday:
        said = f"A {view.rows.size} bar has only one time, its open. Use an intraday timeframe."
        scope.note(warning(said))
    return scope.bars.clock / 60 if view.base.size.intraday else np.full(scope.size, np.nan)


@of_row_or_argument("the year{d:of}")
def year(scope: Scope, d: Date | None = None) -> Number:
    """The year of the date d, or of the trading day. So it is for the others that take a date."""
    return _by_day(scope, d, lambda days: month_numbers(days) // 12 + 1970)


@of_row_or_argument("the quarter{d:of}")
def quarter(scope: Scope, d: Date | None = None) -> Number:
    """1 to 4."""
    return _by_day(scope, d, lambda days: month_numbers(days) % 12 // 3 + 1)


@of_row_or_argument("the month{d:of}")
def month(scope: Scope, d: Date | None = None) -> Annotated[Number, Kind.MONTH]:
    """January is 1. Also compares with 'Jan'."""
    return _by_day(scope, d, lambda days: month_numbers(days) % 12 + 1)


@of_row_or_argument("the day of the month{d:of}")
def day_of_month(scope: Scope, d: Date | None = None) -> Number:
    """1 to 31."""
    return _by_day(scope, d, lambda days: days - _first_of_month(days) + 1)


@of_row_or_argument("the weekday{d:of}")
def dayofweek(scope: Scope, d: Date | None = None) -> Annotated[Number, Kind.WEEKDAY]:
    """Monday is 0. Also compares with 'Mon'."""
    return _by_day(scope, d, lambda days: (days + 3) % 7)


@of_row_or_argument("the trading day of the month{d:of}")
def trading_day_of_month(scope: Scope, d: Date | None = None) -> Number:
    """1 on the month's first regular session. Unknown on a day that has none."""
    return _by_day(scope, d, lambda days: _sessions_since(scope, days, _first_of_month(days)) + 1)


@of_row_or_argument("the number of trading days left in the month{d:of}")
def trading_days_left(scope: Scope, d: Date | None = None) -> Number:
    """The month's regular sessions still to come: 0 on its last."""
    return _by_day(
        scope, d, lambda days: -1 - _sessions_since(scope, days, _first_of_month(days, 1))
    )


@of_row_or_argument("the day{d:of} is an exchange holiday")
def is_holiday(scope: Scope, d: Date | None = None) -> Condition:
    """The exchange has no regular session. A future may trade, outside RTH."""
    return _if_holidays_known(scope, d, scope.view.calendar.is_holiday)


@of_row_or_argument("the day{d:of} is a half day")
def is_half_day(scope: Scope, d: Date | None = None) -> Condition:
    """The exchange closes early."""
    return _if_holidays_known(scope, d, scope.view.calendar.is_half_day)


@of_row_or_argument("the hour{t:of}")
def hour(scope: Scope, t: Time | None = None) -> Number:
    """The hour of the time t, or of the bar's opening time."""
    return _minute_of_day(scope, t) // 60


@of_row_or_argument("the minute{t:of}")
def minute(scope: Scope, t: Time | None = None) -> Number:
    """The minute of the time t, or of the bar's opening time."""
    return _minute_of_day(scope, t) % 60


@of_row("the contract has just rolled")
def is_roll(scope: Scope) -> Condition:
    """The bar lies in, or holds, the first trading day of a new futures contract."""
    view = scope.view
    if view.history.roll_days is None:
        if view.instrument.profile != "futures" or view.instrument.synthetic:
            return np.zeros(scope.size)
        said = "These bars don't say when contracts rolled, so is_roll() is unknown."
        scope.note(warning(f"{said} Give the days with `barb data rolls --at`."))
        return np.full(scope.size, np.nan)
    rolls = np.sort(np.array(view.history.roll_days, dtype=np.int32))
    last_day = view.base.day[scope.last_base_bars]
    held = rolls.searchsorted(last_day, "right") > rolls.searchsorted(scope.bars.day)
    return np.asarray(held, dtype=np.float64)


def _by_day(scope: Scope, d: Date | None, work_out: Callable[[Days], NDArray[Any]]) -> Floats:
    """Worked out once for each day, and unknown where the date is."""
    if d is None:
        bars = scope.bars
        once = work_out(bars.days).astype(np.float64) if len(bars) else np.empty(0)
        return np.repeat(once, np.diff(bars.day_starts))
    result = np.full(len(d), np.nan)
    if (known := ~np.isnan(d)).any():
        days, places = np.unique(np.floor(d[known]).astype(np.int32), return_inverse=True)
        result[known] = work_out(days)[places]
    return result


def _first_of_month(days: Days, months_later: int = 0) -> Ints:
    months = (month_numbers(days) + months_later).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64)


def _sessions_since(scope: Scope, days: Days, since: Ints) -> Floats:
    """Negative before `since`, and unknown on a day with no regular session."""
    calendar = scope.view.calendar
    if not (calendar.known or calendar.every_day):
        scope.note("This market's holidays are taken to be its days without bars.")
    sessions = calendar.regular_days(days.min() - 31, days.max() + 31)
    count = sessions.searchsorted(days) - sessions.searchsorted(since)
    return np.where(np.isin(days, sessions), count, np.nan)


def _if_holidays_known(scope: Scope, d: Date | None, test: Callable[[Days], Flags]) -> Floats:
    calendar, name = scope.view.calendar, test.__name__
    if calendar.known or calendar.every_day:  # a market that never shuts has none
        return _by_day(scope, d, test)
    said = f"Barb knows the holidays of US futures and stocks only, so {name}() is unknown here."
    repair = "If this is one, import it with --profile futures or --profile stock."
    scope.note(warning(f"{said} {repair}"))
    return np.full(scope.size if d is None else len(d), np.nan)


def _minute_of_day(scope: Scope, t: Time | None) -> Number:
    minutes = time(scope) if t is None else t
    return np.asarray(np.floor(minutes + scope.hours.day_start / 60) % 1440)


# Quoted text as a date, a weekday, a month or a time of day


def read_as(node: Node, kind: Kind, scope: Scope) -> Node:
    """Reads quoted text as the kind of value that it is compared with."""
    if not (isinstance(node, Constant) and node.kind is Kind.TEXT):
        return node
    text = scope.texts[int(node.value)]
    match kind:
        case Kind.DATE:
            value = _date(text)
        case Kind.TIME if scope.hours.time(text).zones:
            return Call(node.text, kind, node.known, _IN_ZONE, ((text,), 0))
        case Kind.TIME:
            value = scope.hours.time(text).usual // 60
        case Kind.WEEKDAY:
            value = _position(text, WEEKDAYS)
        case Kind.MONTH:
            value = _position(text, MONTHS) + 1
        case _:
            return node
    return replace(node, kind=kind, value=float(value))


def _date(text: str) -> int:
    if re.fullmatch(r"\d{4}-\d{2}-\d{2}", text):
        with suppress(ValueError):
            return day_number(datetime.date.fromisoformat(text))
    raise BarbError(f"'{text}' is not a date. Write it like '2024-03-15'.")


def _position(text: str, names: tuple[str, ...]) -> int:
    for position, name in enumerate(names):
        if text.title() in (name, name[:3]):
            return position
    raise BarbError(f"'{text}' is none of {', '.join(name[:3] for name in names)}.")


def as_upper_bound(node: Node) -> Node:
    """Nothing comes before the trading day's start, so as a bound that time means its end."""
    if isinstance(node, Constant) and node.kind is Kind.TIME and node.value == 0:
        return replace(node, value=DAY / 60)
    if isinstance(node, Call) and is_zoned(node):
        return replace(node, arguments=(node.arguments[0], 1))
    return node


def is_zoned(node: Node) -> bool:
    """Whether it is a time in another zone: no constant, as it moves with the summer times."""
    return node.calls("_in_zone")


def _in_zone(scope: Scope, text: Words, ends: Count) -> Time:
    zoned, bars = scope.hours.time(text[0], ends=bool(ends)), scope.bars
    if len(days := scope.view.days):
        scope.note(on_exchange_clock(str(zoned), days, zoned))
    return np.repeat(zoned.on(bars.days) / 60, np.diff(bars.day_starts))


_IN_ZONE = unlisted(_in_zone, reads=Reads.CALENDAR)
