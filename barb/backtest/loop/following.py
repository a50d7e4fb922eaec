"""What a trade works out as it goes: levels that move, exits that read it, adds and reversals."""

import math

from barb.backtest.loop import codes
from barb.backtest.loop.desk import (
    AHEAD,
    Desk,
    commission,
    is_outside,
    last_bar,
    loss_stop,
    note_range,
    record_fill,
    round_down,
    round_up,
    row_end,
    signed_price,
    split_scale,
    step_of,
    trace_levels,
    value_of,
)
from barb.backtest.loop.entering import (
    entry_price,
    first_to_fill,
    is_price,
    next_fill,
    place_add,
    size_of,
)
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.postfix import AT_ROW, RETURN
from barb.backtest.loop.records import Book, LoopState, Order, Tape
from barb.ledger.fills import CLOSE, ENTRY, OPEN, TRAILING_STOP, WITHIN


@inlined
def follow(tape: Tape, book: Book, desk: Desk, order: Order, bar: int) -> int:
    """Brings the trade's levels up to this bar's open. Returns the bar that next needs a look."""
    state, leg = desk.states[0], book.legs[order.leg]
    while state.started + 1 < len(tape.starts) and tape.starts[state.started + 1] <= bar:
        state.started, state.stale = state.started + 1, True
    while state.finished + 1 < len(tape.ends) and tape.ends[state.finished + 1] <= bar:
        state.finished, state.stale = state.finished + 1, True
    if state.stale:
        move_levels(tape, book, desk, order, bar)
    if leaves(tape, book, desk, order, bar, OPEN) or _adds(tape, book, desk, order, bar, OPEN):
        return bar
    if _only_follows_a_stop(tape, book, order):
        return _next_tighter(tape, book, state, order)
    if state.finished < state.started:
        at_close = leg.exits_at_close or (leg.steps > 0 and leg.style == codes.AT_CLOSE)
        return row_end(tape, state.started) - at_close
    return (
        int(tape.starts[state.started + 1]) if state.started + 1 < len(tape.starts) else codes.NEVER
    )


@inlined
def _only_follows_a_stop(tape: Tape, book: Book, order: Order) -> bool:
    """Whether all that it works out is a stop at a price of the last finished bar."""
    leg, programs = book.legs[order.leg], book.programs[order.leg]
    if (
        leg.parts + leg.steps > 0
        or max(programs[codes.EXIT_SLOT], programs[codes.TARGET_PRICE_SLOT]) >= 0
    ):
        return False
    op, after = (
        book.ops[programs[codes.STOP_PRICE_SLOT]],
        book.ops[programs[codes.STOP_PRICE_SLOT] + 1],
    )
    on_the_tape = op.value == 1 or len(tape.roll_bars) + len(tape.split_bars) == 0
    return on_the_tape and op.code == AT_ROW and after.code == RETURN


@inlined
def _next_tighter(tape: Tape, book: Book, state: LoopState, order: Order) -> int:
    """The bar from which such a stop may next move."""
    levels = book.operands[book.ops[book.programs[order.leg, codes.STOP_PRICE_SLOT]].operand]
    row, last = state.finished + 1, min(state.finished + AHEAD, len(tape.ends))
    while row < last and not state.sign * levels[row] > state.stop:
        row += 1
    return row_end(tape, row)


@inlined
def move_levels(tape: Tape, book: Book, desk: Desk, order: Order, bar: int) -> None:
    """A level that is unknown stays where it is, and a stop never loosens."""
    state, leg = desk.states[0], book.legs[order.leg]
    for slot in range(
        codes.STOP_PRICE_SLOT, codes.PART_SLOT + leg.parts if leg.parts > 0 else codes.STOP_SLOT
    ):
        program = book.programs[order.leg, slot]
        if program < 0 or not is_price(book, order, slot):
            continue
        value = value_of(tape, book, desk, order, program, state.finished, bar)
        level = signed_price(tape, state, value, bar)
        if math.isnan(level):
            continue
        if slot == codes.TARGET_PRICE_SLOT:
            state.target = round_up(min(level, state.fixed_target), state.ticks)
        elif slot >= codes.PART_SLOT and desk.part_prices[slot - codes.PART_SLOT] < math.inf:
            desk.part_prices[slot - codes.PART_SLOT] = round_up(level, state.ticks)
        elif (
            slot == codes.STOP_PRICE_SLOT
            and round_down(level, state.ticks) > state.stop + tape.noise
        ):
            state.stop, state.stop_reason = round_down(level, state.ticks), TRAILING_STOP
    if leg.steps > 0:
        place_add(tape, book, desk, order, bar)
    state.stale = False
    trace_levels(desk, bar - 1)


@inlined
def _acts(
    tape: Tape, book: Book, desk: Desk, order: Order, bar: int, phase: int, program: int, lag: int
) -> bool:
    """Whether this is a signal bar's open or close, and the condition holds there."""
    row = desk.states[0].started
    if phase == OPEN:
        at_edge = tape.starts[row] == bar
    else:
        at_edge = row < len(tape.ends) and tape.ends[row] == bar + 1
    return bool(at_edge) and value_of(tape, book, desk, order, program, row - lag, bar) == 1


@inlined
def leaves(tape: Tape, book: Book, desk: Desk, order: Order, bar: int, phase: int) -> bool:
    """Whether an exit_when that reads the trade acts at this open or close."""
    leg, program = book.legs[order.leg], book.programs[order.leg, codes.EXIT_SLOT]
    if program < 0 or leg.exits_at_close != (phase == CLOSE):
        return False
    return _acts(tape, book, desk, order, bar, phase, program, leg.exit_lag)


@inlined
def _adds(tape: Tape, book: Book, desk: Desk, order: Order, bar: int, phase: int) -> bool:
    """Whether the next step is a `when` that acts at this open or close."""
    state = desk.states[0]
    if state.step > book.legs[order.leg].steps:
        return False
    step = step_of(book, order, state.step)
    if step.style != (codes.AT_CLOSE if phase == CLOSE else codes.MARKET):
        return False
    return _acts(tape, book, desk, order, bar, phase, step.program, step.lag)


@called
def work_adds(
    tape: Tape,
    book: Book,
    desk: Desk,
    order: Order,
    bar: int,
    phase: int,
    start: float,
    reach: tuple[float, float, float],
) -> int:
    """Fills the steps that act as price goes from `start` through this range, one after another.

    `reach` is its low, its high, and its low once a stop order has filled. Returns the style of
    the last, or codes.NONE.
    """
    state, leg, filled = desk.states[0], book.legs[order.leg], codes.NONE
    last = last_bar(tape, book, order, bar)
    if bar + (phase == CLOSE) > last or is_outside(tape, bar):
        return codes.NONE
    scale, (low, high, later_low) = split_scale(tape, bar), reach
    taken = 0
    while state.step <= leg.steps:
        step, slippage = step_of(book, order, state.step), leg.slippage / scale
        if (
            step.style == codes.STOP_ORDER
            and phase != CLOSE
            and high >= state.add_price - tape.noise
        ):
            start, low = max(start, state.add_price), later_low
        elif (
            step.style == codes.LIMIT_ORDER
            and phase != CLOSE
            and low <= state.add_price - book.through / scale + tape.noise
        ):
            start, slippage = min(start, state.add_price), 0.0
        elif taken == state.step or (taken > 0 and step.reads_trade):
            break  # a `when` fills once a bar, and can't judge a bar by a fill that came after it
        elif phase == WITHIN or not _adds(tape, book, desk, order, bar, phase):
            break
        fill = start + slippage
        quantity, bound = size_of(tape, book, desk, order, state.step, fill, bar)
        if bound == codes.CAPPED and not state.capped:
            state.capped = True
            desk.counts[codes.CAPPED] += 1
        held, charged = state.held + quantity, quantity * commission(tape, leg, fill, bar)
        average = state.entry + (fill - state.entry) * quantity / held
        room = (book.loss_limit + state.pnl - charged - state.day_start) / held
        halts = loss_stop(tape, leg, average, room, bar, state.ticks) > start - tape.noise
        if 0 < quantity < math.inf and not halts:
            state.entry, state.held, state.last_fill, filled = average, held, fill, step.style
            note_range(state, desk.holdings[state.trades], start, start)
            record_fill(desk, bar, phase, ENTRY, fill, quantity, slippage, charged)
        else:
            desk.counts[codes.NO_ADD] += 1
        taken, state.step_fills = state.step, state.step_fills + 1
        if state.step_fills == step.times:
            state.step, state.step_fills = state.step + 1, 0
        place_add(tape, book, desk, order, bar)
    return filled


@called
def next_turn(tape: Tape, book: Book, desk: Desk, earliest: int) -> int:
    """When the other side's next order fills, or else when to look again."""
    state, orders = desk.states[0], book.orders
    if state.turn_at >= earliest + math.isnan(state.turn_price):
        return state.turn_at
    side = int(state.sign > 0)
    place = desk.against[side]
    while place < len(orders) and (
        book.legs[orders[place].leg].sign == state.sign
        or 2 * row_end(tape, orders[place].row) <= earliest
    ):
        place += 1
    desk.against[side], state.turn_at, state.turn_price = place, codes.NEVER, math.nan
    end, now = place, codes.NEVER
    while end < len(orders) and orders[end].row == orders[place].row:
        leg = orders[end].leg
        opposite = book.legs[leg].sign != state.sign
        desk.due[leg] = next_fill(tape, book, desk, end, earliest) if opposite else codes.NEVER
        now, end = min(now, desk.due[leg]), end + 1
    if now < codes.NEVER:
        first = orders[first_to_fill(tape, book, desk.due, place, end, now)[0]]
        state.turn_at, state.turn_price = now, -entry_price(tape, book, first, now // 2)
    elif place < len(orders) and row_end(tape, orders[place].row) <= tape.last:
        state.turn_at = 2 * row_end(tape, orders[place].row)
    return state.turn_at


@inlined
def turns(
    tape: Tape, state: LoopState, bar: int, price: float, floor: float, ceiling: float
) -> bool:
    """Whether the move to this price meets the other side's order no later than an exit."""
    turn, noise = state.turn_price, tape.noise
    if turn < state.sign * tape.open[bar]:
        return price <= turn + noise and turn >= floor - noise
    return price >= turn - noise and turn <= ceiling + noise
