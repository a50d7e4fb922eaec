"""The fill loop's desk at the last bar, taken on to the next open by the loop's own rules."""

import math
from collections.abc import Callable

import numpy as np

from barb.backtest.loop import codes, following, postfix
from barb.backtest.loop.desk import value_of
from barb.backtest.loop.records import Order, Step
from barb.backtest.plan import Simulation
from barb.expressions.nodes import Node
from barb.ledger.fills import CLOSE, END, Fill, Holding
from barb.records import blank

AtNextOpen = Callable[[Node], float | None]  # None if that open decides it


def last_row_finished(run: Simulation) -> bool:
    tape, last_row = run.plan.timeline.tape, run.plan.timeline.period_rows[1]
    return last_row < len(tape.ends) and tape.ends[last_row] <= tape.last + 1


class LastDesk:
    """A copy of it, on which a trade that only the data's end closed is open. Prices are signed."""

    def __init__(self, run: Simulation, at_next_open: AtNextOpen = lambda _: None) -> None:
        self._run, self._at_next_open = run, at_next_open
        self._tape, self._book, desk = run.plan.timeline.tape, run.plan.book, run.filled.desk
        self._row, view = run.plan.timeline.period_rows[1], run.plan.view
        self.in_trade = len(run.ledger) > 0 and run.ledger.reason[-1] == END
        self.day_goes_on = view.day_unfinished and view.last_day == view.base.day[-1]
        self._desk = desk._replace(
            states=desk.states.copy(),
            fills=blank(Fill, self._book.most_fills),
            holdings=run.filled.holdings[-1:].copy() if self.in_trade else blank(Holding, 1),
            counts=desk.counts.copy(),
            part_prices=desk.part_prices.copy(),
        )
        self.state, self.part_prices = self._desk.states[0], self._desk.part_prices
        self.state.fills = self.state.trades = 0
        self.state.started = self._row
        self.state.finished = self._row - (not last_row_finished(run))
        self._order = blank(Order, 1)[0]
        self.added_at_close = self.levels_wait = False
        if self.in_trade:
            self._reopen()

    def _reopen(self) -> None:
        run, state = self._run, self.state
        self._order = self._book.orders[run.filled.holdings[-1].order]
        state.held = abs(run.filled.fills[-1].quantity)
        state.closed_pnl -= state.last_pnl / self._book.point_value
        state.day_pnl = round(state.day_pnl - state.last_pnl, 6)
        state.day_trades -= 1
        state.day_losses -= state.last_pnl < 0
        state.last_pnl = round(float(run.ledger.money.pnl[-2:-1].sum()), 6)

    def add_at_close(self) -> None:
        """The loop leaves this out, as it does an entry there: no bar follows."""
        tape, close = self._tape, self.state.sign * float(self._tape.close[self._tape.last])
        longer, at = tape._replace(last=tape.last + 1), (tape.last, CLOSE, close, (close,) * 3)
        following.work_adds(longer, self._book, self._desk, self._order, *at)
        self.added_at_close = bool(self.state.fills)

    def move_levels(self) -> None:
        """To those of the next bar on which orders work, as far as they are known."""
        tape, book, step = self._tape, self._book, self.next_step
        programs = [*book.programs[self._order.leg, codes.STOP_PRICE_SLOT :]]
        programs += [step.program] if step and not math.isnan(self.state.add_price) else []
        ops = [op for program in programs for op in self._ops(program)]
        read = {op[1] for op in ops if op[0] == postfix.AT_OPEN}
        counts_bars = (postfix.OWN, postfix.OWN_VALUES.index("bars_held"), 1) in ops
        if last_row_finished(self._run) and (read or counts_bars):
            self.levels_wait = bool(len(tape.outside)) and not self.day_goes_on  # a night is first
            if not self.levels_wait:
                operands, self.levels_wait = self._with_next_row(read)
                book, self.state.started = book._replace(operands=operands), self._row + 1
        following.move_levels(tape, book, self._desk, self._order, tape.last)

    @property
    def next_step(self) -> Step | None:
        leg, step = self._order.leg, self.state.step
        if step > self._book.legs[leg].steps:
            return None
        return self._book.steps[leg * (1 + codes.MAX_STEPS) + step]

    def adds_at_next_open(self) -> bool | None:
        step = self.next_step
        if step is None or step.style != codes.MARKET or not last_row_finished(self._run):
            return False
        return self._holds(step.program, ahead=not step.lag)

    def leaves_at_next_open(self) -> bool | None:
        """By an exit_when that reads the trade."""
        leg = self._book.legs[self._order.leg]
        program = self._book.programs[self._order.leg, codes.EXIT_SLOT]
        if program < 0 or leg.exits_at_close or not last_row_finished(self._run):
            return False
        return self._holds(program, ahead=not leg.exit_lag)

    def allows(self, leg: int, signal_row: int) -> bool | None:
        """Whether the account meets an entry's condition. A trade that must close first decides."""
        program = self._book.programs[leg, codes.ENTRY_SLOT]
        if program < 0:
            return True
        at_close = self._book.legs[leg].style == codes.AT_CLOSE
        if self.in_trade and not at_close:
            return None
        if signal_row > self._row:
            return self._holds(program, ahead=True)
        return self._value(program, signal_row, self._book.operands, today=at_close) == 1

    def _holds(self, program: int, *, ahead: bool) -> bool | None:
        """At the next open, of a condition on the last signal bar or on the one `ahead`."""
        read = {op[1] for op in self._ops(program) if ahead and op[0] == postfix.AT_ROW}
        operands, undecided = self._with_next_row(read)
        value = self._value(program, self._row + ahead, operands)
        return None if math.isnan(value) and undecided else value == 1

    def _value(self, program: int, row: int, operands: np.ndarray, *, today: bool = False) -> float:
        tape, book = self._tape, self._book._replace(operands=operands)
        day = tape.day[tape.last] + (not (today or self.day_goes_on))
        tape = tape._replace(day=np.broadcast_to(day, tape.day.shape))
        with np.errstate(all="ignore"):
            return value_of(tape, book, self._desk, self._order, program, row, tape.last)

    def _ops(self, program: int) -> list[tuple[int, int, float]]:
        if program < 0:
            return []
        ops = self._book.ops[program:]
        ops = ops[: int(np.argmax(ops["code"] == postfix.RETURN))]
        return list(zip(ops["code"], ops["operand"], ops["value"], strict=True))

    def _with_next_row(self, read: set[int]) -> tuple[np.ndarray, bool]:
        """The operands, with those that are read there; and whether that open decides any."""
        operands, nodes = self._book.operands, self._run.plan.operands
        if not read:
            return operands, False
        ahead = [self._at_next_open(n) if at in read else math.nan for at, n in enumerate(nodes)]
        return np.c_[operands[:, : self._row + 1], np.array(ahead, dtype=float)], None in ahead
