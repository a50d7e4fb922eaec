"""Runs the programs that ../programs.py makes. Unknown is NaN, as on whole arrays."""

import math

import numpy as np

from barb.backtest.loop.desk import Desk
from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.records import Op, Order

MAX_OPS = 200  # in a program
# An operand is read at the signal, at the row asked for, or at the latest row that has opened.
RETURN, CONSTANT, OWN, AT_SIGNAL, AT_ROW, AT_OPEN = range(6)
OWN_VALUES = (
    *("entry_price", "last_fill", "best_price", "first_fill", "bars_held"),
    *("equity", "day_pnl", "last_pnl", "trades_today", "losses_today"),
)
_ENTRY_PRICE, _LAST_FILL, _BEST_PRICE, _FIRST_FILL, BARS_HELD = range(5)
_EQUITY, _DAY_PNL, _LAST_PNL, _TRADES_TODAY, _LOSSES_TODAY = range(5, 10)
# The language's row-by-row functions, whose codes follow AT_OPEN's.
OPERATIONS = (
    *("negate", "not", "abs", "log", "exp", "sqrt", "sign"),
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "round"),
    *("greater", "less", "at_least", "at_most", "equal", "unequal"),
    *("and", "or", "least", "greatest", "if"),
)
_NEGATE, _NOT, _ABS, _LOG, _EXP, _SQRT, _SIGN = range(6, 13)
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _FLOOR_DIVIDE, _REMAINDER, _POWER, _ROUND = range(13, 21)
_GREATER, _LESS, _AT_LEAST, _AT_MOST, _EQUAL, _UNEQUAL = range(21, 27)
_AND, _OR, _LEAST, _GREATEST, _IF = range(27, 32)


@called
def value_of(desk: Desk, order: Order, program: int, row: int, bar: int) -> float:
    """A program's value on a signal bar, with prices in the contract of this base bar."""
    book, stack, top = desk.book, desk.stack, -1
    rows = order.signal_row, row, desk.state.started  # of AT_SIGNAL, AT_ROW and AT_OPEN
    for place in range(program, len(book.ops)):
        op, code = book.ops[place], book.ops[place].code
        if code == RETURN:
            break
        top += 1 if code <= AT_OPEN else 0 if code < _ADD else -1 if code < _IF else -2
        if code == CONSTANT:
            value = op.value
        elif code == OWN:
            value = _own_value(desk, order, op, row, bar)
        elif code <= AT_OPEN:
            read = rows[code - AT_SIGNAL]
            value = book.operands[op.operand, read] if read >= 0 else math.nan
            value = _quoted(desk, value, op.value, bar)
        elif code < _ADD:
            value = _unary(code, stack[top])
        elif code < _IF:
            value = _binary(code, stack[top], stack[top + 1], book.tolerance)
        else:
            value = stack[top] if math.isnan(stack[top]) else stack[top + 2 - int(stack[top])]
        stack[top] = math.nan if math.isinf(value) else value
    return float(stack[0])


@inlined
def _quoted(desk: Desk, value: float, slope: float, bar: int) -> float:
    scale = desk.tape.scale(bar)
    return value - slope * desk.tape.shift(bar) if scale == 1 else float(value * scale**slope)


@inlined
def _own_value(desk: Desk, order: Order, op: Op, row: int, bar: int) -> float:
    state = desk.state
    if op.operand < BARS_HELD:
        best = desk.holdings[state.trades].highest
        prices = state.entry, state.last_fill, best, state.first_fill
        return _quoted(desk, state.sign * prices[op.operand], 1.0, bar)
    if op.operand == BARS_HELD:
        return (state.started if op.value else row) - order.row + 1.0
    if op.operand == _EQUITY:
        return (desk.book.capital + state.closed_pnl) * desk.book.point_value
    if op.operand == _LAST_PNL:
        return state.last_pnl
    if desk.tape.day[bar] != state.closed_day:
        return 0.0
    if op.operand == _DAY_PNL:
        return state.day_pnl
    return float(state.day_trades if op.operand == _TRADES_TODAY else state.day_losses)


@inlined
def _unary(code: int, a: float) -> float:
    if code <= _ABS:
        return 0 - a if code == _NEGATE else 1 - a if code == _NOT else abs(a)
    if code == _SIGN:
        return float(np.sign(a))
    return float(np.log(a) if code == _LOG else np.exp(a) if code == _EXP else np.sqrt(a))


@inlined
def _binary(code: int, a: float, b: float, tolerance: float) -> float:
    if code == _AND:
        return 0.0 if a == 0 or b == 0 else a * b
    if code == _OR:
        return 1.0 if a == 1 or b == 1 else a + b
    if math.isnan(a + b):
        return math.nan
    if code >= _LEAST:
        return min(a, b) if code == _LEAST else max(a, b)
    if code >= _GREATER:
        above, below = a - b > tolerance, b - a > tolerance
        holds = (above, below, not below, not above, above == below, above != below)
        return 1.0 * holds[code - _GREATER]
    if code <= _MULTIPLY:
        return a + b if code == _ADD else a - b if code == _SUBTRACT else a * b
    if code == _ROUND:
        return float(np.sign(a) * np.floor(abs(a) * 10.0**b + 0.5 + 1e-9) / 10.0**b)
    if code == _POWER:
        return float(a**b)
    whole = float(np.floor(a / b + 1e-9))
    return a / b if code == _DIVIDE else whole if code == _FLOOR_DIVIDE else a - b * whole
