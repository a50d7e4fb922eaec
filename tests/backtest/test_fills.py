"""Fills, as tables of a few candles and the trades that they must give."""

# A case reads best on one line.
# ruff: noqa: E501

import pytest

from barb.backtest import run_backtest
from tests.bars import SESSIONS, candles, minutes

FIRST_DAY = "date() == '2024-01-01'"
PRICES = ("stop_price", "exit_target", "entry_stop", "entry_limit")


def brief(trade):
    return trade.entry_price, trade.exit_price, trade.exit_reason


def on_days(text, tick=None, **fields):
    """Long from the first candle's open, unless the fields say otherwise."""
    strategy = {"entry": FIRST_DAY, "direction": "long", **fields}
    return run_backtest(candles(text), strategy, tick=tick)


def mirrored(text, fields):
    """The same case upside down, around 200."""
    bars = candles(text)
    flipped = zip(200 - bars.open, 200 - bars.low, 200 - bars.high, 200 - bars.close, strict=True)
    levels = {name: 200 - fields[name] for name in PRICES if name in fields}
    direction = "long" if fields.get("direction") == "short" else "short"
    words = " ".join("/".join(map(str, bar)) for bar in flipped)
    return words, {**fields, **levels, "direction": direction}


CASES = {
    "a gap through the stop fills at the open": ("100 50/52/48/50", {"stop_price": 90}, [(100, 50, "stop")]),
    "the entry's bar can hit the stop": ("100/101/94/96 120", {"stop_price": 95}, [(100, 95, "stop")]),
    "opening past the stop beats a later target": ("100 90/115/89/112", {"stop_price": 95, "exit_target": 110}, [(100, 90, "stop")]),
    "opening past the target beats a later stop": ("100 115/116/85/90", {"stop_price": 90, "exit_target": 110}, [(100, 115, "target")]),
    "a trail doesn't move within its bar": ("100/120/90/119 119", {"trailing_stop": 5}, [(100, 95, "stop")]),
    "a limit fills at its price": ("100/101/90/98", {"entry_limit": 95}, [(95, 98, "end")]),
    "after a stop entry the extreme counts": ("103/104/88/95", {"direction": "short", "entry_stop": 100, "exit_target": 90, "stop_price": 106}, [(100, 90, "target")]),
    "a target behind the fill is skipped": ("120 130", {"exit_target": 100}, []),
    "an entry on the last bar ends there": ("100/100/70/70", {}, [(100, 70, "end")]),
    "touching both counts as the stop": ("100/111/94/105", {"stop_loss": 5, "take_profit": 10}, [(100, 95, "stop")]),
    "a touch is enough": ("100 101/110/99/102", {"take_profit": 10}, [(100, 110, "target")]),
    "a stop at the fill is skipped": ("100 101", {"stop_price": 100}, []),
    "the nearer stop holds": ("100/100/80/80", {"stop_price": 93, "stop_loss": 10}, [(100, 93, "stop")]),
    "the nearer target holds": ("100/130/100/100", {"exit_target": 120, "take_profit": 7}, [(100, 107, "target")]),
    "percent is of the fill": ("100/100/80/80", {"stop_loss": "2%"}, [(100, 98, "stop")]),
    "R is the first stop's distance": ("100/120/100/100", {"stop_price": 96, "take_profit": "2.5R"}, [(100, 110, "target")]),
    "a trail counts as a first stop": ("100/120/100/100", {"trailing_stop": 3, "take_profit": "2R"}, [(100, 106, "target")]),
    "a trail follows the best price": ("100/110/100/109 109/109/101/102", {"trailing_stop": 5}, [(100, 105, "trailing_stop")]),
    "a trail above the close leaves at the open": ("100/110/100/101 102", {"trailing_stop": 5}, [(100, 102, "trailing_stop")]),
    "breakeven waits for the next bar": ("100/105/99/101 101/101/96/97", {"stop_loss": 5, "breakeven_after": "1R"}, [(100, 100, "breakeven")]),
    "breakeven needs its whole distance": ("100/104/99/101 101/101/96/97", {"breakeven_after": 5}, [(100, 97, "end")]),
    "exit_bars 1 is the entry's bar": ("100/103/100/102 110", {"exit_bars": 1}, [(100, 102, "timeout")]),
    "exit_bars beats the end": ("100 110", {"exit_bars": 2}, [(100, 110, "timeout")]),
    "the range beats exit_bars": ("100/103/100/102", {"exit_bars": 1, "take_profit": 3}, [(100, 103, "target")]),
    "a stop at the open beats exit_when": ("100 90", {"stop_loss": 5, "exit_when": "true"}, [(100, 90, "stop")]),
    "exit_when beats the range": ("100 99/99/80/80", {"stop_loss": 5, "exit_when": "true"}, [(100, 99, "expression")]),
    "a limit fills better at a gap": ("90/96/90/96", {"entry_limit": 95}, [(90, 96, "end")]),
    "a stop entry fills worse at a gap": ("110/112/100/111", {"entry_stop": 105}, [(110, 111, "end")]),
    "an order rests for its bar only": ("100/104/100/104 104/120/104/120", {"entry_stop": 105}, []),
    "after a limit entry the high doesn't count": ("100/110/94/96", {"entry_limit": 95, "take_profit": 5}, [(95, 96, "end")]),
    "after a limit entry the close counts": ("100/110/94/101", {"entry_limit": 95, "take_profit": 5}, [(95, 100, "target")]),
    "after a limit entry the trail follows the close": ("100/120/95/99 99/99/90/90", {"entry_limit": 95, "trailing_stop": 2}, [(95, 97, "trailing_stop")]),
    "after a stop entry any touch of the stop counts": ("100/110/100/110", {"entry_stop": 105, "stop_loss": 3}, [(105, 102, "stop")]),
    "slippage hits market fills both ways": ("100 110", {"slippage": 1}, [(101, 109, "end")]),
    "distances start from the slipped fill": ("100/100/90/90", {"slippage": 1, "stop_loss": 5}, [(101, 95, "stop")]),
    "limits don't slip": ("100/100/95/105", {"slippage": 1, "entry_limit": 95, "take_profit": 5}, [(95, 100, "target")]),
    "a stop inside the slippage fills at the entry": ("100/110/100/110", {"entry_stop": 105, "slippage": 2, "stop_loss": 1}, [(107, 103, "stop")]),
    "stops round away": ("100/100/90/90", {"stop_loss": 1.1, "tick": 0.25}, [(100, 98.75, "stop")]),
    "targets round away": ("100/110/100/100", {"take_profit": 1.1, "tick": 0.25}, [(100, 101.25, "target")]),
    "stop entries round away": ("100/110/100/110", {"entry_stop": 101.1, "tick": 0.25}, [(101.25, 110, "end")]),
    "limits round away": ("100/100/90/90", {"entry_limit": 98.9, "tick": 0.25}, [(98.75, 90, "end")]),
    "trails round away": ("100/110/100/110 110/110/90/90", {"trailing_stop": 1.1, "tick": 0.25}, [(100, 108.75, "trailing_stop")]),
    "float noise doesn't miss a touch": ("100.1/100.1/99.8/100", {"stop_loss": 0.3}, [(100.1, 99.8, "stop")]),
    "float noise doesn't round a tick away": ("100.1/101/100.1/100.1", {"take_profit": 0.2, "tick": 0.1}, [(100.1, 100.3, "target")]),
    "a close entry counts bars from the next": ("90/100/90/100 101 102", {"entry_at": "close", "exit_bars": 1}, [(100, 101, "timeout")]),
    "a close entry ignores its own bar's range": ("90/100/80/100 101", {"entry_at": "close", "stop_loss": 5}, [(100, 101, "end")]),
    "no entry at the last close": ("100", {"entry_at": "close"}, []),
    "next_open waits a bar": ("90 100 110", {"entry_at": "next_open"}, [(100, 110, "end")]),
    "an entry during a trade is dropped": ("100 101 102", {"entry": "true", "exit_bars": 2}, [(100, 101, "timeout"), (102, 102, "end")]),
    "no entry at the open that a stop took": ("100 90 91", {"entry": "true", "stop_loss": 5}, [(100, 90, "stop"), (91, 91, "end")]),
    "an entry at the open that exit_when took": ("100 90", {"entry": "true", "exit_when": "true"}, [(100, 90, "expression"), (90, 90, "end")]),
    "a close entry on the bar of an exit": ("100 101 102", {"entry": "true", "entry_at": "close", "exit_bars": 1}, [(100, 101, "timeout"), (101, 102, "timeout")]),
}  # fmt: skip


@pytest.mark.parametrize(("text", "fields", "expected"), CASES.values(), ids=CASES)
def test_case_and_its_mirror(text, fields, expected):
    assert [brief(trade) for trade in on_days(text, **fields).trades] == expected
    text, fields = mirrored(text, fields)
    upside_down = [(round(200 - a, 9), round(200 - b, 9), reason) for a, b, reason in expected]
    assert [brief(trade) for trade in on_days(text, **fields).trades] == upside_down


def intraday(days, *strategies, timeframe="daily"):
    strategies = [{"entry": "true", "direction": "long", **fields} for fields in strategies]
    return run_backtest(minutes(*days), strategies, SESSIONS, timeframe=timeframe)


def test_minutes_settle_what_a_daily_bar_could_not():
    [trade] = intraday(
        ["100 100/110/100/105 105/105/90/90"], {"stop_loss": 5, "take_profit": 10}
    ).trades
    assert brief(trade) == (100, 110, "target")
    assert (f"{trade.entry_time:%H:%M}", f"{trade.exit_time:%H:%M}") == ("09:30", "09:31")


def test_a_stop_doesnt_work_outside_the_session():
    bars = minutes("100 100", "101 102")
    bars.loc[bars.index[0].replace(hour=20)] = 50.0
    result = run_backtest(
        bars, {"entry": "open == 100", "direction": "long", "stop_loss": 5}, SESSIONS
    )
    assert [brief(trade) for trade in result.trades] == [(100, 102, "end")]
    assert "Trades were held past the session's close, where no stop works." in result.notes


def test_flat_at_leaves_before_that_time_and_enters_no_more():
    result = intraday(["1 2 3 4", "5 6 7 8"], {"flat_at": "09:32"}, timeframe="1m")
    assert [brief(trade) for trade in result.trades] == [(1, 2, "timeout"), (5, 6, "timeout")]


def test_flat_at_on_a_half_day_leaves_at_its_last_bar():
    for flat_at in ("close", "15:30"):
        result = intraday(["1 2", "5 6 7"], {"flat_at": flat_at})
        assert [brief(trade) for trade in result.trades] == [(1, 2, "timeout"), (5, 7, "timeout")]


def test_a_resting_order_fills_again_once_flat_and_a_note_says_so():
    days = ["100 100/106/100/106 106/108/106/108 104 104/105/104/105"]
    order = {"entry_stop": 105, "take_profit": 3}
    result = intraday(days, order)
    assert [brief(trade) for trade in result.trades] == [(105, 108, "target"), (105, 105, "end")]
    assert "A resting order filled again in its signal bar 1 time." in result.notes
    assert len(intraday(days, {**order, "max_trades_per_day": 1}).trades) == 1


BUY, SELL = {"entry_stop": 105}, {"direction": "short", "entry_stop": 95}


@pytest.mark.parametrize(
    ("day", "strategies", "expected"),
    [
        ("100 100/100/95/96 96/110/96/110", [BUY, SELL], ("short", 95)),
        ("100/110/100/110", [BUY, {"direction": "short"}], ("short", 100)),
        ("100/110/100/110", [BUY, {"direction": "short", "entry_limit": 103}], ("short", 103)),
        ("100/106/94/104", [BUY, SELL], ("short", 95)),
        ("100/106/94/96", [SELL, BUY], ("long", 105)),
        ("100/106/94/100", [SELL, BUY], ("short", 95)),
        ("100/106/94/100", [BUY, SELL], ("long", 105)),
        ("100 101", [{"direction": "short"}, {}], ("short", 100)),
        ("100 101", [{"direction": "short", "exit_target": 120}, {}], ("long", 100)),
    ],
)
def test_of_strategies_sharing_a_position_the_first_to_fill_wins(day, strategies, expected):
    [trade] = intraday([day], *strategies).trades
    assert (trade.direction, trade.entry_price) == expected


def test_the_daily_limit_counts_every_strategys_entries():
    limited = {"stop_loss": 1, "max_trades_per_day": 1}
    day = "100 100/105/100/100 100/100/90/90"
    result = intraday([day, day], BUY | limited, SELL | limited)
    assert [trade.direction for trade in result.trades] == ["long", "long"]


def test_guesses_are_counted_in_notes():
    assert (
        "1 minute touched both entries; the worse counted."
        in intraday(["100/106/94/104 1"], BUY, SELL).notes
    )
    both = intraday(["100/111/94/105 1"], {"stop_loss": 5, "take_profit": 10})
    assert "1 minute touched both stop and target; the stop counted." in both.notes
    assert on_days("120 130", exit_target=100).notes[-1] == (
        "Skipped 1 signal: the stop or target was not on its own side of the fill."
    )
