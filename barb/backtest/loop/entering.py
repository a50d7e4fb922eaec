"""Which order fills next, and the trade that it opens: its levels and its size."""

import math

from barb.backtest.loop import codes
from barb.backtest.loop.desk import (
    Desk,
    commission,
    is_outside,
    last_bar,
    loss_stop,
    record_fill,
    round_down,
    round_up,
    row_end,
    signed_price,
    split_scale,
    step_of,
    ticks_at,
    to_points,
    traded_price,
    value_of,
    whole_shares,
)
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.records import Book, Order, Tape
from barb.ledger.fills import CLOSE, ENTRY, OPEN, STOP, WITHIN
from barb.market.bars import Ints


@called
def next_fill(tape: Tape, book: Book, desk: Desk, place: int, earliest: int) -> int:
    """The first moment, from `earliest` to the end of its signal bar, at which the order fills."""
    order, state = book.orders[place], desk.states[0]
    if order.signal_row == desk.spent[order.leg]:
        return codes.NEVER
    leg, condition = book.legs[order.leg], book.programs[order.leg, codes.ENTRY_SLOT]
    at_close = leg.style == codes.AT_CLOSE
    first = int(tape.starts[order.row]) + leg.delay
    end = row_end(tape, order.row)
    if at_close:
        first = end - 1
    elif leg.style == codes.MARKET:
        end = min(end, first + 1)
    for bar in range(max(first, (earliest + 1 - at_close) // 2), end):
        day = tape.day[bar]
        in_time = bar + at_close <= last_bar(tape, book, order, bar)
        used_up = day == state.entry_day and state.entries >= leg.max_per_day
        shut = day == state.halted_day or is_outside(tape, bar)
        if not in_time or used_up or shut or math.isnan(entry_price(tape, book, order, bar)):
            continue
        row = order.signal_row
        if condition < 0 or value_of(tape, book, desk, order, condition, row, bar) == 1:
            return 2 * bar + at_close
    return codes.NEVER


@called
def entry_price(tape: Tape, book: Book, order: Order, bar: int) -> float:
    """Where the order would fill in this bar, before slippage; NaN if it would not."""
    leg = book.legs[order.leg]
    opened: float = leg.sign * tape.open[bar]
    high, low = leg.sign * tape.high[bar], leg.sign * tape.low[bar]
    if leg.style == codes.STOP_ORDER:
        level = round_up(order.price, ticks_at(tape, book, bar))
        return max(opened, level) if max(high, low) >= level - tape.noise else math.nan
    if leg.style == codes.LIMIT_ORDER:
        level = round_down(order.price, ticks_at(tape, book, bar))
        reached = min(high, low) <= level - book.through / split_scale(tape, bar) + tape.noise
        return min(opened, level) if reached else math.nan
    return leg.sign * float(tape.close[bar]) if leg.style == codes.AT_CLOSE else opened


@called
def first_to_fill(
    tape: Tape, book: Book, due: Ints, first: int, end: int, now: int
) -> tuple[int, bool]:
    """Which of the orders due now fills first, and whether that was a guess."""
    bar = now // 2
    above, above_price, above_gain = codes.NONE, math.inf, 0.0
    below, below_price, below_gain = codes.NONE, -math.inf, 0.0
    for place in range(first, end):
        if due[book.orders[place].leg] != now:
            continue
        leg = book.legs[book.orders[place].leg]
        price = leg.sign * entry_price(tape, book, book.orders[place], bar)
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
def enter(tape: Tape, book: Book, desk: Desk, place: int, bar: int) -> int:
    """Open a trade with its levels and size. Returns why it must be skipped, if it must."""
    order, state, ticks = book.orders[place], desk.states[0], ticks_at(tape, book, bar)
    leg, holding = book.legs[order.leg], desk.holdings[state.trades]
    touched = entry_price(tape, book, order, bar)
    slippage = 0.0 if leg.style == codes.LIMIT_ORDER else leg.slippage / split_scale(tape, bar)
    fill = touched + slippage
    state.sign, state.ticks, state.touched = leg.sign, ticks, touched
    state.entry = state.first_fill = state.last_fill = holding.lowest = holding.highest = fill
    state.started, state.finished = order.row, order.row - (leg.style != codes.AT_CLOSE)
    refusal = _set_levels(tape, book, desk, place, bar)
    if refusal != codes.NONE:
        return refusal
    quantity, bound = size_of(tape, book, desk, order, 0, fill, bar)
    if not 0 < quantity < math.inf:
        return codes.TOO_SMALL if bound == codes.CAPPED else bound

    if tape.day[bar] != state.day:
        state.day, state.day_start = tape.day[bar], state.pnl
    charged = quantity * commission(tape, leg, fill, bar)
    room = book.loss_limit + state.pnl - charged - state.day_start
    if loss_stop(tape, leg, fill, room / quantity, bar, ticks) > fill - tape.noise:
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
    _size_parts(book, desk, order, split_scale(tape, bar))
    inside = abs(touched - leg.sign * tape.open[bar]) > tape.noise
    phase = CLOSE if leg.style == codes.AT_CLOSE else WITHIN if inside else OPEN
    record_fill(desk, bar, phase, ENTRY, fill, quantity, slippage, charged)
    if leg.steps > 0:
        place_add(tape, book, desk, order, bar)
    return codes.NONE


@inlined
def _set_levels(tape: Tape, book: Book, desk: Desk, place: int, bar: int) -> int:
    """The first levels of the trade that is being opened. Returns why they won't do, if so."""
    order, state, levels = book.orders[place], desk.states[0], desk.first_levels
    leg, fill = book.legs[order.leg], state.entry
    levels[codes.STOP_PRICE_SLOT] = order.stop_price
    levels[codes.TARGET_PRICE_SLOT] = order.target_price
    levels[codes.STOP_SLOT], levels[codes.TARGET_SLOT] = order.stop, order.target
    levels[codes.TRAIL_SLOT], levels[codes.BREAKEVEN_SLOT] = order.trail, order.breakeven
    for n in range(leg.parts):
        levels[codes.PART_SLOT + n] = book.part_levels[place, n]
    for slot in range(codes.STOP_PRICE_SLOT, codes.PART_SLOT + leg.parts if leg.computes else 0):
        program = book.programs[order.leg, slot]
        if program >= 0:
            levels[slot] = value_of(tape, book, desk, order, program, state.finished, bar)
            if is_price(book, order, slot):
                levels[slot] = signed_price(tape, state, levels[slot], bar)
            else:
                levels[slot] /= split_scale(tape, bar)
            if math.isnan(levels[slot]):
                return codes.UNKNOWN

    value = traded_price(tape, leg, fill, bar)
    state.trail = to_points(levels[codes.TRAIL_SLOT], leg.trail_unit, value, 0.0)
    stop_distance = min(state.trail, to_points(levels[codes.STOP_SLOT], leg.stop_unit, value, 0.0))
    state.stop = round_down(max(levels[codes.STOP_PRICE_SLOT], fill - stop_distance), state.ticks)
    risk = fill - state.stop
    target_distance = to_points(levels[codes.TARGET_SLOT], leg.target_unit, value, risk)
    state.fixed_target = fill + target_distance
    state.target = round_up(min(levels[codes.TARGET_PRICE_SLOT], state.fixed_target), state.ticks)
    state.breakeven = to_points(levels[codes.BREAKEVEN_SLOT], leg.breakeven_unit, value, risk)
    nearest = min(stop_distance, target_distance, risk, state.target - fill, state.breakeven)
    for n in range(leg.parts):
        level, unit = levels[codes.PART_SLOT + n], book.parts[order.leg * codes.MAX_PARTS + n].unit
        distance = level - fill if unit == codes.PRICE else to_points(level, unit, value, risk)
        desk.part_prices[n] = round_up(fill + distance, state.ticks)
        nearest = min(nearest, distance)
    return codes.NONE if nearest > tape.noise else codes.WRONG_SIDE


@inlined
def is_price(book: Book, order: Order, slot: int) -> bool:
    if slot < codes.PART_SLOT:
        return slot <= codes.TARGET_PRICE_SLOT
    return book.parts[order.leg * codes.MAX_PARTS + slot - codes.PART_SLOT].unit == codes.PRICE


@called
def size_of(
    tape: Tape, book: Book, desk: Desk, order: Order, step: int, fill: float, bar: int
) -> tuple[float, int]:
    """Of the entry or an add, and what bounds it."""
    state, leg = desk.states[0], book.legs[order.leg]
    sizes, equity = step_of(book, order, step), book.capital + state.closed_pnl
    scale = split_scale(tape, bar)
    quantity, bound = sizes.contracts * scale, codes.TOO_SMALL
    if sizes.size_program >= 0:
        quantity *= value_of(tape, book, desk, order, sizes.size_program, state.finished, bar)
    if sizes.risk < math.inf:
        risk = sizes.risk * equity if sizes.risk_of_equity else sizes.risk
        quantity, bound = risk / (fill - state.stop), codes.TOO_RISKY
    if step > 0 and min(sizes.contracts, sizes.risk, sizes.value) == math.inf:
        quantity = state.first_size
    if min(sizes.value, sizes.leverage) < math.inf:
        price = traded_price(tape, leg, fill, bar)
        by_value = (sizes.value * equity if sizes.value_of_equity else sizes.value) / price
        if by_value < quantity:
            quantity, bound = by_value, codes.TOO_DEAR
        most = sizes.leverage * equity / price - state.held
        if most < quantity:
            quantity, bound = most, codes.CAPPED
    return whole_shares(quantity, scale) if leg.whole else quantity, bound


@inlined
def _size_parts(book: Book, desk: Desk, order: Order, scale: float) -> None:
    leg, left_out = book.legs[order.leg], False
    for n in range(leg.parts):
        size = desk.states[0].held * book.parts[order.leg * codes.MAX_PARTS + n].share
        desk.part_sizes[n] = whole_shares(size, scale) if leg.whole else size
        if desk.part_sizes[n] == 0:
            desk.part_prices[n], left_out = math.inf, True
    desk.counts[codes.NO_PART] += left_out


@called
def place_add(tape: Tape, book: Book, desk: Desk, order: Order, bar: int) -> None:
    state = desk.states[0]
    state.add_price = math.nan
    if state.step <= book.legs[order.leg].steps:
        step = step_of(book, order, state.step)
        if step.style in (codes.STOP_ORDER, codes.LIMIT_ORDER):
            value = value_of(tape, book, desk, order, step.program, state.finished, bar)
            level = signed_price(tape, state, value, bar)
            way = 1 if step.style == codes.STOP_ORDER else -1
            state.add_price = way * round_up(way * level, state.ticks)
