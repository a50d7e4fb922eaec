"""The compiled loop that turns orders into trades. docs/fills.md lists its assumptions.

Prices here are signed: a short's are negated, so that every trade wants them to rise and one set
of rules serves both directions. All of it stays in one file because numba's cache only notices
changes to the file of the function that it stores.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from barb.market.bars import Flags, Floats, Ints

MARKET, STOP_ORDER, LIMIT_ORDER, AT_CLOSE = range(4)
POINTS, PERCENT, RISKS = range(3)
EXIT_REASONS = ("stop", "target", "expression", "timeout", "end", "trailing_stop", "breakeven")
STOP, TARGET, EXPRESSION, TIMEOUT, END, TRAILING_STOP, BREAKEVEN = range(7)
WRONG_SIDE, TOO_RISKY, BOTH_EXITS, BOTH_ENTRIES, REFILLED = range(5)
NEVER = 2**62
_OPEN = -1  # not an exit reason: the trade goes on


def _record(ints: str, floats: str) -> np.dtype[np.void]:
    return np.dtype([*((n, "i8") for n in ints.split()), *((n, "f8") for n in floats.split())])


# A leg is one strategy of those that share the position.
LEG = _record(
    "style stop_unit target_unit trail_unit breakeven_unit exit_bars max_per_day",
    "sign slippage commission contracts risk",
)
# A level that is not set is infinitely far away.
ORDER = _record("row signal_row leg", "price stop_price target_price stop target trail breakeven")
TRADE = _record(
    "order entry_bar exit_bar reason",
    "sign entry exit stop target trail breakeven contracts pnl best worst best_close giveback",
)

Records = NDArray[np.void]


class Tape(NamedTuple):
    """The session's base bars, and the part of them in which to trade."""

    open: Floats
    high: Floats
    low: Floats
    close: Floats
    day: NDArray[np.int32]
    starts: Ints  # each signal bar's first base bar, followed by the number of base bars
    first: int
    last: int
    ticks_per_point: float  # 0 if the tick is unknown
    noise: float  # prices this close are equal


class Book(NamedTuple):
    legs: Records
    orders: Records  # by row, then by leg
    exit_due: Flags  # [leg, row]: exit_when acts at this signal bar's open
    flat_bar: Ints  # [leg, day since the first]: the bar at whose close to be flat


compiled = njit(cache=True, nogil=True)


@compiled
def _round_down(price: float, ticks_per_point: float) -> float:
    if ticks_per_point == 0:
        return price
    return float(np.floor(price * ticks_per_point + 1e-6) / ticks_per_point)


@compiled
def _round_up(price: float, ticks_per_point: float) -> float:
    return -_round_down(-price, ticks_per_point)


@compiled
def _points(distance: float, unit: int, fill: float, risk: float) -> float:
    if unit == PERCENT:
        return abs(fill) * distance / 100
    return risk * distance if unit == RISKS else distance


@compiled
def _entry_price(tape: Tape, leg: Any, order: Any, bar: int) -> float:
    """Where the order would fill in this bar, before slippage; NaN if it would not."""
    opened = leg["sign"] * tape.open[bar]
    high, low = leg["sign"] * tape.high[bar], leg["sign"] * tape.low[bar]
    if leg["style"] == STOP_ORDER:
        level = _round_up(order["price"], tape.ticks_per_point)
        return float(max(opened, level)) if max(high, low) >= level - tape.noise else math.nan
    if leg["style"] == LIMIT_ORDER:
        level = _round_down(order["price"], tape.ticks_per_point)
        return float(min(opened, level)) if min(high, low) <= level + tape.noise else math.nan
    return float(leg["sign"] * tape.close[bar] if leg["style"] == AT_CLOSE else opened)


@compiled
def _first_to_fill(
    tape: Tape, book: Book, first: int, working: Flags, bar: int
) -> tuple[int, bool]:
    """Which of a row's orders fills first in this bar (or -1), and whether that was a guess."""
    above, below = -1, -1
    above_price, below_price = math.inf, -math.inf
    for place in range(len(working)):
        if not working[place]:
            continue
        order = book.orders[first + place]
        leg = book.legs[order["leg"]]
        price = leg["sign"] * _entry_price(tape, leg, order, bar)
        if leg["style"] == AT_CLOSE or abs(price - tape.open[bar]) <= tape.noise:
            return place, False
        if tape.open[bar] < price < above_price:
            above, above_price = place, price
        elif below_price < price < tape.open[bar]:
            below, below_price = place, price
    if above < 0 or below < 0:
        return max(above, below), False
    # Both sides were touched, in an unknown order: take the one that is worse off at the close.
    gain_above = book.legs[book.orders[first + above]["leg"]]["sign"] * (
        tape.close[bar] - above_price
    )
    gain_below = book.legs[book.orders[first + below]["leg"]]["sign"] * (
        tape.close[bar] - below_price
    )
    if abs(gain_above - gain_below) <= tape.noise:
        return min(above, below), True
    return (above if gain_above < gain_below else below), True


@compiled
def _open_trade(tape: Tape, leg: Any, order: Any, price: float, trade: Any) -> int:
    """Work out the trade's levels and size. Returns why it must be skipped, or -1."""
    fill = price + (0 if leg["style"] == LIMIT_ORDER else leg["slippage"])
    trail = _points(order["trail"], leg["trail_unit"], fill, 0)
    stop_distance = min(trail, _points(order["stop"], leg["stop_unit"], fill, 0))
    stop = _round_down(max(order["stop_price"], fill - stop_distance), tape.ticks_per_point)
    target = fill + _points(order["target"], leg["target_unit"], fill, fill - stop)
    target = _round_up(min(order["target_price"], target), tape.ticks_per_point)
    breakeven = _points(order["breakeven"], leg["breakeven_unit"], fill, fill - stop)
    if not min(stop_distance, fill - stop, target - fill, breakeven) > tape.noise:
        return WRONG_SIDE
    trade["contracts"] = leg["contracts"]
    if leg["risk"] > 0:
        trade["contracts"] = np.floor(leg["risk"] / (fill - stop) + 1e-9)
    trade["sign"], trade["entry"], trade["stop"], trade["target"] = leg["sign"], fill, stop, target
    trade["trail"], trade["breakeven"] = trail, breakeven
    return -1 if trade["contracts"] >= 1 else TOO_RISKY


@compiled
def _deadline(tape: Tape, book: Book, order: Any, bar: int) -> tuple[int, int]:
    """The bar at whose close the trade leaves if nothing else happens first, and why."""
    leg = book.legs[order["leg"]]
    timeout = book.flat_bar[order["leg"], tape.day[bar] - tape.day[0]]
    row_after = order["row"] + leg["exit_bars"] + (leg["style"] == AT_CLOSE)
    if row_after < len(tape.starts):
        timeout = min(timeout, tape.starts[row_after] - 1)
    return (timeout, TIMEOUT) if timeout <= tape.last else (tape.last, END)


@compiled
def _hold(tape: Tape, book: Book, order: Any, price: float, trade: Any, counts: Ints) -> None:
    """Follow a trade that filled at `price`, before slippage, bar by bar to its exit."""
    leg = book.legs[order["leg"]]
    sign, fill, noise = leg["sign"], trade["entry"], tape.noise
    favourable, adverse = (tape.high, tape.low) if sign > 0 else (tape.low, tape.high)
    bar, row = trade["entry_bar"], order["row"]
    deadline, last_reason = _deadline(tape, book, order, bar)
    stop, target, stop_reason = trade["stop"], trade["target"], STOP
    moves = trade["trail"] < math.inf or trade["breakeven"] < math.inf
    best, worst, best_close, giveback = fill, fill, fill, 0.0
    bar += leg["style"] == AT_CLOSE
    while True:
        opened, high, low = sign * tape.open[bar], sign * favourable[bar], sign * adverse[bar]
        closed = sign * tape.close[bar]
        exit_due = False
        if bar == tape.starts[row + 1]:
            row += 1
            exit_due = book.exit_due[order["leg"], row]
        if bar == trade["entry_bar"] and abs(opened - price) > noise:
            # Filled inside the bar, whose high may have come before a limit order filled.
            opened, high = price, closed if leg["style"] == LIMIT_ORDER else high

        reason, leave = _OPEN, closed
        if opened <= stop + noise or opened >= target - noise or exit_due:
            reason = (
                stop_reason
                if opened <= stop + noise
                else TARGET
                if opened >= target - noise
                else EXPRESSION
            )
            leave = high = low = opened
        elif low <= stop + noise:
            counts[BOTH_EXITS] += high >= target - noise
            reason, leave, high, low = stop_reason, stop, opened, stop
        elif high >= target - noise:
            reason, leave, high = TARGET, target, target
        elif bar == deadline:
            reason = last_reason

        best, worst, giveback = max(best, high), min(worst, low), max(giveback, best_close - low)
        if reason != _OPEN:
            break
        best_close = max(best_close, closed)
        if moves:
            stop, stop_reason = _moved_stop(
                trade, best, stop, stop_reason, tape.ticks_per_point, noise
            )
        bar += 1

    trade["exit_bar"], trade["reason"] = bar, reason
    trade["exit"] = leave - (0 if reason == TARGET else leg["slippage"])
    trade["pnl"] = trade["exit"] - fill - leg["commission"]
    trade["best"], trade["worst"], trade["best_close"] = (
        best - fill,
        fill - worst,
        best_close - fill,
    )
    trade["giveback"] = giveback


@compiled
def _moved_stop(
    trade: Any, best: float, stop: float, reason: int, ticks_per_point: float, noise: float
) -> tuple[float, int]:
    even = _round_down(trade["entry"], ticks_per_point)
    if best - trade["entry"] >= trade["breakeven"] - noise and even > stop + noise:
        stop, reason = even, BREAKEVEN
    trailed = _round_down(best - trade["trail"], ticks_per_point)
    return (trailed, TRAILING_STOP) if trailed > stop + noise else (stop, reason)


@compiled
def _find_working(
    tape: Tape,
    book: Book,
    first: int,
    alive: Flags,
    bar: int,
    at_close: bool,
    entries: int,
    working: Flags,
) -> None:
    """Mark which of a row's live orders may fill now: within this bar, or at its close."""
    for place in range(len(alive)):
        order = book.orders[first + place]
        leg = book.legs[order["leg"]]
        last_bar = min(book.flat_bar[order["leg"], tape.day[bar] - tape.day[0]], tape.last)
        working[place] = (
            alive[place]
            and (leg["style"] == AT_CLOSE) == at_close
            and (leg["style"] != MARKET or bar == tape.starts[order["row"]])
            and bar + at_close <= last_bar
            and entries < leg["max_per_day"]
        )


@compiled
def _try_to_trade(
    tape: Tape,
    book: Book,
    first: int,
    alive: Flags,
    working: Flags,
    bar: int,
    trade: Any,
    counts: Ints,
) -> bool:
    """Enter with the first working order that fills and is sound, and hold it to its exit."""
    while True:
        place, guessed = _first_to_fill(tape, book, first, working, bar)
        if place < 0:
            return False
        order = book.orders[first + place]
        leg = book.legs[order["leg"]]
        price = _entry_price(tape, leg, order, bar)
        refusal = _open_trade(tape, leg, order, price, trade)
        if refusal < 0:
            counts[BOTH_ENTRIES] += guessed
            trade["order"], trade["entry_bar"] = first + place, bar
            _hold(tape, book, order, price, trade, counts)
            return True
        counts[refusal] += 1
        alive[place] = working[place] = False


@compiled
def fill_orders(tape: Tape, book: Book) -> tuple[Records, Ints]:
    """The trades, and counts of what the notes report, indexed by WRONG_SIDE and the like."""
    orders = book.orders
    trades, made = np.empty(64, dtype=TRADE), 0
    counts = np.zeros(REFILLED + 1, dtype=np.int64)
    flags = np.zeros((3, len(book.legs)), dtype=np.bool_)
    # Time runs in half steps: 2 * bar is within that bar, and 2 * bar + 1 is its close.
    flat_from = 2 * tape.first
    entry_day, entries, first = tape.day[0] - 1, 0, 0
    while first < len(orders):
        row, size = orders[first]["row"], 1
        while first + size < len(orders) and orders[first + size]["row"] == row:
            size += 1
        row_close = 2 * tape.starts[row + 1] - 1
        now = max(2 * tape.starts[row], flat_from)
        alive, working, filled = flags[0, :size], flags[1, :size], flags[2, :size]
        alive[:], filled[:] = True, False
        rests = _any_resting(book, first, size)
        while now <= min(row_close, 2 * tape.last):
            bar = now // 2
            entries_today = entries if tape.day[bar] == entry_day else 0
            _find_working(tape, book, first, alive, bar, now % 2 == 1, entries_today, working)
            if made == len(trades):
                trades = np.concatenate((trades, trades))
            trade = trades[made]
            if (now % 2 == 0 or now == row_close) and _try_to_trade(
                tape, book, first, alive, working, bar, trade, counts
            ):
                made, entry_day, entries = made + 1, tape.day[bar], entries_today + 1
                counts[REFILLED] += filled[trade["order"] - first]
                filled[trade["order"] - first] = True
                now = flat_from = 2 * trade["exit_bar"] + (trade["reason"] != EXPRESSION)
            else:
                now = now + 1 if rests else max(now + 1, row_close)
        first += size
    return trades[:made], counts


@compiled
def _any_resting(book: Book, first: int, size: int) -> bool:
    resting = False
    for order in book.orders[first : first + size]:
        resting |= book.legs[order["leg"]]["style"] in (STOP_ORDER, LIMIT_ORDER)
    return resting
