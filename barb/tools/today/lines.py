"""The day's levels and what followed on days like it. Each figure is the result of a query."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from barb.expressions.functions.aggregates import Runs
from barb.market.bars import day_date
from barb.market.events import OPEX, event_lists
from barb.market.sessions import DAY
from barb.query import Query
from barb.query.intervals import intervals_for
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
        outcome = run_query(Query.parse(query), moment.market)
        [(name, node)], rows = outcome.figures.items(), outcome.source.rows
        found = intervals_for(node, outcome.source.scope, Runs(rows, np.array([0, len(rows)])))
        value, low, high = (
            None if math.isnan(each[0]) else round(float(each[0]), 10)
            for each in (outcome.table.column(name).array, found.low, found.high)
        )
        warnings = [note.text for note in outcome.source.scope.notes if note.warns]
        return cls({"title": title, "query": query}, value, int(found.rows[0]), low, high, warnings)

    def written(self, digits: int) -> str:
        """A mean, with its margin."""
        if self.low is None or self.high is None:
            return f"{self.value:,.{digits}f}"
        return f"{self.value:,.{digits}f} ±{(self.high - self.low) / 2:,.{digits}f}"


class _Definition(NamedTuple):
    key: str
    label: str
    expression: str
    edge: int = 0  # 1 for a high, which breaks upwards, and -1 for a low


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
    for level in _definitions(moment):
        if (price := moment.value(level.expression)) is not None:
            yield _level(moment, level, round(price, 10))


def _definitions(moment: Moment) -> Iterator[_Definition]:
    view, hours = moment.view, moment.market.instrument.hours
    before = f"{day_date(moment.earlier_days[-1]):%a}"
    yield _Definition("prior_high", f"{before} high", "prev(high)", 1)
    yield _Definition("prior_low", f"{before} low", "prev(low)", -1)
    yield _Definition("prior_close", f"{before} close", "prev(close)")
    for end in ("high", "low") if view.session else ():
        area = f"during('{view.session}', value_area_{end}(), 1)"
        yield _Definition(f"value_area_{end}", f"{before} value {end}", area)
    if (night := hours.night) and moment.clock and moment.clock > night.start:
        window = night.name if moment.clock >= night.end else hours.span(night.start, moment.clock)
        for end, extreme, edge in (("high", "max", 1), ("low", "min", -1)):
            expression = f"during('{window}', {extreme}({end}))"
            yield _Definition(f"overnight_{end}", f"{night.name.title()} {end}", expression, edge)


def _level(moment: Moment, level: _Definition, price: float) -> DayLevel:
    hours = moment.market.instrument.hours
    side = int(np.sign(price - moment.price)) or level.edge or 1
    end, extreme, beyond = ("high", "max", ">") if side > 0 else ("low", "min", "<")
    is_gap = level.key == "prior_close" and moment.clock and not moment.market.calendar.every_day
    outcome = "filled" if is_gap else "broke" if side == level.edge else "reached"
    beyond += "" if outcome == "broke" else "="
    names, filters = {"level": level.expression}, []
    if moment.is_open:
        so_far = hours.span(moment.view.window.start, moment.clock or 0)
        if moment.value(f"{end} {beyond} {level.expression}"):
            return _traded_level(moment, level, price, outcome)
        filters.append(f"not during('{so_far}', {extreme}({end})) {beyond} level")
    usual = moment.value(USUAL_RANGE)
    if not usual or (level.key == "prior_close" and not moment.view.session):
        return DayLevel(level.key, level.label, price, outcome, False, None, _recent(moment, level))
    distance = abs(price - moment.price) / usual
    margin = max(_SHARE_OF_ITSELF * distance, _SHARE_OF_THE_RANGE)
    filters.insert(0, f"{max(distance - margin, 0):.2f} <= distance <= {distance + margin:.2f}")
    names |= {
        "price": _price_by_now(moment),
        "usual_range": USUAL_RANGE,
        "distance": f"({'level - price' if side > 0 else 'price - level'}) / usual_range",
    }
    if moment.market.calendar.known:
        filters.append("not is_half_day()")
    # Before the open the price may yet cross the close, and then the gap is on the other side.
    happens = "low <= level <= high" if is_gap else f"{end} {beyond} level"
    odds = Estimate.of(
        moment,
        f"{_in_general(level)}, on days like {day_date(moment.day)}",
        map=names,
        where=" and ".join(filters),
        select={outcome: f"pct({happens})"},
    )
    return DayLevel(level.key, level.label, price, outcome, False, odds, odds.request)


def _traded_level(moment: Moment, level: _Definition, price: float, outcome: str) -> DayLevel:
    if level.edge:
        passed = "open <= {0} < high" if level.edge > 0 else "open >= {0} > low"
        outcome = "broke" if moment.value(passed.format(level.expression)) else "reached"
    return DayLevel(level.key, level.label, price, outcome, True, None, _recent(moment, level))


def _price_by_now(moment: Moment) -> str:
    """On any day, the last price at this time of it."""
    if moment.clock:
        return f"during('{moment.market.instrument.hours.span(0, moment.clock)}', last(close))"
    return "during('all', last(close), 1)" if moment.view.session else "prev(close)"


def _in_general(level: _Definition) -> str:
    return level.label if level.key.startswith("overnight") else f"Prior{level.label[3:]}"


def _recent(moment: Moment, level: _Definition) -> dict[str, Any]:
    period = f"{day_date(moment.earlier_days[-9:][0])}:{day_date(moment.day)}"
    query = {"map": {"level": level.expression}, "period": period, "sort": "date desc"}
    return {"title": f"{_in_general(level)}, day by day", "query": query}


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
    hours, names = moment.market.instrument.hours, sorted(event_lists())
    names = [name for name in names if not name.startswith("GDP_")]  # each is also GDP
    names += [OPEX] if moment.market.calendar.known else []
    clocks = {n: moment.value(f"event_time('{n}')") for n in names if moment.value(f"event('{n}')")}
    found = [
        (name, None if minutes is None else hours.label(60 * minutes), f"event('{name}')")
        for name, minutes in sorted(clocks.items(), key=lambda e: DAY if e[1] is None else e[1])
    ]
    if moment.value("is_half_day()"):
        found.append((HALF_DAY, hours.label(moment.market.calendar.early_close), "is_half_day()"))
    if moment.clock and moment.value("is_roll()"):
        found.append((NEW_CONTRACT, None, "is_roll()"))
    for name, time, condition in found:
        widened = Estimate.of(
            moment,
            f"{name}: the range, as a multiple of the usual",
            map={"usual_range": USUAL_RANGE},
            where=condition,
            select={"multiple": "mean(range / usual_range)"},
        )
        yield DayEvent(name, time, widened)
