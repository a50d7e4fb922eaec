"""Opens other bars and joins the rows to them, so that no row reads a value known later than it.

`Known` gives that time relative to a row. Two symbols may keep different hours, so here it is an
instant in UTC.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from barb.errors import BarbError
from barb.expressions.functions.aggregates import Runs
from barb.expressions.kinds import Known
from barb.expressions.needs import Needs
from barb.expressions.nodes import Call, Constant, Node, Variable
from barb.expressions.scope import Scope
from barb.market.bars import Days, Ints, day_date
from barb.market.instruments import normalize_symbol
from barb.market.market import Market, View
from barb.market.sessions import DAY, WHOLE_DAY, Window, before_midnight
from barb.market.timeframes import DAILY, NANOS, Timeframe
from barb.notes import warning

ALWAYS = np.iinfo(np.int64).min  # known before any row
_LONGEST_CLOSURE = 4 * DAY  # a weekend between two holidays
_SHARE_THAT_MAY_LACK = 0.05  # holidays differ by less


@dataclass(frozen=True)
class Join:
    """Which of the other rows each row reads."""

    places: Ints  # -1 for none; with runs, these are places in their rows
    runs: Runs | None = None  # the expression aggregates these, up to each place


@dataclass(frozen=True, eq=False)
class SpecialForm(Node):
    """`during`, `on` and the like: `inner` is evaluated on other rows, and so is not a part."""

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


# The bars that `on` and `of` read, with notes on how those differ from the rows


def at_timeframe(scope: Scope, name: str, session: str | None, needs: Needs) -> View:
    own = scope.view
    market = own.market
    try:
        size = market.timeframe(name)
    except BarbError as error:
        raise BarbError(f"{error} `barb data import` adds bars.") from None
    if own.history.bars.size.builds(size) and not own.base.size.intraday and not needs.intraday:
        needs = replace(needs, rows=max(needs.rows, len(own.rows)))  # to stay on these bars
    view = _opened(market, size, session or scope.session, needs, own)
    if view.history is not own.history:
        said = f"on('{size}') reads the stored {view.base.size} bars, not the {own.base.size}"
        if own.session and not view.session and hours_of_a_day(view) != own.window:
            why = f"which are too few. They know no {own.session}, so their prices may differ"
            scope.note(warning(f"{said}, {why}; import more {own.base.size} bars to be exact."))
        else:
            scope.note(f"{said}.")
    elif session and not view.session:
        scope.note(f"The {view.base.size} bars have no sessions: '{session}' was ignored.")
    return view


def of_symbol(scope: Scope, symbol: str, session: str | None, needs: Needs) -> View:
    """The symbol's bars at the rows' timeframe or, failing that, at its finest."""
    own, symbol = scope.view, normalize_symbol(symbol)
    market = own.market if symbol == own.instrument.symbol else scope.others(symbol)
    stored = [history.bars.size for history in market.histories]
    size = own.rows.size if any(each.builds(own.rows.size) for each in stored) else stored[0]
    view = _opened(market, size, session or _like_session(own, market), needs, own)
    if _lacks_zone(own) != _lacks_zone(view) and {_zone(own), _zone(view)} != {"UTC"}:
        raise BarbError(
            f"Bars without a time zone can't be matched with {symbol}'s. Give both one."
        )
    if size == own.rows.size and size.intraday:
        view = _on_grid_of(own, view)
    scope.note(
        f"of('{symbol}') reads {view.describe()}",
        *(note.about(symbol) for note in view.notes if note.warns),
    )
    if size != own.rows.size:
        scope.note(
            f"{symbol} has only {size} bars, so each row gets the latest value known at its open."
        )
    if not view.base.size.intraday and not view.instrument.sessions and own.instrument.sessions:
        hours, day = view.instrument.hours, hours_of_a_day(view)
        scope.note(f"{symbol}'s days are taken to start at {hours.label(day.start)} {_zone(view)}.")
    return view


def _opened(market: Market, size: Timeframe, session: str | None, needs: Needs, own: View) -> View:
    period = f"{day_date(own.first_day)}:{day_date(own.last_day)}"
    try:
        return needs.view(market, size, session, period)
    except BarbError:
        return needs.view(market, size, session, None)  # it may have no bar in the period


def _like_session(own: View, market: Market) -> str | None:
    """The rows' session if the other symbol knows it. Else all its hours, or its usual day."""
    is_span, same_zone = ":" in own.window.name, market.instrument.timezone == _zone(own)
    if own.session and (same_zone or not (is_span or own.rows.size.intraday)):
        with suppress(BarbError):
            return market.instrument.hours.window(own.session).name
    return WHOLE_DAY if own.rows.size.intraday else None


def _on_grid_of(own: View, other: View) -> View:
    """Bars that count from another open, as hours from 09:00 and from 09:30, would never match."""
    size = own.rows.size
    apart = in_utc(own.rows.time[-1:], own) - in_utc(other.rows.time[-1:], other)
    shift = int(apart[0] // NANOS % size.seconds)
    if shift == 0 or shift % other.base.size.seconds:
        return other
    rows, starts = other.base.resample(size, other.window, shift)
    return replace(other, rows=rows, starts=starts)


def _lacks_zone(view: View) -> bool:
    return view.base.size.intraday and not view.base.zone and _zone(view) == "UTC"


def _zone(view: View) -> str:
    return str(view.base.zone or view.instrument.timezone)


def on_same_bar(text: str, inner: Node, there: Scope, scope: Scope) -> SpecialForm:
    """`of` on bars of the rows' own size."""
    known, span, join = inner.known, inner.resets, partial(_same_bar, there)
    places = join(scope).places
    if not inner.calendar_only and (lagless := _without_lag(inner)):
        inner, join = lagless, partial(_last_bar, there)
        places = np.maximum(places, join(scope).places)  # a first bar has none before it
    _note_lacking(scope, there.view, places)
    return SpecialForm(text, inner.kind, known, "of", inner, there, join, span)


def _without_lag(node: Node, named: dict[Node, Node | None] | None = None) -> Node | None:
    """What the node will be on the next bar, if it reads prices only through `prev`."""
    named = {} if named is None else named
    if isinstance(node, Constant):
        return node
    if isinstance(node, Variable):
        if node not in named:
            inner = _without_lag(node.inner, named)
            named[node] = inner and replace(node, inner=inner)
        return named[node]
    if not isinstance(node, Call) or node.known != Known.OPEN or not node.parts:
        return None
    if node.calls("prev"):
        [x] = node.parts
        return x if node.length == 1 else replace(node, arguments=(x, node.length - 1))
    parts = {part: lagless for part in node.parts if (lagless := _without_lag(part, named))}
    if node.looks_back or len(parts) < len(set(node.parts)):
        return None
    return node.with_parts(parts.__getitem__)


def as_last_known(text: str, form: str, inner: Node, there: Scope, scope: Scope) -> SpecialForm:
    """`on`, and `of` on longer bars."""
    size, other = scope.view.rows.size, there.view.rows.size
    at_close = scope.of_portfolio and form == "on" and other != size
    known = Known.CLOSE if at_close else Known.OPEN
    join = partial(latest_known, there, inner, by=known)
    if not at_close and size > max(other, DAILY):
        scope.note(f"{text} is as of each {size} bar's open, not its close.")
    if form == "of":
        _note_lacking(scope, there.view, join(scope).places)
    return SpecialForm(text, inner.kind, known, form, inner, there, join, held_for=other)


def _note_lacking(scope: Scope, other: View, places: Ints) -> None:
    """Says how many of the period's rows have no bar of the other symbol."""
    days = scope.bars.day
    lacking = places[(days >= scope.view.first_day) & (days <= scope.view.last_day)] < 0
    if not lacking.any():
        return
    said = (
        f"{other.instrument.symbol} has no bar for {lacking.sum():,} of {len(lacking):,} rows, "
        "so of() is unknown on them."
    )
    many = lacking.mean() > _SHARE_THAT_MAY_LACK
    if many:
        first, last = other.base.day[[0, -1]]
        if first > scope.view.first_day or last < scope.view.last_day:
            said += f" It runs from {day_date(first)} to {day_date(last)}: narrow the period."
        elif other.session not in (None, WHOLE_DAY):
            said += f" That is in its {other.session}; session='{WHOLE_DAY}' reads every bar."
    scope.note(warning(said, when=many))


# Which of them each row reads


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
    later_days = own.rows.days[own.rows.days > other.rows.day[-1]]
    if other.rows.size <= DAILY and len(later_days):
        stale |= own.rows.day > later_days[0]
    return np.flatnonzero(stale)


def _same_bar(there: Scope, scope: Scope) -> Join:
    """For `of`: by the instant for intraday rows, and by the trading day for longer ones."""
    own, other = _keys(scope.view), _keys(there.view)
    places = np.minimum(other.searchsorted(own), len(other) - 1)
    return Join(np.where(other[places] == own, places, -1)[scope.kept])


def _last_bar(there: Scope, scope: Scope) -> Join:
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


# Instants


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
    clock -= before_midnight(view.instrument.hours.day_start)
    first, last = int(days[0]), int(days[-1])
    return _each_day(first, last, clock, view.instrument.timezone).take(days - first)


@lru_cache(maxsize=32)  # many symbols keep the same hours on the same days
def _each_day(first: int, last: int, clock: int, zone: str) -> Ints:
    return _from_zone((np.arange(first, last + 1) * DAY + clock) * NANOS, zone)


def known_at(node: Node, scope: Scope) -> Ints:
    """For each row, the instant at which the last price that the node reads had traded."""
    if (at := scope.instants.get(node)) is not None:
        return at
    at = np.broadcast_to(np.int64(ALWAYS), scope.size)
    if isinstance(node, SpecialForm):
        at = _form_known_at(node, scope)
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
    if isinstance(node, Variable) or (isinstance(node, SpecialForm) and node.held_for):
        scope.instants[node] = at
    return at


def rows_later(instants: Ints, rows: int) -> Ints:
    return np.concatenate([np.full(rows, ALWAYS), instants])[: len(instants)]


def _form_known_at(node: SpecialForm, scope: Scope) -> Ints:
    there, join = node.scope or scope, node.join(scope)
    if join.runs is None:
        at = known_at(node.inner, there)
    else:
        each = [known_at(call, there) for call in node.inner.aggregates()]
        at = np.maximum.reduce(each)[join.runs.rows]
    return np.append(at, ALWAYS)[join.places]
