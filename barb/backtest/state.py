"""Where a backtest stands at its last bar, and what it will do on the next."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from barb.backtest.legs import PlannedLeg
from barb.backtest.loop import codes
from barb.backtest.loop.records import Order
from barb.backtest.loop.tape import round_down, round_up, ticks_at
from barb.backtest.next_open import LastBar, NextOpen, next_bars_day
from barb.backtest.plan import Simulation
from barb.backtest.programs import split
from barb.expressions.nodes import Node
from barb.market.bars import day_date
from barb.market.next_bar import sure_day_after
from barb.market.timeframes import DAILY


@dataclass(frozen=True)
class OpenTrade:
    direction: str
    entry_time: str
    entry_price: float
    quantity: float  # what is left of it
    stop: float | None  # as it has moved
    target: float | None
    leaves_at_next_open: bool | None  # by exit_when; None if that open decides it
    part_targets: list[float]  # of the parts of a scale-out that have yet to leave
    bars_left: int | None  # by exit_bars; it leaves at the close of the last of them
    adds: str | None  # as a signal enters. One at the close is in the price and the quantity.
    add_order: str | None  # stop or limit, for one that rests
    add_price: float | None
    levels_wait: bool  # the next open may move them


@dataclass(frozen=True)
class Signal:
    direction: str
    enters: str  # next_open; close: the last bar's own; if_open: the next open decides it
    day: str | None  # on which it enters, where that can be told
    order: str  # market, stop or limit
    price: float | None  # of a resting order
    reverses: bool = False  # it closes the open trade


@dataclass(frozen=True)
class EndState:
    as_of: str  # the last base bar
    open_trade: OpenTrade | None
    signals: list[Signal]


def end_state(run: Simulation) -> EndState:
    """What the last close decided. It leaves out what reads the next open."""
    last = LastBar(run)
    signals = _signals_so_far(last) if last.finished else []
    return _state(last, [signal for signal in signals if signal.enters != "if_open"])


def outlook(run: Simulation) -> EndState:
    """Adds the orders of an unfinished bar, and the rules that are read at an open. It is for a run
    whose period reaches the end of its bars."""
    ahead = NextOpen(run.plan)
    last = LastBar(run, ahead)
    at_open = _signals_at_next_open(last, ahead) if last.finished else ()
    return _state(last, [*_signals_so_far(last), *at_open])


def _state(last: LastBar, signals: list[Signal]) -> EndState:
    as_of, signals = _stamp(last, last.tape.last), [] if last.state.ruined else signals
    if not last.in_trade:
        return EndState(as_of, None, signals)
    side, reverse = last.legs[last.order.leg].strategy.direction, last.book.reverse
    against = [replace(s, reverses=True) for s in signals if reverse and s.direction != side]
    turns = {signal.enters for signal in against if signal.order == "market"} - {"if_open"}
    trade = _open_trade(last, turns)
    if trade.leaves_at_next_open and not turns:
        return EndState(as_of, trade, [signal for signal in signals if signal.enters != "close"])
    return EndState(as_of, trade, against)


def _open_trade(last: LastBar, turns: set[str]) -> OpenTrade:
    """`turns` has the moments at which it is sure to be reversed."""
    state, ledger, leg = last.state, last.run.ledger, last.legs[last.order.leg]
    added = "close" not in turns and last.add_at_close()
    leaves, levels_wait = _leaves(last, leg), last.move_levels()
    strategy, adds, add_order = leg.strategy, "close" if added else None, None
    if (step := last.next_step) and not (leaves or turns):
        acts = last.acts_at_next_open(step.program, step.style)
        adds = adds or {True: "next_open", None: "if_open"}.get(acts)
        stopped_first = step.style == codes.LIMIT_ORDER and state.add_price < state.stop
        if np.isfinite(state.add_price) and not stopped_first:
            add_order = strategy.steps[state.step - 1].order
    entry = ledger.points.figure(ledger.entry_price[-1])
    if added or len(last.tape.split_bars):  # a broker restates it in the shares that are held now
        entry = _quoted(last, state.sign * state.entry)
    bars_held = int(ledger.bars_held[-1]) - (leg.timing == "close") - (not last.finished)
    parts = np.sort(last.desk.part_prices[: len(strategy.parts)])

    def price(signed: float) -> float | None:
        return _quoted(last, state.sign * signed) if np.isfinite(signed) else None

    return OpenTrade(
        direction=strategy.direction,
        entry_time=_stamp(last, last.run.position.entry_bar[-1]),
        entry_price=float(f"{entry:.7g}") if strategy.steps else entry,  # an average
        quantity=round(float(state.held / last.tape.scale(last.tape.last)), 9),
        stop=price(state.stop),
        target=price(state.target),
        leaves_at_next_open=leaves,
        part_targets=[level for level in map(price, parts) if level is not None],
        bars_left=strategy.exit_bars and strategy.exit_bars - bars_held,
        adds=adds,
        add_order=add_order,
        add_price=price(state.add_price) if add_order else None,
        levels_wait=levels_wait,
    )


def _leaves(last: LastBar, leg: PlannedLeg) -> bool | None:
    """Whether exit_when closes the open trade at the next open; None if that open decides it."""
    own = last.book.legs[last.order.leg]
    answers: list[float | None] = [last.acts_at_next_open(own.exit_program, own.exit_style)]
    for rule in (rule for rule in leg.exits.values() if last.finished and rule.mode is None):
        if rule.timing == "next_open":
            answers.append(last.row in leg.signals.rows_where(rule.node, rule.timing))
        elif rule.timing == "open" and last.ahead:
            answers.append(last.ahead.value(rule.node))
    return True if 1 in answers else None if None in answers else False


def _signals_so_far(last: LastBar) -> list[Signal]:
    """Each leg's order that still rests, or else that the last close makes, if it is flat then."""
    orders, found = last.book.orders, {}
    for order in orders[orders["row"] == last.row]:
        if _lasts(last, order) if last.finished else _still_works(last, order):
            day = next_bars_day(last.view)
            found[order.leg] = _signal(
                last, order.leg, "next_open", order.signal_row, day, order.price
            )
    for place in range(len(last.legs)) if last.finished else ():
        if signal := _signal_at_close(last, place):
            found[place] = signal
    return list(filter(None, found.values()))


def _lasts(last: LastBar, order: Order) -> bool:
    """Whether an order of the last bar is good for the next too."""
    leg, good_for = last.legs[order.leg], last.legs[order.leg].strategy.good_for or 1
    lasts = good_for == "session" or last.row + 1 < order.signal_row + leg.delay + int(good_for)
    ends_with_day = leg.lapses or good_for == "session"
    in_time = last.may_enter(order.leg) if last.view.day_unfinished else not ends_with_day
    return lasts and in_time and last.desk.spent[order.leg] != order.signal_row


def _still_works(last: LastBar, order: Order) -> bool:
    """Of an order of the unfinished last bar. One that price reached in vain was refused."""
    tape, strategy, filled = last.tape, last.legs[order.leg].strategy, last.run.orders
    spent = (filled["signal_row"] == order.signal_row) & (filled["leg"] == order.leg)
    if (price := _resting_at(last, order.leg, order.price)) is None or spent.any():
        return False
    since = max([tape.starts[last.row], tape.first, *last.run.position.exit_bar[-1:] + 1])
    flat = np.arange(since, tape.last + 1)
    flat = flat[~tape.outside[flat]] if len(tape.outside) else flat
    from_below = (strategy.order == "stop") == (strategy.sign > 0)
    reached = tape.high[flat] >= price if from_below else tape.low[flat] <= price
    return not last.view.day_unfinished or (last.may_enter(order.leg) and not reached.any())


def _signal_at_close(last: LastBar, place: int) -> Signal | None:
    leg, row, view = last.legs[place], np.array([last.row]), last.view
    if leg.timing == "open" or not leg.fired_last:
        return None
    if leg.timing == "close" and last.tape.ends[last.row] <= last.tape.last:
        return None  # bars have come since, so the loop has had that order
    same_day = leg.timing == "close" or last.day_goes_on
    in_time = last.may_enter(place) if same_day else not leg.lapses
    if not in_time or any(np.isnan(leg.read(node, row)).any() for node in _needed(leg)):
        return None
    day = view.last_day if same_day else sure_day_after(view) if view.rows.size <= DAILY else None
    price = math.nan
    if leg.resting:
        price = leg.on_tape(leg.resting, leg.read(leg.resting.node, row), row).item()
    return _signal(last, place, leg.timing, last.row, day, price)


def _signals_at_next_open(last: LastBar, ahead: NextOpen) -> Iterator[Signal]:
    for place, leg in enumerate(last.legs):
        if leg.timing != "open" or (ahead.today and not last.may_enter(place)):
            continue
        fires, levels = ahead.value(split(leg.entry)[0]), map(ahead.value, _needed(leg))
        if fires not in (1, None) or any(math.isnan(level or 0) for level in levels):
            continue
        level = ahead.value(leg.resting.node) if leg.resting else 0
        enters = "if_open" if fires is None or level is None else "next_open"
        price = math.nan if level is None else leg.strategy.sign * level
        if signal := _signal(last, place, enters, last.row + 1, ahead.day, price):
            yield signal


def _needed(leg: PlannedLeg) -> list[Node]:
    """What its levels need of the market, whichever way an if() that reads the trade goes."""

    def reads_own(node: Node) -> bool:
        return bool(node.reads_own) and not node.calls("if")

    parts = (part for rule in leg.levels.values() for part in rule.node.walk(into=reads_own))
    return [part for part in parts if not part.reads_own]


def _signal(
    last: LastBar, place: int, enters: str, row: int, day: int | None, price: float
) -> Signal | None:
    """That of a leg on this signal bar, if the account allows it."""
    strategy, allowed = last.legs[place].strategy, last.allows(place, row)
    if allowed is False:
        return None
    enters, date = enters if allowed else "if_open", None if day is None else str(day_date(day))
    return Signal(strategy.direction, enters, date, strategy.order, _resting_at(last, place, price))


def _resting_at(last: LastBar, place: int, signed: float) -> float | None:
    """A leg's order, on the tick as it is for a fill."""
    strategy, tape = last.legs[place].strategy, last.tape
    if strategy.order == "market" or not np.isfinite(signed):
        return None
    rounded = round_up if strategy.order == "stop" else round_down
    ticks = ticks_at(tape, last.book.ticks_per_point, tape.last)
    return _quoted(last, strategy.sign * rounded(signed, ticks))


def _quoted(last: LastBar, price: float) -> float:
    """An adjusted price in the contract or the share count of the period's end."""
    tape, view = last.tape, last.view
    shift = tape.shift(tape.last) if view.last_day < view.base.day[-1] else 0
    return last.run.ledger.points.figure((price - shift) * tape.scale(tape.last))


def _stamp(last: LastBar, bar: int) -> str:
    bars = last.run.plan.timeline.prices.bars
    if not bars.size.intraday:
        return str(day_date(bars.day[bar]))
    return bars.stamps(slice(bar, bar + 1))[0].isoformat()
