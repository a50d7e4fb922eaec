"""What a trader means: needs, names, levels at the open, warm-up, and the pitfalls warned of."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.backtest.signals import Signals
from barb.errors import BarbError, Cancelled, did_you_mean
from barb.expressions import compiler
from barb.expressions.compiler import compile_expression
from barb.expressions.evaluator import evaluate
from barb.expressions.kinds import Known
from barb.expressions.needs import needs_of
from barb.expressions.nodes import read_from_bar_before
from barb.expressions.scope import Scope
from barb.query import execute
from tests.bars import OHLC, SESSIONS, candles, futures_hours, jumpy_walk, minutes
from tests.expressions.values import raw, scope_of, shown

_ = None
HOURS = jumpy_walk(futures_hours(3, "5min"), seed=1)
TWO_DAYS = minutes("10/12/9/12 12/15/12/15", "20/21/18/21 22/24/20/22")


@pytest.mark.parametrize(
    ("text", "intraday", "rows", "days"),
    [
        ("close > open and dayofweek() == 0", False, 0, 0),
        ("if(green, 'above vwap', 'during')", False, 0, 0),
        ("close > vwap", True, 0, 0),
        ("gap > 0 or rsi(close) > 50", False, 14, 0),
        ("prev(sma(ema(close, n=10), 20), 2)", False, 32, 0),
        ("close > cummax(close)", False, 100_000, 0),
        ("during('RTH', max(high), 3)", True, 0, 3),
        ("on('weekly', sma(close, 9))", False, 0, 50),
        ("on('1h', close)", True, 0, 1),
        ("of('VIX', sma(vwap, 200))", False, 0, 0),
    ],
)
def test_needs(text, intraday, rows, days):
    needs = needs_of([text])
    assert (needs.intraday, needs.rows, needs.days) == (intraday, rows, days)


def test_needs_follow_names_and_pass_over_what_is_no_expression():
    names = {"vwap": "sma(close, 5)", "fear": "of('vix', close)"}
    needs = needs_of(["2%", "2R", "15:45", 20, None, "", "prev(vwap, 3)"], names)
    assert (needs.intraday, needs.rows, needs.symbols) == (False, 8, {"VIX"})


def signals_of(frame, **names):
    return Signals(scope_of(frame).view, names=names)


def at_open(text, **names):
    signals = signals_of(TWO_DAYS, **names)
    level = signals.at(signals.checked(text, None), np.arange(4), "open")
    return [None if np.isnan(value) else value for value in level]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("open - range", [_, 9, 17, 19]),
        ("round(open - range)", [_, 9, 17, 19]),
        ("if(open > close, open, least(open, low))", [_, 9, 20, 22]),
        ("sma(open - range, 1)", [_, 7, 9, 17]),  # any other call is older as a whole
        ("vwap", [_, 11, _, 20]),
        ("round(vwap + open)", [_, 23, _, 42]),
        ("so_far('day', max(high))", [_, 12, _, 21]),
        ("so_far('week', max(high))", [_, 12, 15, 21]),
        ("so_far('day', first(open))", [10, 10, 20, 20]),
        ("on('daily', high) - range", [_, _, 12, 12]),
    ],
)
def test_a_level_at_the_open(text, expected):
    assert at_open(text) == expected
    assert at_open("level", inner=text, level="inner + 0") == expected


def test_a_name_keeps_its_timing():
    signals = signals_of(
        TWO_DAYS, up="gap > 0", wide="range", then="next(close)", low_="open - wide"
    )
    assert signals.checked("up", None).known == Known.OPEN
    assert signals.checked("up and wide > 1", None).latest_part().text == "range"
    assert [part.text for part in read_from_bar_before(signals.checked("low_", None))] == ["range"]
    with pytest.raises(BarbError, match=r"'next\(close\)' looks into the future"):
        signals.checked("then > 1", None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"close": "open"}, "map.close: The name 'close' is taken"),
        ({"a": "b", "b": "1"}, "map.a: Unknown name 'b'"),
        ({"n0": "open"} | {f"n{i + 1}": f"---n{i}" for i in range(49)}, "110 levels deep"),
    ],
)
def test_bad_names(names, message):
    with pytest.raises(BarbError, match=message):
        signals_of(TWO_DAYS, **names)


def test_the_deepest_names_allowed_can_be_used_deeply_on_other_bars():
    names = {"n0": "close"} | {f"n{i + 1}": f"{'abs(' * 35}n{i}{')' * 35}" for i in range(3)}
    assert at_open(f"{'abs(' * 47}of('TEST', n3){')' * 47}", **names) == [_, 12, 15, 21]


def test_a_backtest_takes_a_map():
    names = {"up": "gap > 0", "risk": "2", "floor": "open - range"}
    strategy = {"entry": "up", "direction": "long", "stop_price": "floor", "take_profit": "risk"}
    [trade] = run_backtest(TWO_DAYS, strategy, timeframe="1m", map=names).trades
    assert (trade.entry_price, trade.exit_price) == (20, 22)  # at the gap's own open
    with pytest.raises(BarbError, match="take_profit: A distance is above 0"):
        run_backtest(TWO_DAYS, strategy, map=names | {"risk": "-2"})


def test_a_map_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(compiler, "MAX_MAPPED_VALUES", 8)
    with pytest.raises(BarbError, match=r"map\.c: .* 2 names on these 4 rows"):
        signals_of(TWO_DAYS, a="1", b="2", c="3")


@pytest.mark.parametrize("step", ["n{i} + n{i}", "of('TEST', n{i}) + n{i}"])
def test_names_that_double_are_each_worked_out_once(step):
    names = {"n0": "close"} | {f"n{i + 1}": step.format(i=i) for i in range(36)}
    assert at_open("n36", **names) == [_, 12 * 2**36, 15 * 2**36, 21 * 2**36]


@pytest.mark.parametrize(
    ("text", "calendar_only"),
    [("dayofweek() == 'Mon' or hour() < 10", True), ("prev(date)", True), ("gap", False)],
)
def test_whether_it_reads_only_the_calendar(text, calendar_only):
    assert compile_expression(text, scope_of(TWO_DAYS)).calendar_only is calendar_only


WARMING = candles("2/2/1/1 2/2/1/1 2/3/2/3 3/3/2/2 2/5/2/5")  # red, red, green, red, green


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"select": "pct(close > sma(close, 4) and green)"}, 50),
        ({"select": "count(close > sma(close, 4) or red)"}, 2),
        ({"select": "mean(if(close > sma(close, 4) and green, 1, 0))"}, 0.5),
        ({"map": {"up": "close > sma(close, 4) and green"}, "select": "pct(not up)"}, 50),
        ({"select": "pct(on('daily', close > sma(close, 3) and green))"}, 50),
        ({"select": "pct(close > sma(close, 9) and green)"}, None),
        ({"select": "mean(if(green, close, 0 / 0))"}, 4),
    ],
)
def test_an_aggregate_leaves_out_the_warm_up(query, expected):
    assert execute(query, WARMING)["summary"]["value"] == expected


def test_the_row_from_which_a_strategy_could_trade():
    signals = signals_of(WARMING)
    rows = {"green": 0, "green and close > sma(close, 4)": 3, "red or sma(close, 9) > 0": 5}
    assert {text: signals.first_row(signals.checked(text, None)) for text in rows} == rows


def warned(text, timeframe, session):
    scope = scope_of(HOURS, timeframe, session)
    raw(text, scope)
    return " ".join(note.text for note in scope.notes if note.warns)


@pytest.mark.parametrize(
    ("text", "timeframe", "session", "advice"),
    [
        (
            "time() >= '18:00' or time() < '09:30'",
            "5m",
            "ETH",
            "always true on these bars. Times run in trading-day order, from 18:00: "
            "write time() >= '18:00' and time() < '09:30'.",
        ),
        ("green and (time() > '20:00' or time() < '02:00')", "5m", "RTH", "with the session 'all'"),
        ("hour() >= 20 and green and hour() < 2", "5m", "ETH", "write hour() >= 20 or hour() < 2."),
        ("if(time() >= '18:00', 1, 0)", "5m", "ETH", "the evening is time() < '00:00'"),
        ("time() < '09:00'", "5m", "RTH", "never true on these bars. RTH bars open from 09:30"),
        ("time() >= '20:00'", "5m", "RTH", "always true"),
        ("time() == '10:00'", "1h", "RTH", "They open at 09:30, 10:30, 11:30"),
        ("time() >= '16:00'", "5m", "RTH", "to 15:55"),
        ("time() < '10:00'", "daily", "RTH", "only one time, its open"),
        ("'09:30' <= time() < '10:00' and green", "5m", "RTH", ""),
        ("time() >= '09:30' and green and time() < '10:00'", "5m", "RTH", ""),
        ("green and time() < '16:00'", "5m", "RTH", ""),
        ("time() >= '20:00' and time() < '02:00'", "5m", "ETH", ""),
        ("sma(during('RTH', last(close), 1), 20)", "5m", "RTH", "on('daily', sma(close, 20))."),
        ("rsi(on('1h', close))", "5m", "RTH", "counts 5m rows, not 1h bars"),
        ("prev(on('weekly', high))", "daily", "RTH", "Write on('weekly', prev(high))."),
        (
            "sma(during('overnight', max(high)) + 1, 5)",
            "5m",
            "RTH",
            "Write on('daily', sma(during('overnight', max(high)) + 1, 5)).",
        ),
        ("sma(during('RTH', last(close), 1), 20)", "daily", "RTH", ""),
        ("crossover(close, on('daily', high))", "5m", "RTH", ""),
        ("prev(during('RTH', max(high)))", "5m", "RTH", ""),
    ],
)
def test_pitfalls_are_warned_of_with_the_right_spelling(text, timeframe, session, advice):
    said = warned(text, timeframe, session)
    assert advice in said if advice else not said


@pytest.mark.parametrize(
    "text", ["mfi(2)", "rsi(close, 2)", "cci(2)", "adx(2)", "plus_di(2)", "supertrend_dir(2)"]
)
def test_an_oscillator_of_flat_bars_is_unknown(text):
    values = shown(text, candles("5 5 5 5 5 5 5 6/8/6/7 8/9/7/9"))
    assert values[:7] == [_] * 7
    assert values[-1] is not None


def test_a_test_of_the_time_is_followed_through_names_and_aggregates():
    names = {"late": "time() > '20:00'", "early": "time() < '02:00'"}
    query = {"from": "5m", "session": "ETH", "map": names, "select": "pct(late or early)"}
    [said] = execute(query, HOURS, SESSIONS)["metadata"]["warnings"]
    assert said.endswith("write late and early.")


def test_lines_of_volume_are_unknown_without_any():
    bars = candles("1 2 3").assign(volume=[0, 0, 5.0])
    assert (shown("obv", bars), shown("ad_line", bars)) == ([_, _, 5], [_, _, 0])


def test_mfi_is_unknown_again_once_the_flow_has_left_its_window():
    assert shown("mfi(2)", candles("4 5 6 6 6")) == [_, _, 100, 100, _]


def test_tiny_prices_keep_their_digits():
    bars = candles("1.25e-9 1.21e-9 1.23e-9")
    rows = execute({"map": {"move": "gap"}, "sort": "close"}, bars)["table"]
    assert [(row["close"], row["move"]) for row in rows] == [
        (1.21e-9, -4e-11),
        (1.23e-9, 2e-11),
        (1.25e-9, _),
    ]
    assert len(execute({"group_by": "close"}, bars)["table"]) == 3


@pytest.mark.parametrize(
    ("word", "offered"),
    [("direction", ""), ("trend", ""), ("clse", "close"), ("SAM", "sma"), ("corr", "correlation")],
)
def test_a_name_is_suggested_only_when_near(word, offered):
    said = did_you_mean(word, ["correlation", "close", "sma", "red"])
    assert said == (f" Did you mean '{offered}'?" if offered else "")


@pytest.mark.parametrize("text", ["close > entry_price + 5", "bars_held > 3", "day_pnl < 0"])
def test_a_trades_own_values_are_refused_without_a_strategy(text):
    with pytest.raises(BarbError, match="belongs to a strategy"):
        shown(text, TWO_DAYS)


@pytest.mark.parametrize(
    "text",
    [
        f"greatest({', '.join(f'low+{n}' for n in range(190))})",
        "(low+1)+(" * 40 + "low" + ")" * 40,
    ],
    ids=["wide", "deep"],
)
def test_few_terms_are_held_at_once(text):
    stamps = pd.date_range("2024-01-01", periods=20_000, freq="min")
    scope = scope_of(pd.DataFrame(1.0, stamps, OHLC), session="all")
    node = compile_expression(text, scope)
    tracemalloc.start()
    evaluate(node, scope)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * scope.bars.low.nbytes


def test_work_stops_between_computations():
    checks = iter([None, None, Cancelled])

    def check():
        if stop := next(checks):
            raise stop

    with pytest.raises(Cancelled):
        raw("greatest(open, high, low, close)", Scope.of(scope_of(TWO_DAYS).view, check))
