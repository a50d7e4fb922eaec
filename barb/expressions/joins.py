"""Which rows of other bars each row may read: never one that is known later than it."""

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.expressions.instants import ends, in_utc, known_at, opens
from barb.expressions.kinds import Known
from barb.expressions.nodes import Join, Node
from barb.expressions.scope import Scope
from barb.market.bars import Ints, calendar_key
from barb.market.market import View
from barb.market.sessions import DAY, Window
from barb.market.timeframes import DAILY, NANOS, Timeframe

_LONGEST_CLOSURE = 4 * DAY  # a weekend between two holidays


def in_window(there: Scope, window: Window, days_back: int, scope: Scope) -> Join:
    """For `during`: the window's base bars on a day, up to the row's end."""
    bars, rows, calendar = there.bars, scope.bars, scope.view.calendar
    inside = np.flatnonzero(calendar.in_session(bars, window))
    days, wanted_day = bars.day[inside], rows.day
    if days_back:
        counted = np.append(np.int32(np.iinfo(np.int32).min), calendar.days_to_count(bars, window))
        wanted_day = counted[np.maximum(counted.searchsorted(rows.day) - days_back, 0)]
    row_ends = bars.time.searchsorted(scope.view.base.time[scope.last_base_bars])
    last = np.minimum(
        days.searchsorted(wanted_day, "right"), inside.searchsorted(row_ends, "right")
    )
    places = np.where(last > days.searchsorted(wanted_day), last - 1, -1)
    return Join(places, Runs.of_equal(inside, days))


def since_start(span: Timeframe, scope: Scope) -> Join:
    """For `so_far`."""
    rows = np.arange(scope.size)
    return Join(rows, Runs.of_equal(rows, calendar_key(scope.bars.day, span)))


def until_end(span: Timeframe, scope: Scope) -> Join:
    """For `rest_of`: the rows run backwards, and each reads up to the one after it."""
    keys, backwards = calendar_key(scope.bars.day, span), np.arange(scope.size)[::-1]
    runs = Runs(backwards, Runs.of_equal(backwards, keys[::-1]).starts, backwards=True)
    return Join(np.where(runs.first[::-1] < backwards, backwards - 1, -1), runs)


def latest_known(there: Scope, inner: Node, scope: Scope) -> Join:
    """For `on`: the latest row that has begun, and whose value is known at this row's open."""
    own, other = scope.view, there.view
    own_opens, at = opens(own), known_at(inner, there)
    if inner.known == Known.CLOSE:
        at = np.maximum(at, ends(other))
        if other.unfinished:
            at[-1] = np.iinfo(np.int64).max
    if other.rows.size.intraday:
        begun = own_opens.searchsorted(in_utc(other.rows.time, other))
    else:
        begun = own.rows.day.searchsorted(other.rows.day)
    readers = np.maximum.accumulate(np.maximum(begun, own_opens.searchsorted(at)))
    lengths = np.diff(readers, prepend=0, append=len(own.rows))
    places = np.repeat(np.arange(-1, there.size), lengths)
    if other.instrument.symbol != own.instrument.symbol:
        places[_stale(own, other, places)] = -1
    return Join(scope.of_kept(places))


def _stale(own: View, other: View, places: Ints) -> Ints:
    """The rows in a hole of the other symbol's bars, or past their end."""
    age = opens(own) - ends(other)[places]
    stale = age > (other.rows.size.seconds + _LONGEST_CLOSURE) * NANOS
    if other.rows.size <= DAILY:
        for day_after in own.rows.days[own.rows.days > other.rows.day[-1]][:1]:
            stale |= own.rows.day > day_after
    return np.flatnonzero(stale)


def same_bar(there: Scope, scope: Scope) -> Join:
    """For `of`: by the instant for intraday rows, and by the trading day for longer ones."""
    own, other = _keys(scope.view), _keys(there.view)
    places = np.minimum(other.searchsorted(own), len(other) - 1)
    return Join(scope.of_kept(np.where(other[places] == own, places, -1)))


def _keys(view: View) -> Ints:
    rows = view.rows
    return in_utc(rows.time, view) if rows.size.intraday else calendar_key(rows.day, rows.size)
