"""Which order fills next, and the trade that it opens: its levels and its size."""

import math

import numpy as np

from barb.backtest.loop import codes
from barb.backtest.loop.desk import Desk
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.postfix import value_of
from barb.backtest.loop.records import Leg, Order
from barb.backtest.loop.tape import round_down, round_up, ticks_at
from barb.ledger.fills import CLOSE, ENTRY, OPEN, STOP, WITHIN


@called
def next_fill(desk: Desk, order: Order, earliest: int) -> int:
    """The first moment, from `earliest` to the end of its signal bar, at which the order fills."""
    tape, state, leg = desk.tape, desk.state, desk.book.legs[order.leg]
    if order.signal_row == desk.spent[order.leg]:
        return codes.NEVER
    at_close, condition = leg.style == codes.AT_CLOSE, leg.entry_program
    first, end = int(tape.starts[order.row]) + leg.delay, tape.row_end(order.row)
    if at_close:
        first = end - 1
    elif leg.style == codes.MARKET:
        end = min(end, first + 1)
    for bar in range(max(first, (earliest + 1 - at_close) // 2), end):
        day = tape.day[bar]
        in_time = bar + at_close <= min(desk.flat_bar(order, bar), tape.last)
        used_up = day == state.entry_day and state.entries >= leg.max_per_day
        shut = day == state.halted_day or tape.is_outside(bar)
        if not in_time or used_up or shut or math.isnan(entry_price(desk, order, bar)):
            continue
        if condition < 0 or value_of(desk, order, condition, order.signal_row, bar) == 1:
            return 2 * bar + at_close
    return codes.NEVER


@called
def entry_price(desk: Desk, order: Order, bar: int) -> float:
    """Where the order would fill in this bar, before slippage; NaN if it would not."""
    tape, book, leg = desk.tape, desk.book, desk.book.legs[order.leg]
    opened: float = leg.sign * tape.open[bar]
    high, low = leg.sign * tape.high[bar], leg.sign * tape.low[bar]
    if leg.style == codes.STOP_ORDER:
        level = round_up(order.price, ticks_at(tape, book.ticks_per_point, bar))
        return max(opened, level) if max(high, low) >= level - tape.noise else math.nan
    if leg.style == codes.LIMIT_ORDER:
        level = round_down(order.price, ticks_at(tape, book.ticks_per_point, bar))
        reached = min(high, low) <= level - book.through / tape.scale(bar) + tape.noise
        return min(opened, level) if reached else math.nan
    return leg.sign * float(tape.close[bar]) if leg.style == codes.AT_CLOSE else opened


@called
def first_to_fill(desk: Desk, first: int, end: int, now: int) -> tuple[int, bool]:
    """Which of the orders due now fills first, and whether that was a guess."""
    tape, book, bar = desk.tape, desk.book, now // 2
    above, above_price, above_gain = codes.NONE, math.inf, 0.0
    below, below_price, below_gain = codes.NONE, -math.inf, 0.0
    for place in range(first, end):
        if desk.due[book.orders[place].leg] != now:
            continue
        leg = book.legs[book.orders[place].leg]
        price = leg.sign * entry_price(desk, book.orders[place], bar)
        gain = leg.sign * (tape.close[bar] - price)
        if leg.style == codes.AT_CLOSE or abs(price - tape.open[bar]) <= tape.noise:
            return place, False
        if tape.open[bar] < price < above_price:
            above, above_price, above_gain = place, price, gain
        elif below_price < price < tape.open[bar]:
            below, below_price, below_gain = place, price, gain
    if above == codes.NONE or below == codes.NONE:
        return max(above, below), False
    # Both sides were touched, in an unknown order: take the one that is worse off at the close.
    if abs(above_gain - below_gain) <= tape.noise:
        return min(above, below), True
    return (above if (above_gain < below_gain) != book.high_first else below), True


@called
def enter(desk: Desk, place: int, bar: int) -> int:
    """Open a trade with its levels and size. Returns why it must be skipped, if it must."""
    tape, book, state, order = desk.tape, desk.book, desk.state, desk.book.orders[place]
    leg, holding = book.legs[order.leg], desk.holdings[state.trades]
    state.sign, state.ticks = leg.sign, ticks_at(tape, book.ticks_per_point, bar)
    state.touched = entry_price(desk, order, bar)
    slippage = 0.0 if leg.style == codes.LIMIT_ORDER else leg.slippage / tape.scale(bar)
    fill = state.touched + slippage
    state.entry = state.first_fill = state.last_fill = holding.lowest = holding.highest = fill
    state.started, state.finished = order.row, order.row - (leg.style != codes.AT_CLOSE)
    refusal = _set_levels(desk, place, bar)
    if refusal != codes.NONE:
        return refusal
    quantity, bound = size_of(desk, order, 0, fill, bar)
    if not 0 < quantity < math.inf:
        return codes.TOO_SMALL if bound == codes.CAPPED else bound

    if tape.day[bar] != state.day:
        state.day, state.day_start = tape.day[bar], state.pnl
    charged = quantity * tape.commission(leg, fill, bar)
    if desk.day_stop(leg, bar, fill, quantity, charged) > fill - tape.noise:
        state.halted_day = state.day
        return codes.HALTED

    state.capped = bound == codes.CAPPED
    desk.counts[codes.CAPPED] += state.capped
    state.entries = state.entries + 1 if state.day == state.entry_day else 1
    state.entry_day, state.held, state.first_size, state.banked = state.day, quantity, quantity, 0.0
    state.stop_reason, state.trail_row, state.stale = STOP, order.row, False
    state.step, state.step_fills, state.add_price = 1, 0, math.nan
    state.turn_at, state.turn_price = 0 if book.reverse else codes.NEVER, math.nan
    holding.order, holding.stop, holding.target = place, state.stop, state.target
    holding.trough = holding.crest = holding.peak = holding.giveback = 0.0
    _size_parts(desk, order, tape.scale(bar))
    inside = abs(state.touched - leg.sign * tape.open[bar]) > tape.noise
    phase = CLOSE if leg.style == codes.AT_CLOSE else WITHIN if inside else OPEN
    desk.record_fill(leg, bar, phase, ENTRY, fill, quantity, slippage)
    if leg.steps > 0:
        place_add(desk, order, bar)
    return codes.NONE


@inlined
def _set_levels(desk: Desk, place: int, bar: int) -> int:
    """The first levels of the trade that is being opened. Returns why they won't do, if so."""
    tape, book, state, order = desk.tape, desk.book, desk.state, desk.book.orders[place]
    leg, levels, fill = book.legs[order.leg], desk.first_levels, state.entry
    worth = tape.traded(leg, fill, bar)
    for n in range(codes.PARTS + leg.parts):
        slot, level = book.slots[order.leg, n], book.levels[place, n]
        if slot.program >= 0:
            value = value_of(desk, order, slot.program, state.finished, bar)
            is_price = slot.unit == codes.PRICE
            level = tape.signed(leg, value, bar) if is_price else value / tape.scale(bar)
            if math.isnan(level):
                return codes.UNKNOWN
        levels[n] = worth * level / 100 if slot.unit == codes.PERCENT else level

    stop_distance = min(levels[codes.TRAIL], levels[codes.STOP_LOSS])
    state.stop = round_down(max(levels[codes.STOP_PRICE], fill - stop_distance), state.ticks)
    risk = fill - state.stop
    for n in range(codes.TAKE_PROFIT, codes.PARTS + leg.parts):
        if book.slots[order.leg, n].unit == codes.RISKS:
            levels[n] *= risk
    state.trail, state.breakeven = levels[codes.TRAIL], levels[codes.BREAKEVEN_AFTER]
    target_distance = levels[codes.TAKE_PROFIT]
    state.fixed_target = fill + target_distance
    state.target = round_up(min(levels[codes.EXIT_TARGET], state.fixed_target), state.ticks)
    nearest = min(stop_distance, target_distance, risk, state.target - fill, state.breakeven)
    for n in range(codes.PARTS, codes.PARTS + leg.parts):
        distance = levels[n] - fill if book.slots[order.leg, n].unit == codes.PRICE else levels[n]
        desk.part_prices[n - codes.PARTS] = round_up(fill + distance, state.ticks)
        nearest = min(nearest, distance)
    return codes.NONE if nearest > tape.noise else codes.WRONG_SIDE


@called
def size_of(desk: Desk, order: Order, step: int, fill: float, bar: int) -> tuple[float, int]:
    """Of the entry or an add, and what bounds it."""
    state, leg, sizes = desk.state, desk.book.legs[order.leg], desk.book.steps[order.leg, step]
    equity, scale = desk.book.capital + state.closed_pnl, desk.tape.scale(bar)
    quantity, bound = sizes.contracts * scale, codes.TOO_SMALL
    if sizes.size_program >= 0:
        quantity *= value_of(desk, order, sizes.size_program, state.finished, bar)
    if sizes.risk < math.inf:
        risk = sizes.risk * equity if sizes.risk_of_equity else sizes.risk
        quantity, bound = risk / (fill - state.stop), codes.TOO_RISKY
    if step > 0 and min(sizes.contracts, sizes.risk, sizes.value) == math.inf:
        quantity = state.first_size
    if min(sizes.value, sizes.leverage) < math.inf:
        price = desk.tape.traded(leg, fill, bar)
        by_value = (sizes.value * equity if sizes.value_of_equity else sizes.value) / price
        if by_value < quantity:
            quantity, bound = by_value, codes.TOO_DEAR
        most = sizes.leverage * equity / price - state.held
        if most < quantity:
            quantity, bound = most, codes.CAPPED
    return _tradable(leg, quantity, scale), bound


@inlined
def _tradable(leg: Leg, quantity: float, scale: float) -> float:
    whole_shares = np.floor(quantity / scale * (1 + 1e-10) + 1e-9)
    return float(whole_shares) * scale if leg.whole else quantity


@inlined
def _size_parts(desk: Desk, order: Order, scale: float) -> None:
    leg, left_out = desk.book.legs[order.leg], False
    for n in range(leg.parts):
        share = desk.book.slots[order.leg, codes.PARTS + n].share
        desk.part_sizes[n] = _tradable(leg, desk.state.held * share, scale)
        if desk.part_sizes[n] == 0:
            desk.part_prices[n], left_out = math.inf, True
    desk.counts[codes.NO_PART] += left_out


@called
def place_add(desk: Desk, order: Order, bar: int) -> None:
    state, leg = desk.state, desk.book.legs[order.leg]
    state.add_price = math.nan
    if state.step <= leg.steps:
        step = desk.book.steps[order.leg, state.step]
        if step.style in (codes.STOP_ORDER, codes.LIMIT_ORDER):
            value = value_of(desk, order, step.program, state.finished, bar)
            way = 1 if step.style == codes.STOP_ORDER else -1
            state.add_price = way * round_up(way * desk.tape.signed(leg, value, bar), state.ticks)
