"""The records that the fill loop reads, and its state.

Prices here are signed: a short's are negated, so that every trade wants them to rise. Amounts are
in points times contracts, which is money over the point value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barb.market.bars import Flags, Floats, Ints
from barb.records import Records, record


@record
class Leg:
    """One strategy of those that share the position."""

    sign: float
    style: int  # MARKET and the like
    delay: int  # base bars that a market order waits
    waits: int  # signal bars from a signal to its order
    stop_unit: int  # POINTS and the like
    target_unit: int
    trail_unit: int
    breakeven_unit: int
    exit_bars: int
    max_per_day: int
    slippage: float
    commission: float  # points a contract, on each fill
    commission_rate: float  # and this share of its price
    parts: int
    steps: int  # that add
    whole: bool  # sizes are rounded down
    computes: bool  # some of its levels or sizes are programs
    dynamic: bool  # it has something to work out at each signal bar of a trade
    reads_best: bool  # and at each new best price
    exit_lag: int  # of its exit's program: 1 if that reads the bar before the open that it fills at
    exits_at_close: bool
    rolling: bool


@record
class PartRule:
    """A piece of a scale-out. Its level is in `Book.part_levels`."""

    share: float
    unit: int


@record
class Step:
    """A leg's entry, or one of its adds. The smallest size holds; one that is unset is infinite."""

    contracts: float  # times its program's value, if it has one
    risk: float
    value: float
    leverage: float  # the most that the trade may then be worth, in times equity
    risk_of_equity: bool  # it is a share of equity
    value_of_equity: bool
    size_program: int
    style: int
    program: int  # an add's condition, or its price
    lag: int  # as Leg.exit_lag
    reads_trade: bool  # its condition does
    times: int


@record
class Op:
    """One instruction of a postfix program."""

    code: int
    operand: int  # a row of `Book.operands`, or which value of the trade or the account
    value: float  # a constant, or how many times the operand holds the roll shift or the scale


@record
class Order:
    """A level that is not set is infinitely far away."""

    row: int  # the signal bar in which it works
    signal_row: int
    leg: int
    price: float
    stop_price: float
    target_price: float
    stop: float
    target: float
    trail: float
    breakeven: float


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
    started: int  # the last signal bar that has begun,
    finished: int  # and that has ended
    stale: bool  # the trade has changed since its levels were worked out
    step: int  # the next add,
    step_fills: int  # how often it has filled,
    add_price: float  # and where it rests; NaN if it doesn't
    turn_at: int  # when the other side's next order fills, or else when to look again
    turn_price: float  # NaN in that case
    turned_from: float  # the sign of the trade that was just reversed


class Tape(NamedTuple):
    """The base bars on which exits work, and the part of them in which to trade."""

    open: Floats
    high: Floats
    low: Floats
    close: Floats
    day: NDArray[np.int32]
    starts: Ints  # each signal bar's first base bar
    ends: Ints  # and the one after its last, for those that have finished
    outside: Flags  # the bars on which nothing enters; empty if there are none
    roll_bars: Ints  # where a new contract starts, in a back-adjusted series
    shifts: Floats  # what was added to the prices before each of those, followed by 0
    split_bars: Ints  # where a new share count starts; prices and sizes here are in the latest
    scales: Floats  # what the prices before each of those were divided by, followed by 1
    ex_bars: Ints  # the first bar of each ex-date, followed by one that never comes
    dividends: Floats
    first: int
    last: int
    noise: float  # prices this close are equal


class Book(NamedTuple):
    legs: Records[Leg]
    parts: Records[PartRule]  # MAX_PARTS for each leg
    steps: Records[Step]  # 1 + MAX_STEPS for each leg
    programs: Ints  # [leg, slot]: where its program starts among the ops, or -1
    ops: Records[Op]
    operands: Floats  # [operand, row]: the market's part of the programs
    tolerance: float  # of their comparisons
    point_value: float
    most_fills: int  # of one trade
    reverse: bool
    lasting: bool  # some orders rest for more than one signal bar
    orders: Records[Order]  # by row, then by leg
    part_levels: Floats  # [order, part]
    exits: Ints  # [leg]: the moments at which exit_when acts, ascending to NEVER
    flat_bar: Ints  # [leg, day since the first]: the bar at whose close to be flat
    trails: Floats  # [leg, row]: a rolling trail's distance; no rows if none is an expression
    ticks_per_point: float  # 0 if the tick is unknown
    capital: float = np.inf
    loss_limit: float = np.inf
    through: float = 0.0  # how far price must pass a limit to fill it
    high_first: bool = False  # take the other path through a bar: its favourable end first
