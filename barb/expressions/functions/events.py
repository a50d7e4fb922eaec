"""Releases and other dated events. Outside the days that a list covers they are unknown."""

from functools import partial, reduce

import numpy as np
import pandas as pd

from barb.expressions.functions.basic import or_
from barb.expressions.registry import Condition, Function, Number, Reads, Time, Words
from barb.expressions.scope import Scope
from barb.market.bars import Days, Flags, Floats, Ints, day_date, day_number, month_numbers
from barb.market.calendar import Calendar
from barb.market.events import OPEX, EventList, ListedEvent, find_list, list_name
from barb.market.instruments import BUILT_IN, NEW_YORK
from barb.market.market import View
from barb.market.sessions import DAY, before_midnight
from barb.notes import Note, counted, warning

_UNKNOWN_SHARE_TO_WARN = 0.05
_ENDS_SOON = 60  # days after the bars

of_events = partial(Function, "Events", reads=Reads.CALENDAR)


@of_events("the day has {names}")
def event(scope: Scope, names: Words) -> Condition:
    """The trading day holds that event, or one of a list: FOMC, CPI, NFP, PPI, GDP, OPEX, or the
    user's own."""
    return reduce(or_, (_Dates(name, scope).held(scope) for name in names))


@of_events("the number of trading days until {names}")
def days_to(scope: Scope, names: Words) -> Number:
    """Trading days until the next scheduled such event; 0 on its day."""
    return _nearest([_Dates(name, scope).days_away(scope, ahead=True) for name in names])


@of_events("the number of trading days since {names}")
def days_since(scope: Scope, names: Words) -> Number:
    """Trading days since the last such event; 0 on its day."""
    return _nearest([_Dates(name, scope).days_away(scope, ahead=False) for name in names])


@of_events("the time of {names}")
def event_time(scope: Scope, names: Words) -> Time:
    """The time of that event on its day, and unknown on others: time() >= event_time('FOMC')."""
    return reduce(np.fmin, (_Dates(name, scope).times(scope) for name in names))


def _nearest(distances: list[Floats]) -> Floats:
    return np.where(reduce(np.fmin, distances) == 0, 0, reduce(np.minimum, distances))


class _Dates:
    """One list on an instrument's trading days. A last event that never comes ends each array."""

    def __init__(self, text: str, scope: Scope) -> None:
        self.name = list_name(text)
        listed = _expiries(scope.view) if self.name == OPEX else find_list(self.name)
        day, clock = _on_trading_days(listed.events, scope.view)
        self.day: Ints = np.append(day, 10**6)
        self.clock: Floats = np.append(clock, np.nan)  # seconds into the trading day, if given
        self.scheduled: Flags = np.append([e.scheduled for e in listed.events], True)
        # The first day of each stretch of the list's range, and the day after its last.
        self.covers = np.ravel([(day_number(a), day_number(b) + 1) for a, b in listed.covers])
        stretches = self.covers.searchsorted([day_number(e.day) for e in listed.events], "right")
        self.span = np.append(stretches, -1)  # which stretch each lies in
        if self.name != OPEX:
            scope.note(*self._notes(listed.range, scope))

    def held(self, scope: Scope) -> Floats:
        days, planned = scope.bars.day, self.day[self.scheduled | scope.hindsight]
        last_days = scope.view.base.day[scope.last_base_bars]
        holds = (self.day[self._latest(scope)] == days) | (
            planned[planned.searchsorted(days)] <= last_days
        )
        return np.where(
            holds, 1.0, np.where(self._covered(days) & self._covered(last_days), 0, np.nan)
        )

    def times(self, scope: Scope) -> Floats:
        if np.isnan(self.clock).all():
            scope.note(f"{self.name} dates have no time, so event_time is unknown on them.")
        latest = self._latest(scope)
        return np.where(self.day[latest] == scope.bars.day, self.clock[latest] / 60, np.nan)

    def days_away(self, scope: Scope, *, ahead: bool) -> Floats:
        """One more than the regular sessions between each row's day and the event's."""
        days, nearest = scope.bars.day, self._latest(scope)
        today = self.day[nearest] == days
        if ahead:
            planned = np.flatnonzero(self.scheduled)
            nearest = planned[self.day[planned].searchsorted(days)]
        first, last = (days, self.day[nearest]) if ahead else (self.day[nearest], days)
        sessions = scope.view.calendar.regular_days(self.covers[0], self.covers[-1])
        between = sessions.searchsorted(last) - sessions.searchsorted(first, "right")
        known = self.span[nearest] == self.covers.searchsorted(days, "right")
        scope.note(*self._past_the_ends(~(today | known), scope, ahead=ahead))
        return np.where(today, 0, np.where(known, between + 1.0, np.nan))

    def _latest(self, scope: Scope) -> Ints:
        """The latest event that each row knows of, up to its own day; -1 if there is none."""
        announced = np.where(self.scheduled | scope.hindsight, -1, np.fmin(self.clock, DAY - 1))
        opens = scope.bars.day.astype(np.int64) * DAY + scope.bars.clock
        return (self.day * DAY + announced).searchsorted(opens) - 1

    def _covered(self, days: Days | Ints) -> Flags:
        return np.asarray(self.covers.searchsorted(days, "right") % 2 == 1)

    def _past_the_ends(self, unknown: Flags, scope: Scope, *, ahead: bool) -> list[Note]:
        """For days that the list covers, but that lie after its last date or before its first."""
        view, days = scope.view, np.unique(scope.bars.day[unknown])
        days = days[self._covered(days) & (days >= view.first_day) & (days <= view.last_day)]
        if len(days) == 0:
            return []
        function, side = ("days_to", "later") if ahead else ("days_since", "earlier")
        said = (
            f"{function}('{self.name}') is unknown on {counted(len(days), 'day')} from "
            f"{day_date(days[0])}, since the list has no {side} date. {self._how_to_extend}"
        )
        return [_by_share(said, len(days), len(view.days))]

    @property
    def _how_to_extend(self) -> str:
        return f"Add dates with `barb data events FILE --name {self.name}`."

    def _notes(self, listed: str, scope: Scope) -> list[Note | str]:
        name, view, days = self.name, scope.view, scope.view.days
        said = f"{name} dates are listed from {listed}"
        notes: list[Note | str] = []
        if outside := int((~self._covered(days)).sum()):
            said += (
                f", so they are unknown on {outside:,} of these {counted(len(days), 'day')}. "
                f"{self._how_to_extend}"
            )
            notes = [_by_share(said, outside, len(days))]
        elif not self._covered(np.arange(days[-1], days[-1] + _ENDS_SOON + 2)).all():
            notes = [f"{said}, which ends soon after these bars. {self._how_to_extend}"]
        inside = (self.day >= view.first_day) & (self.day <= view.last_day)
        missed = self.day[inside & ~np.isin(self.day, days)]
        if len(missed) and view.base.size.seconds <= DAY:
            notes.append(
                f"{len(missed):,} of the period's {inside.sum():,} {name} dates fell on a day "
                f"without bars here, as {day_date(missed[-1])} did."
            )
        if (surprises := int((inside & ~self.scheduled).sum())) and not scope.hindsight:
            notes.append(
                f"{name} was unscheduled on {counted(surprises, 'day')}, and counts there only "
                "on bars that open after it."
            )
        return notes


def _by_share(said: str, unknown: int, days: int) -> Note:
    return warning(said, when=unknown > _UNKNOWN_SHARE_TO_WARN * days)


def _on_trading_days(events: tuple[ListedEvent, ...], view: View) -> tuple[Ints, Floats]:
    """Each event's trading day and its time in it. One with no time stays on its date."""
    days = np.array([day_number(e.day) for e in events])
    seconds = np.array([e.at.hour * 3600 + e.at.minute * 60 if e.at else np.nan for e in events])
    # Bars that name no zone are read as New York's, like the lists.
    named = view.instrument.timezone
    zone = view.base.zone or (NEW_YORK if named == "UTC" else named)
    wall = pd.to_datetime(days * DAY + np.nan_to_num(seconds).astype(np.int64), unit="s")
    there = wall.tz_localize(NEW_YORK, ambiguous=True, nonexistent="shift_forward").tz_convert(zone)
    local = there.tz_localize(None).to_numpy("datetime64[s]").view(np.int64)
    day, clock = np.divmod(local + before_midnight(view.instrument.hours.day_start), DAY)
    untimed = np.isnan(seconds)
    return np.where(untimed, days, day), np.where(untimed, np.nan, clock)


def _expiries(view: View) -> EventList:
    """Each month's third Friday, or the stock market's session before, around these bars."""
    first, last = month_numbers(view.base.day[[0, -1]])
    months = np.arange(first - 1, last + 3).astype("datetime64[M]").astype("datetime64[D]")
    fridays = np.busday_offset(months, 2, roll="forward", weekmask="Fri").astype(np.int64)
    sessions = Calendar(BUILT_IN["ES"]).regular_days(fridays[0] - 14, fridays[-1])
    days = [day_date(day) for day in sessions[sessions.searchsorted(fridays, "right") - 1]]
    return EventList(
        events=tuple(ListedEvent(day=day) for day in days), covers=((days[0], days[-1]),)
    )
