"""`on` and `of`: opens the bars that they read, with notes on how those differ from the rows."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from barb.errors import BarbError
from barb.expressions.at_open import without_lag
from barb.expressions.joins import (
    Elsewhere,
    hours_of_a_day,
    in_utc,
    last_bar,
    latest_known,
    same_bar,
)
from barb.expressions.kinds import Known
from barb.expressions.needs import Needs
from barb.expressions.nodes import Node
from barb.expressions.scope import Scope
from barb.market.bars import Ints, day_date
from barb.market.instruments import normalize_symbol
from barb.market.market import Market, View
from barb.market.sessions import WHOLE_DAY
from barb.market.timeframes import DAILY, NANOS, Timeframe
from barb.notes import warning

_SHARE_THAT_MAY_LACK = 0.05  # holidays differ by less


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
    sizes = [history.bars.size for history in market.histories]
    size = own.rows.size if any(size.builds(own.rows.size) for size in sizes) else sizes[0]
    view = _opened(market, size, session or _like_session(own, market), needs, own)
    if _lacks_zone(own) != _lacks_zone(view) and _zone(own) + _zone(view) != "UTCUTC":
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


def on_same_bar(text: str, inner: Node, there: Scope, scope: Scope) -> Elsewhere:
    """`of` on bars of the rows' own size."""
    known, span, join = inner.known, inner.resets, partial(same_bar, there)
    places = join(scope).places
    if not inner.calendar_only and (lagless := without_lag(inner)):
        inner, join = lagless, partial(last_bar, there)
        places = np.maximum(places, join(scope).places)  # a first bar has none before it
    _note_lacking(scope, there.view, places)
    return Elsewhere(text, inner.kind, known, "of", inner, there, join, span)


def as_last_known(text: str, form: str, inner: Node, there: Scope, scope: Scope) -> Elsewhere:
    """`on`, and `of` on longer bars."""
    size, other = scope.view.rows.size, there.view.rows.size
    at_close = scope.of_portfolio and form == "on" and other != size
    known = Known.CLOSE if at_close else Known.OPEN
    join = partial(latest_known, there, inner, by=known)
    if not at_close and size > max(other, DAILY):
        scope.note(f"{text} is as of each {size} bar's open, not its close.")
    if form == "of":
        _note_lacking(scope, there.view, join(scope).places)
    return Elsewhere(text, inner.kind, known, form, inner, there, join, held_for=other)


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
