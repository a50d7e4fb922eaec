"""What an expression gives, and says, where the bars lack what it reads."""

import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.query import execute
from tests.bars import candles, market_of, minutes
from tests.expressions.values import raw, scope_of

OURS = candles(" ".join(["100"] * 10))  # Monday 1 to Friday 12 January 2024
_ = None


def read(text, ours, theirs, **query):
    result = execute({"map": {"x": text}, **query}, ours, others={"X": theirs})
    return [row["x"] for row in result["table"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("of('X', close)", [1, 2, _, 4, 5, _, 7, _, _, _]),
        ("of('X', prev(close))", [_, 1, 2, 2, 4, 5, 5, 7, _, _]),
        ("of('X', prev(close) - prev(close, 2))", [_, _, 1, 1, 2, 1, 1, 2, _, _]),
        ("of('X', sma(prev(close), 2))", [_, _, 1.5, 1.5, 3, 4.5, 4.5, 6, _, _]),
        ("of('X', open - prev(close))", [_, 1, _, 2, 1, _, 2, _, _, _]),
    ],
)
def test_a_previous_value_needs_no_bar_today(text, expected):
    theirs = candles("1 2 3 4 5 6 7").drop(pd.to_datetime(["2024-01-03", "2024-01-08"]))
    assert read(text, OURS, theirs) == expected


def test_it_is_not_carried_across_a_long_hole():
    theirs = candles("1 2 3 4 5 6 7 8 9 10").iloc[[0, 1, 2, 9]]
    assert read("of('X', prev(close))", OURS, theirs) == [_, 1, 2, 3, 3, 3, 3, _, _, 3]


def test_within_a_day_it_is_the_last_bar_that_ended():
    ours, theirs = minutes("9 9 9 9 9 9"), minutes("1 2 3 4 5 6").iloc[[0, 1, 4, 5]]
    assert read("of('X', prev(close))", ours, theirs, **{"from": "1m"}) == [_, 1, 2, 2, 2, 5]


def warnings(text, bars):
    strategy = {"entry": f"close > {text}", "direction": "long"}
    return [note for note in run_backtest(bars, strategy).warnings if text in note]


def test_vwap_on_daily_bars_is_warned_of():
    assert "only each bar's (high + low + close) / 3" in warnings("vwap", OURS)[0]
    assert warnings("vwap", minutes("1 2 3", "4 5 6")) == []


@pytest.mark.parametrize("volume", [0, float("nan")])
@pytest.mark.parametrize("name", ["vwap", "vwma", "obv"])
def test_no_volume_is_named_as_the_cause(name, volume):
    bars = market_of(minutes("1 2 3", "4 5 6").assign(volume=volume))
    result = run_backtest(bars, {"entry": f"close > {name}", "direction": "long"})
    assert "it reads volume, and these bars have none" in result.ledger.why_empty
    assert f"TEST's bars have no volume, so {name} is unknown" in result.warnings[0]


def test_a_look_ahead_needs_no_warm_up_that_it_skips():
    # The changes over the next two bars are 3, 5, 7 and 9.
    found = execute({"select": "mean(next(change(close, 2), 2))"}, candles("1 2 4 7 11 16"))
    assert found["summary"]["value"] == 6


def test_a_daily_value_on_weekly_rows_says_how_old_it_is():
    scope = scope_of(OURS, "weekly")
    raw("on('daily', close)", scope)
    said = "on('daily', close) is as of each weekly bar's open, not its close."
    assert said in [note.text for note in scope.notes]
