"""A trade from its entry to its exit, bar by bar."""

import math

import numpy as np

from barb.backtest.loop import codes
from barb.backtest.loop.desk import Desk
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.following import acts, follow, next_turn, turns, work_adds
from barb.backtest.loop.records import Leg, Order
from barb.backtest.loop.tape import AHEAD, count_through
from barb.ledger import fills
from barb.ledger.fills import CLOSE, OPEN, WITHIN


@inlined
def hold(desk: Desk, entered: int) -> int:
    """Follow a trade to its exit. Returns the first moment at which the next may enter."""
    tape, book, state, entry_bar = desk.tape, desk.book, desk.state, entered // 2
    order = book.orders[desk.holdings[state.trades].order]
    leg = book.legs[order.leg]
    _set_deadline(desk, order, entered)
    watchful = book.loss_limit < math.inf or leg.rolling
    ex = count_through(tape.ex_bars, entry_bar) if len(tape.dividends) > 0 else 0
    bar = (entered + 1) // 2
    if leg.style == codes.MARKET and not (watchful or leg.dynamic or book.reverse):
        bar = _coast_through_entry_bar(desk, order, bar)
    while state.held > 0:
        until = min(state.deadline // 2, tape.ex_bars[ex])
        if leg.dynamic and bar > entry_bar:
            until = min(until, follow(desk, order, bar))
        if book.reverse:
            until = min(until, next_turn(desk, max(2 * bar, entered + 1)) // 2)
        if bar > entry_bar and not watchful:
            since, bar = bar, _coast(desk, order, bar, until)
            if bar > since and (leg.dynamic or book.reverse):
                continue
        if tape.day[bar] != state.day:
            ahead = leg.sign * tape.close[bar - 1] - state.entry
            state.day, state.day_start = tape.day[bar], state.pnl + state.held * ahead
        while tape.ex_bars[ex] == bar:
            paid = leg.sign * state.held * tape.dividends[ex]
            state.pnl, state.banked, ex = state.pnl + paid, state.banked + paid, ex + 1
        _work_bar(desk, order, bar, bar == entry_bar)
        bar += 1
    return _close_trade(desk, order, entry_bar)


@inlined
def _set_deadline(desk: Desk, order: Order, entered: int) -> None:
    tape, leg, exits = desk.tape, desk.book.legs[order.leg], desk.book.exits[order.leg]
    timeout = desk.flat_bar(order, entered // 2)
    last_row = order.row + leg.exit_bars - (leg.style != codes.AT_CLOSE)
    if last_row < len(tape.ends):
        timeout = min(timeout, tape.ends[last_row] - 1)
    moment = 2 * min(timeout, tape.last) + 1
    reason = fills.TIMEOUT if timeout <= tape.last else fills.END
    by_condition = int(exits[count_through(exits, entered)])
    if by_condition <= moment:
        moment, reason = by_condition, fills.EXPRESSION
    desk.state.deadline, desk.state.deadline_reason = moment, reason


@inlined
def _close_trade(desk: Desk, order: Order, entry_bar: int) -> int:
    tape, book, state, left = desk.tape, desk.book, desk.state, desk.fills[desk.state.fills - 1]
    rows = tape.starts[order.row : order.row + left.bar - entry_bar + 1]  # as many as it may span
    in_parts = len(tape.starts) < len(tape.open)
    desk.holdings[state.trades].bars_held = count_through(rows, left.bar) if in_parts else len(rows)
    day = tape.day[left.bar]
    if day != state.closed_day:
        state.closed_day, state.day_pnl, state.day_trades, state.day_losses = day, 0.0, 0, 0
    # Rounded, so that a scratch is no loss.
    state.last_pnl = np.rint((state.pnl - state.closed_pnl) * book.point_value * 1e6) / 1e6
    state.day_pnl = np.rint((state.day_pnl + state.last_pnl) * 1e6) / 1e6
    state.day_trades += 1
    state.day_losses += state.last_pnl < 0
    state.closed_pnl, state.trades = state.pnl, state.trades + 1
    state.ruined = left.reason == fills.WIPED_OUT or book.capital + state.pnl <= tape.noise
    if left.reason == fills.DAILY_LOSS:
        state.halted_day = state.day
        desk.counts[codes.HALTED] += 1
    moment = 2 * left.bar + (left.phase == CLOSE)
    turned = moment == state.turn_at and not math.isnan(state.turn_price)
    turned = turned and (left.reason == fills.REVERSE or left.phase != WITHIN)
    state.turned_from = state.sign if turned else 0.0
    return moment if turned or left.reason == fills.EXPRESSION else 2 * left.bar + 1


@inlined
def _coast_through_entry_bar(desk: Desk, order: Order, bar: int) -> int:
    """An entry at the open sees its whole bar, so a quiet one needs no closer look."""
    tape, state = desk.tape, desk.state
    if _coast(desk, order, bar, min(state.deadline // 2, bar + 1)) == bar:
        return bar
    at_low = desk.open_pnl(state.sign * tape.low[bar])
    at_high = desk.open_pnl(state.sign * tape.high[bar])
    entry = desk.fills[state.fills - 1]
    entry.worst, entry.best = min(at_low, at_high), max(at_low, at_high)
    return bar + 1


@inlined
def _coast(desk: Desk, order: Order, bar: int, until: int) -> int:
    """Pass over the bars in which nothing fills and no stop moves, which are most of them."""
    tape, book, state, leg = desk.tape, desk.book, desk.state, desk.book.legs[order.leg]
    holding, sign = desk.holdings[state.trades], leg.sign
    ahead, behind = (tape.high, tape.low) if sign > 0 else (tape.low, tape.high)
    floor = max(state.stop, desk.ruin_price()) + tape.noise
    ceiling = desk.ceiling(leg) + book.through / tape.scale(bar) - tape.noise
    if min(state.trail, state.breakeven) < math.inf or leg.reads_best:
        ceiling = min(ceiling, holding.highest)
    if not math.isnan(state.add_price):
        if book.steps[order.leg, state.step].style == codes.STOP_ORDER:
            ceiling = min(ceiling, state.add_price - tape.noise)
        else:
            floor = max(floor, state.add_price + tape.noise)
    lowest, highest, top_close, fall = math.inf, -math.inf, -math.inf, 0.0
    while bar < until:
        here = np.uint64(bar)  # an unsigned index needs no check for counting from the end
        high, low = sign * ahead[here], sign * behind[here]
        tape.expect(bar + AHEAD)
        if low <= floor or high >= ceiling:
            break
        lowest, highest, fall = min(lowest, low), max(highest, high), max(fall, top_close - low)
        top_close = max(top_close, sign * tape.close[here])
        bar += 1
    if lowest < math.inf:
        desk.note_range(lowest, highest)
        holding.giveback = max(holding.giveback, state.held * fall)
        holding.peak = max(holding.peak, desk.open_pnl(top_close))
    return bar


@inlined
def _work_bar(desk: Desk, order: Order, bar: int, first: bool) -> None:
    """One base bar of a trade, as a path: its open, its worse end, its better end, its close."""
    state, leg, noise = desk.state, desk.book.legs[order.leg], desk.tape.noise
    holding, high_first = desk.holdings[state.trades], desk.book.high_first
    opened, high, low, closed = _lived_through(desk, leg, bar, first)

    worst, best, adding = math.inf, -math.inf, state.step <= leg.steps
    start, (rose, add_high, later_low) = opened, _for_adds(desk, leg, bar, opened, low, high)
    for step in range(5):
        at_high = step == (1 if high_first else 2)
        price = opened if step == 0 else closed if step == 4 else high if at_high else low
        phase = OPEN if step == 0 else CLOSE if step == 4 else WITHIN
        if step == 3:  # the exits have had the bar's whole range: now the adds have it
            style = codes.NONE
            if adding:
                reach = later_low if rose else low, min(add_high, desk.ceiling(leg)), later_low
                style = work_adds(desk, order, bar, WITHIN, start, reach)
            if style == codes.NONE:
                continue
            # In the worse reading, the low comes after an add if it then reaches the day's limit.
            safe = high_first or low > desk.day_stop(leg, bar, state.entry, state.held, 0.0) + noise
            price = high if style == codes.STOP_ORDER and safe else low
        elif adding and phase == WITHIN:
            top = high if at_high else add_high
            below, above = _before_exit(desk, leg, bar, low, top, at_high, step == 1)
            style = work_adds(desk, order, bar, WITHIN, start, (below, above, below))
            if style != codes.NONE:
                start, rose = state.last_fill, style == codes.STOP_ORDER
        if phase == CLOSE or (step == 2 and high_first):
            _move_stop(desk, order, bar, phase == CLOSE)
        at_edge = phase == CLOSE or (phase == OPEN and not first)
        due = _due(desk, order, bar, phase, price) if at_edge else codes.NONE
        stopped = _reach(desk, leg, bar, phase, price, due)
        if adding and at_edge and state.held > 0:
            _add_at_edge(desk, order, bar, phase, price)
        reached = desk.open_pnl(price)
        worst, best = min(worst, reached), max(best, reached)
        if state.held == 0:
            both = stopped and phase == WITHIN and high >= desk.ceiling(leg) - noise
            desk.counts[codes.BOTH_EXITS] += both
            break

    state.stale = True
    latest = desk.fills[state.fills - 1]
    if latest.bar == bar:
        latest.worst, latest.best = worst, best
    if state.held > 0:
        holding.peak = max(holding.peak, desk.open_pnl(closed))


@inlined
def _add_at_edge(desk: Desk, order: Order, bar: int, phase: int, price: float) -> None:
    if work_adds(desk, order, bar, phase, price, (price, price, price)) == codes.AT_CLOSE:
        _move_stop(desk, order, bar, True)  # breakeven is at the new average


@inlined
def _for_adds(
    desk: Desk, leg: Leg, bar: int, start: float, low: float, high: float
) -> tuple[bool, float, float]:
    """Whether a stop entry filled inside the bar; the high that adds see; and the low that they
    see after a stop order.

    An end of the bar may have come before a fill. The worse reading then lets it fill a stop order,
    but not a limit.
    """
    tape, high_first = desk.tape, desk.book.high_first
    opened, closed = leg.sign * tape.open[bar], leg.sign * tape.close[bar]
    if start < opened - tape.noise:
        high = closed if high_first else max(leg.sign * tape.high[bar], leg.sign * tape.low[bar])
    return start > opened + tape.noise, high, low if high_first else closed


@inlined
def _before_exit(
    desk: Desk, leg: Leg, bar: int, low: float, high: float, at_high: bool, both: bool
) -> tuple[float, float]:
    """The range in which adds fill before an exit at this end of the bar; empty with no exit.

    Those on the way there are sure. Those at the other end are not, and count only with `both`:
    before a stop, which is the worse reading, or before a target, which is the better.
    """
    state, opened, margin = desk.state, leg.sign * desk.tape.open[bar], 3 * desk.tape.noise
    turn = state.turn_price if state.turn_at == 2 * bar else math.nan
    below = (max(state.stop, turn) if turn < opened else state.stop) + margin
    above = min(desk.ceiling(leg), turn if turn > opened else math.inf) - margin
    if high <= above if at_high else low >= below:
        return math.inf, -math.inf
    lowest = max(low, below) if both or not at_high else math.inf
    return lowest, min(high, above) if both or at_high else -math.inf


@inlined
def _lived_through(desk: Desk, leg: Leg, bar: int, first: bool) -> tuple[float, ...]:
    """The bar's signed open, high, low and close, as far as the trade saw them."""
    tape = desk.tape
    opened, closed = leg.sign * tape.open[bar], leg.sign * tape.close[bar]
    high, low = leg.sign * tape.high[bar], leg.sign * tape.low[bar]
    high, low = max(high, low), min(high, low)
    if first and abs(opened - desk.state.touched) > tape.noise:
        # Filled inside the bar, one of whose ends may have come before the fill.
        opened = desk.state.touched
        if leg.style == codes.LIMIT_ORDER and not desk.book.high_first:
            high = closed
        elif leg.style == codes.STOP_ORDER and desk.book.high_first:
            low = closed
    return opened, high, low, closed


@called
def _due(desk: Desk, order: Order, bar: int, phase: int, price: float) -> int:
    """Why the trade leaves at this open or close, if it does."""
    state, leg, moment = desk.state, desk.book.legs[order.leg], 2 * bar + (phase == CLOSE)
    if moment == state.turn_at and abs(state.turn_price - price) <= desk.tape.noise:
        return fills.REVERSE
    if leg.dynamic and acts(desk, order, bar, phase, leg.exit_program, leg.exit_style):
        return fills.EXPRESSION
    return state.deadline_reason if moment == state.deadline else codes.NONE


@inlined
def _reach(desk: Desk, leg: Leg, bar: int, phase: int, price: float, due: int) -> bool:
    """Fill what the move to this price fills, and an exit that is due. Returns if a stop did."""
    tape, state, scale = desk.tape, desk.state, desk.tape.scale(bar)
    while state.held > 0:
        day_stop, ruin = desk.day_stop(leg, bar, state.entry, state.held, 0.0), desk.ruin_price()
        floor, ceiling = max(state.stop, day_stop, ruin), desk.ceiling(leg)
        reason, level, size, limit = due, price, state.held, False
        stopped = phase != CLOSE and price <= floor + tape.noise
        if phase == WITHIN and state.turn_at == 2 * bar and turns(desk, bar, price, floor, ceiling):
            reason, level, stopped = fills.REVERSE, state.turn_price, False
            limit = level > leg.sign * tape.open[bar]
        elif stopped:
            reason = fills.DAILY_LOSS if day_stop > state.stop + tape.noise else state.stop_reason
            reason = fills.WIPED_OUT if ruin > max(state.stop, day_stop) + tape.noise else reason
            level = price if phase == OPEN else floor
        elif phase != CLOSE and price >= ceiling + desk.book.through / scale - tape.noise:
            reason, level, limit = fills.TARGET, price if phase == OPEN else ceiling, True
            if ceiling < state.target:
                size = _take_part(desk, ceiling)
        desk.note_range(level, level)
        if reason == codes.NONE:
            break
        slippage = 0.0 if limit else leg.slippage / scale
        state.banked += size * (level - state.entry)
        state.held -= size
        desk.record_fill(leg, bar, phase, reason, level - slippage, size, slippage)
        if stopped:
            return True
    return False


@inlined
def _take_part(desk: Desk, price: float) -> float:
    n = 0
    while desk.part_prices[n] != price:
        n += 1
    desk.part_prices[n] = math.inf
    is_last = desk.part_sizes[n] >= desk.state.held * (1 - 1e-9)
    return desk.state.held if is_last else float(desk.part_sizes[n])


@called
def _move_stop(desk: Desk, order: Order, bar: int, closed: bool) -> None:
    tape, book, state, leg = desk.tape, desk.book, desk.state, desk.book.legs[order.leg]
    if min(state.trail, state.breakeven) == math.inf:
        return
    holding = desk.holdings[state.trades]
    if leg.rolling and book.slots[order.leg, codes.TRAIL].unit == codes.PERCENT:
        percent = book.levels[holding.order, codes.TRAIL]
        state.trail = tape.traded(leg, holding.highest, bar) * percent / 100
    finished = min(len(tape.ends), book.trails.shape[1]) if closed and leg.rolling else 0
    while state.trail_row < finished and tape.ends[state.trail_row] <= bar + 1:
        if book.trails[order.leg, state.trail_row] > 0:
            state.trail = book.trails[order.leg, state.trail_row]
        state.trail_row += 1
    # The best price may be from before a cheaper add.
    if holding.highest - max(state.entry, state.first_fill) >= state.breakeven - tape.noise:
        desk.raise_stop(state.entry, fills.BREAKEVEN)
    desk.raise_stop(holding.highest - state.trail, fills.TRAILING_STOP)
    desk.trace_levels(bar)
