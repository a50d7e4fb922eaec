"""What a backtest will do on the bar after its last, as far as that can be known.

`end_state` has what the last close decided. This adds the orders that rest in an unfinished bar,
and the rules that are read at an open. Those are worked out on a made-up next bar, with every
part that would read its price left unknown, so that logic alone tells yes, no, or "it depends".
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from barb.backtest import fills
from barb.backtest.engine import Run
from barb.backtest.legs import PlannedLeg
from barb.backtest.signals import Signals
from barb.backtest.state import (
    EndState,
    OpenTrade,
    Signal,
    day_after,
    end_state,
    last_row_finished,
    may_enter,
    signal_of,
    signals_at_close,
)
from barb.expressions.at_open import as_at_open
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import Elsewhere
from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Constant, Node, Wrapper
from barb.market.market import View
from barb.market.timeframes import DAILY


def outlook(run: Run) -> EndState:
    """For a run whose period reaches the end of its bars."""
    state, legs = end_state(run), run.plan.legs
    if not last_row_finished(run):
        return state if state.open_trade else replace(state, signals=list(_resting(run)))
    ahead = _NextOpen(run)
    trade = state.open_trade and ahead.exit_of(state.open_trade)
    if run.filled.state.ruined or (trade and not trade.leaves_at_next_open):
        return replace(state, open_trade=trade)
    at_open = (ahead.signal(place, leg) for place, leg in enumerate(legs) if leg.timing == "open")
    return EndState(state.as_of, trade, [*signals_at_close(run), *filter(None, at_open)])


def _resting(run: Run) -> Iterator[Signal]:
    """The orders of the unfinished last bar. One that price reached in vain was refused."""
    tape, book, ledger = run.plan.timeline.tape, run.plan.book, run.ledger
    row, today = run.plan.timeline.period_rows[1], run.view.day_unfinished
    flat = np.arange(max([tape.starts[row], tape.first, *ledger.exit_bar[-1:] + 1]), tape.last + 1)
    flat = flat[~tape.outside[flat]] if len(tape.outside) else flat
    for order in book.orders[book.orders["row"] == row]:
        leg, style = run.plan.legs[order.leg], book.legs[order.leg].style
        if style not in (fills.STOP_ORDER, fills.LIMIT_ORDER) or run.filled.state.ruined:
            continue
        day = run.view.last_day if today else day_after(run.view)
        signal = signal_of(run, leg, "next_open", day, order.price)
        from_below = (style == fills.STOP_ORDER) == (leg.strategy.sign > 0)
        assert signal.price is not None
        reached = tape.high[flat] >= signal.price if from_below else tape.low[flat] <= signal.price
        if not today or (may_enter(run, order.leg) and not reached.any()):
            yield signal


class _NextOpen:
    def __init__(self, run: Run) -> None:
        self.run, self.view = run, run.view
        self.today = self.view.day_unfinished
        self.day = self.view.last_day if self.today else day_after(self.view)
        if self.view.base.size > DAILY:
            self.day = None
        self._settled, self._blind = cache(self._is_settled), cache(self._without_the_open)

    def exit_of(self, trade: OpenTrade) -> OpenTrade:
        plan = self.run.plan
        leg = plan.legs[plan.book.orders[self.run.ledger.holdings[-1].order].leg]
        if trade.leaves_at_next_open or leg.strategy.exit_at == "close":
            return trade
        at_open = [node for node in leg.exit_conditions.values() if node.known == Known.OPEN]
        answers = [self._value(node) for node in at_open]
        leaves = True if 1 in answers else None if None in answers else False
        return replace(trade, leaves_at_next_open=leaves)

    def signal(self, place: int, leg: PlannedLeg) -> Signal | None:
        if self.today and not may_enter(self.run, place):
            return None
        fires = self._value(leg.entry)
        levels = map(self._value, leg.levels.nodes.values())
        if fires not in (1, None) or any(math.isnan(level or 0) for level in levels):
            return None
        resting = leg.strategy.resting_price
        level = 0 if resting is None else self._value(leg.signals.checked(str(resting), None))
        enters = "if_open" if fires is None or level is None else "next_open"
        signed = math.nan if level is None else leg.strategy.sign * level
        return signal_of(self.run, leg, enters, self.day, signed)

    def _value(self, node: Node) -> float | None:
        """At the next open: NaN if it will have none, and None if that open decides it."""
        if isinstance(node.plain, Constant):
            return node.plain.value
        if self.day is None:
            return None
        there = as_at_open(self._signals.checked(node.text, None))
        value = float(evaluate(self._blind(there), self._signals.scope)[-1])
        return None if math.isnan(value) and not self._settled(there) else value

    @cached_property
    def _signals(self) -> Signals:
        scope = self.run.plan.signals.scope
        names = {name: definition.text for name, definition in scope.definitions.items()}
        return Signals(self._one_bar_longer(), scope.check, names, scope.others)

    def _one_bar_longer(self) -> View:
        view, base, stored = self.view, self.view.base, self.view.history.bars
        assert self.day is not None
        opens = base.clock[base.day_starts[:-1][-5:]].min()
        clock = int(base.clock[-1] + base.size.seconds if self.today else opens)
        bars = stored.take(slice(int(stored.time.searchsorted(base.time[-1], "right"))))
        day_start = view.instrument.hours.day_start
        longer = replace(
            view.history, bars=bars.followed_by(self.day, clock, day_start, base.close[-1])
        )
        histories = [longer if each is view.history else each for each in view.market.histories]
        alone, whole = map(view.market.holding, ([longer], histories))
        return replace(alone.view(view.rows.size, view.session), market=whole)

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
            in_hours = bool(read and own.start <= read.start and read.end <= own.end)
            earlier = {"during": node.span is None, "on": node.inner.known == Known.CLOSE}
            over = self.today and node.form == "during" and node.known == Known.OPEN
            return (over or (in_hours and earlier.get(node.form, False))) and not node.other_symbols
        if isinstance(node, Call) and node.function.role == "previous":
            return True
        if isinstance(node, Call) and node.function.name == "is_roll":
            return False
        return not node.reads_bars and all(map(self._settled, node.parts))
