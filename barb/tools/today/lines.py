"""The day's levels and what followed on days like it. Each figure is the result of a query."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from barb.market.bars import day_date
from barb.market.events import OPEX, event_lists
from barb.market.sessions import DAY
from barb.query import Query
from barb.query.pipeline import run_query
from barb.tools.today.moment import Moment

HALF_DAY = "Half day"
NEW_CONTRACT = "New contract"
USUAL_DAYS = 20
USUAL_RANGE = f"prev(sma(range, {USUAL_DAYS}))"
# A distance is like today's if it differs by no more than the larger of these.
_SHARE_OF_ITSELF, _SHARE_OF_THE_RANGE = 1 / 3, 0.07


@dataclass(frozen=True)
class Estimate:
    """A query's one figure, with its count and its 95% range."""

    request: dict[str, Any]  # for run_query
    value: float | None
    days: int
    low: float | None
    high: float | None
    warnings: list[str]

    @classmethod
    def of(cls, moment: Moment, title: str, **query: Any) -> "Estimate":
        query = {"period": moment.period()} | query
        outcome = run_query(Query.parse(query), moment.market, moment.check)
        found = outcome.lead.intervals(outcome.runs)
        value, low, high = (
            None if math.isnan(each[0]) else round(float(each[0]), 10)
            for each in (outcome.table.column(outcome.lead.name).array, found.low, found.high)
        )
        warnings = [note.text for note in outcome.scope.notes if note.warns]
        return cls({"title": title, "query": query}, value, int(found.rows[0]), low, high, warnings)

    def written(self, digits: int) -> str:
        """A mean, with its margin."""
        if self.low is None or self.high is None:
            return f"{self.value:,.{digits}f}"
        return f"{self.value:,.{digits}f} ±{(self.high - self.low) / 2:,.{digits}f}"


@dataclass(frozen=True)
class DayLevel:
    key: str
    label: str
    price: float
    outcome: str  # broke, filled or reached
    happened: bool  # in this session already
    odds: Estimate | None
    request: dict[str, Any]


def levels(moment: Moment) -> Iterator[DayLevel]:
    """Those that these bars can give."""
    for key, name, level, edge in _definitions(moment):
        if (price := moment.value(level)) is not None:
            yield _level(moment, key, name, level, round(price, 10), edge)


def _definitions(moment: Moment) -> Iterator[tuple[str, str, str, int]]:
    """Each one's key, name, expression, and the way in which it breaks: 1 up, -1 down."""
    session, hours = moment.view.session, moment.market.instrument.hours
    yield "prior_high", "Prior high", "prev(high)", 1
    yield "prior_low", "Prior low", "prev(low)", -1
    yield "prior_close", "Prior close", "prev(close)", 0
    for end in ("high", "low") if session else ():
        area = f"during('{session}', value_area_{end}(), 1)"
        yield f"value_area_{end}", f"Prior value {end}", area, 0
    if (night := hours.night) and moment.clock and moment.clock > night.start:
        window = night.name if moment.clock >= night.end else hours.span(night.start, moment.clock)
        yield "overnight_high", f"{night.name.title()} high", f"during('{window}', max(high))", 1
        yield "overnight_low", f"{night.name.title()} low", f"during('{window}', min(low))", -1


def _level(moment: Moment, key: str, name: str, level: str, price: float, edge: int) -> DayLevel:
    label = name.replace("Prior", f"{day_date(moment.earlier_days[-1]):%a}")
    side = int(np.sign(price - moment.price)) or edge or 1
    end, extreme, beyond = ("high", "max", ">") if side > 0 else ("low", "min", "<")
    is_gap = key == "prior_close" and moment.clock and not moment.market.calendar.every_day
    outcome = "filled" if is_gap else "broke" if side == edge else "reached"
    beyond += "" if outcome == "broke" else "="
    happened = moment.is_open and bool(moment.value(f"{end} {beyond} {level}"))
    if happened and edge:
        passed = f"open <= {level} < high" if edge > 0 else f"open >= {level} > low"
        outcome = "broke" if moment.value(passed) else "reached"
    usual = moment.value(USUAL_RANGE)
    if happened or not usual or (key == "prior_close" and not moment.view.session):
        period = f"{day_date(moment.earlier_days[-9:][0])}:{day_date(moment.day)}"
        query = {"map": {"level": level}, "period": period, "sort": "date desc"}
        recent = {"title": f"{name}, day by day", "query": query}
        return DayLevel(key, label, price, outcome, happened, None, recent)

    distance = abs(price - moment.price) / usual
    margin = max(_SHARE_OF_ITSELF * distance, _SHARE_OF_THE_RANGE)
    filters = [f"{max(distance - margin, 0):.2f} <= distance <= {distance + margin:.2f}"]
    if moment.is_open:
        so_far = moment.market.instrument.hours.span(moment.view.window.start, moment.clock or 0)
        filters.append(f"not during('{so_far}', {extreme}({end})) {beyond} level")
    if moment.market.calendar.known:
        filters.append("not is_half_day()")
    names = {"level": level, "price": _price_by_now(moment), "usual_range": USUAL_RANGE}
    names["distance"] = f"({'level - price' if side > 0 else 'price - level'}) / usual_range"
    # Before the open the price may yet cross the close, and then the gap is on the other side.
    select = {outcome: "pct(low <= level <= high)" if is_gap else f"pct({end} {beyond} level)"}
    title = f"{name}, on days like {day_date(moment.day)}"
    odds = Estimate.of(moment, title, map=names, where=" and ".join(filters), select=select)
    return DayLevel(key, label, price, outcome, False, odds, odds.request)


def _price_by_now(moment: Moment) -> str:
    """On any day, the last price at this time of it."""
    if moment.clock:
        return f"during('{moment.market.instrument.hours.span(0, moment.clock)}', last(close))"
    return "during('all', last(close), 1)" if moment.view.session else "prev(close)"


def usual_range(moment: Moment) -> Estimate:
    select = {"usual_range": "mean(range)"}
    return Estimate.of(moment, "Usual range", period=moment.period(USUAL_DAYS), select=select)


def middle_half(moment: Moment) -> Iterator[float | None]:
    """The quartiles of those ranges. Alone, the mean's interval would be read as their spread."""
    for share in (0.25, 0.75):
        select = f"percentile(range, {share})"
        yield Estimate.of(moment, "Range", period=moment.period(USUAL_DAYS), select=select).value


@dataclass(frozen=True)
class DayEvent:
    name: str
    time: str | None
    range: Estimate  # on such days, as a multiple of the usual


def events(moment: Moment) -> Iterator[DayEvent]:
    """Releases in the order of their times, then an expiry, a half day and a roll."""
    hours = moment.market.instrument.hours
    lists = sorted(name for name in event_lists() if not name.startswith("GDP_"))  # GDP has those
    lists += [OPEX] if moment.market.calendar.known else []
    clocks = {n: moment.value(f"event_time('{n}')") for n in lists if moment.value(f"event('{n}')")}
    found = [
        (name, None if minutes is None else hours.label(60 * minutes), f"event('{name}')")
        for name, minutes in sorted(clocks.items(), key=lambda e: DAY if e[1] is None else e[1])
    ]
    if moment.value("is_half_day()"):
        found.append((HALF_DAY, hours.label(moment.market.calendar.early_close), "is_half_day()"))
    if moment.clock and moment.value("is_roll()"):
        found.append((NEW_CONTRACT, None, "is_roll()"))
    for name, time, condition in found:
        title = f"{name}: the range, as a multiple of the usual"
        names, select = {"usual_range": USUAL_RANGE}, {"multiple": "mean(range / usual_range)"}
        widened = Estimate.of(moment, title, map=names, where=condition, select=select)
        yield DayEvent(name, time, widened)
