"""The compiled loop that turns orders into trades. docs/fills.md lists its assumptions.

Prices here are signed: a short's are negated, so that every trade wants them to rise and one set
of rules serves both directions. All of it stays in one file because numba's cache only notices
changes to the file of the function that it stores.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from barb.market.bars import Floats, Ints

MARKET, STOP_ORDER, LIMIT_ORDER, AT_CLOSE = range(4)
POINTS, PERCENT, RISKS = range(3)
EXIT_REASONS = ("stop", "target", "expression", "timeout", "end", "trailing_stop", "breakeven")
STOP, TARGET, EXPRESSION, TIMEOUT, END, TRAILING_STOP, BREAKEVEN = range(7)
WRONG_SIDE, TOO_RISKY, BOTH_EXITS, BOTH_ENTRIES, REFILLED = range(5)
NEVER = 2**62
_NONE = -1


def _record(ints: str, floats: str) -> np.dtype[np.void]:
    return np.dtype([*((n, "i8") for n in ints.split()), *((n, "f8") for n in floats.split())])


# A leg is one strategy of those that share the position.
LEG = _record(
    "style stop_unit target_unit trail_unit breakeven_unit exit_bars max_per_day",
    "sign slippage commission contracts risk",
)
# A level that is not set is infinitely far away.
ORDER = _record("row signal_row leg", "price stop_price target_price stop target trail breakeven")
# `touched` is the entry before slippage. For the open drawdown, `best_close` is the most that a
# close showed, and `giveback` the deepest fall from such a close.
TRADE = _record(
    "order entry_bar exit_bar bars_held reason",
    "sign touched entry exit stop target trail breakeven contracts pnl mae mfe best_close giveback",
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
    exit_opens: Ints  # [leg]: the base bars at whose open exit_when acts, ascending to NEVER
    flat_bar: Ints  # [leg, day since the first]: the bar at whose close to be flat


# Inlining spares the helpers from counting references to every array on every call.
inlined = register_jitable(forceinline=True, error_model="numpy")


@njit(cache=True, nogil=True)
def fill_orders(tape: Tape, book: Book) -> tuple[Records, Ints]:
    """The trades, and counts of what the notes report, indexed by WRONG_SIDE and the like.

    Time runs in moments: 2 * bar is within that base bar, and 2 * bar + 1 is its close.
    """
    trades, made = np.empty(min(len(book.orders), 100_000) + 1, dtype=TRADE), 0
    counts = np.zeros(REFILLED + 1, dtype=np.int64)
    due = np.empty(len(book.orders), dtype=np.int64)  # when each order can next fill
    filled = np.zeros(len(book.orders), dtype=np.bool_)
    flat_from, entry_day, entries = 2 * tape.first, tape.day[0], 0
    first = end = 0  # the orders of one signal bar
    while first < len(book.orders):
        while end < len(book.orders) and book.orders[end]["row"] == book.orders[first]["row"]:
            due[end], end = 0, end + 1
        now = NEVER
        for place in range(first, end):
            earliest = max(due[place], flat_from)
            due[place] = _next_fill(tape, book, book.orders[place], earliest, entry_day, entries)
            now = min(now, due[place])
        if now == NEVER:
            first = end
            continue

        if made == len(trades):
            trades = np.concatenate((trades, trades))
        trade, bar = trades[made], now // 2
        place, guessed = _first_to_fill(tape, book, due, first, end, now)
        refusal = _enter(tape, book, place, bar, trade)
        if refusal != _NONE:
            counts[refusal] += 1
            due[place] = NEVER
            continue
        counts[BOTH_EXITS] += _hold(tape, book, trade)
        counts[BOTH_ENTRIES] += guessed
        counts[REFILLED] += filled[place]
        made, filled[place] = made + 1, True
        entry_day, entries = tape.day[bar], entries + 1 if tape.day[bar] == entry_day else 1
        flat_from = 2 * trade["exit_bar"] + (trade["reason"] != EXPRESSION)
    return trades[:made], counts


@inlined
def _next_fill(
    tape: Tape, book: Book, order: Any, earliest: int, entry_day: int, entries: int
) -> int:
    """The first moment, from `earliest` to the end of its signal bar, at which the order fills."""
    leg = book.legs[order["leg"]]
    at_close = leg["style"] == AT_CLOSE
    first, end = tape.starts[order["row"]], tape.starts[order["row"] + 1]
    if at_close:
        first = end - 1
    elif leg["style"] == MARKET:
        end = first + 1
    for bar in range(max(first, (earliest + 1 - at_close) // 2), end):
        day = tape.day[bar]
        in_time = bar + at_close <= min(book.flat_bar[order["leg"], day - tape.day[0]], tape.last)
        allowed = in_time and (day != entry_day or entries < leg["max_per_day"])
        if allowed and not math.isnan(_entry_price(tape, leg, order, bar)):
            return int(2 * bar + at_close)
    return NEVER


@inlined
def _entry_price(tape: Tape, leg: Any, order: Any, bar: int) -> float:
    """Where the order would fill in this bar, before slippage; NaN if it would not."""
    sign: float = leg["sign"]
    opened: float = sign * tape.open[bar]
    high, low = sign * tape.high[bar], sign * tape.low[bar]
    if leg["style"] == STOP_ORDER:
        level = _round_up(order["price"], tape.ticks_per_point)
        return max(opened, level) if max(high, low) >= level - tape.noise else math.nan
    if leg["style"] == LIMIT_ORDER:
        level = _round_down(order["price"], tape.ticks_per_point)
        return min(opened, level) if min(high, low) <= level + tape.noise else math.nan
    return sign * float(tape.close[bar]) if leg["style"] == AT_CLOSE else opened


@inlined
def _first_to_fill(
    tape: Tape, book: Book, due: Ints, first: int, end: int, now: int
) -> tuple[int, bool]:
    """Which of the orders due now fills first, and whether that was a guess."""
    bar = now // 2
    above, above_price, above_gain = _NONE, math.inf, 0.0
    below, below_price, below_gain = _NONE, -math.inf, 0.0
    for place in range(first, end):
        if due[place] != now:
            continue
        leg = book.legs[book.orders[place]["leg"]]
        price = leg["sign"] * _entry_price(tape, leg, book.orders[place], bar)
        gain = leg["sign"] * (tape.close[bar] - price)
        if leg["style"] == AT_CLOSE or abs(price - tape.open[bar]) <= tape.noise:
            return place, False
        if tape.open[bar] < price < above_price:
            above, above_price, above_gain = place, price, gain
        elif below_price < price < tape.open[bar]:
            below, below_price, below_gain = place, price, gain
    if above == _NONE or below == _NONE:
        return max(above, below), False
    # Both sides were touched, in an unknown order: take the one that is worse off at the close.
    if abs(above_gain - below_gain) <= tape.noise:
        return min(above, below), True
    return (above if above_gain < below_gain else below), True


@inlined
def _enter(tape: Tape, book: Book, place: int, bar: int, trade: Any) -> int:
    """Work out a trade's fill, levels and size. Returns why it must be skipped, if it must."""
    order, ticks = book.orders[place], tape.ticks_per_point
    leg = book.legs[order["leg"]]
    touched = _entry_price(tape, leg, order, bar)
    fill = touched + (0 if leg["style"] == LIMIT_ORDER else leg["slippage"])
    trail = _points(order["trail"], leg["trail_unit"], fill, 0.0)
    stop_distance = min(trail, _points(order["stop"], leg["stop_unit"], fill, 0.0))
    stop = _round_down(max(order["stop_price"], fill - stop_distance), ticks)
    target_distance = _points(order["target"], leg["target_unit"], fill, fill - stop)
    target = _round_up(min(order["target_price"], fill + target_distance), ticks)
    breakeven = _points(order["breakeven"], leg["breakeven_unit"], fill, fill - stop)
    if not min(stop_distance, target_distance, fill - stop, target - fill, breakeven) > tape.noise:
        return WRONG_SIDE
    affordable = np.floor(leg["risk"] / (fill - stop) + 1e-9)
    trade["contracts"] = affordable if leg["risk"] > 0 else leg["contracts"]
    trade["order"], trade["entry_bar"], trade["sign"] = place, bar, leg["sign"]
    trade["touched"], trade["entry"], trade["stop"], trade["target"] = touched, fill, stop, target
    trade["trail"], trade["breakeven"] = trail, breakeven
    return _NONE if trade["contracts"] >= 1 else TOO_RISKY


@inlined
def _hold(tape: Tape, book: Book, trade: Any) -> bool:
    """Follow a trade bar by bar to its exit. Returns whether that bar touched stop and target."""
    order = book.orders[trade["order"]]
    leg = book.legs[order["leg"]]
    sign, fill, target, noise = trade["sign"], trade["entry"], trade["target"], tape.noise
    ahead, behind = (tape.high, tape.low) if sign > 0 else (tape.low, tape.high)
    entry_bar, exit_opens = trade["entry_bar"], book.exit_opens[order["leg"]]
    exit_open = exit_opens[np.searchsorted(exit_opens, entry_bar + 1)]
    last_bar, last_reason = _deadline(tape, book, order, entry_bar)
    stop, stop_reason = trade["stop"], STOP
    stop_moves = trade["trail"] < math.inf or trade["breakeven"] < math.inf
    best = worst = best_close = fill
    giveback, reason, both = 0.0, _NONE, False
    bar = entry_bar + (leg["style"] == AT_CLOSE)
    while True:
        here = np.uint64(bar)  # an unsigned index needs no check for counting from the end
        high, low, closed = sign * ahead[here], sign * behind[here], sign * tape.close[here]
        touches = low <= stop + noise or high >= target - noise
        if touches or not entry_bar < bar < min(exit_open, last_bar):  # most bars do neither
            opened, price = sign * tape.open[here], closed
            if bar == entry_bar and abs(opened - trade["touched"]) > noise:
                # Filled inside the bar, whose high may have come before a limit order filled.
                opened, high = trade["touched"], closed if leg["style"] == LIMIT_ORDER else high
            if opened <= stop + noise:
                reason, price, high, low = stop_reason, opened, opened, opened
            elif opened >= target - noise:
                reason, price, high, low = TARGET, opened, opened, opened
            elif bar == exit_open:
                reason, price, high, low = EXPRESSION, opened, opened, opened
            elif low <= stop + noise:
                both = high >= target - noise
                reason, price, high, low = stop_reason, stop, opened, stop
            elif high >= target - noise:
                reason, price, high = TARGET, target, target
            elif bar == last_bar:
                reason = last_reason

        best, worst, giveback = max(best, high), min(worst, low), max(giveback, best_close - low)
        if reason != _NONE:
            break
        best_close = max(best_close, closed)
        if stop_moves:
            stop, stop_reason = _moved_stop(tape, trade, best, stop, stop_reason)
        bar += 1

    rows_in_reach = tape.starts[order["row"] : order["row"] + bar - entry_bar + 1]
    trade["bars_held"] = np.searchsorted(rows_in_reach, bar + 1)
    trade["exit_bar"], trade["reason"] = bar, reason
    trade["exit"] = price - (0 if reason == TARGET else leg["slippage"])
    trade["pnl"] = trade["exit"] - fill - leg["commission"]
    trade["mfe"], trade["mae"] = best - fill, fill - worst
    trade["best_close"], trade["giveback"] = best_close - fill, giveback
    return both


@inlined
def _deadline(tape: Tape, book: Book, order: Any, bar: int) -> tuple[int, int]:
    """The bar at whose close the trade leaves if nothing else happens first, and why."""
    leg = book.legs[order["leg"]]
    timeout = book.flat_bar[order["leg"], tape.day[bar] - tape.day[0]]
    row_after = order["row"] + leg["exit_bars"] + (leg["style"] == AT_CLOSE)
    if row_after < len(tape.starts):
        timeout = min(timeout, tape.starts[row_after] - 1)
    return (timeout, TIMEOUT) if timeout <= tape.last else (tape.last, END)


@inlined
def _moved_stop(tape: Tape, trade: Any, best: float, stop: float, why: int) -> tuple[float, int]:
    even = _round_down(trade["entry"], tape.ticks_per_point)
    if best - trade["entry"] >= trade["breakeven"] - tape.noise and even > stop + tape.noise:
        stop, why = even, BREAKEVEN
    trailed = _round_down(best - trade["trail"], tape.ticks_per_point)
    return (trailed, TRAILING_STOP) if trailed > stop + tape.noise else (stop, why)


@inlined
def _points(distance: float, unit: int, fill: float, risk: float) -> float:
    if unit == PERCENT:
        return abs(fill) * distance / 100
    return risk * distance if unit == RISKS else distance


@inlined
def _round_down(price: float, ticks_per_point: float) -> float:
    if ticks_per_point == 0:
        return price
    return float(np.floor(price * ticks_per_point + 1e-6) / ticks_per_point)


@inlined
def _round_up(price: float, ticks_per_point: float) -> float:
    return -_round_down(-price, ticks_per_point)
