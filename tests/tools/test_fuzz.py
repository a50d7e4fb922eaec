"""Any input ends in a result or a clear error. For a longer run: --hypothesis-profile long."""

import json
import warnings

from hypothesis import given, settings
from hypothesis import strategies as st

from barb.backtest import Strategy
from barb.errors import BarbError
from barb.expressions.functions import FUNCTIONS
from barb.query import Query
from barb.tools import TOOLS, ToolContext, run_tool
from tests.bars import candles, futures_hours, jumpy_walk, market_of

MARKETS = [
    market_of(jumpy_walk(futures_hours(12, "1h"), seed=1), tick=0.25, point_value=20),
    market_of(candles("5")),
    market_of(candles("0 -3/0/-4/-1 0 2 2 2 1 0 0 7 7 7").drop(columns="volume")),
]
ATOMS = [
    *("open", "close", "volume", "gap", "green", "true", "a", "date", "time", "dayofweek", "month"),
    *(
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "1e300",
        "1e-300",
        "100000",
        "'x'",
        "'10:00'",
        "'2024-01-09'",
        "'Mon'",
    ),
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "<", ">=", "==", "!=", "and", "or", "and not"]


def _call(name, arguments):
    return f"{name}({', '.join(arguments[: len(FUNCTIONS[name].parameters)])})"


def _larger(smaller):
    lengths = st.lists(st.sampled_from(["2", "3", "1", "0.5", "100000"]), max_size=3)
    arguments = st.builds(list.__add__, st.lists(smaller, max_size=3), lengths)
    calls = st.builds(_call, st.sampled_from(list(FUNCTIONS)), arguments)
    windows = st.sampled_from(["RTH", "overnight", "17:10-17:20", "all"])
    return st.one_of(
        calls,
        st.builds("({} {} {})".format, smaller, st.sampled_from(OPERATORS), smaller),
        st.builds("({} in [{}, 2])".format, smaller, st.sampled_from(ATOMS)),
        st.builds("during('{}', max({}), {})".format, windows, smaller, st.integers(0, 2)),
        st.builds("during('{}', {})".format, windows, calls),
    )


expressions = st.recursive(st.sampled_from(ATOMS), _larger, max_leaves=5)
tokens = st.sampled_from(
    [*ATOMS, *OPERATORS, *FUNCTIONS, *"()[],'\".=:#{}@é\n", "in", "if", "lambda"]
)
soup = st.lists(tokens, max_size=10).map(" ".join) | st.text(max_size=20)
words = st.sampled_from(
    ["long", "close", "2R", "1%", "1h", "weekly", "RTH", "2024", "last_1", "10:00", "a desc", "{a}"]
)
scalars = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), words, expressions, soup)
anything = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(words | st.just("a"), inner, max_size=2)
    ),
    max_leaves=4,
)
markets = st.sampled_from(MARKETS)
many = settings(max_examples=2 * settings().max_examples)


def ends_well(tool, request, market):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            result = run_tool(tool, request, ToolContext(market))
        except BarbError as error:
            return 0 < len(str(error)) < 5_000
        shown = [result.card.to_json(), result.model_response, result.details()]
        return bool(json.dumps(shown, allow_nan=False)) and result.all_rows() is not None


def some_of(names):
    return st.dictionaries(st.sampled_from(sorted(names)), scalars | anything, max_size=2)


@many
@given(expressions | soup, markets, st.sampled_from(["daily", "1h"]), st.integers(0, 4))
def test_expressions(text, market, timeframe, place):
    uses = [
        {"map": {"a": "gap", "b": text}, "sort": "b desc"},
        {"select": text, "where": "gap > 0"},
        {"group_by": text, "select": f"last({text})"},
        {"steps": [{"where": "false"}, {"map": {"b": text}}]},
        {"steps": [{"map": {"a": "green"}, "group_by": "a"}, {"map": {"b": text}}]},
    ]
    timeframe = timeframe if market is MARKETS[0] else "daily"
    query = uses[place] if place > 2 else {"from": timeframe, **uses[place]}
    assert ends_well("run_query", {"query": query}, market)


@many
@given(some_of({*Query.model_fields, "from"}), markets)
def test_queries(query, market):
    assert ends_well("run_query", {"query": query}, market)


@many
@given(st.sampled_from(list(TOOLS)[1:]), some_of(Strategy.model_fields), st.data(), markets)
def test_strategies(tool, fields, data, market):
    strategy = {"entry": "gap >= 0", "direction": "long", "stop_loss": 2, **fields}
    request = {
        "compare_backtests": {
            "strategies": [{"name": name, "strategy": strategy} for name in "ab"]
        },
        "sweep_backtest": {"strategy": {"exit_bars": "{a}", **strategy}, "params": {"a": [1, 2]}},
    }.get(tool, {"strategy": strategy})
    request |= data.draw(st.just({}) | some_of(TOOLS[tool].request.model_fields))
    assert ends_well(tool, request, market)
