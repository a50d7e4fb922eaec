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

from barb.backtest.legs import PlannedLeg
from barb.backtest.levels import OWN, Levels
from barb.backtest.loop import codes, desk, postfix
from barb.backtest.loop.records import Order
from barb.backtest.plan import Simulation
from barb.backtest.programs import with_values
from barb.backtest.signals import Signals
from barb.expressions.at_open import as_at_open
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Constant, Node, Wrapper
from barb.ledger.fills import END
from barb.market.bars import Bars, day_date
from barb.market.next_bar import sure_day_after, with_next_bar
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
    add_price: float | None  # where an order to add rests


@dataclass(frozen=True)
class Signal:
    direction: str
    enters: str  # next_open; close: the last bar's own; if_open: the next open decides it
    day: str | None  # on which it enters, where that can be told
    order: str  # market, stop or limit
    price: float | None  # of a resting order


@dataclass(frozen=True)
class EndState:
    as_of: str  # the last base bar
    open_trade: OpenTrade | None
    signals: list[Signal]


def end_state(run: Simulation) -> EndState:
    trade = _open_trade(run)
    signals = [signal for signal in _signals_at_close(run) if _may_act(run, trade, signal)]
    return EndState(_stamp(run.plan.timeline.bars, run.plan.timeline.tape.last), trade, signals)


def _may_act(run: Simulation, trade: OpenTrade | None, signal: Signal) -> bool:
    if trade is None or trade.leaves_at_next_open:
        return True
    return run.plan.spec.reverse and signal.direction != trade.direction


def _signals_at_close(run: Simulation) -> list[Signal]:
    """The orders that the last close makes, if there is no position by then."""
    found = (_signal(run, place, leg) for place, leg in enumerate(run.plan.legs))
    made = {place: signal for place, signal in enumerate(found) if signal}
    return list((_still_resting(run) | made).values())


def _still_resting(run: Simulation) -> dict[int, Signal]:
    """By leg, the orders of earlier signals that are good for the next bar too."""
    view, book, row, found = run.plan.view, run.plan.book, run.plan.timeline.period_rows[1], {}
    for order in book.orders[book.orders["row"] == row] if _last_row_finished(run) else ():
        leg, good_for = run.plan.legs[order.leg], run.plan.legs[order.leg].strategy.good_for
        lasts = good_for == "session" or row + 1 < order.signal_row + leg.delay + int(good_for or 1)
        in_time = (
            _may_enter(run, order.leg)
            if view.day_unfinished
            else not (leg.lapses or good_for == "session")
        )
        if lasts and in_time and not _is_spent(run, order):
            day = view.last_day if view.day_unfinished else sure_day_after(view)
            found[int(order.leg)] = _signal_of(run, leg, "next_open", day, order.price)
    return found


def _stamp(bars: Bars, bar: int) -> str:
    if not bars.size.intraday:
        return str(day_date(bars.day[bar]))
    return bars.stamps(slice(bar, bar + 1))[0].isoformat()


def _open_trade(run: Simulation) -> OpenTrade | None:
    ledger, state = run.ledger, run.filled.state
    if len(ledger) == 0 or ledger.reason[-1] != END:
        return None
    holding, leg = run.filled.holdings[-1], run.leg_of(-1)
    by_close = [node for node in leg.exit_conditions.values() if node.known == Known.CLOSE]
    last_row, finished = run.plan.timeline.period_rows[1], _last_row_finished(run)
    own = _own_values(run, ahead=False)
    leaves = any(last_row in leg.signals.rows_where(with_values(node, own)) for node in by_close)
    bars_held = int(holding.bars_held) - (leg.timing == "close") - (not finished)
    parts = np.sort(run.filled.part_prices[: len(leg.strategy.parts)])

    def price(signed: float) -> float | None:
        return _quoted(run, state.sign * signed) if np.isfinite(signed) else None

    return OpenTrade(
        direction=leg.strategy.direction,
        entry_time=_stamp(run.plan.timeline.bars, run.position.entry_bar[-1]),
        entry_price=ledger.points.figure(ledger.entry_price[-1]),
        quantity=abs(float(run.position.traded_quantity[-1])),
        stop=price(state.stop),
        target=price(state.target),
        leaves_at_next_open=leaves and finished and leg.strategy.exit_at == "open",
        part_targets=[level for part in parts if (level := price(part)) is not None],
        bars_left=leg.strategy.exit_bars and leg.strategy.exit_bars - bars_held,
        add_price=price(state.add_price),
    )


def _quoted(run: Simulation, price: float) -> float:
    """An adjusted price in the contract or the share count of the period's end."""
    view, prices = run.plan.view, run.plan.timeline.prices
    shift = prices.shift_at(prices.last) if view.last_day < view.base.day[-1] else 0
    return run.ledger.points.figure((price - float(shift)) * float(prices.scale_at(prices.last)))


def _own_values(run: Simulation, *, ahead: bool) -> dict[str, float]:
    """The trade's and the account's at the next open. `ahead` counts that bar as held."""
    plan, state, ledger = run.plan, run.filled.state, run.ledger
    values = dict.fromkeys(postfix.OWN_VALUES, math.nan)
    closed = ledger.reason != END
    if not closed.all():
        holding, prices = run.filled.holdings[-1], (state.entry, state.last_fill)
        quoted = (_quoted(run, state.sign * price) for price in (*prices, holding.highest))
        values |= dict(zip(postfix.OWN_VALUES, quoted, strict=False))
        values["bars_held"] = float(holding.bars_held + ahead)
    pnl = ledger.money.pnl[closed]
    today = pnl[(ledger.exit_day[closed] == plan.view.last_day) & plan.view.day_unfinished]
    return values | {
        "equity": (ledger.capital or math.nan) + float(pnl.sum()),
        "day_pnl": float(today.sum()),
        "last_pnl": float(pnl[-1:].sum()),
        "trades_today": len(today),
        "losses_today": int((today < 0).sum()),
    }


def _last_row_finished(run: Simulation) -> bool:
    tape, last_row = run.plan.timeline.tape, run.plan.timeline.period_rows[1]
    return last_row < len(tape.ends) and tape.ends[last_row] <= tape.last + 1


def _signal(run: Simulation, place: int, leg: PlannedLeg) -> Signal | None:
    """An order that the last bar makes for after the data's end."""
    strategy, view = leg.strategy, run.plan.view
    if leg.timing == "open" or not (leg.fired_last and _last_row_finished(run)):
        return None
    last_day = view.last_day
    goes_on = view.day_unfinished and last_day == view.base.day[-1]
    same_day = leg.timing == "close" or goes_on
    if run.filled.state.ruined or (not _may_enter(run, place) if same_day else leg.lapses):
        return None
    row, tick = run.plan.timeline.period_rows[1], leg.contract.tick
    levels = Levels(leg.signals, strategy, np.array([row]), leg.timing, tick)
    allowed = leg.account_part and with_values(leg.account_part, _own_values(run, ahead=False))
    if levels.unknown.any() or (allowed and row not in leg.signals.rows_where(allowed, leg.timing)):
        return None
    day = last_day if same_day else sure_day_after(view) if view.rows.size <= DAILY else None
    return _signal_of(run, leg, leg.timing, day, np.ravel(levels.values["price"])[0])


def _signal_of(
    run: Simulation, leg: PlannedLeg, enters: str, day: int | None, level: float
) -> Signal:
    """`level` is a resting order's signed price, which is put on the tick as it is for a fill."""
    strategy, price = leg.strategy, None
    order = "market" if strategy.resting_price is None else "limit"
    if strategy.resting_price is not None and np.isfinite(level):
        tape, up = run.plan.timeline.tape, strategy.entry_stop is not None
        level = desk.on_tick(tape, run.plan.book, level, tape.last, up)
        price = _quoted(run, strategy.sign * level)
    return Signal(
        direction=strategy.direction,
        enters=enters,
        day=None if day is None else str(day_date(day)),
        order=order if strategy.entry_stop is None else "stop",
        price=price,
    )


def _may_enter(run: Simulation, place: int) -> bool:
    """Whether the last day's limits allow one more trade."""
    state, tape, book = run.filled.state, run.plan.timeline.tape, run.plan.book
    day = tape.day[tape.last]
    used_up = state.entry_day == day and state.entries >= book.legs[place].max_per_day
    in_time = book.flat_bar[place, day - tape.day[0]] > tape.last
    return bool(in_time and not used_up and state.halted_day != day)


def outlook(run: Simulation) -> EndState:
    """For a run whose period reaches the end of its bars."""
    state, legs = end_state(run), run.plan.legs
    if not _last_row_finished(run):
        resting = _resting(run)
        return replace(state, signals=[s for s in resting if _may_act(run, state.open_trade, s)])
    ahead = _NextOpen(run)
    trade = state.open_trade and ahead.exit_of(state.open_trade)
    if run.filled.state.ruined:
        return replace(state, open_trade=trade)
    at_open = (ahead.signal(place, leg) for place, leg in enumerate(legs) if leg.timing == "open")
    signals = [*_signals_at_close(run), *filter(None, at_open)]
    return EndState(state.as_of, trade, [each for each in signals if _may_act(run, trade, each)])


def _is_spent(run: Simulation, order: Order) -> bool:
    filled = run.orders
    return bool(((filled["signal_row"] == order.signal_row) & (filled["leg"] == order.leg)).any())


def _resting(run: Simulation) -> Iterator[Signal]:
    """The orders of the unfinished last bar. One that price reached in vain was refused."""
    tape, book, left = run.plan.timeline.tape, run.plan.book, run.position.exit_bar[-1:]
    row, today = run.plan.timeline.period_rows[1], run.plan.view.day_unfinished
    flat = np.arange(max([tape.starts[row], tape.first, *left + 1]), tape.last + 1)
    flat = flat[~tape.outside[flat]] if len(tape.outside) else flat
    for order in book.orders[book.orders["row"] == row]:
        leg, style = run.plan.legs[order.leg], book.legs[order.leg].style
        used = _is_spent(run, order)
        if style not in (codes.STOP_ORDER, codes.LIMIT_ORDER) or run.filled.state.ruined or used:
            continue
        day = run.plan.view.last_day if today else sure_day_after(run.plan.view)
        signal = _signal_of(run, leg, "next_open", day, order.price)
        from_below = (style == codes.STOP_ORDER) == (leg.strategy.sign > 0)
        assert signal.price is not None
        reached = tape.high[flat] >= signal.price if from_below else tape.low[flat] <= signal.price
        if not today or (_may_enter(run, order.leg) and not reached.any()):
            yield signal


class _NextOpen:
    def __init__(self, run: Simulation) -> None:
        self.run, self.view = run, run.plan.view
        self.today = self.view.day_unfinished
        self.day = self.view.last_day if self.today else sure_day_after(self.view)
        if self.view.base.size > DAILY:
            self.day = None
        self._settled, self._blind = cache(self._is_settled), cache(self._without_the_open)

    def exit_of(self, trade: OpenTrade) -> OpenTrade:
        leg = self.run.leg_of(-1)
        if trade.leaves_at_next_open or leg.strategy.exit_at == "close":
            return trade
        at_open = [node for node in leg.exit_conditions.values() if node.known == Known.OPEN]
        answers = [self._value(node) for node in at_open]
        leaves = True if 1 in answers else None if None in answers else False
        return replace(trade, leaves_at_next_open=leaves)

    def signal(self, place: int, leg: PlannedLeg) -> Signal | None:
        if self.today and not _may_enter(self.run, place):
            return None
        fires = self._value(leg.entry)
        levels = (
            self._value(n) for f, n in leg.levels.nodes.items() if f not in leg.levels.in_loop
        )
        if fires not in (1, None) or any(math.isnan(level or 0) for level in levels):
            return None
        resting = leg.strategy.resting_price
        level = 0 if resting is None else self._value(leg.signals.checked(str(resting), None))
        enters = "if_open" if fires is None or level is None else "next_open"
        signed = math.nan if level is None else leg.strategy.sign * level
        return _signal_of(self.run, leg, enters, self.day, signed)

    def _value(self, node: Node) -> float | None:
        """At the next open: NaN if it will have none, and None if that open decides it."""
        if isinstance(node.plain, Constant):
            return node.plain.value
        if self.day is None:
            return None
        there = self._signals.checked(node.text, None, OWN)
        there = as_at_open(with_values(there, _own_values(self.run, ahead=True)))
        value = float(evaluate(self._blind(there), self._signals.scope)[-1])
        return None if math.isnan(value) and not self._settled(there) else value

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
        if isinstance(node, Wrapper):
            return replace(node, inner=self._blind(node.inner))  # a name is computed once
        if isinstance(node, Call) and node.pointwise:
            arguments = (self._blind(a) if isinstance(a, Node) else a for a in node.arguments)
            return replace(node, arguments=tuple(arguments))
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
        if isinstance(node, Call) and node.function.role == "previous":
            return True
        if isinstance(node, Call) and node.function.name == "is_roll":
            return False
        return not node.reads_bars and all(map(self._settled, node.parts))
