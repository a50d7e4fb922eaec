"""The book: the records in which the fill loop is given its orders. Their prices are signed."""

from typing import NamedTuple, Self

import numpy as np

from barb.market.bars import Floats, Ints
from barb.records import Records, record


@record
class Leg:
    """One strategy of those that share the position. A program is its first op's place, or -1."""

    sign: float
    style: int  # MARKET and the like
    delay: int  # base bars that a market order waits
    waits: int  # signal bars from a signal to its order
    entry_program: int  # the entry's condition on the account
    exit_program: int  # an exit_when that reads the trade
    exit_style: int  # NONE without that
    exit_bars: int
    max_per_day: int
    slippage: float
    commission: float  # points a contract, on each fill
    commission_rate: float  # and this share of its price
    parts: int
    steps: int  # that add
    whole: bool  # sizes are rounded down
    dynamic: bool  # it has something to work out at each signal bar of a trade
    reads_best: bool  # and at each new best price
    rolling: bool


@record
class Slot:
    """How a leg sets one level of a trade: by its program, or else by `Book.levels`."""

    unit: int  # POINTS and the like
    program: int
    share: float  # of the first size, for a part of a scale-out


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
    row: int  # the signal bar in which it works
    signal_row: int
    leg: int
    price: float  # at which it rests


class Book(NamedTuple):
    legs: Records[Leg]
    slots: Records[Slot]  # [leg, slot]
    steps: Records[Step]  # [leg, step]: the entry is step 0, and its adds follow
    orders: Records[Order]  # by row, then by leg
    levels: Floats  # [order, slot]: one that is not set is infinitely far away
    ops: Records[Op]
    operands: Floats  # [operand, row]: the market's part of the programs
    tolerance: float  # of their comparisons
    exits: Ints  # [leg]: the moments at which exit_when acts, ascending to NEVER
    flat_bar: Ints  # [leg, day since the first]: the bar at whose close to be flat
    trails: Floats  # [leg, row]: a rolling trail's distance; no rows if none is an expression
    most_fills: int  # of one trade
    reverse: bool
    lasting: bool  # some orders rest for more than one signal bar
    point_value: float
    ticks_per_point: float  # 0 if the tick is unknown
    capital: float = np.inf
    loss_limit: float = np.inf
    through: float = 0.0  # how far price must pass a limit to fill it
    high_first: bool = False  # take the other path through a bar: its favourable end first

    def only(self, orders: Ints) -> Self:
        return self._replace(orders=self.orders.take(orders), levels=self.levels[orders])
