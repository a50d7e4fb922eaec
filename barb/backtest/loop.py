"""The compiled loop that turns orders into fills. docs/fills.md lists its assumptions.

Prices here are signed, as records.py says, so that one set of rules serves both directions. Time
runs in moments: 2 * bar is within that base bar, and 2 * bar + 1 is its close. All of it stays in
one file because numba's cache only notices changes to the file of the function that it stores.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from barb.backtest.prefetch import prefetch
from barb.backtest.records import Book, Leg, LoopState, Order, Tape
from barb.compiling import compiled
from barb.errors import BarbError
from barb.ledger.fills import (
    BREAKEVEN,
    CLOSE,
    DAILY_LOSS,
    END,
    ENTRY,
    EXPRESSION,
    OPEN,
    STOP,
    TARGET,
    TIMEOUT,
    TRAILING_STOP,
    WIPED_OUT,
    WITHIN,
    Fill,
    Holding,
)
from barb.market.bars import Floats, Ints
from barb.records import Records, blank, grown, unset

MARKET, STOP_ORDER, LIMIT_ORDER, AT_CLOSE = range(4)
POINTS, PERCENT, RISKS, PRICE = range(4)
CONTRACTS, BY_RISK, BY_VALUE = range(3)
WRONG_SIDE, TOO_RISKY, TOO_DEAR, HALTED, BOTH_EXITS, BOTH_ENTRIES, NO_PART = range(7)
REFUSED_DAYS = NO_PART + 1  # plus a refusal: the count of the days that had one
MAX_PARTS = 4
MAX_TRADES = 1_200_000
NARROW = "Shorten the period, take a longer timeframe, or make the entry rarer."
NEVER = 2**62
_NONE = -2
_FIRST_ROOM = 75_000  # trades
_AHEAD = 48  # bars


class Filled(NamedTuple):
    fills: Records[Fill]
    holdings: Records[Holding]
    counts: Ints  # of what the notes report, indexed by WRONG_SIDE and the like
    state: LoopState
    stops: Floats  # the stop as moved after each base bar, if traced; NaN where it stayed
    part_prices: Floats  # of the last trade's scale-out; infinite once filled


class _Desk(NamedTuple):
    """What the loop writes to."""

    states: Records[LoopState]  # just one
    fills: Records[Fill]
    holdings: Records[Holding]
    counts: Ints
    refused_on: Ints  # the last day of each refusal
    due: Ints  # for each leg, when its order in the current signal bar can next fill
    part_prices: Floats  # infinite once filled
    part_sizes: Floats
    stops: Floats


def fill_orders(tape: Tape, book: Book, *, trace: bool = False) -> Filled:
    room = min(len(book.orders) + 1, _FIRST_ROOM, MAX_TRADES)
    desk = _Desk(
        blank(LoopState, 1),
        unset(Fill, 2 * room + MAX_PARTS),
        unset(Holding, room),
        np.zeros(REFUSED_DAYS + HALTED + 1, dtype=np.int64),
        refused_on=np.full(HALTED + 1, NEVER),
        due=np.zeros(len(book.legs), dtype=np.int64),
        part_prices=np.zeros(MAX_PARTS),
        part_sizes=np.zeros(MAX_PARTS),
        stops=np.full(len(tape.open) if trace else 0, np.nan),
    )
    state = desk.states[0]
    state.day = state.entry_day = state.halted_day = -NEVER
    state.flat_from = 2 * tape.first
    while not _work(tape, book, desk):
        if state.trades >= MAX_TRADES:
            raise BarbError(f"A backtest may make {MAX_TRADES:,} trades. {NARROW}")
        desk = desk._replace(
            fills=grown(desk.fills, (2 + MAX_PARTS) * (MAX_TRADES + 1)),
            holdings=grown(desk.holdings, MAX_TRADES),
        )
    made = desk.fills[: state.fills], desk.holdings[: state.trades]
    return Filled(*made, desk.counts, state, desk.stops, desk.part_prices)


# The loop allocates nothing, so it can go without numba's runtime, whose counting of references to
# every array at every step would take two thirds of its time.
inlined = register_jitable(forceinline=True, error_model="numpy", _nrt=False)


@compiled(_nrt=False)
def _work(tape: Tape, book: Book, desk: _Desk) -> bool:
    """Returns False when it needs more room, and goes on from there when called again."""
    state, orders = desk.states[0], book.orders
    while state.first < len(orders) and not state.ruined:
        while state.end < len(orders) and orders[state.end].row == orders[state.first].row:
            desk.due[orders[state.end].leg] = 0
            state.end += 1
        _expect_orders(tape, orders, state.end)
        now = NEVER
        for place in range(state.first, state.end):
            leg = orders[place].leg
            desk.due[leg] = _next_fill(
                tape, book, state, place, max(desk.due[leg], state.flat_from)
            )
            now = min(now, desk.due[leg])
        if now == NEVER:
            state.first = state.end
            continue

        if state.fills + 2 + MAX_PARTS > len(desk.fills) or state.trades == len(desk.holdings):
            return False
        place, guessed = _first_to_fill(tape, book, desk.due, state.first, state.end, now)
        leg, refusal = orders[place].leg, _enter(tape, book, desk, place, now // 2)
        if refusal != _NONE:
            desk.counts[refusal] += 1
            desk.counts[REFUSED_DAYS + refusal] += desk.refused_on[refusal] != tape.day[now // 2]
            desk.refused_on[refusal] = tape.day[now // 2]
            desk.due[leg] = now if refusal == HALTED else NEVER
            continue
        desk.counts[BOTH_ENTRIES] += guessed
        desk.due[leg] = NEVER  # an order fills once
        state.flat_from = _hold(tape, book, desk, now)
    return True


@inlined
def _expect_orders(tape: Tape, orders: Records[Order], place: int) -> None:
    """Without these hints, the loop spends nearly half its time waiting for memory."""
    if place + 4 < len(orders):
        prefetch(tape.starts, orders[place + 4].row)
        prefetch(tape.ends, orders[place + 4].row)
        first = tape.starts[orders[place + 1].row]
        for bar in range(first, first + _AHEAD, 8):
            _expect_bar(tape, bar)


@inlined
def _expect_bar(tape: Tape, bar: int) -> None:
    prefetch(tape.open, bar)
    prefetch(tape.high, bar)
    prefetch(tape.low, bar)
    prefetch(tape.close, bar)
    prefetch(tape.day, bar)


@inlined
def _next_fill(tape: Tape, book: Book, state: LoopState, place: int, earliest: int) -> int:
    """The first moment, from `earliest` to the end of its signal bar, at which the order fills."""
    order = book.orders[place]
    leg = book.legs[order.leg]
    at_close = leg.style == AT_CLOSE
    first = int(tape.starts[order.row]) + leg.delay
    end = int(tape.ends[order.row]) if order.row < len(tape.ends) else tape.last + 1
    if at_close:
        first = end - 1
    elif leg.style == MARKET:
        end = min(end, first + 1)
    for bar in range(max(first, (earliest + 1 - at_close) // 2), end):
        day = tape.day[bar]
        in_time = bar + at_close <= min(book.flat_bar[order.leg, day - tape.day[0]], tape.last)
        used_up = day == state.entry_day and state.entries >= leg.max_per_day
        shut = day == state.halted_day or (len(tape.outside) > 0 and tape.outside[bar])
        if in_time and not (used_up or shut or math.isnan(_entry_price(tape, book, order, bar))):
            return 2 * bar + at_close
    return NEVER


@inlined
def _entry_price(tape: Tape, book: Book, order: Order, bar: int) -> float:
    """Where the order would fill in this bar, before slippage; NaN if it would not."""
    leg = book.legs[order.leg]
    opened: float = leg.sign * tape.open[bar]
    high, low = leg.sign * tape.high[bar], leg.sign * tape.low[bar]
    if leg.style == STOP_ORDER:
        level = _round_up(order.price, _ticks_at(tape, book, bar))
        return max(opened, level) if max(high, low) >= level - tape.noise else math.nan
    if leg.style == LIMIT_ORDER:
        level = _round_down(order.price, _ticks_at(tape, book, bar))
        reached = min(high, low) <= level - book.through + tape.noise
        return min(opened, level) if reached else math.nan
    return leg.sign * float(tape.close[bar]) if leg.style == AT_CLOSE else opened


@inlined
def _first_to_fill(
    tape: Tape, book: Book, due: Ints, first: int, end: int, now: int
) -> tuple[int, bool]:
    """Which of the orders due now fills first, and whether that was a guess."""
    bar = now // 2
    above, above_price, above_gain = _NONE, math.inf, 0.0
    below, below_price, below_gain = _NONE, -math.inf, 0.0
    for place in range(first, end):
        if due[book.orders[place].leg] != now:
            continue
        leg = book.legs[book.orders[place].leg]
        price = leg.sign * _entry_price(tape, book, book.orders[place], bar)
        gain = leg.sign * (tape.close[bar] - price)
        if leg.style == AT_CLOSE or abs(price - tape.open[bar]) <= tape.noise:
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
    return (above if (above_gain < below_gain) != book.high_first else below), True


@inlined
def _enter(tape: Tape, book: Book, desk: _Desk, place: int, bar: int) -> int:
    """Open a trade with its levels and size. Returns why it must be skipped, if it must."""
    order, state, ticks = book.orders[place], desk.states[0], _ticks_at(tape, book, bar)
    leg = book.legs[order.leg]
    touched = _entry_price(tape, book, order, bar)
    slippage = 0.0 if leg.style == LIMIT_ORDER else leg.slippage
    fill = touched + slippage
    value = _traded(tape, leg, fill, bar)
    trail = _points(order.trail, leg.trail_unit, value, 0.0)
    stop_distance = min(trail, _points(order.stop, leg.stop_unit, value, 0.0))
    stop = _round_down(max(order.stop_price, fill - stop_distance), ticks)
    target_distance = _points(order.target, leg.target_unit, value, fill - stop)
    target = _round_up(min(order.target_price, fill + target_distance), ticks)
    breakeven = _points(order.breakeven, leg.breakeven_unit, value, fill - stop)
    nearest = min(stop_distance, target_distance, fill - stop, target - fill, breakeven)
    for n in range(leg.parts):
        level, unit = book.part_levels[place, n], book.parts[order.leg * MAX_PARTS + n].unit
        distance = level - fill if unit == PRICE else _points(level, unit, value, fill - stop)
        desk.part_prices[n], nearest = _round_up(fill + distance, ticks), min(nearest, distance)
    if not nearest > tape.noise:
        return WRONG_SIDE
    quantity = _size(leg, book.capital + state.pnl, value, fill - stop)
    if not 0 < quantity < math.inf:
        return TOO_RISKY if leg.sizing == BY_RISK else TOO_DEAR

    if tape.day[bar] != state.day:
        state.day, state.day_start = tape.day[bar], state.pnl
    charged = quantity * commission(tape, leg, fill, bar)
    room = book.loss_limit + state.pnl - charged - state.day_start
    if _loss_stop(tape, leg, fill, room / quantity, bar, ticks) > fill - tape.noise:
        state.halted_day = state.day
        return HALTED

    state.entries = state.entries + 1 if state.day == state.entry_day else 1
    state.entry_day, state.sign, state.ticks = state.day, leg.sign, ticks
    state.touched, state.entry, state.held, state.banked = touched, fill, quantity, 0.0
    state.stop, state.stop_reason = stop, STOP
    state.trail, state.trail_row, state.breakeven = trail, order.row, breakeven
    holding = desk.holdings[state.trades]
    holding.order, holding.stop, holding.target = place, stop, target
    holding.lowest = holding.highest = fill
    holding.trough = holding.peak = holding.giveback = 0.0
    _size_parts(book, desk, order)
    inside = abs(touched - leg.sign * tape.open[bar]) > tape.noise
    phase = CLOSE if leg.style == AT_CLOSE else WITHIN if inside else OPEN
    _record(desk, bar, phase, ENTRY, fill, quantity, slippage, charged)
    return _NONE


@inlined
def _size(leg: Leg, equity: float, value: float, risk: float) -> float:
    if leg.sizing == CONTRACTS:
        return leg.amount
    amount = leg.amount * equity if leg.of_equity else leg.amount
    quantity = amount / (risk if leg.sizing == BY_RISK else value)
    return float(np.floor(quantity + 1e-9)) if leg.whole else quantity


@inlined
def _size_parts(book: Book, desk: _Desk, order: Order) -> None:
    leg, left_out = book.legs[order.leg], False
    for n in range(leg.parts):
        size = desk.states[0].held * book.parts[order.leg * MAX_PARTS + n].share
        desk.part_sizes[n] = np.floor(size + 1e-9) if leg.whole else size
        if desk.part_sizes[n] == 0:
            desk.part_prices[n], left_out = math.inf, True
    desk.counts[NO_PART] += left_out


@inlined
def _hold(tape: Tape, book: Book, desk: _Desk, entered: int) -> int:
    """Follow a trade to its exit. Returns the first moment at which the next may enter."""
    state, entry_bar = desk.states[0], entered // 2
    holding = desk.holdings[state.trades]
    order = book.orders[holding.order]
    leg, exits = book.legs[order.leg], book.exits[order.leg]
    last, last_reason = _deadline(tape, book, order, entry_bar)
    by_condition = int(exits[np.searchsorted(exits, entered + 1)])
    if by_condition <= last:
        last, last_reason = by_condition, EXPRESSION
    watchful = book.loss_limit < math.inf or leg.rolling
    ex = int(np.searchsorted(tape.ex_bars, entry_bar + 1)) if len(tape.dividends) > 0 else 0
    bar = (entered + 1) // 2
    while state.held > 0:
        if bar > entry_bar and not watchful:
            bar = _coast(tape, book, desk, leg, bar, min(last // 2, tape.ex_bars[ex]))
        if tape.day[bar] != state.day:
            state.day = tape.day[bar]
            state.day_start = state.pnl + state.held * (
                leg.sign * tape.close[bar - 1] - state.entry
            )
        while tape.ex_bars[ex] == bar:
            paid = leg.sign * state.held * tape.dividends[ex]
            state.pnl, state.banked, ex = state.pnl + paid, state.banked + paid, ex + 1
        _work_bar(tape, book, desk, order, bar, bar == entry_bar, last, last_reason)
        bar += 1

    left = desk.fills[state.fills - 1]
    rows_in_reach = tape.starts[order.row : order.row + left.bar - entry_bar + 1]
    holding.bars_held = len(rows_in_reach)
    if len(tape.starts) < len(tape.open):
        holding.bars_held = int(np.searchsorted(rows_in_reach, left.bar + 1))
    state.trades += 1
    state.ruined = left.reason == WIPED_OUT or book.capital + state.pnl <= tape.noise
    if left.reason == DAILY_LOSS:
        state.halted_day = state.day
        desk.counts[HALTED] += 1
    return last if left.reason == EXPRESSION else 2 * left.bar + 1


@inlined
def _deadline(tape: Tape, book: Book, order: Order, bar: int) -> tuple[int, int]:
    """The close at which the trade leaves if nothing else happens first, and why."""
    leg = book.legs[order.leg]
    timeout = int(book.flat_bar[order.leg, tape.day[bar] - tape.day[0]])
    last_row = order.row + leg.exit_bars - (leg.style != AT_CLOSE)
    if last_row < len(tape.ends):
        timeout = min(timeout, tape.ends[last_row] - 1)
    return (2 * timeout + 1, TIMEOUT) if timeout <= tape.last else (2 * tape.last + 1, END)


@inlined
def _coast(tape: Tape, book: Book, desk: _Desk, leg: Leg, bar: int, until: int) -> int:
    """Pass over the bars in which nothing fills and no stop moves, which are most of them."""
    state, sign = desk.states[0], leg.sign
    holding = desk.holdings[state.trades]
    ahead, behind = (tape.high, tape.low) if sign > 0 else (tape.low, tape.high)
    floor = max(state.stop, _ruin_price(book, state)) + tape.noise
    ceiling = _ceiling(desk, leg) + book.through - tape.noise
    if min(state.trail, state.breakeven) < math.inf:
        ceiling = min(ceiling, holding.highest)
    lowest, highest, top_close, fall = math.inf, -math.inf, -math.inf, 0.0
    while bar < until:
        here = np.uint64(bar)  # an unsigned index needs no check for counting from the end
        high, low = sign * ahead[here], sign * behind[here]
        _expect_bar(tape, bar + _AHEAD)
        if low <= floor or high >= ceiling:
            break
        lowest, highest, fall = min(lowest, low), max(highest, high), max(fall, top_close - low)
        top_close = max(top_close, sign * tape.close[here])
        bar += 1
    if lowest < math.inf:
        _note_range(state, holding, lowest, highest)
        holding.giveback = max(holding.giveback, state.held * fall)
        holding.peak = max(holding.peak, _open_pnl(state, top_close))
    return bar


@inlined
def _work_bar(
    tape: Tape, book: Book, desk: _Desk, order: Order, bar: int, first: bool, last: int, why: int
) -> None:
    """One base bar of a trade, as a path: its open, its worse end, its better end, its close."""
    state, leg = desk.states[0], book.legs[order.leg]
    holding, sign = desk.holdings[state.trades], leg.sign
    opened, closed = sign * tape.open[bar], sign * tape.close[bar]
    high, low = sign * tape.high[bar], sign * tape.low[bar]
    high, low = max(high, low), min(high, low)
    if first and abs(opened - state.touched) > tape.noise:
        # Filled inside the bar, one of whose ends may have come before the fill.
        opened = state.touched
        if leg.style == LIMIT_ORDER and not book.high_first:
            high = closed
        elif leg.style == STOP_ORDER and book.high_first:
            low = closed

    worst, best = math.inf, -math.inf
    for step in range(4):
        at_high = step == (1 if book.high_first else 2)
        price = opened if step == 0 else closed if step == 3 else high if at_high else low
        phase = OPEN if step == 0 else CLOSE if step == 3 else WITHIN
        if phase == CLOSE or (step == 2 and book.high_first):
            _move_stop(tape, book, desk, order, bar, phase == CLOSE)
        due = why if phase != WITHIN and last == 2 * bar + (phase == CLOSE) else _NONE
        stopped = _reach(tape, book, desk, leg, bar, phase, price, due)
        reached = _open_pnl(state, price)
        worst, best = min(worst, reached), max(best, reached)
        if state.held == 0:
            both = stopped and phase == WITHIN and high >= _ceiling(desk, leg) - tape.noise
            desk.counts[BOTH_EXITS] += both
            break

    latest = desk.fills[state.fills - 1]
    if latest.bar == bar:
        latest.worst, latest.best = worst, best
    if state.held > 0:
        holding.peak = max(holding.peak, _open_pnl(state, closed))


@inlined
def _reach(
    tape: Tape, book: Book, desk: _Desk, leg: Leg, bar: int, phase: int, price: float, due: int
) -> bool:
    """Fill what the move to this price fills, and an exit that is due. Returns if a stop did."""
    state, holding = desk.states[0], desk.holdings[desk.states[0].trades]
    while state.held > 0:
        room = book.loss_limit + state.pnl - state.day_start
        loss_stop = _loss_stop(tape, leg, state.entry, room / state.held, bar, state.ticks)
        ruin = _ruin_price(book, state)
        floor, ceiling = max(state.stop, loss_stop, ruin), _ceiling(desk, leg)
        reason, level, size = due, price, state.held
        stopped = phase != CLOSE and price <= floor + tape.noise
        if stopped:
            reason = DAILY_LOSS if loss_stop > state.stop + tape.noise else state.stop_reason
            reason = WIPED_OUT if ruin > max(state.stop, loss_stop) + tape.noise else reason
            level = price if phase == OPEN else floor
        elif phase != CLOSE and price >= ceiling + book.through - tape.noise:
            reason, level = TARGET, price if phase == OPEN else ceiling
            if ceiling < holding.target:
                size = _take_part(desk, ceiling)
        _note_range(state, holding, level, level)
        if reason == _NONE:
            break
        slippage = 0.0 if reason == TARGET else leg.slippage
        charged = size * commission(tape, leg, level - slippage, bar)
        state.banked += size * (level - state.entry)
        state.held -= size
        _record(desk, bar, phase, reason, level - slippage, size, slippage, charged)
        if stopped:
            return True
    return False


@inlined
def _ceiling(desk: _Desk, leg: Leg) -> float:
    """The nearest target, of a part or of the whole."""
    ceiling = desk.holdings[desk.states[0].trades].target
    for n in range(leg.parts):
        ceiling = min(ceiling, desk.part_prices[n])
    return ceiling


@inlined
def _take_part(desk: _Desk, price: float) -> float:
    n = 0
    while desk.part_prices[n] != price:
        n += 1
    desk.part_prices[n] = math.inf
    is_last = desk.part_sizes[n] >= desk.states[0].held * (1 - 1e-9)
    return desk.states[0].held if is_last else float(desk.part_sizes[n])


@inlined
def _record(
    desk: _Desk,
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
    fill.worst = fill.best = _open_pnl(state, price)
    state.pnl += quantity * (price - state.entry) - charged
    state.fills += 1


@inlined
def _open_pnl(state: LoopState, price: float) -> float:
    return state.banked + state.held * (price - state.entry)


@inlined
def _note_range(state: LoopState, holding: Holding, low: float, high: float) -> None:
    holding.lowest, holding.highest = min(holding.lowest, low), max(holding.highest, high)
    holding.trough = min(holding.trough, _open_pnl(state, low))
    holding.giveback = max(holding.giveback, holding.peak - _open_pnl(state, low))


@inlined
def _move_stop(tape: Tape, book: Book, desk: _Desk, order: Order, bar: int, closed: bool) -> None:
    state, leg = desk.states[0], book.legs[order.leg]
    if min(state.trail, state.breakeven) == math.inf:
        return
    best = desk.holdings[state.trades].highest
    if leg.rolling and leg.trail_unit == PERCENT:
        state.trail = _points(order.trail, PERCENT, _traded(tape, leg, best, bar), 0.0)
    finished = min(len(tape.ends), book.trails.shape[1]) if closed and leg.rolling else 0
    while state.trail_row < finished and tape.ends[state.trail_row] <= bar + 1:
        if book.trails[order.leg, state.trail_row] > 0:
            state.trail = book.trails[order.leg, state.trail_row]
        state.trail_row += 1
    even = _round_down(state.entry, state.ticks)
    if best - state.entry >= state.breakeven - tape.noise and even > state.stop + tape.noise:
        state.stop, state.stop_reason = even, BREAKEVEN
    trailed = _round_down(best - state.trail, state.ticks)
    if trailed > state.stop + tape.noise:
        state.stop, state.stop_reason = trailed, TRAILING_STOP
    if len(desk.stops) > 0:
        desk.stops[bar] = state.sign * state.stop


@inlined
def _loss_stop(tape: Tape, leg: Leg, entry: float, room: float, bar: int, ticks: float) -> float:
    """The lowest price at which leaving loses at most `room` a contract, commission included."""
    if room == math.inf:
        return -math.inf
    price = entry - room
    for _ in range(4):  # a percent commission depends on the price
        price = entry - room + commission(tape, leg, price, bar)
    return _round_up(price, ticks)


@inlined
def _ruin_price(book: Book, state: LoopState) -> float:
    """Where equity reaches zero."""
    if book.capital == math.inf:
        return -math.inf
    return _round_down(state.entry - (book.capital + state.pnl) / state.held, state.ticks)


@inlined
def commission(tape: Tape, leg: Leg, price: float, bar: int) -> float:
    """In points a contract, for a fill at this signed price."""
    if leg.commission_rate == 0:
        return leg.commission
    return leg.commission_rate * _traded(tape, leg, price, bar)


@inlined
def _traded(tape: Tape, leg: Leg, price: float, bar: int) -> float:
    """What a signed price really was, before later rolls shifted it."""
    rolls_passed = np.searchsorted(tape.roll_bars, bar + 1) if len(tape.roll_bars) > 0 else 0
    return abs(leg.sign * price - float(tape.shifts[rolls_passed]))


@inlined
def _points(distance: float, unit: int, value: float, risk: float) -> float:
    if unit == PERCENT:
        return value * distance / 100
    return risk * distance if unit == RISKS else distance


@inlined
def _ticks_at(tape: Tape, book: Book, bar: int) -> float:
    """Ticks a point; 0 where a price is so few ticks that it must be adjusted for splits."""
    opened = abs(float(tape.open[bar])) * book.ticks_per_point
    if opened >= 1_000:
        return book.ticks_per_point
    before = abs(float(tape.close[max(bar - 1, 0)])) * book.ticks_per_point
    on_ticks = max(abs(opened - np.rint(opened)), abs(before - np.rint(before))) < 1e-3
    return book.ticks_per_point if on_ticks and opened >= 20 else 0.0


@inlined
def _round_down(price: float, ticks_per_point: float) -> float:
    if ticks_per_point == 0:
        return price
    return float(np.floor(price * ticks_per_point + 1e-6) / ticks_per_point)


@inlined
def _round_up(price: float, ticks_per_point: float) -> float:
    return -_round_down(-price, ticks_per_point)


def on_tick(tape: Tape, book: Book, price: float, bar: int, up: bool) -> float:
    """A resting order's signed price as the loop would round it at this bar."""
    return float((_round_up if up else _round_down)(price, _ticks_at(tape, book, bar)))
