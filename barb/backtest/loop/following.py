"""What a trade works out as it goes: levels that move, exits that read it, adds and reversals."""

import math

from barb.backtest.loop import codes
from barb.backtest.loop.desk import Desk
from barb.backtest.loop.entering import entry_price, first_to_fill, next_fill, place_add, size_of
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.postfix import AT_ROW, RETURN, value_of
from barb.backtest.loop.records import Order
from barb.backtest.loop.tape import AHEAD, round_up
from barb.ledger.fills import CLOSE, ENTRY, OPEN, TRAILING_STOP, WITHIN


@inlined
def follow(desk: Desk, order: Order, bar: int) -> int:
    """Brings the trade's levels up to this bar's open. Returns the bar that next needs a look."""
    tape, state, leg = desk.tape, desk.state, desk.book.legs[order.leg]
    while state.started + 1 < len(tape.starts) and tape.starts[state.started + 1] <= bar:
        state.started, state.stale = state.started + 1, True
    while state.finished + 1 < len(tape.ends) and tape.ends[state.finished + 1] <= bar:
        state.finished, state.stale = state.finished + 1, True
    if state.stale:
        move_levels(desk, order, bar)
    if acts(desk, order, bar, OPEN, leg.exit_program, leg.exit_style):
        return bar
    if state.step <= leg.steps:
        step = desk.book.steps[order.leg, state.step]
        if acts(desk, order, bar, OPEN, step.program, step.style):
            return bar
    if _only_follows_a_stop(desk, order):
        return _next_tighter(desk, order)
    if state.finished < state.started:
        adds_at_close = leg.steps > 0 and leg.style == codes.AT_CLOSE
        return tape.row_end(state.started) - (leg.exit_style == codes.AT_CLOSE or adds_at_close)
    row = state.started + 1
    return int(tape.starts[row]) if row < len(tape.starts) else codes.NEVER


@inlined
def _only_follows_a_stop(desk: Desk, order: Order) -> bool:
    """Whether all that it works out is a stop at a price of the last finished bar."""
    tape, book, leg = desk.tape, desk.book, desk.book.legs[order.leg]
    target = book.slots[order.leg, codes.EXIT_TARGET].program
    if leg.parts + leg.steps > 0 or max(leg.exit_program, target) >= 0:
        return False
    stop = book.slots[order.leg, codes.STOP_PRICE].program
    on_the_tape = book.ops[stop].value == 1 or len(tape.roll_bars) + len(tape.split_bars) == 0
    return on_the_tape and book.ops[stop].code == AT_ROW and book.ops[stop + 1].code == RETURN


@inlined
def _next_tighter(desk: Desk, order: Order) -> int:
    """The bar from which such a stop may next move."""
    book, state = desk.book, desk.state
    levels = book.operands[book.ops[book.slots[order.leg, codes.STOP_PRICE].program].operand]
    row, last = state.finished + 1, min(state.finished + AHEAD, len(desk.tape.ends))
    while row < last and not state.sign * levels[row] > state.stop:
        row += 1
    return desk.tape.row_end(row)


@inlined
def move_levels(desk: Desk, order: Order, bar: int) -> None:
    """A level that is unknown stays where it is, and a stop never loosens."""
    tape, state, leg = desk.tape, desk.state, desk.book.legs[order.leg]
    for n in range(codes.PARTS + leg.parts if leg.parts > 0 else codes.STOP_LOSS):
        slot = desk.book.slots[order.leg, n]
        if slot.program < 0 or slot.unit != codes.PRICE:
            continue
        level = tape.signed(leg, value_of(desk, order, slot.program, state.finished, bar), bar)
        if math.isnan(level):
            continue
        if n == codes.EXIT_TARGET:
            state.target = round_up(min(level, state.fixed_target), state.ticks)
        elif n >= codes.PARTS and desk.part_prices[n - codes.PARTS] < math.inf:
            desk.part_prices[n - codes.PARTS] = round_up(level, state.ticks)
        elif n == codes.STOP_PRICE:
            desk.raise_stop(level, TRAILING_STOP)
    if leg.steps > 0:
        place_add(desk, order, bar)
    state.stale = False
    desk.trace_levels(bar - 1)


@inlined
def acts(desk: Desk, order: Order, bar: int, phase: int, program: int, style: int) -> bool:
    """Whether this is a signal bar's open or close at which a condition is read, and it holds."""
    tape, row = desk.tape, desk.state.started
    if phase == OPEN:
        is_read = style in (codes.MARKET, codes.AT_NEXT_OPEN) and tape.starts[row] == bar
    else:
        is_read = style == codes.AT_CLOSE and row < len(tape.ends) and tape.ends[row] == bar + 1
    row -= style == codes.AT_NEXT_OPEN
    return bool(is_read) and value_of(desk, order, program, row, bar) == 1


@called
def work_adds(
    desk: Desk, order: Order, bar: int, phase: int, start: float, reach: tuple[float, float, float]
) -> int:
    """Fills the steps that act as price goes from `start` through this range, one after another.

    `reach` is its low, its high, and its low once a stop order has filled. Returns the style of
    the last, or codes.NONE.
    """
    tape, book, state, leg = desk.tape, desk.book, desk.state, desk.book.legs[order.leg]
    if bar + (phase == CLOSE) > min(desk.flat_bar(order, bar), tape.last) or tape.is_outside(bar):
        return codes.NONE
    scale, (low, high, later_low) = tape.scale(bar), reach
    taken, filled = 0, codes.NONE
    while state.step <= leg.steps:
        step, slippage = book.steps[order.leg, state.step], leg.slippage / scale
        rests, price = codes.NONE if phase == CLOSE else step.style, state.add_price
        if rests == codes.STOP_ORDER and high >= price - tape.noise:
            start, low = max(start, price), later_low
        elif rests == codes.LIMIT_ORDER and low <= price - book.through / scale + tape.noise:
            start, slippage = min(start, price), 0.0
        elif taken == state.step or (taken > 0 and step.reads_trade):
            break  # a `when` fills once a bar, and can't judge a bar by a fill that came after it
        elif phase == WITHIN or not acts(desk, order, bar, phase, step.program, step.style):
            break
        fill = start + slippage
        quantity, bound = size_of(desk, order, state.step, fill, bar)
        if bound == codes.CAPPED and not state.capped:
            state.capped = True
            desk.counts[codes.CAPPED] += 1
        held, charged = state.held + quantity, quantity * tape.commission(leg, fill, bar)
        average = state.entry + (fill - state.entry) * quantity / held
        halts = desk.day_stop(leg, bar, average, held, charged) > start - tape.noise
        if 0 < quantity < math.inf and not halts:
            state.entry, state.held, state.last_fill, filled = average, held, fill, step.style
            desk.note_range(start, start)
            desk.record_fill(leg, bar, phase, ENTRY, fill, quantity, slippage)
        else:
            desk.counts[codes.NO_ADD] += 1
        taken, state.step_fills = state.step, state.step_fills + 1
        if state.step_fills == step.times:
            state.step, state.step_fills = state.step + 1, 0
        place_add(desk, order, bar)
    return filled


@called
def next_turn(desk: Desk, earliest: int) -> int:
    """When the other side's next order fills, or else when to look again."""
    tape, state, legs, orders = desk.tape, desk.state, desk.book.legs, desk.book.orders
    if state.turn_at >= earliest + math.isnan(state.turn_price):
        return state.turn_at
    side = int(state.sign > 0)
    place = desk.against[side]
    while place < len(orders) and (
        legs[orders[place].leg].sign == state.sign
        or 2 * tape.row_end(orders[place].row) <= earliest
    ):
        place += 1
    desk.against[side], state.turn_at, state.turn_price = place, codes.NEVER, math.nan
    end, now = place, codes.NEVER
    while end < len(orders) and orders[end].row == orders[place].row:
        leg = orders[end].leg
        opposite = legs[leg].sign != state.sign
        desk.due[leg] = next_fill(desk, orders[end], earliest) if opposite else codes.NEVER
        now, end = min(now, desk.due[leg]), end + 1
    if now < codes.NEVER:
        first = orders[first_to_fill(desk, place, end, now)[0]]
        state.turn_at, state.turn_price = now, -entry_price(desk, first, now // 2)
    elif place < len(orders) and tape.row_end(orders[place].row) <= tape.last:
        state.turn_at = 2 * tape.row_end(orders[place].row)
    return state.turn_at


@inlined
def turns(desk: Desk, bar: int, price: float, floor: float, ceiling: float) -> bool:
    """Whether the move to this price meets the other side's order no later than an exit."""
    turn, noise = desk.state.turn_price, desk.tape.noise
    if turn < desk.state.sign * desk.tape.open[bar]:
        return price <= turn + noise and turn >= floor - noise
    return price >= turn - noise and turn <= ceiling + noise
