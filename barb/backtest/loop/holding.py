"""A trade from its entry to its exit, bar by bar."""

import math

import numpy as np

from barb.backtest.loop import codes
from barb.backtest.loop.desk import (
    AHEAD,
    Desk,
    commission,
    count_through,
    expect_bar,
    loss_stop,
    note_range,
    open_pnl,
    record_fill,
    round_down,
    ruin_price,
    split_scale,
    step_of,
    to_points,
    trace_levels,
    traded_price,
)
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.following import follow, leaves, next_turn, turns, work_adds
from barb.backtest.loop.records import Book, Leg, LoopState, Order, Tape
from barb.ledger.fills import (
    BREAKEVEN,
    CLOSE,
    DAILY_LOSS,
    END,
    EXPRESSION,
    OPEN,
    REVERSE,
    TARGET,
    TIMEOUT,
    TRAILING_STOP,
    WIPED_OUT,
    WITHIN,
)


@inlined
def hold(tape: Tape, book: Book, desk: Desk, entered: int) -> int:
    """Follow a trade to its exit. Returns the first moment at which the next may enter."""
    state, entry_bar = desk.states[0], entered // 2
    holding = desk.holdings[state.trades]
    order = book.orders[holding.order]
    leg, exits = book.legs[order.leg], book.exits[order.leg]
    last, last_reason = _deadline(tape, book, order, entry_bar)
    by_condition = int(exits[count_through(exits, entered)])
    if by_condition <= last:
        last, last_reason = by_condition, EXPRESSION
    watchful = book.loss_limit < math.inf or leg.rolling
    ex = count_through(tape.ex_bars, entry_bar) if len(tape.dividends) > 0 else 0
    bar = (entered + 1) // 2
    while state.held > 0:
        until = min(last // 2, tape.ex_bars[ex])
        if leg.dynamic and bar > entry_bar:
            until = min(until, follow(tape, book, desk, order, bar))
        if book.reverse:
            until = min(until, next_turn(tape, book, desk, max(2 * bar, entered + 1)) // 2)
        if bar > entry_bar and not watchful:
            since, bar = bar, _coast(tape, book, desk, order, bar, until)
            if bar > since and (leg.dynamic or book.reverse):
                continue
        if tape.day[bar] != state.day:
            ahead = leg.sign * tape.close[bar - 1] - state.entry
            state.day, state.day_start = tape.day[bar], state.pnl + state.held * ahead
        while tape.ex_bars[ex] == bar:
            paid = leg.sign * state.held * tape.dividends[ex]
            state.pnl, state.banked, ex = state.pnl + paid, state.banked + paid, ex + 1
        _work_bar(tape, book, desk, order, bar, bar == entry_bar, last, last_reason)
        bar += 1

    left = desk.fills[state.fills - 1]
    rows_in_reach = tape.starts[order.row : order.row + left.bar - entry_bar + 1]
    holding.bars_held = len(rows_in_reach)
    if len(tape.starts) < len(tape.open):
        holding.bars_held = count_through(rows_in_reach, left.bar)
    _close_trade(book, state, tape.day[left.bar])
    state.ruined = left.reason == WIPED_OUT or book.capital + state.pnl <= tape.noise
    if left.reason == DAILY_LOSS:
        state.halted_day = state.day
        desk.counts[codes.HALTED] += 1
    moment = 2 * left.bar + (left.phase == CLOSE)
    turned = moment == state.turn_at and not math.isnan(state.turn_price)
    turned = turned and (left.reason == REVERSE or left.phase != WITHIN)
    state.turned_from = leg.sign if turned else 0.0
    return moment if turned or left.reason == EXPRESSION else 2 * left.bar + 1


@inlined
def _close_trade(book: Book, state: LoopState, day: int) -> None:
    if day != state.closed_day:
        state.closed_day, state.day_pnl, state.day_trades, state.day_losses = day, 0.0, 0, 0
    # Rounded, so that a scratch is no loss.
    state.last_pnl = np.rint((state.pnl - state.closed_pnl) * book.point_value * 1e6) / 1e6
    state.day_pnl = np.rint((state.day_pnl + state.last_pnl) * 1e6) / 1e6
    state.day_trades += 1
    state.day_losses += state.last_pnl < 0
    state.closed_pnl, state.trades = state.pnl, state.trades + 1


@inlined
def _deadline(tape: Tape, book: Book, order: Order, bar: int) -> tuple[int, int]:
    """The close at which the trade leaves if nothing else happens first, and why."""
    leg = book.legs[order.leg]
    timeout = int(book.flat_bar[order.leg, tape.day[bar] - tape.day[0]])
    last_row = order.row + leg.exit_bars - (leg.style != codes.AT_CLOSE)
    if last_row < len(tape.ends):
        timeout = min(timeout, tape.ends[last_row] - 1)
    return (2 * timeout + 1, TIMEOUT) if timeout <= tape.last else (2 * tape.last + 1, END)


@inlined
def _coast(tape: Tape, book: Book, desk: Desk, order: Order, bar: int, until: int) -> int:
    """Pass over the bars in which nothing fills and no stop moves, which are most of them."""
    state, leg = desk.states[0], book.legs[order.leg]
    holding, sign = desk.holdings[state.trades], leg.sign
    ahead, behind = (tape.high, tape.low) if sign > 0 else (tape.low, tape.high)
    floor = max(state.stop, ruin_price(book, state)) + tape.noise
    ceiling = _ceiling(desk, leg) + book.through / split_scale(tape, bar) - tape.noise
    if min(state.trail, state.breakeven) < math.inf or leg.reads_best:
        ceiling = min(ceiling, holding.highest)
    if not math.isnan(state.add_price):
        if step_of(book, order, state.step).style == codes.STOP_ORDER:
            ceiling = min(ceiling, state.add_price - tape.noise)
        else:
            floor = max(floor, state.add_price + tape.noise)
    lowest, highest, top_close, fall = math.inf, -math.inf, -math.inf, 0.0
    while bar < until:
        here = np.uint64(bar)  # an unsigned index needs no check for counting from the end
        high, low = sign * ahead[here], sign * behind[here]
        expect_bar(tape, bar + AHEAD)
        if low <= floor or high >= ceiling:
            break
        lowest, highest, fall = min(lowest, low), max(highest, high), max(fall, top_close - low)
        top_close = max(top_close, sign * tape.close[here])
        bar += 1
    if lowest < math.inf:
        note_range(state, holding, lowest, highest)
        holding.giveback = max(holding.giveback, state.held * fall)
        holding.peak = max(holding.peak, open_pnl(state, top_close))
    return bar


@inlined
def _work_bar(
    tape: Tape, book: Book, desk: Desk, order: Order, bar: int, first: bool, last: int, why: int
) -> None:
    """One base bar of a trade, as a path: its open, its worse end, its better end, its close."""
    state, leg = desk.states[0], book.legs[order.leg]
    holding = desk.holdings[state.trades]
    opened, high, low, closed = _lived_through(tape, book, state, leg, bar, first)

    worst, best, adding = math.inf, -math.inf, state.step <= leg.steps
    start, (rose, add_high, later_low) = opened, _for_adds(tape, book, leg, bar, opened, low, high)
    for step in range(5):
        at_high = step == (1 if book.high_first else 2)
        price = opened if step == 0 else closed if step == 4 else high if at_high else low
        phase = OPEN if step == 0 else CLOSE if step == 4 else WITHIN
        if step == 3:  # the exits have had the bar's whole range: now the adds have it
            style = codes.NONE
            if adding:
                reach = later_low if rose else low, min(add_high, _ceiling(desk, leg)), later_low
                style = work_adds(tape, book, desk, order, bar, WITHIN, start, reach)
            if style == codes.NONE:
                continue
            # In the worse reading, the low comes after an add if it then reaches the day's limit.
            safe = book.high_first or low > _day_stop(tape, book, state, leg, bar) + tape.noise
            price = high if style == codes.STOP_ORDER and safe else low
        elif adding and phase == WITHIN:
            top = high if at_high else add_high
            below, above = _before_exit(tape, desk, leg, bar, low, top, at_high, step == 1)
            style = work_adds(tape, book, desk, order, bar, WITHIN, start, (below, above, below))
            if style != codes.NONE:
                start, rose = state.last_fill, style == codes.STOP_ORDER
        if phase == CLOSE or (step == 2 and book.high_first):
            _move_stop(tape, book, desk, order, bar, phase == CLOSE)
        at_edge = phase == CLOSE or (phase == OPEN and not first)
        due = _due(tape, book, desk, order, bar, phase, price, last, why) if at_edge else codes.NONE
        stopped = _reach(tape, book, desk, leg, bar, phase, price, due)
        if adding and at_edge and state.held > 0:
            _add_at_edge(tape, book, desk, order, bar, phase, price)
        reached = open_pnl(state, price)
        worst, best = min(worst, reached), max(best, reached)
        if state.held == 0:
            both = stopped and phase == WITHIN and high >= _ceiling(desk, leg) - tape.noise
            desk.counts[codes.BOTH_EXITS] += both
            break

    state.stale = True
    latest = desk.fills[state.fills - 1]
    if latest.bar == bar:
        latest.worst, latest.best = worst, best
    if state.held > 0:
        holding.peak = max(holding.peak, open_pnl(state, closed))


@inlined
def _add_at_edge(
    tape: Tape, book: Book, desk: Desk, order: Order, bar: int, phase: int, price: float
) -> None:
    style = work_adds(tape, book, desk, order, bar, phase, price, (price, price, price))
    if style == codes.AT_CLOSE:
        _move_stop(tape, book, desk, order, bar, True)  # breakeven is at the new average


@inlined
def _for_adds(
    tape: Tape, book: Book, leg: Leg, bar: int, start: float, low: float, high: float
) -> tuple[bool, float, float]:
    """Whether a stop entry filled inside the bar; the high that adds see; and the low that they
    see after a stop order.

    An end of the bar may have come before a fill. The worse reading then lets it fill a stop order,
    but not a limit.
    """
    opened, closed = leg.sign * tape.open[bar], leg.sign * tape.close[bar]
    if start < opened - tape.noise:
        whole_high = max(leg.sign * tape.high[bar], leg.sign * tape.low[bar])
        high = closed if book.high_first else whole_high
    return start > opened + tape.noise, high, low if book.high_first else closed


@inlined
def _before_exit(
    tape: Tape, desk: Desk, leg: Leg, bar: int, low: float, high: float, at_high: bool, both: bool
) -> tuple[float, float]:
    """The range in which adds fill before an exit at this end of the bar; empty with no exit.

    Those on the way there are sure. Those at the other end are not, and count only with `both`:
    before a stop, which is the worse reading, or before a target, which is the better.
    """
    state, opened = desk.states[0], leg.sign * tape.open[bar]
    turn = state.turn_price if state.turn_at == 2 * bar else math.nan
    below = (max(state.stop, turn) if turn < opened else state.stop) + 3 * tape.noise
    above = min(_ceiling(desk, leg), turn if turn > opened else math.inf) - 3 * tape.noise
    if high <= above if at_high else low >= below:
        return math.inf, -math.inf
    return (
        max(low, below) if both or not at_high else math.inf,
        min(high, above) if both or at_high else -math.inf,
    )


@inlined
def _lived_through(
    tape: Tape, book: Book, state: LoopState, leg: Leg, bar: int, first: bool
) -> tuple[float, float, float, float]:
    """The bar's signed open, high, low and close, as far as the trade saw them."""
    opened, closed = leg.sign * tape.open[bar], leg.sign * tape.close[bar]
    high, low = leg.sign * tape.high[bar], leg.sign * tape.low[bar]
    high, low = max(high, low), min(high, low)
    if first and abs(opened - state.touched) > tape.noise:
        # Filled inside the bar, one of whose ends may have come before the fill.
        opened = state.touched
        if leg.style == codes.LIMIT_ORDER and not book.high_first:
            high = closed
        elif leg.style == codes.STOP_ORDER and book.high_first:
            low = closed
    return opened, high, low, closed


@called
def _due(
    tape: Tape,
    book: Book,
    desk: Desk,
    order: Order,
    bar: int,
    phase: int,
    price: float,
    last: int,
    why: int,
) -> int:
    """Why the trade leaves at this open or close, if it does."""
    state, leg, moment = desk.states[0], book.legs[order.leg], 2 * bar + (phase == CLOSE)
    if moment == state.turn_at and abs(state.turn_price - price) <= tape.noise:
        return REVERSE
    if leg.dynamic and leaves(tape, book, desk, order, bar, phase):
        return EXPRESSION
    return why if moment == last else codes.NONE


@inlined
def _reach(
    tape: Tape, book: Book, desk: Desk, leg: Leg, bar: int, phase: int, price: float, due: int
) -> bool:
    """Fill what the move to this price fills, and an exit that is due. Returns if a stop did."""
    state, holding = desk.states[0], desk.holdings[desk.states[0].trades]
    scale = split_scale(tape, bar)
    while state.held > 0:
        day_stop, ruin = _day_stop(tape, book, state, leg, bar), ruin_price(book, state)
        floor, ceiling = max(state.stop, day_stop, ruin), _ceiling(desk, leg)
        reason, level, size = due, price, state.held
        stopped = phase != CLOSE and price <= floor + tape.noise
        limit = False
        may_turn = phase == WITHIN and state.turn_at == 2 * bar
        if may_turn and turns(tape, state, bar, price, floor, ceiling):
            reason, level, stopped = REVERSE, state.turn_price, False
            limit = level > leg.sign * tape.open[bar]
        elif stopped:
            reason = DAILY_LOSS if day_stop > state.stop + tape.noise else state.stop_reason
            reason = WIPED_OUT if ruin > max(state.stop, day_stop) + tape.noise else reason
            level = price if phase == OPEN else floor
        elif phase != CLOSE and price >= ceiling + book.through / scale - tape.noise:
            reason, level = TARGET, price if phase == OPEN else ceiling
            if ceiling < state.target:
                size = _take_part(desk, ceiling)
        note_range(state, holding, level, level)
        if reason == codes.NONE:
            break
        slippage = 0.0 if limit or reason == TARGET else leg.slippage / scale
        charged = size * commission(tape, leg, level - slippage, bar)
        state.banked += size * (level - state.entry)
        state.held -= size
        record_fill(desk, bar, phase, reason, level - slippage, size, slippage, charged)
        if stopped:
            return True
    return False


@inlined
def _day_stop(tape: Tape, book: Book, state: LoopState, leg: Leg, bar: int) -> float:
    room = book.loss_limit + state.pnl - state.day_start
    return loss_stop(tape, leg, state.entry, room / state.held, bar, state.ticks)


@inlined
def _ceiling(desk: Desk, leg: Leg) -> float:
    """The nearest target, of a part or of the whole."""
    ceiling = desk.states[0].target
    for n in range(leg.parts):
        ceiling = min(ceiling, desk.part_prices[n])
    return ceiling


@inlined
def _take_part(desk: Desk, price: float) -> float:
    n = 0
    while desk.part_prices[n] != price:
        n += 1
    desk.part_prices[n] = math.inf
    is_last = desk.part_sizes[n] >= desk.states[0].held * (1 - 1e-9)
    return desk.states[0].held if is_last else float(desk.part_sizes[n])


@called
def _move_stop(tape: Tape, book: Book, desk: Desk, order: Order, bar: int, closed: bool) -> None:
    state, leg = desk.states[0], book.legs[order.leg]
    if min(state.trail, state.breakeven) == math.inf:
        return
    best = desk.holdings[state.trades].highest
    if leg.rolling and leg.trail_unit == codes.PERCENT:
        state.trail = to_points(order.trail, codes.PERCENT, traded_price(tape, leg, best, bar), 0.0)
    finished = min(len(tape.ends), book.trails.shape[1]) if closed and leg.rolling else 0
    while state.trail_row < finished and tape.ends[state.trail_row] <= bar + 1:
        if book.trails[order.leg, state.trail_row] > 0:
            state.trail = book.trails[order.leg, state.trail_row]
        state.trail_row += 1
    even = round_down(state.entry, state.ticks)
    ahead = best - max(state.entry, state.first_fill)  # the best may be from before a cheaper add
    if ahead >= state.breakeven - tape.noise and even > state.stop + tape.noise:
        state.stop, state.stop_reason = even, BREAKEVEN
    trailed = round_down(best - state.trail, state.ticks)
    if trailed > state.stop + tape.noise:
        state.stop, state.stop_reason = trailed, TRAILING_STOP
    trace_levels(desk, bar)
