"""Each row has the values that a chart of its own contract, or share count, showed."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from barb.expressions import evaluator
from barb.expressions.compiler import compile_expression
from barb.expressions.registry import Accepts, Dimension, Fixed
from barb.expressions.scope import Scope
from barb.query import execute
from tests.bars import candles, futures_hours, jumpy_walk, market_of, minutes
from tests.expressions.test_growth import doubling, nested
from tests.expressions.values import OF_BARS, raw
from tests.rolled import Future

STAMPS = futures_hours(45)
# The second falls inside a trading day, as where a vendor rolls at midnight UTC.
GAPS = {"2024-01-22 18:00": 40.25, "2024-02-06 20:00": -15.5, "2024-02-27 18:00": 62.0}
OURS = Future(jumpy_walk(STAMPS, seed=1), GAPS)
THEIRS = Future(jumpy_walk(STAMPS, seed=2), {"2024-01-30 18:00": 25.0}, "OTHER")
MOMENTS = sorted(map(pd.Timestamp, [STAMPS[0], *GAPS, *THEIRS.gaps]))


@cache
def markets(moment=None):
    return [f.market() if moment is None else f.chart(moment) for f in (OURS, THEIRS)]


def scope_on(moment, timeframe, session):
    ours, theirs = markets(moment)
    view = ours.view(ours.timeframe(timeframe), session)
    return Scope.of(view, others={"TEST": ours, "OTHER": theirs}.__getitem__)


def assert_as_charted(text, timeframe="30m", session="ETH"):
    scope = scope_on(None, timeframe, session)
    view, at_open = scope.view, compile_expression(text, scope).known == 0
    read = view.base.stamps(view.starts[:-1] if at_open else view.starts[1:] - 1)
    expected = np.full(scope.size, np.nan)
    for moment in MOMENTS:
        expected[read >= moment] = raw(text, scope_on(moment, timeframe, session))[read >= moment]
    np.testing.assert_allclose(raw(text, scope), expected, 1e-7, 1e-5, err_msg=text)


def calls(function):
    """The function of prices, and of values that no shift of the prices turns into each other."""
    for number, other, condition in [
        ("close", "prev(open)", "green"),
        ("2 * high - low / 2", "volume", "close > 1040"),
        ("change_pct(close)", "range_pct", "gap_pct > 0.04"),
        ("if(red, round(close), 0 / 0)", "log(close)", "close % 7 < 0.3"),
    ]:
        numbers, arguments = iter([number, other]), []
        for parameter in function.parameters:
            rule = parameter.rule
            if isinstance(rule, Accepts) and not parameter.repeats:
                arguments.append(condition if rule.wanted == "a condition" else next(numbers))
            elif isinstance(rule, Fixed) and (rule.counts or parameter.required):
                arguments.append("3" if rule.most > 1 else "0.3")
        yield f"{function.name}({', '.join(arguments)})"


def uses(name):
    texts = dict.fromkeys(calls(OF_BARS[name]))
    return [f"so_far('week', {t})" if OF_BARS[name].role == "aggregate" else t for t in texts]


OF_PRICES = [n for n, f in OF_BARS.items() if f.group not in ("Calendar", "Events") and n != "rank"]


@pytest.mark.parametrize("name", OF_PRICES)
def test_every_function(name):
    for text in uses(name):
        assert_as_charted(text)


@cache
def share_counts():
    """A stock that splits four for one and then one for two, on Mondays; and each count's chart."""
    market = market_of(jumpy_walk(STAMPS[: 46 * 20], seed=3), tick=0.25)
    [history] = market.histories
    days = history.bars.days.tolist()
    histories = [replace(history, splits=((days[5], 4.0), (days[15], 0.5)))]
    histories += [replace(history, bars=history.bars.times(scale)) for scale in (2, 0.5, 1)]
    return [Scope.of(market.holding([h]).view(history.bars.size, "ETH")) for h in histories]


def assert_as_split(text):
    whole, *charts = (raw(text, scope) for scope in share_counts())
    expected = np.choose(np.repeat([0, 1, 2], [46 * 5, 46 * 10, 46 * 5]), charts)
    np.testing.assert_allclose(whole, expected, 1e-7, 1e-5, err_msg=text)


@pytest.mark.parametrize("name", [name for name in OF_PRICES if name != "total_return"])
def test_every_function_across_splits(name):
    for text in uses(name):
        assert_as_split(text)


def test_a_profile_across_splits_is_on_the_ticks_of_its_last_day():
    whole, *_, latest = (scope.view.market for scope in share_counts())
    query = {"select": ["poc()", "value_area_high()", "value_area_low()"]}
    assert execute(query, whole)["summary"] == execute(query, latest)["summary"]


def test_a_wrong_power_would_be_noticed(monkeypatch):
    monkeypatch.setattr(OF_BARS["atr"], "dimension", Dimension.INVARIANT)  # right for a roll
    with pytest.raises(AssertionError):
        assert_as_split("atr(3)")


@pytest.mark.parametrize(
    "text",
    [
        "close",
        "open > 1040",
        "close - prev(close) * 1.01",
        "prev(close > sma(close, 5) * 1.001, 2)",
        "crossover(close, 1040)",
        "next(close) / close + next(gap_pct, 2)",
        "on('daily', close) + on('weekly', high)",
        "on('daily', ema(change_pct(close), 2))",
        "during('RTH', max(high), 1)",
        "during('overnight', poc() / first(open) + mean(range_pct), 2)",
        "during('RTH', last(vwap))",
        "so_far('month', sum(close))",
        "rest_of('week', min(low))",
        "rest_of('week', last(body_pct))",
        "of('OTHER', close)",
        "of('OTHER', prev(close)) - prev(of('OTHER', rsi(close, 2)))",
        "sma(close / of('OTHER', close), 3)",
        "of('OTHER', on('weekly', close) * of('TEST', high))",
    ],
)
@pytest.mark.parametrize(("timeframe", "session"), [("1h", "RTH"), ("daily", "ETH")])
def test_other_bars(text, timeframe, session):
    assert_as_charted(text, timeframe, session)


@pytest.mark.parametrize("text", ["open", "close", "gap_pct", "change_pct(close)", "close - open"])
def test_a_week_that_holds_a_roll(text):
    assert_as_charted(text, "weekly")


def test_a_wrong_slope_would_be_noticed(monkeypatch):
    monkeypatch.setattr(OF_BARS["gap_pct"], "dimension", Dimension.DISTANCE)
    with pytest.raises(AssertionError):
        assert_as_charted("gap_pct")


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("ema(close, 200) + cummax(high) + atr(14)", 1),
        ("prev(change_pct(close))", 1.1),
        ("ema(range_pct, 2)", 1.2),
        ("streak(gap_pct > 0)", 1.2),
    ],
)
def test_a_contract_pays_only_for_its_warm_up(monkeypatch, text, passes):
    scope, computed, apply = scope_on(None, "30m", "ETH"), [], evaluator._apply
    node = compile_expression(text, scope)

    def counting(call, *rest):
        values = apply(call, *rest)
        computed.extend([len(values)] if call is node else [])
        return values

    monkeypatch.setattr(evaluator, "_apply", counting)
    evaluator.evaluate(node, scope)
    assert scope.size <= sum(computed) <= passes * scope.size


@pytest.mark.parametrize(
    "names",
    [
        {"x": nested("on('1h', streak(({}) > 0))", "gap_pct")},
        doubling("{0} + prev({0})", "gap_pct"),
    ],
)
def test_deep_and_doubling_expressions_end(names):
    short = Future(OURS.path.loc["2024-01-19":"2024-01-24"], dict([*GAPS.items()][:1]))
    result = execute({"from": "30m", "map": names, "select": "count()"}, short.market())
    assert result["summary"]["value"] == 52


# From Monday, the market moves +2, -1, +3 and +1. Thursday's contract is 50 dearer.
WEEK = Future(candles("100 102 101 104 105"), {"2024-01-04": 50}).market()


def test_the_listed_prices_are_those_that_traded():
    rows = execute({"map": {"before": "prev(close)", "after": "next(close)"}}, WEEK)["table"]
    assert [row["close"] for row in rows] == [100, 102, 101, 154, 155]
    assert [row["before"] for row in rows] == [None, 100, 102, 151, 154]
    assert [row["after"] for row in rows] == [102, 101, 104, 155, None]


@pytest.mark.parametrize(
    ("select", "value"),
    [
        ("min(low)", 100),
        ("mean(close)", 122.4),
        ("count(close > mean(close))", 2),
        ("sum(gap)", 5),
        ("max(gap_pct)", 2),
        ("last(close) - first(open)", 5),
        ("max(high) - min(low)", 5),
        ("last(total_return) - first(total_return)", 5),
        ("100 * (last(close) / first(open) - 1)", round(100 * 5 / 150, 4)),
    ],
)
def test_a_roll_is_no_move_in_an_aggregate(select, value):
    assert execute({"select": select}, WEEK)["summary"]["value"] == value


def test_a_group_is_in_its_own_last_contract():
    query = {
        "group_by": "dayofweek() > 2",
        "select": {"x": "first(open) + last(close)", "y": "poc()"},
    }
    assert [(row["x"], row["y"]) for row in execute(query, WEEK)["table"]] == [
        (201, 100),
        (309, 154),
    ]


# WEEK from Tuesday, in minutes.
BY_MINUTE = Future(
    minutes("102 102", "101 101", "104 104", "105 105"), {"2024-01-04 09:30": 50}, "OTHER"
).market()


@pytest.mark.parametrize(
    ("own", "other", "text", "values"),
    [
        ("daily", WEEK, "close", [102, 101, 154, 155]),
        ("daily", WEEK, "prev(close)", [100, 102, 151, 154]),
        ("daily", BY_MINUTE, "close", [102, 101, 154, 155]),
        ("daily", BY_MINUTE, "prev(close)", [None, 102, 151, 154]),
        ("1m", WEEK, "close", [100, 102, 151, 154]),  # the last that is known at the open
    ],
)
def test_with_daily_bars_another_symbols_roll_is_matched_by_its_day(own, other, text, values):
    bars = candles("1 1 1 1", "2024-01-02") if own == "daily" else minutes(*["1 1"] * 4)
    query = {"from": own, "map": {"x": f"of('OTHER', {text})"}}
    query |= {"group_by": "date()", "select": {"x": "last(x)"}}
    rows = execute(query, market_of(bars), others={"OTHER": other})["table"]
    assert [row["x"] for row in rows] == values


def test_a_later_step_reads_a_mapped_price_across_the_roll():
    steps = [
        {"map": {"x": "close"}, "where": "dayofweek() != 2", "sort": "x desc"},
        {"map": {"move": "change(x)", "share": "100 * prev(x / close)"}},
    ]
    rows = execute({"steps": steps}, WEEK)["table"]
    assert [row["x"] for row in rows] == [155, 154, 102, 100]
    assert [row["move"] for row in rows] == [None, -1, -2, -2]
    assert [row["share"] for row in rows] == [None, 100, 100, 100]


@pytest.mark.parametrize("seed", range(5))
def test_later_bars_and_their_roll_change_no_earlier_row(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(STAMPS[100:], 4, replace=False))
    gaps = dict(zip(map(pd.Timestamp, times), rng.integers(-400, 400, 4) / 4, strict=True))
    future, cut = (
        Future(jumpy_walk(STAMPS, seed), gaps),
        pd.Timestamp(times[2]) - pd.Timedelta("1h"),
    )
    names = {
        "a": "round(close, -1) - ema(close, 30)",
        "b": "rsi(change_pct(close), 4)",
        "c": "bars_since(close > 1000)",
        "d": "on('daily', natr(3)) + during('RTH', max(high), 1)",
        "e": "cumsum(gap_pct)",
    }
    query = {"from": "30m", "session": "ETH", "map": names}
    before, after = (execute(query, future.market(until))["table"] for until in (cut, None))
    assert before == [pytest.approx(row, abs=2e-4) for row in after[: len(before)]]
