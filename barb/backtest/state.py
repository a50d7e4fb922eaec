"""Where a backtest stands at its last bar, and what it will do on the next.

`end_state` has what the last close decided. `outlook` adds the orders that rest in an unfinished
bar, and the rules that are read at an open. Those are worked out on a made-up next bar, with every
part that would read its price left unknown, so that logic alone tells yes, no, or "it depends".
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from barb.backtest.last_desk import AtNextOpen, LastDesk, last_row_finished
from barb.backtest.legs import PlannedLeg
from barb.backtest.levels import OWN, Levels
from barb.backtest.loop import codes
from barb.backtest.loop.desk import on_tick
from barb.backtest.loop.records import Order
from barb.backtest.plan import Simulation
from barb.backtest.programs import split
from barb.backtest.signals import Signals
from barb.expressions.at_open import as_at_open
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Constant, Node
from barb.market.bars import Bars, day_date
from barb.market.market import View
from barb.market.next_bar import sure_day_after, with_next_bar
from barb.market.timeframes import DAILY

_ORDERS = {codes.STOP_ORDER: "stop", codes.LIMIT_ORDER: "limit"}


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
    """It leaves out what reads the next open, which `outlook` works out."""
    desk = LastDesk(run)
    signals = [signal for signal in _signals_at_close(run, desk) if signal.enters != "if_open"]
    return _state(run, desk, signals, lambda _: 0)


def _state(
    run: Simulation, desk: LastDesk, signals: list[Signal], at_next_open: AtNextOpen
) -> EndState:
    as_of = _stamp(run.plan.timeline.bars, run.plan.timeline.tape.last)
    if not desk.in_trade:
        return EndState(as_of, None, signals)
    own = run.leg_of(-1).strategy.direction
    against = [
        replace(signal, reverses=True)
        for signal in signals
        if run.plan.spec.reverse and signal.direction != own
    ]
    sure = [signal for signal in against if signal.order == "market" and signal.enters != "if_open"]
    turns = {signal.enters for signal in sure}
    if "close" not in turns:
        desk.add_at_close()
    leaves = _leaves(run, desk, at_next_open)
    trade = _open_trade(run, desk, leaves, ends=bool(leaves or turns))
    return EndState(as_of, trade, signals if leaves and not sure else against)


def _signals_at_close(run: Simulation, desk: LastDesk) -> list[Signal]:
    """The orders that the last close makes, if there is no position by then."""
    found = (_signal(run, desk, place, leg) for place, leg in enumerate(run.plan.legs))
    made = {place: signal for place, signal in enumerate(found) if signal}
    return list((_still_resting(run, desk) | made).values())


def _if_allowed(signal: Signal, allowed: bool | None) -> Signal | None:
    return replace(signal, enters="if_open") if allowed is None else signal if allowed else None


def _still_resting(run: Simulation, desk: LastDesk) -> dict[int, Signal]:
    """By leg, the orders of earlier signals that are good for the next bar too."""
    view, book, row, found = run.plan.view, run.plan.book, run.plan.timeline.period_rows[1], {}
    for order in book.orders[book.orders["row"] == row] if last_row_finished(run) else ():
        leg, good_for = run.plan.legs[order.leg], run.plan.legs[order.leg].strategy.good_for
        lasts = good_for == "session" or row + 1 < order.signal_row + leg.delay + int(good_for or 1)
        ends_with_day = leg.lapses or good_for == "session"
        in_time = _may_enter(run, order.leg) if view.day_unfinished else not ends_with_day
        if lasts and in_time and run.filled.desk.spent[order.leg] != order.signal_row:
            signal = _signal_of(run, leg, "next_open", _next_bars_day(view), order.price)
            if allowed := _if_allowed(signal, desk.allows(order.leg, order.signal_row)):
                found[int(order.leg)] = allowed
    return found


def _next_bars_day(view: View) -> int | None:
    return view.last_day if view.day_unfinished else sure_day_after(view)


def _stamp(bars: Bars, bar: int) -> str:
    if not bars.size.intraday:
        return str(day_date(bars.day[bar]))
    return bars.stamps(slice(bar, bar + 1))[0].isoformat()


def _leaves(run: Simulation, desk: LastDesk, at_next_open: AtNextOpen) -> bool | None:
    """Whether exit_when closes the open trade at the next open; None if that open decides it."""
    leg, last_row = run.leg_of(-1), run.plan.timeline.period_rows[1]
    if not last_row_finished(run) or leg.strategy.exit_at == "close":
        return False

    def holds(node: Node) -> float | None:
        if node.reads_own:
            return desk.leaves_at_next_open()
        if node.known == Known.OPEN:
            return at_next_open(node)
        return last_row in leg.signals.rows_where(node)

    answers = list(map(holds, leg.exit_conditions.values()))
    return True if 1 in answers else None if None in answers else False


def _open_trade(run: Simulation, desk: LastDesk, leaves: bool | None, *, ends: bool) -> OpenTrade:
    """One that `ends` at the next open adds no more."""
    state, holding, leg = desk.state, run.filled.holdings[-1], run.leg_of(-1)
    bars_held = int(holding.bars_held) - (leg.timing == "close") - (not last_row_finished(run))
    desk.move_levels()
    adds = {True: "next_open", None: "if_open"}.get(desk.adds_at_next_open())
    step, prices = desk.next_step, run.plan.timeline.prices
    rests = np.isfinite(state.add_price) and not ends
    if step and step.style == codes.LIMIT_ORDER and state.add_price < state.stop:
        rests = False  # the stop would end the trade first
    parts = np.sort(desk.part_prices[: len(leg.strategy.parts)])

    def price(signed: float) -> float | None:
        return _quoted(run, state.sign * signed) if np.isfinite(signed) else None

    return OpenTrade(
        direction=leg.strategy.direction,
        entry_time=_stamp(run.plan.timeline.bars, run.position.entry_bar[-1]),
        entry_price=_entry_price(run, desk),
        quantity=round(float(state.held / prices.scale_at(prices.last)), 9),
        stop=price(state.stop),
        target=price(state.target),
        leaves_at_next_open=leaves,
        part_targets=[level for part in parts if (level := price(part)) is not None],
        bars_left=leg.strategy.exit_bars and leg.strategy.exit_bars - bars_held,
        adds="close" if desk.added_at_close else None if ends else adds,
        add_order=_ORDERS[step.style] if step and rests else None,
        add_price=price(state.add_price) if rests else None,
        levels_wait=desk.levels_wait,
    )


def _entry_price(run: Simulation, desk: LastDesk) -> float:
    """After a split it is restated in the shares that are held now, as a broker does."""
    price = run.ledger.points.figure(run.ledger.entry_price[-1])
    if desk.added_at_close or len(run.position.prices.split_bars):
        price = _quoted(run, desk.state.sign * desk.state.entry)
    return float(f"{price:.7g}") if run.leg_of(-1).strategy.steps else price  # an average


def _quoted(run: Simulation, price: float) -> float:
    """An adjusted price in the contract or the share count of the period's end."""
    view, prices = run.plan.view, run.plan.timeline.prices
    shift = prices.shift_at(prices.last) if view.last_day < view.base.day[-1] else 0
    return run.ledger.points.figure((price - float(shift)) * float(prices.scale_at(prices.last)))


def _signal(run: Simulation, desk: LastDesk, place: int, leg: PlannedLeg) -> Signal | None:
    """An order that the last bar makes for after the data's end."""
    strategy, view = leg.strategy, run.plan.view
    if leg.timing == "open" or not (leg.fired_last and last_row_finished(run)):
        return None
    last_day, tape = view.last_day, run.plan.timeline.tape
    if leg.timing == "close" and tape.ends[run.plan.timeline.period_rows[1]] <= tape.last:
        return None  # bars have come since, so the loop has had that order
    same_day = leg.timing == "close" or desk.day_goes_on
    if run.filled.state.ruined or (not _may_enter(run, place) if same_day else leg.lapses):
        return None
    row, tick = run.plan.timeline.period_rows[1], leg.contract.tick
    levels = Levels(leg.signals, strategy, np.array([row]), leg.timing, tick)
    lines = (leg.signals.at(part, np.array([row]), before_close=False) for part in _lines(leg))
    if levels.unknown.any() or any(np.isnan(line.array[0]) for line in lines):
        return None
    day = last_day if same_day else sure_day_after(view) if view.rows.size <= DAILY else None
    signal = _signal_of(run, leg, leg.timing, day, np.ravel(levels.values["price"])[0])
    return _if_allowed(signal, desk.allows(place, row))


def _lines(leg: PlannedLeg) -> list[Node]:
    """What the levels that the loop works out need of the market, whichever way an if() goes."""

    def needed(node: Node) -> bool:
        return bool(node.reads_own) and not node.calls("if")

    parts = (part for level in leg.levels.in_loop.values() for part in level.walk(into=needed))
    return [part for part in parts if not part.reads_own]


def _signal_of(
    run: Simulation, leg: PlannedLeg, enters: str, day: int | None, level: float
) -> Signal:
    """`level` is a resting order's signed price, which is put on the tick as it is for a fill."""
    strategy, price = leg.strategy, None
    if strategy.resting_price is not None and np.isfinite(level):
        tape, up = run.plan.timeline.tape, strategy.entry_stop is not None
        level = on_tick(tape, run.plan.book, level, tape.last, up)
        price = _quoted(run, strategy.sign * level)
    date = None if day is None else str(day_date(day))
    return Signal(strategy.direction, enters, date, strategy.order, price)


def _may_enter(run: Simulation, place: int) -> bool:
    """Whether the last day's limits allow one more trade."""
    state, tape, book = run.filled.state, run.plan.timeline.tape, run.plan.book
    day = tape.day[tape.last]
    used_up = state.entry_day == day and state.entries >= book.legs[place].max_per_day
    in_time = book.flat_bar[place, day - tape.day[0]] > tape.last
    return bool(in_time and not used_up and state.halted_day != day)


def outlook(run: Simulation) -> EndState:
    """For a run whose period reaches the end of its bars."""
    if not last_row_finished(run):
        desk = LastDesk(run)
        return _state(run, desk, list(_resting(run, desk)), lambda _: None)
    ahead, legs = _NextOpen(run), enumerate(run.plan.legs)
    desk = LastDesk(run, ahead.value)
    at_open = (ahead.signal(desk, place, leg) for place, leg in legs if leg.timing == "open")
    signals = [*_signals_at_close(run, desk), *filter(None, at_open)]
    return _state(run, desk, [] if run.filled.state.ruined else signals, ahead.value)


def _is_spent(run: Simulation, order: Order) -> bool:
    filled = run.orders
    return bool(((filled["signal_row"] == order.signal_row) & (filled["leg"] == order.leg)).any())


def _resting(run: Simulation, desk: LastDesk) -> Iterator[Signal]:
    """The orders of the unfinished last bar. One that price reached in vain was refused."""
    tape, book, left = run.plan.timeline.tape, run.plan.book, run.position.exit_bar[-1:]
    row, today = run.plan.timeline.period_rows[1], run.plan.view.day_unfinished
    flat = np.arange(max([tape.starts[row], tape.first, *left + 1]), tape.last + 1)
    flat = flat[~tape.outside[flat]] if len(tape.outside) else flat
    for order in book.orders[book.orders["row"] == row]:
        leg, style = run.plan.legs[order.leg], book.legs[order.leg].style
        if style not in _ORDERS or run.filled.state.ruined or _is_spent(run, order):
            continue
        signal = _signal_of(run, leg, "next_open", _next_bars_day(run.plan.view), order.price)
        from_below = (style == codes.STOP_ORDER) == (leg.strategy.sign > 0)
        assert signal.price is not None
        reached = tape.high[flat] >= signal.price if from_below else tape.low[flat] <= signal.price
        if not today or (_may_enter(run, order.leg) and not reached.any()):
            allowed = desk.allows(order.leg, order.signal_row)
            yield from filter(None, [_if_allowed(signal, allowed)])


class _NextOpen:
    def __init__(self, run: Simulation) -> None:
        self.run, self.view = run, run.plan.view
        self.today = self.view.day_unfinished
        self.day = None if self.view.base.size > DAILY else _next_bars_day(self.view)
        self._settled, self._blind = cache(self._is_settled), cache(self._without_the_open)

    def signal(self, desk: LastDesk, place: int, leg: PlannedLeg) -> Signal | None:
        if self.today and not _may_enter(self.run, place):
            return None
        fires = self.value(split(leg.entry)[0])
        fixed = [n for field, n in leg.levels.nodes.items() if field not in leg.levels.in_loop]
        levels = map(self.value, [*fixed, *_lines(leg)])
        if fires not in (1, None) or any(math.isnan(level or 0) for level in levels):
            return None
        resting = leg.strategy.resting_price
        level = 0 if resting is None else self.value(leg.signals.checked(str(resting), None))
        enters = "if_open" if fires is None or level is None else "next_open"
        signed = math.nan if level is None else leg.strategy.sign * level
        allowed = desk.allows(place, self.run.plan.timeline.period_rows[1] + 1)
        return _if_allowed(_signal_of(self.run, leg, enters, self.day, signed), allowed)

    def value(self, node: Node) -> float | None:
        """At the next open: NaN if it will have none, and None if that open decides it."""
        if isinstance(node.plain, Constant):
            return node.plain.value
        if self.day is None:
            return None
        there = as_at_open(self._again(node))
        value = float(evaluate(self._blind(there), self._signals.scope)[-1])
        return None if math.isnan(value) and not self._settled(there) else value

    def _again(self, node: Node) -> Node:
        """The same expression, of the bars with the next one."""
        if node.calls("follow"):
            return self._again(node.parts[0])
        if isinstance(node, Call) and node.pointwise:  # `split` makes some that have no text
            return node.with_parts(self._again)
        return node if isinstance(node, Constant) else self._signals.checked(node.text, None, OWN)

    @cached_property
    def _signals(self) -> Signals:
        plan, base = self.run.plan, self.view.base
        assert self.day is not None
        opens = base.clock[base.day_starts[:-1][-5:]].min()
        if self.view.window.moving:
            opens = self.view.window.on(self.day).start
        clock = int(base.clock[-1] + base.size.seconds if self.today else opens)
        ahead, scope = with_next_bar(self.view, self.day, clock), plan.signals.scope
        return Signals(ahead, scope.check, plan.spec.map, scope.others)

    def _without_the_open(self, node: Node) -> Node:
        if self._settled(node):
            return node
        if node.pointwise:
            return node.with_parts(self._blind)  # cached, so that a name is computed once
        return Constant(node.text, node.kind, Known.OPEN, math.nan)

    def _is_settled(self, node: Node) -> bool:
        """Whether the bars so far, and the calendar, fix its value at the next open."""
        if isinstance(node, Elsewhere):
            own, read = self.view.window, node.window or (node.scope and node.scope.view.window)
            if read and self.day is not None:
                own, read = own.on(self.day), read.on(self.day)
            in_hours = bool(read and own.start <= read.start and read.end <= own.end)
            earlier = {"during": node.span is None, "on": node.inner.known == Known.CLOSE}
            over = self.today and node.form == "during" and node.known == Known.OPEN
            return (over or (in_hours and earlier.get(node.form, False))) and not node.other_symbols
        unknown = node.reads_bars or node.calls("is_roll")
        return node.looks_back or (not unknown and all(map(self._settled, node.parts)))
