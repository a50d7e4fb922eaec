"""The desk: all that the loop reads and writes as it works a book's orders on a tape."""

import math
from typing import NamedTuple

from barb.backtest.loop.extensions import method
from barb.backtest.loop.records import Book, Leg, Order
from barb.backtest.loop.tape import Tape, round_down, round_up
from barb.ledger.fills import ENTRY, Fill, Holding
from barb.market.bars import Floats, Ints
from barb.records import Records, record


@record
class LoopState:
    """The account, and the position while there is one. It is left as the last trade had it."""

    first: int  # the orders of the current signal bar
    end: int
    flat_from: int  # the first moment at which a trade may enter
    pnl: float
    day: int
    day_start: float  # the P&L at the last day's close, open trade included
    entry_day: int
    entries: int
    halted_day: int
    ruined: bool
    fills: int
    trades: int
    closed_pnl: float
    closed_day: int  # of the last exit; the next three are that day's
    day_pnl: float  # money, as is the last P&L
    day_trades: int
    day_losses: int
    last_pnl: float
    sign: float
    touched: float  # the entry before slippage
    entry: float  # the average
    first_fill: float
    last_fill: float
    first_size: float
    capped: bool  # one of its fills was, by leverage
    held: float
    banked: float  # from the parts that have left, before commission
    ticks: float  # a point; 0 where prices aren't rounded
    stop: float
    stop_reason: int
    trail: float
    trail_row: int
    breakeven: float
    target: float
    fixed_target: float  # by distance; a moving one goes no further
    deadline: int  # the moment at which it leaves if nothing else happens first
    deadline_reason: int
    started: int  # the last signal bar that has begun,
    finished: int  # and that has ended
    stale: bool  # the trade has changed since its levels were worked out
    step: int  # the next add,
    step_fills: int  # how often it has filled,
    add_price: float  # and where it rests; NaN if it doesn't
    turn_at: int  # when the other side's next order fills, or else when to look again
    turn_price: float  # NaN in that case
    turned_from: float  # the sign of the trade that was just reversed


class Desk(NamedTuple):
    tape: Tape
    book: Book
    state: LoopState
    fills: Records[Fill]
    holdings: Records[Holding]
    counts: Ints  # of what the notes report, indexed by WRONG_SIDE and the like
    refused_on: Ints  # the last day of each refusal
    due: Ints  # for each leg, when its order in the current signal bar can next fill
    spent: Ints  # for each leg, the last signal whose order filled or was refused
    against: Ints  # for each side, the other side's first order that may still fill
    first_levels: Floats  # by slot
    part_prices: Floats  # infinite once filled
    part_sizes: Floats
    stack: Floats
    traced: Floats  # if asked for, the stop and target after each base bar; NaN where they stayed

    @method
    def flat_bar(self, order: Order, bar: int) -> int:
        """The last on which the strategy may be in a trade that it enters on this bar's day."""
        return int(self.book.flat_bar[order.leg, self.tape.day[bar] - self.tape.day[0]])

    @method
    def open_pnl(self, price: float) -> float:
        return self.state.banked + self.state.held * (price - self.state.entry)

    @method
    def record_fill(
        self, leg: Leg, bar: int, phase: int, reason: int, price: float, size: float, slip: float
    ) -> None:
        state, fill = self.state, self.fills[self.state.fills]
        charged = size * self.tape.commission(leg, price, bar)
        fill.bar, fill.phase, fill.reason, fill.price = bar, phase, reason, state.sign * price
        fill.quantity = state.sign * (size if reason == ENTRY else -size)
        fill.commission, fill.slippage = charged, size * slip
        fill.worst = fill.best = self.open_pnl(price)
        state.pnl += (0.0 if reason == ENTRY else size * (price - state.entry)) - charged
        state.fills += 1

    @method
    def note_range(self, low: float, high: float) -> None:
        holding = self.holdings[self.state.trades]
        holding.lowest, holding.highest = min(holding.lowest, low), max(holding.highest, high)
        holding.trough = min(holding.trough, self.open_pnl(low))
        holding.crest = max(holding.crest, self.open_pnl(high))
        holding.giveback = max(holding.giveback, holding.peak - self.open_pnl(low))

    @method
    def trace_levels(self, bar: int) -> None:
        if self.traced.shape[1] > 0:
            self.traced[0, bar] = self.state.sign * self.state.stop
            self.traced[1, bar] = self.state.sign * self.state.target

    @method
    def raise_stop(self, price: float, reason: int) -> None:
        state = self.state
        if round_down(price, state.ticks) > state.stop + self.tape.noise:
            state.stop, state.stop_reason = round_down(price, state.ticks), reason

    @method
    def ceiling(self, leg: Leg) -> float:
        """The nearest target, of a part or of the whole."""
        ceiling = self.state.target
        for n in range(leg.parts):
            ceiling = min(ceiling, self.part_prices[n])
        return ceiling

    @method
    def day_stop(self, leg: Leg, bar: int, entry: float, held: float, charged: float) -> float:
        """The lowest price at which such a position, once so much has been charged for it, can
        leave within the daily loss limit."""
        if self.book.loss_limit == math.inf:
            return -math.inf
        room = (self.book.loss_limit + self.state.pnl - charged - self.state.day_start) / held
        price = entry - room
        for _ in range(4):  # a percent commission depends on the price
            price = entry - room + self.tape.commission(leg, price, bar)
        return round_up(price, self.state.ticks)

    @method
    def ruin_price(self) -> float:
        """Where equity reaches zero."""
        state, capital = self.state, self.book.capital
        if capital == math.inf:
            return -math.inf
        return round_down(state.entry - (capital + state.pnl) / state.held, state.ticks)
