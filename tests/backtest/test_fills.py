"""Fills, as tables of a few candles and the trades that they must give."""

# A case reads best on one line.
# ruff: noqa: E501

from dataclasses import replace

import pytest

from barb.backtest import run_backtest
from barb.market import Market
from barb.market.instruments import PROFILES
from tests.bars import SESSIONS, candles, minutes

FIRST_DAY = "date() == '2024-01-01'"
PRICES = ("stop_price", "exit_target", "entry_stop", "entry_limit")


def brief(trade):
    return trade.entry_price, trade.exit_price, trade.exit_reason


def on_days(text, tick=None, daily_loss_limit=None, **fields):
    """Long from the first candle's open, unless the fields say otherwise."""
    strategy = {"entry": FIRST_DAY, "direction": "long", **fields}
    return run_backtest(
        candles(text), strategy, tick=tick, point_value=1, daily_loss_limit=daily_loss_limit
    )


def mirrored(text, fields):
    """The same case upside down, around 200."""
    bars = candles(text)
    flipped = zip(200 - bars.open, 200 - bars.low, 200 - bars.high, 200 - bars.close, strict=True)
    levels = {name: 200 - fields[name] for name in PRICES if name in fields}
    if "scale_out" in fields:
        levels["scale_out"] = [
            part | {name: 200 - part[name] for name in PRICES if name in part}
            for part in fields["scale_out"]
        ]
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
    "breakeven is the slipped fill": ("100/110/100/108 108/108/90/90", {"slippage": 1, "breakeven_after": 5}, [(101, 100, "breakeven")]),
    "exit_at close leaves on the bar that holds": ("100 101 103 104", {"exit_when": "range == 0 and change(close) != 0", "exit_at": "close"}, [(100, 101, "expression")]),
    "exit_at close counts the bar entered at its open": ("100/102/100/102 110", {"exit_when": "true", "exit_at": "close"}, [(100, 102, "expression")]),
    "exit_at close skips the close entered at": ("100 101 102", {"entry_at": "close", "exit_when": "true", "exit_at": "close"}, [(100, 101, "expression")]),
    "the range beats an exit at the close": ("100/102/90/102", {"stop_loss": 5, "exit_when": "true", "exit_at": "close"}, [(100, 95, "stop")]),
    "an entry at the close that exit_when took": ("100 101 102", {"entry": "true", "entry_at": "close", "exit_when": "true", "exit_at": "close"}, [(100, 101, "expression"), (101, 102, "expression")]),
    "a rolling trail is read afresh": ("99/105/95/100 100/112/100/110 110/112/110/111 111/111/90/90", {"entry": "date() == '2024-01-02'", "trailing_stop": "range", "trailing_mode": "rolling"}, [(100, 110, "trailing_stop")]),
    "a fixed trail is read once": ("99/105/95/100 100/112/100/110 110/112/110/111 111/111/90/90", {"entry": "date() == '2024-01-02'", "trailing_stop": "range"}, [(100, 102, "trailing_stop")]),
    "a rolling trail never loosens": ("99/101/99/100 100/104/100/104 104/124/101/101 101/101/90/90", {"entry": "date() == '2024-01-02'", "trailing_stop": "range", "trailing_mode": "rolling"}, [(100, 101, "trailing_stop")]),
    "a rolling trail outlasts a distance of nothing": ("99/104/99/100 100/110/100/110 110 110/110/90/90", {"entry": "date() == '2024-01-02'", "trailing_stop": "range", "trailing_mode": "rolling"}, [(100, 100, "trailing_stop")]),
}  # fmt: skip


@pytest.mark.parametrize(("text", "fields", "expected"), CASES.values(), ids=CASES)
def test_case_and_its_mirror(text, fields, expected):
    assert [brief(trade) for trade in on_days(text, **fields).trades] == expected
    text, fields = mirrored(text, fields)
    upside_down = [(round(200 - a, 9), round(200 - b, 9), reason) for a, b, reason in expected]
    assert [brief(trade) for trade in on_days(text, **fields).trades] == upside_down


HALF = [{"percent": 50, "take_profit": "1R"}]
RUNNER = {"contracts": 2, "stop_loss": 10, "scale_out": HALF, "breakeven_after": "1R"}

# Each trade as its money, and its exits: (price, quantity, reason).
IN_MONEY = {
    "half off, and the rest at breakeven": ("100/111/99/108 108/109/95/96", RUNNER, [(10, [(110, 1, "target"), (100, 1, "breakeven")])]),
    "the stop takes both halves": ("100/111/89/100", RUNNER, [(-20, [(90, 2, "stop")])]),
    "the open takes a part before the stop": ("100/101/99/100 112/113/85/90", RUNNER, [(2, [(112, 1, "target"), (90, 1, "stop")])]),
    "a part and the target in one bar": ("100/125/100/100", RUNNER | {"take_profit": "2R"}, [(30, [(110, 1, "target"), (120, 1, "target")])]),
    "a part beyond the target leaves with it": ("100/125/100/100", RUNNER | {"take_profit": 5}, [(10, [(105, 2, "target")])]),
    "parts fill nearest first": ("100/125/100/120", {"contracts": 4, "scale_out": [{"percent": 25, "exit_target": 115}, {"percent": 50, "take_profit": 5}]}, [(45, [(105, 2, "target"), (115, 1, "target"), (120, 1, "end")])]),
    "a part is rounded down": ("100/111/100/104", RUNNER | {"contracts": 3}, [(18, [(110, 1, "target"), (104, 2, "end")])]),
    "a part of nothing stays in": ("100/111/100/104", RUNNER | {"contracts": 1}, [(4, [(104, 1, "end")])]),
    "with no size, parts are fractions": ("100/111/100/104", RUNNER | {"contracts": None}, [(7, [(110, 0.5, "target"), (104, 0.5, "end")])]),
    "parts can be all of it": ("100/130/100/104", {"scale_out": [{"percent": 70, "take_profit": 10}, {"percent": 30, "take_profit": 20}]}, [(13, [(110, 0.7, "target"), (120, 0.3, "target")])]),
    "a part behind the fill is skipped": ("100 110", {"scale_out": [{"percent": 50, "exit_target": 95}]}, []),
    "a part has commission and no slippage": ("100/112/100/108", RUNNER | {"slippage": 1, "commission": 2}, [(12, [(111, 1, "target"), (107, 1, "end")])]),
    "risk is from the slipped fill": ("100 101", {"slippage": 2, "stop_price": 90, "risk_per_trade": 120}, [(-30, [(99, 10, "end")])]),
    "the day's loss ends a trade": ("100/101/80/93", {"contracts": 2, "stop_loss": 10, "daily_loss_limit": 15}, [(-15, [(92.5, 2, "daily_loss")])]),
    "the day's loss includes commission": ("100/101/80/93", {"commission": 4, "daily_loss_limit": 15}, [(-15, [(89, 1, "daily_loss")])]),
    "the day's loss rounds to the near tick": ("100/101/80/93", {"contracts": 2, "tick": 1, "daily_loss_limit": 15}, [(-14, [(93, 2, "daily_loss")])]),
    "the day's loss slips like a stop": ("100/101/80/93", {"slippage": 1, "daily_loss_limit": 15}, [(-16, [(85, 1, "daily_loss")])]),
    "the day's loss counts from the last close": ("100/130/100/130 130/130/90/90", {"daily_loss_limit": 15}, [(15, [(115, 1, "daily_loss")])]),
    "yesterday's loss is forgotten": ("100/100/90/90 90/90/80/80 80/80/60/60", {"daily_loss_limit": 15}, [(-35, [(65, 1, "daily_loss")])]),
    "a gap through the day's loss fills at the open": ("100 70/75/60/60", {"daily_loss_limit": 15}, [(-30, [(70, 1, "daily_loss")])]),
    "a nearer stop comes before the day's loss": ("100/101/80/93", {"stop_loss": 10, "daily_loss_limit": 15}, [(-10, [(90, 1, "stop")])]),
    "a part's gain widens the day's room": ("100 110/110/60/60", {"contracts": 2, "stop_loss": 50, "scale_out": [{"percent": 50, "take_profit": 10}], "daily_loss_limit": 15}, [(-15, [(110, 1, "target"), (75, 1, "daily_loss")])]),
    "costs over the day's limit enter nothing": ("100 110", {"commission": 15, "daily_loss_limit": 15}, []),
}  # fmt: skip


@pytest.mark.parametrize(("text", "fields", "expected"), IN_MONEY.values(), ids=IN_MONEY)
def test_case_in_money_and_its_mirror(text, fields, expected):
    def found(text, fields, turn):
        return [
            (t.pnl_money, [(turn(e.price), round(e.quantity, 9), e.reason) for e in t.exits])
            for t in on_days(text, **fields).trades
        ]

    assert found(text, fields, lambda price: price) == expected
    assert found(*mirrored(text, fields), lambda price: 200 - price) == expected


def test_a_trade_that_left_in_parts_is_one_row():
    result = on_days("100/111/99/108 108/109/95/96", **RUNNER)
    [trade] = result.trades
    assert (trade.pnl, trade.exit_price, trade.exit_reason) == (5, 105, "breakeven")
    assert (trade.quantity, trade.contracts, trade.r, trade.mae, trade.mfe) == (2, 2, 0.5, 1, 11)
    assert (result.metrics.total_trades, result.metrics.win_rate) == (1, 100)


@pytest.mark.parametrize(
    ("direction", "text", "mode", "stop"),
    [
        ("long", "100/150/100/150 150/150/120/120", "rolling", 135),
        ("long", "100/150/100/150 150/150/120/120", "fixed", 140),
        ("short", "100/100/50/50 50/80/50/80", "rolling", 55),
        ("short", "100/100/50/50 50/80/50/80", "fixed", 60),
    ],
)
def test_a_rolling_percent_is_of_the_best_price(direction, text, mode, stop):
    result = on_days(text, direction=direction, trailing_stop="10%", trailing_mode=mode)
    assert [brief(trade) for trade in result.trades] == [(100, stop, "trailing_stop")]
    assert any("fixed at entry" in note for note in result.notes) == (mode == "fixed")


@pytest.mark.parametrize("direction", ["long", "short"])
def test_the_days_loss_counts_earlier_trades_and_then_nothing_enters(direction):
    days = ["100/100/90/90 100/101/92/93 100 100", "100/101/100/101"]
    if direction == "short":
        days = [mirrored(day, {})[0] for day in days]
    rules = {"entry": "true", "direction": direction, "stop_loss": 10, "exit_bars": 1}
    result = run_backtest(minutes(*days), rules, SESSIONS, timeframe="1m", daily_loss_limit=15)
    assert [(t.pnl, t.exit_reason) for t in result.trades] == [
        (-10, "stop"),
        (-5, "daily_loss"),
        (1, "timeout"),
    ]
    assert "The daily loss limit ended trading on 1 day." in result.notes


def test_a_day_that_reaches_its_limit_by_a_stop_is_over_too():
    rules = {"entry": "true", "direction": "long", "stop_loss": 10}
    bars = minutes("100/100/90/90 100 100")
    result = run_backtest(bars, rules, SESSIONS, timeframe="1m", daily_loss_limit=10)
    assert [trade.exit_reason for trade in result.trades] == ["stop"]


def intraday(days, *strategies, timeframe="daily"):
    strategies = [{"entry": "true", "direction": "long", **fields} for fields in strategies]
    return run_backtest(minutes(*days), strategies, SESSIONS, timeframe=timeframe)


def test_minutes_settle_what_a_daily_bar_could_not():
    [trade] = intraday(
        ["100 100/110/100/105 105/105/90/90"], {"stop_loss": 5, "take_profit": 10}
    ).trades
    assert brief(trade) == (100, 110, "target")
    assert (f"{trade.entry_time:%H:%M}", f"{trade.exit_time:%H:%M}") == ("09:30", "09:31")


@pytest.mark.parametrize(
    ("profile", "hour", "orders_work", "stopped"),
    [
        ("futures", 20, "market", True),
        ("futures", 20, "session", False),
        ("stock", 17, "market", False),
        ("stock", 14, "market", True),  # after the request's session, but in regular hours
        ("stock", 17, "all", True),
    ],
)
def test_a_stop_works_whenever_the_market_trades(profile, hour, orders_work, stopped):
    bars = minutes("100 100", "101 102")
    bars.loc[bars.index[0].replace(hour=hour)] = 50.0
    market = Market.from_frame(
        bars.sort_index(),
        replace(
            PROFILES[profile],
            sessions=PROFILES["stock"].sessions if profile == "stock" else SESSIONS,
        ),
    )
    rules = {"entry": "open == 100", "direction": "long", "stop_loss": 5}
    [trade] = run_backtest(market, rules, session="09:30-11:00", orders_work=orders_work).trades
    assert brief(trade) == ((100, 50, "stop") if stopped else (100, 102, "end"))


def test_flat_at_leaves_before_that_time_and_enters_no_more():
    result = intraday(["1 2 3 4", "5 6 7 8"], {"flat_at": "09:32"}, timeframe="1m")
    assert [brief(trade) for trade in result.trades] == [(1, 2, "timeout"), (5, 6, "timeout")]


def test_flat_at_on_a_half_day_leaves_at_its_last_bar():
    for flat_at in ("close", "15:30"):
        result = intraday(["1 2", "5 6 7"], {"flat_at": flat_at})
        assert [brief(trade) for trade in result.trades] == [(1, 2, "timeout"), (5, 7, "timeout")]


def test_a_resting_order_fills_once_in_its_signal_bar():
    days = ["100 100/106/100/106 106/108/106/108 104 104/105/104/105"]
    order = {"entry_stop": 105, "take_profit": 3}
    result = intraday(days, order)
    assert [brief(trade) for trade in result.trades] == [(105, 108, "target")]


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
        "Skipped 1 signal: the entry price was already at or past the stop or target."
    )


def test_each_trade_that_touches_stop_and_target_is_counted():
    both = intraday(["100/111/94/105 1"] * 2, {"stop_loss": 5, "take_profit": 10})
    assert "2 minutes touched both stop and target; the stop counted." in both.notes
