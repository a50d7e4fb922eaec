"""Requests that are easily read otherwise than the trader meant, each on a few candles."""

import pandas as pd
import pytest

from barb.backtest import run_backtest
from tests.bars import SESSIONS, candles, minutes

LONG = {"entry": "true", "direction": "long"}


def run(bars, options=None, **fields):
    return run_backtest(bars, LONG | fields, SESSIONS, **options or {})


def brief(result):
    return [(trade.entry_price, trade.exit_price, trade.exit_reason) for trade in result.trades]


def warnings(result):
    return [note for note in result.warnings if "too few" not in note]


LATE_SIGNAL = minutes("1 2 9", "3 4 5")
ON_MINUTES = {"timeframe": "1m"}


def test_with_flat_at_a_signal_lapses_with_its_day():
    result = run(LATE_SIGNAL, ON_MINUTES, entry="close in [9, 3]", flat_at="close")
    assert brief(result) == [(4, 5, "timeout")]
    assert "1 signal came on a day's last bar, too late for flat_at." in result.notes


def test_without_flat_at_it_enters_next_morning_and_is_counted():
    result = run(LATE_SIGNAL, ON_MINUTES, entry="close in [9, 1]", exit_bars=1)
    assert brief(result) == [(2, 2, "timeout"), (3, 3, "timeout")]
    assert warnings(result)[0].startswith("1 of 2 trades entered on a later day than their signal.")


def test_a_daily_signal_still_enters_next_day_with_flat_at():
    assert brief(run(LATE_SIGNAL, entry="close == 9", flat_at="close")) == [(3, 5, "timeout")]


def test_a_row_by_row_call_keeps_todays_open():
    bars = candles("100/104/100/104 110/150/110/150")
    result = run(bars, entry="open == 110", stop_price="round(open - range)")
    assert result.trades[0].stop == 110 - 4


def test_vwap_in_a_level_is_unknown_on_a_days_first_bar():
    result = run(minutes("5 5", "7 8 9"), ON_MINUTES, entry="open >= 7", stop_price="vwap - 1")
    assert [(trade.entry_price, trade.stop) for trade in result.trades] == [(8, 6)]


@pytest.mark.parametrize(
    ("fields", "options", "warned"),
    [
        ({"entry": "green", "stop_price": "round(open - 5)"}, {}, True),
        ({"entry": "green", "stop_price": "level"}, {"map": {"level": "open - 5"}}, True),
        ({"entry": "prev(green)", "stop_price": "open - 5"}, {}, False),
        ({"entry": "green", "entry_at": "close", "stop_price": "open - 5"}, {}, False),
        ({"entry": "green", "stop_price": "sma(open, 1) - 5"}, {}, False),
    ],
)
def test_open_in_a_level_after_an_entry_known_at_the_close(fields, options, warned):
    expected = (
        "'open' in stop_price is the signal bar's open, a bar before the entry. "
        "For the entry bar's, write the entry as prev(green)."
    )
    assert (
        warnings(run(candles("100/101/100/101 110 " * 4), options, **fields)) == [expected] * warned
    )


@pytest.mark.parametrize(
    ("entry", "warned"),
    [
        ("during('09:30-09:32', last(close)) > open", True),
        ("during('09:30-09:32', last(close)) < close", False),
        ("during('RTH', last(close)) > open", False),
    ],
)
def test_a_daily_entry_on_the_morning_says_that_it_trades_the_next_day(entry, warned):
    result = run(minutes("1 2 3", "4 5 6"), entry=entry)
    assert brief(result) == [(4, 6, "end")]
    expected = (
        "The entry is known by 09:32, but on daily bars it trades the next day. "
        "On an intraday timeframe, with time() == '09:32', it enters at 09:32."
    )
    assert warnings(result) == [expected] * warned


@pytest.mark.parametrize(
    ("flat_at", "price"), [("15:45", 2), ("15:30", 2), ("15:29", 1), ("16:00", 3)]
)
def test_flat_at_leaves_at_the_last_close_at_or_before_it(flat_at, price):
    days = [candles("1 2 3", f"2024-01-0{day} 14:30", "30min") for day in (2, 3)]
    assert brief(run(pd.concat(days), flat_at=flat_at))[0] == (1, price, "timeout")


def with_a_night(text):
    """Two days at 100, and these bars from 20:00 between them."""
    night = candles(text, "2024-01-02 20:00", "min")
    return pd.concat([minutes("100 100", "100 102"), night]).sort_index()


ALL_HOURS = {"orders_work": "all", "point_value": 1}


def test_a_stop_is_live_at_night_unless_asked_not_to_be():
    rules = {"entry": "dayofweek() == 1", "stop_loss": 5}
    assert brief(run(with_a_night("99/99/90/99"), {"orders_work": "session"}, **rules)) == [
        (100, 102, "end")
    ]
    result = run(with_a_night("99/99/90/99"), **rules)
    assert brief(result) == [(100, 95, "stop")]
    assert f"{result.trades[0].exit_time:%H:%M} {result.trades[0].exit_date}" == "20:00 2024-01-03"


def test_orders_work_all_keeps_excursions_and_marks_live():
    late = candles("97", "2024-01-02 16:30", "min")
    result = run(pd.concat([with_a_night("99/120/90/99"), late]).sort_index(), ALL_HOURS)
    assert [(trade.mae, trade.mfe) for trade in result.trades] == [(10, 20)]
    assert list(result.marks.points) == [-3, 2]


def test_orders_work_all_enters_nothing_outside_the_session():
    options = ALL_HOURS | {"timeframe": "weekly"}
    assert brief(run(with_a_night("99/99/90/99"), options, entry_limit=95)) == []


def test_orders_work_all_leaves_timed_exits_in_the_session():
    bars = with_a_night("50")
    for exit_ in ({"exit_bars": 1}, {"flat_at": "close"}):
        assert brief(run(bars, ALL_HOURS, **exit_)) == [
            (100, 100, "timeout"),
            (100, 102, "timeout"),
        ]


@pytest.mark.parametrize("exit_", [{"exit_bars": 1}, {"flat_at": "close"}, {"flat_at": "09:33"}])
def test_a_trade_that_the_data_cuts_off_is_end(exit_):
    result = run(minutes("1 2 3", "4 5 6", "7 8"), **exit_)
    assert [trade.exit_reason for trade in result.trades] == ["timeout", "timeout", "end"]


def test_a_time_that_the_unfinished_day_reached_is_still_a_timeout():
    assert brief(run(minutes("1 2 3", "7 8"), flat_at="09:32"))[-1] == (7, 8, "timeout")


def test_an_unfinished_week_neither_times_out_nor_leaves_on_its_condition():
    bars, weekly = candles("1 2 3"), {"timeframe": "weekly"}
    assert brief(run(bars, weekly, exit_bars=1)) == [(1, 3, "end")]
    assert brief(run(bars, weekly, exit_when="true", exit_at="close")) == [(1, 3, "end")]


def test_the_warm_up_is_dated_and_is_a_warning_where_it_eats_the_period():
    bars = candles(" ".join(map(str, range(1, 11))))
    assert warnings(run(bars, entry="close > sma(close, 5)")) == [
        "The entry needs a warm-up, which lasts until 2024-01-05. That is 40% of the period: "
        "add earlier bars to test it all."
    ]
    brief_one = run(bars, entry="close > sma(close, 2)")
    assert "The entry needs a warm-up, which lasts until 2024-01-02." in brief_one.notes
    assert warnings(brief_one) == []
    warm = run(bars, {"period": "2024-01-05:"}, entry="close > sma(close, 5)")
    assert not any("lacks" in note for note in warm.notes)


@pytest.mark.parametrize(
    ("price", "stop"),
    [(0.1283, 0.125734), (0.13, 0.1274), (1.5013, 1.471274), (1.51, 1.47), (100.013, 98.01)],
)
def test_a_tick_is_not_applied_to_prices_that_splits_have_shrunk(price, stop):
    result = run(candles(f"{price}"), {"tick": 0.01}, stop_loss="2%")
    assert result.trades[0].stop == pytest.approx(stop, abs=1e-12)


def test_tiny_prices_keep_their_digits():
    bars = candles("1.234e-9/1.3e-9/1.234e-9/1.256e-9")
    result = run(bars, {"point_value": 1}, stop_loss="10%")
    [trade] = result.trades
    found = trade.entry_price, trade.stop, trade.pnl, result.metrics.total_pnl, trade.pnl_money
    assert found == pytest.approx((1.234e-9, 1.1106e-9, 2.2e-11, 2.2e-11, 2.2e-11), rel=1e-3, abs=0)
    assert result.metrics.win_rate == 100
