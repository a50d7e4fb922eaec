"""Where a backtest stands at its last bar: the trade still open, or the signal still to enter."""

from dataclasses import dataclass

import numpy as np

from barb.backtest import fills
from barb.backtest.engine import Run
from barb.backtest.legs import PlannedLeg
from barb.backtest.levels import Levels
from barb.expressions.kinds import Known
from barb.market.bars import Bars, day_date
from barb.market.market import View
from barb.market.timeframes import DAILY

_LONGEST_BREAK = 14  # days without a regular session


@dataclass(frozen=True)
class OpenTrade:
    direction: str
    entry_time: str
    entry_price: float
    quantity: float  # what is left of it
    stop: float | None  # as it has moved
    target: float | None
    leaves_at_next_open: bool | None  # by exit_when; None if that open decides it
    part_targets: list[float]  # of the parts of a scale-out that have yet to leave
    bars_left: int | None  # by exit_bars; it leaves at the close of the last of them


@dataclass(frozen=True)
class Signal:
    direction: str
    enters: str  # next_open; close: the last bar's own; if_open: the next open decides it
    day: str | None  # on which it enters, where that can be told
    order: str  # market, stop or limit
    price: float | None  # of a resting order


@dataclass(frozen=True)
class EndState:
    as_of: str  # the last base bar
    open_trade: OpenTrade | None
    signals: list[Signal]


def end_state(run: Run) -> EndState:
    trade = _open_trade(run)
    free = trade is None or trade.leaves_at_next_open
    signals = signals_at_close(run) if free else []
    return EndState(_stamp(run.ledger.bars, run.ledger.last), trade, signals)


def signals_at_close(run: Run) -> list[Signal]:
    """The orders that the last close makes, if there is no position by then."""
    found = (_signal(run, place, leg) for place, leg in enumerate(run.plan.legs))
    return [signal for signal in found if signal]


def _stamp(bars: Bars, bar: int) -> str:
    if not bars.size.intraday:
        return str(day_date(bars.day[bar]))
    return bars.stamps(slice(bar, bar + 1))[0].isoformat()


def _open_trade(run: Run) -> OpenTrade | None:
    ledger, state = run.ledger, run.filled.state
    if len(ledger) == 0 or ledger.reason[-1] != fills.END:
        return None
    holding = ledger.holdings[-1]
    leg = run.plan.legs[run.plan.book.orders[holding.order].leg]
    by_close = [node for node in leg.exit_conditions.values() if node.known == Known.CLOSE]
    last_row, finished = run.plan.timeline.period_rows[1], last_row_finished(run)
    leaves = any(last_row in leg.signals.rows_where(node) for node in by_close)
    bars_held = int(holding.bars_held) - (leg.timing == "close") - (not finished)
    parts = np.sort(run.filled.part_prices[: len(leg.strategy.parts)])

    def price(signed: float) -> float | None:
        return ledger.points.figure(state.sign * signed) if np.isfinite(signed) else None

    return OpenTrade(
        direction=leg.strategy.direction,
        entry_time=_stamp(ledger.bars, ledger.entry_bar[-1]),
        entry_price=ledger.points.figure(ledger.entry_price[-1]),
        quantity=float(ledger.fills[-1].quantity),
        stop=price(state.stop),
        target=price(holding.target),
        leaves_at_next_open=leaves and finished and leg.strategy.exit_at == "open",
        part_targets=[level for part in parts if (level := price(part)) is not None],
        bars_left=leg.strategy.exit_bars and leg.strategy.exit_bars - bars_held,
    )


def last_row_finished(run: Run) -> bool:
    tape, last_row = run.plan.timeline.tape, run.plan.timeline.period_rows[1]
    return last_row < len(tape.ends) and tape.ends[last_row] == tape.last + 1


def _signal(run: Run, place: int, leg: PlannedLeg) -> Signal | None:
    """An order that the last bar makes for after the data's end."""
    strategy, view = leg.strategy, run.view
    if leg.timing == "open" or not (leg.fired_last and last_row_finished(run)):
        return None
    last_day = view.last_day
    goes_on = view.day_unfinished and last_day == view.base.day[-1]
    same_day = leg.timing == "close" or goes_on
    if run.filled.state.ruined or (not may_enter(run, place) if same_day else leg.lapses):
        return None
    levels = Levels(leg.signals, strategy, np.array([run.plan.timeline.period_rows[1]]), leg.timing)
    if levels.unknown.any():
        return None
    day = last_day if same_day else day_after(view) if view.rows.size <= DAILY else None
    return signal_of(run, leg, leg.timing, day, np.ravel(levels.values["price"])[0])


def signal_of(run: Run, leg: PlannedLeg, enters: str, day: int | None, level: float) -> Signal:
    """`level` is a resting order's signed price, which is put on the tick as it is for a fill."""
    strategy, price = leg.strategy, None
    order = "market" if strategy.resting_price is None else "limit"
    if strategy.resting_price is not None and np.isfinite(level):
        tape, up = run.plan.timeline.tape, strategy.entry_stop is not None
        level = fills.on_tick(tape, run.plan.book, level, tape.last, up)
        price = run.ledger.points.figure(strategy.sign * level)
    return Signal(
        direction=strategy.direction,
        enters=enters,
        day=None if day is None else str(day_date(day)),
        order=order if strategy.entry_stop is None else "stop",
        price=price,
    )


def day_after(view: View) -> int | None:
    """The session's next day. None before a holiday on which it may or may not trade."""
    calendar, last = view.calendar, view.last_day
    later = int(calendar.regular_days(last + 1, last + _LONGEST_BREAK)[0])
    before_holiday = calendar.is_holiday(np.arange(last + 1, later)).any()
    trades_on_some = calendar.is_holiday(view.base.days).any() or (
        view.base.size.intraday
        and calendar.instrument.profile == "futures"
        and not (calendar.drops_holidays and calendar.is_regular(view.window))
    )
    return None if before_holiday and trades_on_some else later


def may_enter(run: Run, place: int) -> bool:
    """Whether the last day's limits allow one more trade."""
    state, tape, book = run.filled.state, run.plan.timeline.tape, run.plan.book
    day = tape.day[tape.last]
    used_up = state.entry_day == day and state.entries >= book.legs[place].max_per_day
    in_time = book.flat_bar[place, day - tape.day[0]] > tape.last
    return bool(in_time and not used_up and state.halted_day != day)
