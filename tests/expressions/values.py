from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import evaluate
from barb.expressions.functions import FUNCTIONS
from barb.expressions.kinds import Values
from barb.expressions.output import cells
from barb.expressions.registry import Reads
from barb.expressions.scope import Scope
from tests.bars import market_of

# The rest need a trade: see backtest/test_own_rules.py.
OF_BARS = {n: f for n, f in FUNCTIONS.items() if not f.reads & (Reads.TRADE | Reads.ACCOUNT)}


def scope_of(frame, timeframe=None, session=None, **instrument):
    market = market_of(frame, **instrument)
    size = market.timeframe(timeframe) if timeframe else market.histories[0].bars.size
    return Scope.of(market.view(size, session))


def raw(text, scope):
    return evaluate(compile_expression(text, scope), scope)


def shown(text, frame, timeframe=None, session=None):
    """The expression on each row, as a query would show it."""
    scope = scope_of(frame, timeframe, session)
    node = compile_expression(text, scope)
    return cells(Values(evaluate(node, scope), node.kind), scope)
