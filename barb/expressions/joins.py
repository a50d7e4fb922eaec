"""Joins rows to other bars, so that no row reads a value that is known later than it.

`Known` gives that time relative to a row. Two symbols may keep different hours, so here it is an
instant in UTC.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Node, Variable
from barb.expressions.scope import Scope
from barb.market.bars import Days, Ints
from barb.market.market import View
from barb.market.sessions import DAY, WHOLE_DAY, Window
from barb.market.timeframes import DAILY, NANOS, Timeframe

ALWAYS = np.iinfo(np.int64).min  # known before any row
_LONGEST_CLOSURE = 4 * DAY  # a weekend between two holidays


@dataclass(frozen=True)
class Join:
    """Which of the other rows each row reads."""

    places: Ints  # -1 for none; with runs, these are places in their rows
    runs: Runs | None = None  # the expression aggregates these, up to each place


@dataclass(frozen=True, eq=False)
class Elsewhere(Node):
    """A special form: `inner` is evaluated on other rows and joined to these, so is no part."""

    form: str
    inner: Node
    scope: Scope | None  # None: the same rows, aggregated
    join: Callable[[Scope], Join]
    span: Timeframe | None = None  # it starts afresh with each of these
    held_for: Timeframe | None = None  # it has one value through each of these
    window: Window | None = None  # the hours that it reads

    @cached_property
    def resets(self) -> Timeframe | None:
        return self.span

    @cached_property
    def depth(self) -> int:
        return 1 + self.inner.depth

    @property
    def is_line(self) -> bool:
        return self.form in ("on", "of") and any(leaf.is_line for leaf in self.inner.leaves())

    @property  # not cached, as the node would then hold itself, and its bars, in memory
    def other_symbols(self) -> list[Node]:
        return [self] if self.form == "of" or self.inner.other_symbols else []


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
    return Join(rows, Runs.of_equal(rows, scope.bars.periods(span)))


def until_end(span: Timeframe, scope: Scope) -> Join:
    """For `rest_of`: the rows run backwards, and each reads up to the one after it."""
    keys, backwards = scope.bars.periods(span), np.arange(scope.size)[::-1]
    runs = Runs(backwards, Runs.of_equal(backwards, keys[::-1]).starts, backwards=True)
    return Join(np.where(runs.first[::-1] < backwards, backwards - 1, -1), runs)


def latest_known(there: Scope, inner: Node, scope: Scope, by: Known = Known.OPEN) -> Join:
    """For `on`: the latest row that has begun, and is known by this row's open or its close."""
    own, other = scope.view, there.view
    read_at, at = (opens if by == Known.OPEN else ends)(own), known_at(inner, there)
    if inner.known == Known.CLOSE:
        at = np.maximum(at, ends(other))
        if other.unfinished:
            at[-1] = np.iinfo(np.int64).max
    if by == Known.CLOSE:
        begun = read_at.searchsorted(opens(other), "right")
    elif other.rows.size.intraday:
        begun = read_at.searchsorted(in_utc(other.rows.time, other))
    else:
        begun = own.rows.day.searchsorted(other.rows.day)
    readers = np.maximum.accumulate(np.maximum(begun, read_at.searchsorted(at)))
    lengths = np.diff(readers, prepend=0, append=len(own.rows))
    places = np.repeat(np.arange(-1, there.size), lengths)
    if other.instrument.symbol != own.instrument.symbol:
        places[_stale(own, other, places)] = -1
    return Join(places[scope.kept])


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
    return Join(np.where(other[places] == own, places, -1)[scope.kept])


def last_bar(there: Scope, scope: Scope) -> Join:
    """For `of` of a `prev`: the bar before the same bar or, without one, the last that ended."""
    own, other = scope.view, there.view
    own_keys, keys = _keys(own), _keys(other)
    places = keys.searchsorted(own_keys) - 1
    lacking = keys[np.minimum(places + 1, len(keys) - 1)] != own_keys
    if lacking.any():
        if other.rows.size.intraday:
            places[lacking] = ends(other).searchsorted(opens(own)[lacking], "right") - 1
        unusable = other.unfinished & (places == len(keys) - 1)
        unusable[_stale(own, other, places)] = True
        places[lacking & unusable] = -1
    return Join(places[scope.kept])


def _keys(view: View) -> Ints:
    rows = view.rows
    return in_utc(rows.time, view) if rows.size.intraday else rows.periods(rows.size)


def opens(view: View) -> Ints:
    """When each row's first price traded, in nanoseconds since 1970 in UTC."""
    first = slice(None) if view.rows is view.base else view.starts[:-1]
    if view.base.size.intraday:
        return in_utc(view.base.time[first], view)
    return _instants(view.base.day[first], hours_of_a_day(view).start, view)


def ends(view: View) -> Ints:
    """When each row's last base bar ended."""
    base, last = view.base, view.starts[1:] - 1
    if base.size.intraday:
        return in_utc(base.time[last], view) + base.size.seconds * NANOS
    days = base.day
    if base.size > DAILY:
        days = np.append(days[1:], days[-1] + base.size.seconds // DAY) - 1
    return _instants(days[last], hours_of_a_day(view).end, view)


def hours_of_a_day(view: View) -> Window:
    """The hours that a stored daily bar is taken to span: a future's whole day, a stock's RTH."""
    hours = view.instrument.hours
    if not hours.day_start:
        return hours.window(None)
    return hours.window("ETH" if "eth" in map(str.lower, view.instrument.sessions) else WHOLE_DAY)


def in_utc(stamps: Ints, view: View) -> Ints:
    """Stamps without a zone are in the instrument's."""
    if view.base.zone or view.instrument.timezone == "UTC":
        return stamps
    return _from_zone(stamps, view.instrument.timezone)


def _from_zone(stamps: Ints, zone: str) -> Ints:
    local = pd.DatetimeIndex(stamps.view("datetime64[ns]")).tz_localize(
        ZoneInfo(zone), ambiguous=np.zeros(len(stamps), dtype=bool), nonexistent="shift_forward"
    )
    return local.tz_convert(None).to_numpy().view(np.int64)


def _instants(days: Days, clock: int, view: View) -> Ints:
    evening = -view.instrument.hours.day_start % DAY  # an evening open belongs to the next day
    first, last = int(days[0]), int(days[-1])
    return _each_day(first, last, clock - evening, view.instrument.timezone).take(days - first)


@lru_cache(maxsize=32)  # many symbols keep the same hours on the same days
def _each_day(first: int, last: int, clock: int, zone: str) -> Ints:
    return _from_zone((np.arange(first, last + 1) * DAY + clock) * NANOS, zone)


def known_at(node: Node, scope: Scope) -> Ints:
    """For each row, the instant at which the last price that the node reads had traded."""
    if (at := scope.instants.get(node)) is not None:
        return at
    at = np.broadcast_to(np.int64(ALWAYS), scope.size)
    if isinstance(node, Elsewhere):
        at = _known_elsewhere(node, scope)
    elif node.reads_bars:
        own = node.function.known if isinstance(node, Call) else node.known
        at = (opens if own == Known.OPEN else ends)(scope.view)[scope.kept]
    for part in node.parts:
        at = np.maximum(at, known_at(part, scope))
    if isinstance(node, Call) and not node.pointwise:
        at = np.maximum.accumulate(at)
        if node.looks_back:
            at = rows_later(at, node.length if node.calls("prev") else 1)
    # Names are shared, and an `on` asks for what it holds both to join it and to time it.
    if isinstance(node, Variable) or (isinstance(node, Elsewhere) and node.held_for):
        scope.instants[node] = at
    return at


def rows_later(instants: Ints, rows: int) -> Ints:
    return np.concatenate([np.full(rows, ALWAYS), instants])[: len(instants)]


def _known_elsewhere(node: Elsewhere, scope: Scope) -> Ints:
    there, join = node.scope or scope, node.join(scope)
    if join.runs is None:
        at = known_at(node.inner, there)
    else:
        each = [known_at(call, there) for call in node.inner.aggregates()]
        at = np.maximum.reduce(each)[join.runs.rows]
    return np.append(at, ALWAYS)[join.places]
