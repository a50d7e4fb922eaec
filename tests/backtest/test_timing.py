"""When trades enter, what their levels may know, and what is refused."""

from datetime import date

import pytest

from barb.backtest import Strategy, run_backtest
from barb.errors import BarbError, FieldError
from tests.bars import SESSIONS, candles, minutes

WEEK = candles("10/13/9/12 20/24/19/21 30/35/29/32 40/46/39/43 50/57/49/54")


def run(frame=WEEK, options=None, **fields):
    return run_backtest(frame, {"direction": "long", **fields}, SESSIONS, **options or {})


def test_the_library_call_as_documented():
    fade = Strategy(entry="gap > 5", direction="short", exit_target="prev(close)", stop_loss=20)
    result = run_backtest(
        minutes("100 100", "110 105 99"), fade, SESSIONS, session="RTH", period="2024"
    )
    [trade] = result.trades
    assert (trade.entry_date, trade.pnl, trade.stop, trade.target) == (
        date(2024, 1, 3),
        11,
        130,
        100,
    )
    assert (result.metrics.total_pnl, result.equity_curve) == (11, [11])


@pytest.mark.parametrize(
    ("entry", "price", "note"),
    [
        ("open == 20", 20, "Entries are at the signal bar's open, where the condition is known."),
        (
            "prev(close) == 12",
            20,
            "Entries are at the signal bar's open, where the condition is known.",
        ),
        (
            "open > 0 and sma(close, 1) == 21",
            30,
            "Entries are at the next bar's open: 'sma(close, 1)' is known only at the close.",
        ),
    ],
)
def test_auto_enters_at_the_first_open_that_knows(entry, price, note):
    result = run(entry=entry)
    assert (result.trades[0].entry_price, result.notes[0]) == (price, note)


@pytest.mark.parametrize(
    ("condition", "price"), [("open >= 30", 30), ("close >= 32", 40), ("true", 20)]
)
@pytest.mark.parametrize("field", ["exit_when", "exit_target"])
def test_an_exit_condition_is_timed_by_its_own_expression(field, condition, price):
    assert run(entry="open == 10", **{field: condition}).trades[0].exit_price == price


def test_a_level_on_the_entrys_own_bar_reads_the_close_from_the_bar_before():
    result = run(entry="open == 30", exit_target="open + range * 2", stop_price="low")
    assert (result.trades[0].target, result.trades[0].stop) == (30 + 5 * 2, 19)
    assert "Not yet known at the entry, so read from the bar before: low, range." in result.notes


@pytest.mark.parametrize("entry_at", ["next_open", "close"])
def test_a_level_for_a_later_entry_reads_the_signal_bar(entry_at):
    assert run(entry="open == 30", entry_at=entry_at, stop_price="low").trades[0].stop == 29


@pytest.mark.parametrize(
    "level", ["during('RTH', min(low)) - 1", "abs(during('RTH', min(low))) - 1"]
)
def test_todays_window_is_not_borrowed_from_yesterday(level):
    result = run(minutes("5 6", "7 8"), {"timeframe": "1m"}, entry="open >= 7", stop_price=level)
    assert [(trade.entry_price, trade.stop) for trade in result.trades] == [(8, 6)]
    assert "Skipped 1 signal: stop_price was unknown." in result.notes


def test_the_period_limits_entries_and_ends_the_trade_but_not_the_history():
    [trade] = run(WEEK, {"period": "2024-01-03:2024-01-04"}, entry="sma(close, 2) == 16.5").trades
    assert (trade.entry_price, trade.exit_price, trade.exit_reason, trade.bars_held) == (
        30,
        43,
        "end",
        2,
    )
    assert run(WEEK, {"period": "2024-01-02"}, entry="close == 21").trades == []


def test_a_weekly_trade_stays_inside_a_period_that_cuts_its_weeks():
    weeks = candles(" ".join(map(str, range(1, 16))))
    [trade] = run(
        weeks, {"timeframe": "weekly", "period": "2024-01-03:2024-01-10"}, entry="true", exit_bars=1
    ).trades
    assert (trade.entry_price, trade.exit_price, trade.exit_reason) == (6, 8, "end")


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"entry": "next(close) > close"}, "entry", "'next(close)' looks into the future"),
        ({"entry": "close > mean(close)"}, "entry", "'mean(close)' looks into the future"),
        ({"exit_when": "rank(close) > 0.5"}, "exit_when", "future"),
        ({"exit_target": "next(high)"}, "exit_target", "future"),
        ({"stop_loss": "prev(next(range, 2))"}, "stop_loss", "future"),
        ({"entry_limit": "next(low)"}, "entry_limit", "future"),
        (
            {"entry": "gap > 0 and rsi(close) < 30", "entry_at": "open"},
            "entry_at",
            "'rsi(close)' is known only",
        ),
        ({"entry": "close"}, "entry", "where a condition belongs"),
        ({"stop_loss": "green"}, "stop_loss", "where a number belongs"),
        ({"stop_loss": -20}, "stop_loss", "above 0"),
        ({"stop_loss": "0%"}, "stop_loss", "above 0"),
        ({"stop_loss": True}, "stop_loss", "not true or false"),
        ({"stop_loss": "prev(low)"}, "stop_loss", "is a price"),
        ({"exit_target": "2R"}, "exit_target", "is a distance"),
        ({"stop_loss": "1R"}, "stop_loss", "not in R"),
        ({"take_profit": "2R"}, "take_profit", "needs a stop"),
        ({"exit_bars": 0}, "exit_bars", "1 or more"),
        ({"slippage": -1}, "slippage", "0 or more"),
        ({"direction": "buy"}, "direction", "'long' or 'short'"),
        ({"stoploss": 1}, "stoploss", "Did you mean 'stop_loss'"),
        ({"entry_stop": 1, "entry_limit": 1}, "entry_limit", "not both"),
        ({"entry_stop": 1, "entry_at": "close"}, "entry_at", "resting order"),
        ({"risk_per_trade": 100}, "risk_per_trade", "a stop"),
        ({"risk_per_trade": 100, "stop_loss": 1, "contracts": 1}, "contracts", "not both"),
        ({"flat_at": "noon"}, "flat_at", "not a time of day"),
        ({"flat_at": "09:00"}, "flat_at", "not after the open of RTH"),
    ],
)
def test_refusals_name_the_field(fields, field, message):
    with pytest.raises(FieldError) as refusal:
        run(minutes("1 2"), **{"entry": "true", **fields})
    assert list(refusal.value.fields) == [f"strategy.{field}"]
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("field", "level"),
    [
        ("stop_loss", "prev(low) - 1"),
        ("take_profit", "vwap"),
        ("stop_price", "atr(1)"),
        ("entry_stop", 5),
    ],
)
def test_a_price_taken_for_a_distance_or_the_reverse_gets_a_warning(field, level):
    bars = candles("100/102/99/101 " * 6)
    assert any(
        note.startswith(f"Check {field}:")
        for note in run(bars, entry="green", **{field: level}).notes
    )
    sound = run(bars, entry="green", stop_loss="90%", take_profit=20, stop_price="low")
    assert not any(note.startswith("Check") for note in sound.notes)


def test_harmless_spellings_are_taken():
    assert (
        run(WEEK, {"period": 2024}, entry=True, direction="Long").trades == run(entry="true").trades
    )


def test_daily_data_has_no_clock_to_be_flat_by():
    with pytest.raises(FieldError, match="needs intraday bars"):
        run(entry="true", flat_at="15:30")


def test_groups_may_not_see_the_future_and_say_when_they_are_hindsight():
    with pytest.raises(FieldError, match=r"group_by: .* future"):
        run(WEEK, {"group_by": "next(green)"}, entry="true")
    assert any("hindsight" in note for note in run(WEEK, {"group_by": "green"}, entry="true").notes)
    assert not any(
        "hindsight" in note for note in run(WEEK, {"group_by": "green"}, entry="green").notes
    )


def test_a_result_outlives_changes_to_its_frame():
    frame = candles("10 20 30")
    result = run(frame, entry="true")
    frame.iloc[:, :4] = 0.0
    frame["close"] += 1
    assert list(result.marks.points) == [0, 10, 20]


def test_the_limits_on_signals_and_trades_say_what_to_narrow(monkeypatch):
    monkeypatch.setattr("barb.backtest.legs.MAX_SIGNALS", 9)
    monkeypatch.setattr("barb.backtest.loop.MAX_TRADES", 4)
    hold = {"entry": "true", "direction": "long"}
    with pytest.raises(FieldError, match=r"strategy.1.entry: This makes 10 signals.* may have 9"):
        run_backtest(WEEK, [hold, hold])
    with pytest.raises(BarbError, match=r"may make 4 trades\. Shorten the period"):
        run(entry="true", exit_bars=1)
    assert len(run(entry="open > 10", exit_bars=1).trades) == 4


def test_the_loop_goes_on_where_it_ran_out_of_room(monkeypatch):
    bars, rules = minutes(*["100/110/100/100 100"] * 9), {"entry_stop": 101, "take_profit": 2}
    monkeypatch.setattr("barb.backtest.loop._FIRST_ROOM", 1)
    result = run(bars, entry="true", scale_out=[{"percent": 50, "take_profit": 1}], **rules)
    assert [trade.pnl for trade in result.trades] == [1.5] * 9
