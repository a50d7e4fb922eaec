"""Work grows with an expression's size, and never doubles with its depth.

Each case is large enough that a walk which doubled at each level could never finish.
"""

import pytest

from barb.backend.candles import candles
from barb.contract.backend import BarsRequest, ChartedTrade
from barb.expressions.english import English
from barb.expressions.functions import FUNCTIONS
from barb.tools import run_tool
from barb.tools.base import ToolContext
from tests.bars import futures_hours, jumpy_walk, market_of
from tests.playbook.test_outlook import run

FRAME = jumpy_walk(futures_hours(4), seed=1)
MARKET = market_of(FRAME, tick=0.25)

NESTED = [
    "abs({})",
    "greatest({}, 0)",
    "sma({}, 1)",
    "if(true, {}, 0)",
    "on('daily', {})",
    "of('TEST', {})",
    "of('TEST', on('1h', {}))",
    "during('RTH', last({}))",
    "so_far('day', max({}))",
]
DOUBLING = [
    "{0} + abs({0})",
    "if({0} > 0, {0}, -{0})",
    "{0} + prev({0})",
    "on('daily', {0}) + on('1h', {0})",
    "of('TEST', {0}) + on('30m', {0})",
    "so_far('day', max({0}) + min({0}))",
]


def nested(shape, core="open"):
    for _ in range(46 // shape.count("(")):
        core = shape.format(core)
    return core


def doubling(shape, core="open"):
    """Sixteen names, each of which reads the one before it at least six times."""
    thrice = f"greatest({shape}, {shape}, {shape})"
    return {"n0": core} | {f"n{i + 1}": thrice.format(f"n{i}") for i in range(16)}


CASES = [pytest.param({"x": nested(shape)}, id=shape) for shape in NESTED]
CASES += [pytest.param(doubling(shape) | {"x": "n16"}, id=shape) for shape in DOUBLING]


@pytest.mark.parametrize("names", CASES)
def test_a_query(names):
    query = {"from": "30m", "map": names, "where": "x > 0 or true", "select": "count()"}
    card = run_tool("run_query", {"query": query}, ToolContext(MARKET)).card
    assert card.headline.startswith("52 of 52 bars")


@pytest.mark.parametrize("names", CASES)
def test_a_backtest_its_chart_and_its_next_signal(names):
    strategy = {"entry": "x > 0 or true", "direction": "long", "exit_bars": 1}
    request = {"strategy": strategy, "map": names, "timeframe": "30m"}
    result = run_tool("run_backtest", request, ToolContext(MARKET))
    last = result.details()["trades"][-1]
    trade = ChartedTrade(
        input=request, entry_time=str(last["entry_time"]), entry_price=last["entry_price"]
    )
    days = {"first_day": "2024-01-11", "last_day": "2024-01-11"}
    assert candles(MARKET, BarsRequest(symbol="TEST", trade=trade, **days)).why.clauses
    assert [signal.enters for signal in run(FRAME, request).outlook().signals] == ["next_open"]


def test_levels_that_double_are_read_at_the_open():
    strategy = {"entry": "true", "direction": "long", "stop_loss": "1 + 0 * n16", "exit_bars": 1}
    request = {"strategy": strategy, "map": doubling("{0} + abs({0})", "close")}
    assert len(run_tool("run_backtest", request, ToolContext(MARKET)).details()["trades"]) == 3


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if FUNCTIONS[name].parameters])
def test_the_words_for_an_argument_appear_once(name):
    others = "".join(", 2" for each in FUNCTIONS[name].parameters[1:] if each.required)
    assert English("day")(nested(f"{name}({{}}{others})", "12345")).count("12,345") == 1
