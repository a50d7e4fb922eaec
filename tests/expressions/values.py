from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import Values
from barb.expressions.output import cells
from barb.expressions.scope import Scope
from tests.bars import market_of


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
