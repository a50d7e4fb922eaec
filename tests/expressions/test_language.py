"""Operators, unknown values, and what is refused."""

import pytest

from barb.errors import BarbError
from barb.expressions.compiler import compile_expression
from barb.expressions.kinds import Known
from tests.bars import candles, futures_hours, jumpy_walk
from tests.expressions.values import scope_of, shown

THREE = candles("10 12 11")  # Monday 1 to Wednesday 3 January 2024
INTRADAY = jumpy_walk(futures_hours(3), seed=1)
T, F = True, False


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * close - -1", [22, 26, 24]),
        ("close / 4", [2.5, 3, 2.75]),
        ("close // 4 + close % 4 / 10", [2.2, 3, 2.3]),
        ("-close // 4", [-3, -3, -3]),
        ("0.3 // 0.1", [3, 3, 3]),
        ("10 < close <= 11", [F, F, T]),
        ("close in [10, 11]", [T, F, T]),
        ("close not in [-1, 12]", [T, F, T]),
        ("close\n  >= 11", [F, T, T]),
        ("sma(x=close, n=2)", [None, 11, 11.5]),
        ("sma(close, 2.0)", [None, 11, 11.5]),
        ("gap == gap()", [None, T, T]),
        ("True == true", [T, T, T]),
        ("date() >= '2024-01-02'", [F, T, T]),
        ("date not in ['2024-01-02']", [T, F, T]),
        ("date - prev(date)", [None, 1, 1]),
        ("dayofweek() in ['mon', 'Wednesday'] and month() == 'Jan'", [T, F, T]),
        ("if(gap > 0, 'up', 'down')", [None, "up", "down"]),
        ("if (close > 10, 'if(', 'é') == 'é'", [T, F, F]),
        ("close > mean(close)", [F, T, F]),
        # Unknown is not false.
        ("gap > 0", [None, T, F]),
        ("not gap > 0", [None, F, T]),
        ("gap != 0", [None, T, T]),
        ("gap not in [2]", [None, F, T]),
        ("gap > 0 and false", [F, F, F]),
        ("gap > 0 and true", [None, T, F]),
        ("gap > 0 or true", [T, T, T]),
        ("gap > 0 or false", [None, T, F]),
        ("1 / (close - 12)", [-0.5, None, -1]),
        ("1 // (close - 12) + 1 % (close - 12)", [-2, None, -1]),
        ("1 / (1 / (close - 12))", [-2, None, -1]),
        ("log(close - 11)", [None, 0, None]),
    ],
)
def test_worked_cases(text, expected):
    assert shown(text, THREE) == expected


def test_float_noise_does_not_decide_a_comparison():
    tenths = candles("2000.1 2000.4")
    assert 2000.4 - 2000.1 > 0.3
    assert shown("gap > 0.3", tenths)[1] is False
    assert shown("gap >= 0.3 and gap == 0.3 and gap in [0.3]", tenths)[1] is True


def test_times_compare_in_trading_day_order():
    times = shown("time()", INTRADAY, session="ETH")
    early = shown("time() < '09:30'", INTRADAY, session="ETH")
    by_time = dict(zip(times, early, strict=True))
    assert [by_time[t] for t in ("20:00", "09:00", "09:30", "16:30")] == [T, T, F, F]


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("1 + open", Known.OPEN),
        ("gap > 50 and dayofweek() == 4", Known.OPEN),
        ("prev(close) < prev(rsi(close))", Known.OPEN),
        ("sma(open, 5) + rsi(prev(close)) + streak(prev(green))", Known.OPEN),
        ("during('overnight', min(low))", Known.OPEN),
        ("during('RTH', max(high), 1)", Known.OPEN),
        ("open + volume", Known.CLOSE),
        ("change(close)", Known.CLOSE),
        ("during('09:30-10:00', max(high))", Known.CLOSE),
        ("during('09:30-10:00', first(open))", Known.CLOSE),
        ("next(open)", Known.FUTURE),
        ("prev(next(close, 2))", Known.FUTURE),
        ("rank(open)", Known.FUTURE),
        ("open > mean(open)", Known.FUTURE),
        ("during('RTH', max(next(high)), 1)", Known.FUTURE),
        ("during('overnight', max(high - mean(high)))", Known.FUTURE),
    ],
)
def test_when_it_is_known(text, known):
    assert compile_expression(text, scope_of(INTRADAY, "daily")).known == known


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "open > clse + 1",
            "Unknown name 'clse'. Did you mean 'close'? At column 8: open > «clse» + 1",
        ),
        ("'é' == 'é' and SMA(close, 2) > 1", "Did you mean 'sma'? At column 16"),
        ("close = 5", "Use == to compare"),
        ("if(close = 5, 1, 0)", "Use == to compare"),
        ("pct(close=5)", "To compare, use =="),
        ("green && red", "and, or, not"),
        ("(gap > 1) & (gap < 2)", "and, or, not"),
        ("green AND red", "and, or, not"),
        ("date() > 2024-03-15", "in quotes"),
        ("date() > 2024-10-15", "This mixes a date with a number. Put it in quotes"),
        ("time() < 10:00", "in quotes"),
        ("date() > '2024-02-30'", "is not a date"),
        ("time() < '9am'", "not a time of day"),
        ("dayofweek() == 'Funday'", "none of Mon"),
        ("close > '5'", "mixes a price with text"),
        ("'a' < 'b'", "Only == and != can compare text"),
        ("green + 1", "a condition where a number belongs"),
        ("mean(green)", "pct(c)"),
        ("close and green", "a number where a condition belongs"),
        ("not close", "a number where a condition belongs"),
        ("close[1]", "prev(close, 1)"),
        ("close @ 2", "The operators are"),
        ("close()", "is a column"),
        ("1 if green else 0", "if(condition, a, b)"),
        ("sma(close)", "sma(x, n) needs 'n'"),
        ("rsi(14)", "as in rsi(close, 14)"),
        ("sma(20)", "as in sma(close, 20)"),
        ("close > bbands_upper(20, 2)", "as in bbands_upper(close, 20, 2)"),
        ("macd(12, 26, 9)", "as in macd(close, 12, 26, 9)"),
        ("prev(1)", "as in prev(close, 1)"),
        ("price > 5", "Use close"),
        ("avg(range)", "Use mean(x)"),
        ("sma(close, 2, 3)", "Too many arguments"),
        ("max(high, low)", "greatest or least"),
        ("sma(close, length=2)", "can't take 'length='"),
        ("sma(close, 2, n=2)", "can't take 'n='"),
        ("prev(close, 0)", "whole constant from 1"),
        ("prev(close, -1)", "whole constant from 1"),
        ("prev(close, 1.5)", "whole constant"),
        ("prev(close, true)", "whole constant"),
        ("sma(close, volume)", "whole constant"),
        ("sma(close, 1e12)", "to 100,000"),
        ("percentile(close, 90)", "from 0 to 1"),
        ("close in close", "list of constants"),
        ("close in []", "list of constants"),
        ("close is open", "Use == or !="),
        ("during(RTH, max(high))", "in quotes"),
        ("during('RHT', max(high))", "Did you mean 'RTH'"),
        ("during('RTH', high)", "'high' needs an aggregate"),
        ("during('RTH', max(high), -1)", "whole constant from 0"),
        ("1e999", "too large"),
        ("9" * 400, "too large"),
        ("", "empty"),
        ("close\x00", "can't hold the character"),
        ("(close", "Can't read this"),
        ("close+" * 400 + "1", "2,000 characters"),
        ("(" * 51 + "1" + ")" * 51, "50 levels"),
        ("-" * 1500 + "1", "50 levels"),
        ("not " * 400 + "green", "50 levels"),
        ("0 < if(0 < gap < 1, 1, 0) < 2", "can't hold another"),
        ("close.__class__", "not part of the language"),
        ("__import__('os')", "Unknown name"),
        ("(lambda: 1)()", "not part of the language"),
        ("[x for x in [1]]", "not part of the language"),
        ("f'{close}'", "not part of the language"),
        ("abs(*[1])", "not part of the language"),
        ("abs(**{})", "can't take"),
        ("None", "not part of the language"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(BarbError) as refusal:
        compile_expression(text, scope_of(INTRADAY))
    assert message in str(refusal.value)


def test_the_limits_themselves_are_allowed():
    assert shown("abs(" * 49 + "close" + ")" * 49, THREE) == [10, 12, 11]
    assert shown(" or ".join(f"close=={n}" for n in range(12, 140)), THREE) == [F, T, F]
