"""run_today: the levels, events, odds and orders of the coming or current trading day."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import Field

from barb.backtest.state import EndState, OpenTrade
from barb.contract.backend import CardAction, RowAction
from barb.contract.cards import Measure, Row, Table
from barb.credentials import without_secrets
from barb.errors import BarbError, FieldError, in_field
from barb.market.bars import day_date
from barb.market.events import shipped_lists
from barb.notes import Note, counted, finding, listed, warning
from barb.query.statistic import THIN_DAYS
from barb.requests import Request
from barb.tools.base import Tool, ToolContext, ToolResult
from barb.tools.cards.blocks import listing
from barb.tools.playbook import files, now
from barb.tools.playbook.since import StrategyRecord, record_of
from barb.tools.today import lines
from barb.tools.today.lines import DayEvent, DayLevel, Estimate
from barb.tools.today.moment import Moment, until

_FEWEST_EVENTS = 5
_DONE = {"broke": "already broken", "filled": "gap already filled", "reached": "already reached"}
_DID = {"broke": "broke it", "filled": "filled gap", "reached": "reached it"}


class TodayRequest(Request):
    at: str | None = Field(default=None, description="A past exchange time: 2024-11-14 09:15.")


def run(request: TodayRequest, context: ToolContext) -> ToolResult:
    context.check()
    time = now.clock()
    if request.at:
        time, others = _time(request.at, context), context.others
        with in_field("at"):
            market = until(context.market, time)
        context = replace(context, market=market, others=cache(lambda s: until(others(s), time)))
    moment = Moment(context.market, context.check)
    stale = moment.is_stale(time) and not context.market.instrument.synthetic
    levels, events = list(lines.levels(moment)), list(lines.events(moment))
    usual = lines.usual_range(moment)
    strategies = dict(_strategies(moment, context))
    ladder, rows = _ladder(moment, levels), list(_day_rows(moment, usual, events))
    for name, orders in strategies.items():
        card = _opens({"tool": "read_playbook", "name": name})
        for order in orders:
            rows.append({"what": name, "says": f"was: {order}" if stale else order} | card)
    day = listing({"what": "The day", "says": ""}, rows, "day", unfolded=True)
    result = ToolResult(f"{day_date(moment.day):%A %Y-%m-%d}", [ladder, day])
    result.extent = "stale" if stale else "in session" if moment.is_open else "before the open"
    result.headline = _headline(moment, None if request.at and not stale else time)
    if request.at:
        said = f"A past moment, {request.at.strip()}: later bars are left out."
        result.notes.append(warning(f"{said} The bars stop before it.") if stale else said)
    elif stale:
        fetch = "Stale prices. Fetch with f in the app, or `barb data fetch --all`."
        result.notes.append(warning(fetch))
    result.notes += _notes(moment, events, levels)
    result.lines = [
        f"{result.card.title}. {result.headline}",
        "Level | price | points away | past days like this one | 95% range",
        *(" | ".join(str(row[c]) for c in t.columns) for t in (ladder, day) for row in t.rows),
    ]
    result.all_rows = lambda: pd.DataFrame(ladder.rows, columns=ladder.columns)
    result.details = lambda: {
        "day": str(day_date(moment.day)),
        "last": {"price": moment.price, "time": moment.time.isoformat(), "stale": stale},
        "levels": [asdict(level) for level in levels],
        "usual_range": asdict(usual),
        "events": [asdict(event) for event in events],
        "strategies": strategies,
    }
    return result


def _time(text: str, context: ToolContext) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        time = None
    if time is None or not 1900 < time.year < 2200:
        raise FieldError({"at": f"'{text[:40]}' is not a time. Write it like 2024-11-14 09:15."})
    return time.replace(tzinfo=time.tzinfo or ZoneInfo(context.market.instrument.timezone))


def _decimals(moment: Moment) -> int:
    if tick := moment.market.instrument.tick:
        return max(2, len(f"{tick:.10f}".rstrip("0").partition(".")[2]))
    # Six digits leave out the noise of a vendor's floats, and prices in cents need only two.
    most = max(2, 5 - math.floor(math.log10(abs(moment.price) or 1)))
    closes = moment.bars.close[-lines.USUAL_DAYS :].round(most)
    return next(n for n in range(2, most + 1) if n == most or (closes.round(n) == closes).all())


def _headline(moment: Moment, time: datetime | None) -> str:
    instrument, intraday = moment.market.instrument, moment.view.session
    when = f"{day_date(moment.bars.day[-1]):%a}'s close"
    if intraday:
        zone = instrument.timezone.rpartition("/")[2].replace("_", " ")
        when = f"{moment.time:{'%H:%M' if moment.clock else '%a %H:%M'}} {zone}"
    said = f"{instrument.label} {moment.price:,.{_decimals(moment)}f} at {when}"
    if time and time >= moment.time and not instrument.synthetic:
        age = time.astimezone(UTC) - moment.time
        said += f", {_duration(age)} ago" if age >= timedelta(minutes=1) else ", just now"
    if close := moment.value("prev(close)" if intraday else "prev(close, 2)"):
        since = f"from {day_date(moment.earlier_days[-1]):%a}'s close" if intraday else "on the day"
        said += f": {(moment.price - close) / abs(close):+z.2%} {since}"
    return f"{said}."


def _duration(age: timedelta) -> str:
    minutes = int(age.total_seconds() // 60)
    if minutes < 120:
        return f"{minutes} min"
    return counted(minutes // 60, "hour") if age.days < 2 else counted(age.days, "day")


def _opens(request: dict[str, Any]) -> Row:
    return {"input": json.dumps(request)}


def _ladder(moment: Moment, levels: Sequence[DayLevel]) -> Table:
    decimals = _decimals(moment)
    rows: list[tuple[float, Row]] = []
    for level in levels:
        away = round(level.price - moment.price, decimals)
        row: Row = {"level": level.label, "price": round(level.price, decimals), "away": away}
        row |= _odds(level) | _opens(level.request)
        row["last"] = level.key == "prior_close" and not moment.view.session
        rows.append((level.price, row))
    if moment.view.session:
        bars = {"from": str(moment.bars.size), "session": "all", "sort": "date desc, time desc"}
        bars["period"] = str(day_date(moment.bars.day[-1]))
        last: Row = {"level": "Last price", "price": round(moment.price, decimals), "away": 0.0}
        last |= {"odds": "", "range": "", "last": True}
        rows.append((moment.price, last | _opens({"title": "The latest bars", "query": bars})))
    prices = {name: Measure(label=name.title(), decimals=decimals) for name in ("price", "away")}
    columns: dict[str, Measure | str] = {"level": "Level", **prices}
    columns |= {"odds": "On days like this", "range": "95% range"}
    ordered = [row for _, row in sorted(rows, key=lambda each: -each[0])]
    return listing(columns, ordered, "levels", marked_key="last")


def _odds(level: DayLevel) -> Row:
    odds = level.odds
    if odds is None:
        return {"odds": _DONE[level.outcome] if level.happened else "", "range": ""}
    if odds.days < THIN_DAYS or odds.low is None:
        return {"odds": f"too few such days: {odds.days}", "range": ""}
    share = f"{odds.value:.0f}% of {odds.days:,} {_DID[level.outcome]}"
    return {"odds": share, "range": f"{odds.low:.0f} to {odds.high:.0f}%"}


def _day_rows(moment: Moment, usual: Estimate, events: Sequence[DayEvent]) -> Iterator[Row]:
    digits = max(0, 2 - math.floor(math.log10(usual.value or 1)))
    said = f"{usual.days}-day mean {usual.written(digits)} pts"
    if usual.low is not None:
        said += "; half were " + " to ".join(f"{q:,.{digits}f}" for q in lines.middle_half(moment))
    if moment.is_open:
        said += f"; {moment.value('range'):,.{digits}f} so far"
    yield {"what": "Usual range", "says": said} | _opens(usual.request)
    for event in events:
        found, said = event.range, f"too few such days: {event.range.days}"
        if found.days >= _FEWEST_EVENTS:
            said = f"mean range {found.written(2)} times usual, on {found.days:,} such days"
        name = f"{event.name} {'to' if event.name == lines.HALF_DAY else 'at'} {event.time}"
        yield {"what": name if event.time else event.name, "says": said} | _opens(found.request)


def _strategies(moment: Moment, context: ToolContext) -> Iterator[tuple[str, list[str]]]:
    """Those saved on this symbol, each with a line for its position and for each order."""
    for name in files.names():
        context.check()
        try:
            if (saved := files.read(name)).symbol != moment.market.instrument.symbol:
                continue
            record = record_of(saved, context)
            if not isinstance(record, StrategyRecord):  # a portfolio, whose own card has the sizes
                yield name, [record.state.brief]
            else:
                state = record.outlook
                behind = state.as_of[:10] < str(day_date(moment.earlier_days[-1]))
                as_of = f"on {state.as_of[:10]}: " if behind else ""
                yield name, [as_of + order for order in _orders(state, moment)]
        except BarbError as error:
            yield name, [f"can't be run: {without_secrets(str(error))}"]


_ADDS = {
    "close": "at the last close, which that price counts",
    "next_open": "at the next open",
    "if_open": "if the next open meets its rule",
}


def _trade_orders(trade: OpenTrade, decimals: int) -> Iterator[str]:
    prices = {f"{trade.direction} from": trade.entry_price, "stop": trade.stop}
    prices["target"] = trade.target
    yield ", ".join(f"{n} {p:,.{decimals}f}" for n, p in prices.items() if p is not None)
    yield from (f"take a part at {price:,.{decimals}f}" for price in trade.part_targets)
    if trade.levels_wait:
        yield "the next open may move those levels"
    if trade.adds:
        yield f"add {_ADDS[trade.adds]}"
    if trade.add_price is not None:
        yield f"add by a {trade.add_order} order at {trade.add_price:,.{decimals}f}"
    if trade.leaves_at_next_open is not False:
        yield "exit at the next open" + ("" if trade.leaves_at_next_open else ", if it decides")
    if trade.bars_left:
        yield f"exit after {counted(trade.bars_left, 'more close')}"


def _orders(state: EndState, moment: Moment) -> Iterator[str]:
    decimals = _decimals(moment)
    if trade := state.open_trade:
        yield from _trade_orders(trade, decimals)
    for signal in state.signals:
        order = "buy" if signal.direction == "long" else "sell"
        if signal.reverses:
            order = f"reverse: {order}"
        if signal.price is not None:
            order += f" {signal.order} at {signal.price:,.{decimals}f}"
        elif signal.order != "market":
            order += f" {signal.order}"
        when = _next_open(moment, signal.day)
        if signal.enters == "if_open":
            yield f"{order}, if {when} meets its rule"
        elif signal.enters == "close":
            yield f"{order} at the last close"
        else:
            yield f"{order} at {when}" if signal.order == "market" else f"{order}, from {when}"
    if not (trade or state.signals):
        yield "flat, with no signal"


def _next_open(moment: Moment, day: str | None) -> str:
    if day and day != str(day_date(moment.day)):
        return f"{date.fromisoformat(day):%a}'s open"
    return "the next bar" if day and moment.is_open else "the next open"


def _notes(
    moment: Moment, events: Sequence[DayEvent], levels: Sequence[DayLevel]
) -> Iterator[Note | str]:
    view, calendar = moment.view, moment.market.calendar
    between = np.arange(moment.earlier_days[-1] + 1, moment.day)
    for holiday in between[calendar.is_holiday(between)]:
        yield finding(f"{day_date(holiday):%A %Y-%m-%d} is a holiday, with no regular session.")
    if not (calendar.known or calendar.every_day or moment.clock):
        yield finding("Its holidays are unknown, so the market may be shut on this day.")
    if len(missing := calendar.regular_days(moment.earlier_days[-1] + 1, moment.day - 1)):
        yield warning(f"The bars lack the {counted(len(missing), 'day')} before this one.")
    if unknown := [name for name in shipped_lists() if moment.value(f"event('{name}')") is None]:
        yield warning(f"No dates of {unknown[0]} are listed for this day: see `barb data events`.")
    if moment.value(lines.USUAL_RANGE) is None:
        yield finding(f"There are no odds until {lines.USUAL_DAYS} days of bars are stored.")
    yield from (warning(text) for level in levels if level.odds for text in level.odds.warnings)
    yield (
        "Days like this are those on which the level lay about as far from the price, on the same "
        "side, at this time of day, and had not yet been reached. Distance is measured against "
        f"the mean range of {lines.USUAL_DAYS} days. ± is a mean's 95% range. In the app, Enter on "
        "a line opens its query."
    )
    if not view.session:
        yield "Daily bars have no night, value area or gap. Intraday ones add them."
    names = [event.name for event in events]
    if lines.NEW_CONTRACT in names and (gaps := view.history.closed_gaps):
        gap = gaps[-1][1]
        yield finding(f"The old contract's levels are moved by the roll's gap, {gap:+,.10g}.")
    elif lines.NEW_CONTRACT in names:
        yield warning("Yesterday's levels are the old contract's: the roll's gap is not closed.")
    releases = [name for name in names if name not in (lines.HALF_DAY, lines.NEW_CONTRACT)]
    if releases and any(level.odds for level in levels):
        yield finding(f"The odds are those of all days, not of days with {listed(releases, 'or')}.")
    if lines.HALF_DAY in names:
        yield warning("The odds are those of full days, so they are too high for a half day.")
    yield replace(view, last_day=moment.earlier_days[-1]).describe()


def _row_input(given: Mapping[str, Any], row: Row) -> dict[str, Any]:
    try:
        request = dict(json.loads(str(row["input"])))
    except (ValueError, TypeError, RecursionError):
        raise BarbError("This row's request can't be read.") from None
    elsewhere = given.get("symbol") and "tool" not in request
    return request | ({"symbol": given["symbol"]} if elsewhere else {})


TOOL = Tool(
    name="run_today",
    command="today",
    guidance="From stored bars, not live: say so first if they are stale.",
    request=TodayRequest,
    run=run,
    examples={"How did 14 November look before the bell?": {"at": "2024-11-14 09:15"}},
    runs_bare=True,
    actions=[CardAction(key="f", label="fetch", kind="fetch", help="Fetch new bars, and rerun it")],
    row_action=RowAction(label="its query", tool="run_query", columns=["input"]),
    row_input=_row_input,
)
