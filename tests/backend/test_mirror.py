import pytest

from barb.backend.mirror import mirrored


def mirror(**rules):
    return mirrored({"direction": "long", **rules})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("gap < -50", "gap > 50"),
        ("green and(gap>5)", "red and(gap<-5)"),
        ("(gap > 5) or not (close > (open + 1))", "(gap < -5) or not (close < (open - 1))"),
        ("crossover(rsi(close,14),30)", "crossunder(rsi(close,14),70)"),
        ("event('é)') and gap > 1234567.25", "event('é)') and gap < -1234567.25"),
        ("close > rolling_max(high, {max})", "close < rolling_min(low, {max})"),
        ("prev(change_pct) <= -1.5", "prev(change_pct) >= 1.5"),
        (
            "rsi(close, 2) < 10 and close > sma(close, 200)",
            "rsi(close, 2) > 90 and close < sma(close, 200)",
        ),
        ("close > prev(rolling_max(high, 20))", "close < prev(rolling_min(low, 20))"),
        ("close > vwap + 2 * atr(14)", "close < vwap - 2 * atr(14)"),
        ("close < bbands_lower(close, 20)", "close > bbands_upper(close, 20)"),
        ("crossover(ema(close, 9), ema(close, 21))", "crossunder(ema(close, 9), ema(close, 21))"),
        ("crossover(rsi(close, 14), 30)", "crossunder(rsi(close, 14), 70)"),
        ("not prev(red) and volume > 1000", "not prev(green) and volume > 1000"),
        ("(green or gap > 5) and time() >= '10:00'", "(red or gap < -5) and time() >= '10:00'"),
    ],
)
def test_a_condition_and_its_opposite(one, other):
    assert (mirror(entry=one)["entry"], mirror(entry=other)["entry"]) == (other, one)


@pytest.mark.parametrize(
    "condition",
    [
        "adx(14) > 25",
        "high - low > 2 * atr(14)",
        "close > 20000",
        "close > open * 1.02",
        "abs(gap) > 50",
        "rising(volume, 3)",
        "gap > {size}",
        "dayofweek() in ['Mon', 'Fri']",
        "close > (",
    ],
)
def test_what_has_no_obvious_opposite_stays(condition):
    assert mirror(entry=condition)["entry"] == condition


def test_prices_turn_and_distances_stay():
    kept = {"entry": "true", "stop_loss": "high - low", "take_profit": "2R", "flat_at": "close"}
    assert mirror(
        entry_stop="during('09:30-10:00', max(high)) + 1", stop_price="prev(low)", **kept
    ) == kept | {
        "direction": "short",
        "entry_stop": "during('09:30-10:00', min(low)) - 1",
        "stop_price": "prev(high)",
    }


def test_levels_that_move_and_adds_turn_too():
    assert mirror(
        stop_price="greatest(last_fill - 2 * atr(20), follow(low - 1))",
        exit_when="bars_held > 3 and close < entry_price",
        add=[{"entry_stop": "last_fill + atr(20) / 2", "times": 3}, {"when": "close < last_fill"}],
    ) == {
        "direction": "short",
        "stop_price": "least(last_fill + 2 * atr(20), follow(high + 1))",
        "exit_when": "bars_held > 3 and close > entry_price",
        "add": [
            {"entry_stop": "last_fill - atr(20) / 2", "times": 3},
            {"when": "close > last_fill"},
        ],
    }


def test_a_compared_strategy_turns_too_but_needs_its_own_name():
    last = {"name": "Buy", "strategy": {"direction": "long", "entry": "green"}}
    assert mirrored(last) == {"strategy": {"direction": "short", "entry": "red"}}
