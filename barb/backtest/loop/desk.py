"""What the loop writes to, and the arithmetic of prices that all its parts share."""

import math
from typing import NamedTuple

import numpy as np

from barb.backtest.loop import postfix
from barb.backtest.loop.codes import MAX_STEPS, PERCENT, RISKS
from barb.backtest.loop.extensions import called, inlined, prefetch
from barb.backtest.loop.records import Book, Leg, LoopState, Order, Step, Tape
from barb.ledger.fills import ENTRY, Fill, Holding
from barb.market.bars import Floats, Ints
from barb.records import Records

AHEAD = 48  # bars that are fetched before they are needed


class Desk(NamedTuple):
    """What the loop writes to."""

    states: Records[LoopState]  # just one
    fills: Records[Fill]
    holdings: Records[Holding]
    counts: Ints
    refused_on: Ints  # the last day of each refusal
    due: Ints  # for each leg, when its order in the current signal bar can next fill
    part_prices: Floats  # infinite once filled
    part_sizes: Floats
    spent: Ints  # for each leg, the last signal whose order filled or was refused
    against: Ints  # for each side, the other side's first order that may still fill
    first_levels: Floats  # by slot
    stack: Floats
    levels: Floats


@inlined
def step_of(book: Book, order: Order, place: int) -> Step:
    """The entry is step 0, and its adds follow."""
    return book.steps[order.leg * (1 + MAX_STEPS) + place]


@inlined
def last_bar(tape: Tape, book: Book, order: Order, bar: int) -> int:
    """The last on which the strategy may be in a trade that it enters on this bar's day."""
    return min(int(book.flat_bar[order.leg, tape.day[bar] - tape.day[0]]), tape.last)


@inlined
def is_outside(tape: Tape, bar: int) -> bool:
    return len(tape.outside) > 0 and bool(tape.outside[bar])


@inlined
def record_fill(
    desk: Desk,
    bar: int,
    phase: int,
    reason: int,
    price: float,
    quantity: float,
    slippage: float,
    charged: float,
) -> None:
    state, fill = desk.states[0], desk.fills[desk.states[0].fills]
    fill.bar, fill.phase, fill.reason, fill.price = bar, phase, reason, state.sign * price
    fill.quantity = state.sign * (quantity if reason == ENTRY else -quantity)
    fill.commission, fill.slippage = charged, quantity * slippage
    fill.worst = fill.best = open_pnl(state, price)
    state.pnl += (0.0 if reason == ENTRY else quantity * (price - state.entry)) - charged
    state.fills += 1


@inlined
def open_pnl(state: LoopState, price: float) -> float:
    return state.banked + state.held * (price - state.entry)


@inlined
def note_range(state: LoopState, holding: Holding, low: float, high: float) -> None:
    holding.lowest, holding.highest = min(holding.lowest, low), max(holding.highest, high)
    holding.trough = min(holding.trough, open_pnl(state, low))
    holding.crest = max(holding.crest, open_pnl(state, high))
    holding.giveback = max(holding.giveback, holding.peak - open_pnl(state, low))


@inlined
def trace_levels(desk: Desk, bar: int) -> None:
    if desk.levels.shape[1] > 0:
        state = desk.states[0]
        desk.levels[0, bar] = state.sign * state.stop
        desk.levels[1, bar] = state.sign * state.target


@inlined
def value_of(
    tape: Tape, book: Book, desk: Desk, order: Order, program: int, row: int, bar: int
) -> float:
    """A program's value on a signal bar, with prices in the contract of this base bar."""
    state = desk.states[0]
    best = desk.holdings[min(state.trades, len(desk.holdings) - 1)].highest
    rows = order.signal_row, row, state.started
    quote = roll_shift(tape, bar), split_scale(tape, bar)
    own = state, best, order.row, book.capital, book.point_value, int(tape.day[bar])
    return postfix.run(
        book.ops, book.operands, desk.stack, program, rows, own, quote, book.tolerance
    )


@inlined
def count_through(ascending: Ints, last: int) -> int:
    """How many are at most `last`. Code that has np.searchsorted imports SciPy when it loads."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if ascending[middle] <= last else (low, middle)
    return low


@inlined
def row_end(tape: Tape, row: int) -> int:
    return int(tape.ends[row]) if row < len(tape.ends) else tape.last + 1


@inlined
def expect_bar(tape: Tape, bar: int) -> None:
    prefetch(tape.open, bar)
    prefetch(tape.high, bar)
    prefetch(tape.low, bar)
    prefetch(tape.close, bar)
    prefetch(tape.day, bar)


@inlined
def loss_stop(tape: Tape, leg: Leg, entry: float, room: float, bar: int, ticks: float) -> float:
    """The lowest price at which leaving loses at most `room` a contract, commission included."""
    if room == math.inf:
        return -math.inf
    price = entry - room
    for _ in range(4):  # a percent commission depends on the price
        price = entry - room + commission(tape, leg, price, bar)
    return round_up(price, ticks)


@inlined
def ruin_price(book: Book, state: LoopState) -> float:
    """Where equity reaches zero."""
    if book.capital == math.inf:
        return -math.inf
    return round_down(state.entry - (book.capital + state.pnl) / state.held, state.ticks)


@inlined
def commission(tape: Tape, leg: Leg, price: float, bar: int) -> float:
    """In points a contract, for a fill at this signed price."""
    if leg.commission_rate == 0:
        return leg.commission / split_scale(tape, bar)
    return leg.commission_rate * traded_price(tape, leg, price, bar)


@inlined
def traded_price(tape: Tape, leg: Leg, price: float, bar: int) -> float:
    """What a signed price really was, before later rolls shifted it."""
    return abs(leg.sign * price - roll_shift(tape, bar))


@inlined
def signed_price(tape: Tape, state: LoopState, price: float, bar: int) -> float:
    """A price of this bar's contract, as the loop holds it."""
    return state.sign * (price / split_scale(tape, bar) + roll_shift(tape, bar))


@inlined
def roll_shift(tape: Tape, bar: int) -> float:
    if len(tape.roll_bars) == 0:
        return 0.0
    return float(tape.shifts[count_through(tape.roll_bars, bar)])


@inlined
def split_scale(tape: Tape, bar: int) -> float:
    """How many of the tape's shares one share of this bar became."""
    if len(tape.split_bars) == 0:
        return 1.0
    return _scale_after(tape.split_bars, tape.scales, bar)


@called
def _scale_after(split_bars: Ints, scales: Floats, bar: int) -> float:
    return float(scales[count_through(split_bars, bar)])


@inlined
def whole_shares(quantity: float, scale: float) -> float:
    return float(np.floor(quantity / scale * (1 + 1e-10) + 1e-9)) * scale


@inlined
def to_points(distance: float, unit: int, value: float, risk: float) -> float:
    if unit == PERCENT:
        return value * distance / 100
    return risk * distance if unit == RISKS else distance


@called
def ticks_at(tape: Tape, book: Book, bar: int) -> float:
    """Ticks a point; 0 where a price is so few ticks that an unrecorded split must be in it."""
    ticks = book.ticks_per_point * split_scale(tape, bar)
    opened = abs(float(tape.open[bar])) * ticks
    if opened >= 1_000:
        return ticks
    before = abs(float(tape.close[max(bar - 1, 0)])) * ticks
    on_ticks = max(abs(opened - np.rint(opened)), abs(before - np.rint(before))) < 1e-3
    return ticks if on_ticks and opened >= 20 else 0.0


@inlined
def round_down(price: float, ticks_per_point: float) -> float:
    if ticks_per_point == 0:
        return price
    return float(np.floor(price * ticks_per_point + 1e-6) / ticks_per_point)


@inlined
def round_up(price: float, ticks_per_point: float) -> float:
    return -round_down(-price, ticks_per_point)


def on_tick(tape: Tape, book: Book, price: float, bar: int, up: bool) -> float:
    """A resting order's signed price as the loop would round it at this bar."""
    return float((round_up if up else round_down)(price, ticks_at(tape, book, bar)))
