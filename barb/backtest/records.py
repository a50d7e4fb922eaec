"""The records that the fill loop reads and writes.

Each class names the fields of a numpy record, so that mypy checks the compiled code. Prices in
orders, holdings and the state are signed: a short's are negated, so that every trade wants them to
rise. Amounts are in points times contracts, which is money over the point value.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from barb.market.bars import Flags, Floats, Ints

_Record_co = TypeVar("_Record_co", covariant=True)
_Record = TypeVar("_Record")


class Records(Protocol[_Record_co]):
    """An array of records: one by its place, a column by its name, or some of them."""

    @overload
    def __getitem__(self, key: int, /) -> _Record_co: ...
    @overload
    def __getitem__(self, key: str, /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice | Ints | Flags, /) -> Self: ...
    def __setitem__(self, key: str, value: Any, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Record_co]: ...
    def __array__(self) -> NDArray[Any]: ...
    def copy(self) -> Self: ...
    def take(self, places: Ints, /) -> Self: ...


_DTYPES: dict[type, np.dtype[Any]] = {}


def record(kind: type[_Record]) -> type[_Record]:
    fields = np.dtype(list(kind.__annotations__.items()), align=True)
    _DTYPES[kind] = np.dtype((np.record, fields))
    return kind


def blank(kind: type[_Record], count: int) -> Records[_Record]:
    return cast("Records[_Record]", np.zeros(count, dtype=_DTYPES[kind]))


def unset(kind: type[_Record], count: int) -> Records[_Record]:
    """Room for records, which costs nothing until it is written to."""
    return cast("Records[_Record]", np.empty(count, dtype=_DTYPES[kind]))


def grown(records: Records[_Record], most: int) -> Records[_Record]:
    """With up to four times the room."""
    old = np.asarray(records)
    new = np.empty(min(4 * len(old), most), dtype=old.dtype)
    new[: len(old)] = old
    return cast("Records[_Record]", new)


def joined(parts: list[Records[_Record]]) -> Records[_Record]:
    if len(parts) == 1:
        return parts[0]
    return cast("Records[_Record]", np.concatenate(parts, dtype=np.asarray(parts[0]).dtype))


@record
class Leg:
    """One strategy of those that share the position."""

    sign: float
    style: int  # MARKET and the like
    delay: int  # base bars that a market order waits
    stop_unit: int  # POINTS and the like
    target_unit: int
    trail_unit: int
    breakeven_unit: int
    exit_bars: int
    max_per_day: int
    slippage: float
    commission: float  # points a contract, on each fill
    commission_rate: float  # and this share of its price
    sizing: int  # CONTRACTS and the like
    amount: float
    parts: int
    of_equity: bool  # the amount is a share of equity
    whole: bool  # sizes are rounded down
    rolling: bool


@record
class Part:
    """A piece of a scale-out. Its level is in `Book.part_levels`."""

    share: float
    unit: int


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
class Fill:
    """Contracts changing hands. Its price is the real one, slippage included."""

    trade: int
    bar: int
    price: float
    quantity: float
    held: float  # afterwards; below 0 when short
    commission: float
    slippage: float  # already in the price
    pnl: float  # what it realized, less its commission
    worst: float  # the trade's P&L before commission, at its worst and best in this bar
    best: float
    phase: int  # OPEN, WITHIN or CLOSE
    reason: int  # ENTRY, or a place in EXIT_REASONS


@record
class Holding:
    """What a trade went through between its fills."""

    order: int
    entry: int  # its first fill
    bars_held: int
    stop: float  # the first one
    target: float
    lowest: float  # prices
    highest: float
    trough: float  # its P&L before commission: the least at any price,
    peak: float  # the most at a close,
    giveback: float  # and the deepest fall from such a close


@record
class State:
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
    sign: float
    touched: float  # the entry before slippage
    entry: float
    held: float
    banked: float  # from the parts that have left, before commission
    ticks: float  # a point; 0 where prices aren't rounded
    stop: float
    stop_reason: int
    trail: float
    trail_row: int
    breakeven: float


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
    first: int
    last: int
    noise: float  # prices this close are equal


class Book(NamedTuple):
    legs: Records[Leg]
    parts: Records[Part]  # MAX_PARTS for each leg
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
