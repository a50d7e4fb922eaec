"""Where a backtest stands at its last bar: the trade still open, or the signal still to enter."""

from dataclasses import dataclass

import numpy as np

from barb.backtest import fills
from barb.backtest.engine import Run
from barb.backtest.legs import PlannedLeg
from barb.backtest.levels import Levels
from barb.expressions.kinds import Known
from barb.market.bars import Bars, day_date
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
    leaves_at_next_open: bool  # exit_when holds on the last bar


@dataclass(frozen=True)
class Signal:
    direction: str
    enters: str  # next_open, or close: the last bar's own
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
    signals = [_signal(run, place, leg) for place, leg in enumerate(run.plan.legs) if free]
    return EndState(_stamp(run.ledger.bars, run.ledger.last), trade, [s for s in signals if s])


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
    last_row = run.plan.timeline.period_rows[1]
    leaves = any(last_row in leg.signals.rows_where(node) for node in by_close)

    def price(signed: float) -> float | None:
        return ledger.points.figure(state.sign * signed) if np.isfinite(signed) else None

    return OpenTrade(
        direction=leg.strategy.direction,
        entry_time=_stamp(ledger.bars, ledger.entry_bar[-1]),
        entry_price=ledger.points.figure(ledger.entry_price[-1]),
        quantity=float(ledger.fills[-1].quantity),
        stop=price(state.stop),
        target=price(holding.target),
        leaves_at_next_open=leaves and _last_row_finished(run) and leg.strategy.exit_at == "open",
    )


def _last_row_finished(run: Run) -> bool:
    tape, last_row = run.plan.timeline.tape, run.plan.timeline.period_rows[1]
    return last_row < len(tape.ends) and tape.ends[last_row] == tape.last + 1


def _signal(run: Run, place: int, leg: PlannedLeg) -> Signal | None:
    """An order that the last bar makes for after the data's end."""
    strategy, view = leg.strategy, run.view
    if leg.timing == "open" or not (leg.fired_last and _last_row_finished(run)):
        return None
    last_day = view.last_day
    goes_on = view.day_unfinished and last_day == view.base.day[-1]
    same_day = leg.timing == "close" or goes_on
    if run.filled.state.ruined or (not _may_enter(run, place) if same_day else leg.lapses):
        return None
    levels = Levels(leg.signals, strategy, np.array([run.plan.timeline.period_rows[1]]), leg.timing)
    if levels.unknown.any():
        return None
    order = "market" if strategy.resting_price is None else "limit"
    price = run.ledger.points.figure(strategy.sign * np.ravel(levels.values["price"])[0])
    later = view.calendar.regular_days(last_day + 1, last_day + _LONGEST_BREAK)
    knows_day = same_day or (view.rows.size <= DAILY and len(later))
    return Signal(
        direction=strategy.direction,
        enters=leg.timing,
        day=str(day_date(last_day if same_day else later[0])) if knows_day else None,
        order=order if strategy.entry_stop is None else "stop",
        price=None if strategy.resting_price is None else price,
    )


def _may_enter(run: Run, place: int) -> bool:
    """Whether the last day's limits allow one more trade."""
    state, tape, book = run.filled.state, run.plan.timeline.tape, run.plan.book
    day = tape.day[tape.last]
    used_up = state.entry_day == day and state.entries >= book.legs[place].max_per_day
    in_time = book.flat_bar[place, day - tape.day[0]] > tape.last
    return bool(in_time and not used_up and state.halted_day != day)
