"""Runs the programs that ../programs.py makes. Unknown is NaN, as on whole arrays."""

import math

import numpy as np

from barb.backtest.loop.extensions import called, inlined
from barb.backtest.loop.records import LoopState, Op
from barb.market.bars import Floats
from barb.records import Records

MAX_OPS = 200  # in a program
# An operand is read at the signal, at the row asked for, or at the latest row that has opened.
RETURN, CONSTANT, OWN, AT_SIGNAL, AT_ROW, AT_OPEN = range(6)
OWN_VALUES = (
    *("entry_price", "last_fill", "best_price", "first_fill", "bars_held"),
    *("equity", "day_pnl", "last_pnl", "trades_today", "losses_today"),
)
_ENTRY_PRICE, _LAST_FILL, _BEST_PRICE, _FIRST_FILL, _BARS_HELD = range(5)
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


Rows = tuple[int, int, int]  # those of AT_SIGNAL, AT_ROW and AT_OPEN
# The state, the trade's best price and first row, the capital, the point value and the day.
Own = tuple[LoopState, float, int, float, float, int]
Quote = tuple[float, float]  # the bar's roll shift, and its scale


@called
def run(
    ops: Records[Op],
    operands: Floats,
    stack: Floats,
    start: int,
    rows: Rows,
    own: Own,
    quote: Quote,
    tolerance: float,
) -> float:
    top = -1
    for place in range(start, len(ops)):
        op, code = ops[place], ops[place].code
        if code == RETURN:
            break
        top += 1 if code <= AT_OPEN else 0 if code < _ADD else -1 if code < _IF else -2
        if code == CONSTANT:
            value = op.value
        elif code == OWN:
            value = _own_value(op, rows, own, quote)
        elif code <= AT_OPEN:
            row = rows[code - AT_SIGNAL]
            value = _quoted(operands[op.operand, row], op.value, quote) if row >= 0 else math.nan
        elif code < _ADD:
            value = _unary(code, stack[top])
        elif code < _IF:
            value = _binary(code, stack[top], stack[top + 1], tolerance)
        else:
            value = stack[top] if math.isnan(stack[top]) else stack[top + 2 - int(stack[top])]
        stack[top] = math.nan if math.isinf(value) else value
    return float(stack[0])


@inlined
def _quoted(value: float, slope: float, quote: Quote) -> float:
    shift, scale = quote
    return value - slope * shift if scale == 1 else float(value * scale**slope)


@inlined
def _own_value(op: Op, rows: Rows, own: Own, quote: Quote) -> float:
    state, best, entry_row, capital, point_value, day = own
    if op.operand < _BARS_HELD:
        prices = state.entry, state.last_fill, best, state.first_fill
        return _quoted(state.sign * prices[op.operand], 1.0, quote)
    if op.operand == _BARS_HELD:
        return (rows[2] if op.value else rows[1]) - entry_row + 1.0
    if op.operand == _EQUITY:
        return (capital + state.closed_pnl) * point_value
    if op.operand == _LAST_PNL:
        return state.last_pnl
    if day != state.closed_day:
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
