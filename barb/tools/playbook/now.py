"""A strategy's state at its last bar, in words, and how long ago that bar was."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from barb.backtest.state import EndState, OpenTrade, Signal
from barb.expressions.joins import hours_of_a_day
from barb.market.bars import day_date, day_number
from barb.market.market import View
from barb.market.sessions import DAY
from barb.market.timeframes import DAILY
from barb.notes import counted


def clock() -> datetime:
    return datetime.now(UTC)


class BarsAge:
    """How far the stored bars are behind the clock."""

    def __init__(self, view: View) -> None:
        base, instrument = view.base, view.instrument
        now = clock().astimezone(ZoneInfo(instrument.timezone))
        seconds = now.hour * 3600 + now.minute * 60 + -instrument.hours.day_start % DAY
        today, time = divmod(day_number(now.date()) * DAY + seconds, DAY)
        window = view.window.on(today) if base.size.intraday else hours_of_a_day(view)
        last, partial = int(base.day[-1]), view.day_unfinished
        first_missing = last + (base.size.seconds // DAY if base.size > DAILY else not partial)
        opened, closed = (
            len(view.calendar.regular_days(first_missing, today - (time < edge)))
            for edge in (window.start, window.end)
        )
        self.days_behind = closed  # the sessions that have closed since
        self.stale = partial or opened > 0  # the next bar has opened
        self.brief = "mid-day" if partial else "open since" if self.stale else "current"
        ends = f"The bars end {'partway through' if partial else 'on'} {day_date(last)}"
        if closed:
            self.brief = f"{counted(closed, 'day')} old"
            ends += f", {counted(closed, 'trading day')} behind"
        elif self.stale and not partial:
            ends += ", and the market has opened since"
        so = ", so the state shown is out of date" if self.stale else ": they are current"
        self.sentence = f"{ends}{so}."


class State(NamedTuple):
    """Of a strategy or a portfolio at its last bar."""

    status: str
    brief: str  # for a list
    words: str
    as_of: str
    details: dict[str, Any]  # for JSON

    @classmethod
    def of(cls, end: EndState) -> Self:
        told = [trade_in_words(end.open_trade)] if end.open_trade else []
        words = " ".join([*told, *map(signal_in_words, end.signals)]) or "Flat, with no signal."
        return cls(_status(end), _brief(end), words, end.as_of[:16].replace("T", " "), asdict(end))


def _status(state: EndState) -> str:
    if state.open_trade:
        return "in_trade"
    sure = [signal for signal in state.signals if signal.enters != "if_open"]
    if any(signal.order == "market" for signal in sure):
        return "entering"
    return "order" if sure else "decided_at_open" if state.signals else "flat"


def _brief(state: EndState) -> str:
    if trade := state.open_trade:
        leaving = {True: ", exit at open", None: ", may exit"}.get(trade.leaves_at_next_open)
        stop = "" if trade.stop is None else f", stop {_price(trade.stop)}"
        due = {"close": ", add at close", "next_open": ", add at open"}.get(trade.adds or "")
        if turn := next((s for s in state.signals if s.reverses and s.order == "market"), None):
            when = turn.enters.removeprefix("next_")
            leaving = ", may reverse" if when == "if_open" else f", reverse at {when}"
        return f"{trade.direction}{leaving or due or stop}"
    if _status(state) in ("flat", "decided_at_open"):
        return "open decides" if state.signals else "flat"
    first, *rest = sorted(state.signals, key=lambda s: (s.enters == "if_open", s.order != "market"))
    how = f"at {first.enters.removeprefix('next_')}"
    if first.price is not None:
        how = f"{first.order} {_price(first.price)}"
    return f"{_verb(first)} {how} +{len(rest)}" if rest else f"{_verb(first)} {how}"


def trade_in_words(trade: OpenTrade) -> str:
    levels = {"stop": trade.stop, "target": trade.target}
    told = [f"no {name}" if at is None else f"{name} {_price(at)}" for name, at in levels.items()]
    told += [f"a part at {_price(price)}" for price in trade.part_targets]
    words = (
        f"{trade.direction.capitalize()} from {_price(trade.entry_price)} since "
        f"{trade.entry_time[:10]}: {', '.join(told)}."
    )
    words = " ".join([words, *_adds(trade)])
    if trade.leaves_at_next_open:
        return f"{words} It leaves at the next open."
    if trade.leaves_at_next_open is None:
        words += " The next open decides whether it leaves."
    if trade.bars_left:
        words += f" Its time is up after {counted(trade.bars_left, 'more close')}."
    return words


def _adds(trade: OpenTrade) -> Iterator[str]:
    """And whether its levels are final."""
    if trade.adds == "close":
        yield f"That counts an add at the last close, which makes its size {trade.quantity:,.10g}."
    elif trade.adds:
        sure = trade.adds == "next_open"
        yield "It adds at the next open." if sure else "The next open decides whether it adds."
    if trade.add_price is not None:
        yield f"It would add by a {_verb(trade)} {trade.add_order} at {_price(trade.add_price)}."
    if trade.levels_wait:
        yield "The next open may move those levels."


def signal_in_words(signal: Signal) -> str:
    day = f" ({date.fromisoformat(signal.day):%a %Y-%m-%d})" if signal.day else ""
    price = "" if signal.price is None else f" at {_price(signal.price)}"
    order = f"{_verb(signal)} {signal.order}{price}"
    goes = "reverse to" if signal.reverses else "go"
    if signal.enters == "if_open":
        what = f"{goes} {signal.direction}" if signal.order == "market" else f"rest a {order}"
        return f"The next open{day} decides whether to {what}."
    if signal.order != "market":
        turns = f", and would reverse it to {signal.direction}" if signal.reverses else ""
        return f"A {order} will rest from the next open{day}{turns}."
    when = "that last close" if signal.enters == "close" else f"the next open{day}"
    return f"It {'reverses to' if signal.reverses else 'goes'} {signal.direction} at {when}."


def _verb(of: Signal | OpenTrade) -> str:
    return "buy" if of.direction == "long" else "sell"


def _price(price: float) -> str:
    """Without the noise of a vendor's floats."""
    return f"{price:,.8g}" if abs(price) >= 10_000 else f"{price:,.7g}"
