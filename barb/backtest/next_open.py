"""What the bars so far tell of the next open, for an expression and for the fill loop's programs.

Each is worked out on a made-up next bar, with every part that would read that bar's price left
unknown, so that logic alone tells yes, no, or "it depends".
"""

import math
from copy import copy
from functools import cache, cached_property
from itertools import takewhile

import numpy as np

from barb.backtest.loop import codes, following, postfix
from barb.backtest.loop.desk import Desk
from barb.backtest.loop.records import Op, Order, Step
from barb.backtest.plan import Plan, Simulation
from barb.backtest.rules import OWN
from barb.backtest.signals import Signals
from barb.expressions.evaluator import evaluate
from barb.expressions.joins import SpecialForm
from barb.expressions.kinds import Known
from barb.expressions.nodes import Call, Constant, Node, as_at_open
from barb.ledger.fills import CLOSE, END, Fill, Holding
from barb.market.market import View
from barb.market.next_bar import sure_day_after, with_next_bar
from barb.market.timeframes import DAILY
from barb.records import blank


class LastBar:
    """A copy of the loop's desk, on which a trade that only the data's end closed is still open."""

    def __init__(self, run: Simulation, ahead: "NextOpen | None" = None) -> None:
        """Without `ahead`, the next open decides all that reads it."""
        self.run, self.ahead, self.row = run, ahead, run.plan.timeline.last_row
        tape, book, view = run.desk.tape, run.desk.book, run.plan.view
        self.tape, self.book, self.view, self.legs = tape, book, view, run.plan.legs
        self.finished = self.row < len(tape.ends) and tape.ends[self.row] <= tape.last + 1
        self.day_goes_on = view.day_unfinished and view.last_day == view.base.day[-1]
        self.in_trade = len(run.ledger) > 0 and run.ledger.reason[-1] == END
        self.order = run.orders[-1] if self.in_trade else blank(Order, 1)[0]
        self.state = state = copy(run.desk.state)
        self.desk = run.desk._replace(
            state=state,
            fills=blank(Fill, book.most_fills),
            holdings=run.desk.holdings[-1:].copy() if self.in_trade else blank(Holding, 1),
            counts=run.desk.counts.copy(),
            part_prices=run.desk.part_prices.copy(),
        )
        state.fills = state.trades = 0
        state.started, state.finished = self.row, self.row - (not self.finished)
        if self.in_trade:  # undo its exit
            state.held = abs(run.desk.fills[-1].quantity)
            state.closed_pnl -= state.last_pnl / book.point_value
            state.day_pnl = round(state.day_pnl - state.last_pnl, 6)
            state.day_trades -= 1
            state.day_losses -= state.last_pnl < 0
            state.last_pnl = round(float(run.ledger.money.pnl[-2:-1].sum()), 6)

    @property
    def next_step(self) -> Step | None:
        leg, step = self.order.leg, self.state.step
        return self.book.steps[leg, step] if step <= self.book.legs[leg].steps else None

    def may_enter(self, leg: int) -> bool:
        """Whether the last day's limits allow one more trade."""
        state, day = self.state, self.tape.day[self.tape.last]
        used_up = state.entry_day == day and state.entries >= self.book.legs[leg].max_per_day
        in_time = self.book.flat_bar[leg, day - self.tape.day[0]] > self.tape.last
        return bool(in_time and not used_up and state.halted_day != day)

    def allows(self, leg: int, signal_row: int) -> bool | None:
        """Whether the account meets an entry's condition. A trade that must close first decides."""
        program, at_close = self.book.legs[leg].entry_program, self.legs[leg].timing == "close"
        if program < 0:
            return True
        return (
            None if self.in_trade and not at_close else self._holds(program, signal_row, at_close)
        )

    def acts_at_next_open(self, program: int, style: int) -> bool | None:
        """Of an exit's condition, or an add's."""
        if not self.finished or style not in (codes.MARKET, codes.AT_NEXT_OPEN):
            return False
        return self._holds(program, self.row + (style == codes.MARKET))

    def add_at_close(self) -> bool:
        """The loop leaves this out, as it does an entry there: no bar follows."""
        last, close = self.tape.last, self.state.sign * float(self.tape.close[self.tape.last])
        desk = self.desk._replace(tape=self.tape._replace(last=last + 1))
        following.work_adds(desk, self.order, last, CLOSE, close, (close, close, close))
        return bool(self.state.fills)

    def move_levels(self) -> bool:
        """To those of the next bar on which orders work. Returns whether its open may move them."""
        programs, step = [*self.book.slots["program"][self.order.leg]], self.next_step
        programs += [step.program] if step and not math.isnan(self.state.add_price) else []
        ops = [op for program in programs for op in self._ops(program)]
        read = {op.operand for op in ops if op.code == postfix.AT_OPEN}
        counts_bars = any(op.code == postfix.OWN and op.operand == postfix.BARS_HELD for op in ops)
        desk, waits = self.desk, False
        if self.finished and (read or counts_bars):
            waits = len(self.tape.outside) > 0 and not self.day_goes_on  # a night comes first
            if not waits:
                desk, waits = self._with_next_row(read)
                self.state.started = self.row + 1
        following.move_levels(desk, self.order, self.tape.last)
        return waits

    def _holds(self, program: int, row: int, at_close: bool = False) -> bool | None:
        """A condition on this signal bar, which may be the next; None if its open decides it."""
        read = {op.operand for op in self._ops(program) if op.code == postfix.AT_ROW}
        desk, undecided = self._with_next_row(read if row > self.row else set())
        day = self.tape.day[self.tape.last] + (not (at_close or self.day_goes_on))
        desk = desk._replace(tape=self.tape._replace(day=np.broadcast_to(day, self.tape.day.shape)))
        with np.errstate(all="ignore"):
            value = postfix.value_of(desk, self.order, program, row, self.tape.last)
        return None if math.isnan(value) and undecided else value == 1

    def _ops(self, program: int) -> list[Op]:
        ops = self.book.ops[program:] if program >= 0 else ()
        return list(takewhile(lambda op: op.code != postfix.RETURN, ops))

    def _with_next_row(self, read: set[int]) -> tuple[Desk, bool]:
        """The desk, with these operands there; and whether the next open decides any."""
        if not read:
            return self.desk, False
        nodes = self.run.plan.programs.operand_nodes
        values = {at: self.ahead.value(nodes[at]) if self.ahead else None for at in read}
        column = np.array([values.get(at) for at in range(len(nodes))], dtype=float)
        book = self.book._replace(operands=np.c_[self.book.operands[:, : self.row + 1], column])
        return self.desk._replace(book=book), None in values.values()


def next_bars_day(view: View) -> int | None:
    return view.last_day if view.day_unfinished else sure_day_after(view)


class NextOpen:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.view, self.today = plan, plan.view, plan.view.day_unfinished
        self.day = None if self.view.base.size > DAILY else next_bars_day(self.view)
        self._settled, self._blind = cache(self._is_settled), cache(self._without_the_open)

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
        plan, base = self.plan, self.view.base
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
        if isinstance(node, SpecialForm):
            own, read = self.view.window, node.window or (node.scope and node.scope.view.window)
            if read and self.day is not None:
                own, read = own.on(self.day), read.on(self.day)
            in_hours = bool(read and own.start <= read.start and read.end <= own.end)
            earlier = {"during": node.span is None, "on": node.inner.known == Known.CLOSE}
            over = self.today and node.form == "during" and node.known == Known.OPEN
            return (over or (in_hours and earlier.get(node.form, False))) and not node.other_symbols
        unknown = node.reads_bars or node.calls("is_roll")
        return node.looks_back or (not unknown and all(map(self._settled, node.parts)))
