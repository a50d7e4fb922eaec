"""Rules that see the trade, as tables of a few candles and the fills that they must give."""

# A case reads best on one line.
# ruff: noqa: E501

import re

import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.errors import BarbError
from barb.market import Market
from barb.market.instruments import PROFILES
from barb.query import execute
from barb.tools import ToolContext, run_tool
from barb.tools.strategies import BacktestRequest, backtest
from tests.bars import SESSIONS, candles, futures_hours, jumpy_walk, market_of, minutes, tick_walk
from tests.rolled import Future

MONDAY, TUESDAY = "dayofweek() == 0", "dayofweek() == 1"
OPPOSITES = [
    ("low", "high"),
    (" + ", " - "),
    (" < ", " > "),
    ("greatest", "least"),
    ("red", "green"),
    ("long", "short"),
]
FLIP = {a: b for pair in OPPOSITES for a, b in (pair, pair[::-1])}


def flipped(given):
    """Upside down around 200. A number from 50 to 150 is a price."""
    if isinstance(given, dict):
        return {name: flipped(value) for name, value in given.items()}
    if isinstance(given, list):
        return list(map(flipped, given))
    if isinstance(given, str):
        words = re.sub(r"\b[a-z]+\b| [-+<>] ", lambda found: FLIP.get(found[0], found[0]), given)
        return re.sub(r"\d+\b(?!%)", lambda found: str(flipped(int(found[0]))), words)
    return 200 - given if 50 <= given <= 150 else given


def fills(bars, strategy, **request):
    """Each as its signed size and its price, and for an exit its reason."""
    listed = strategy if isinstance(strategy, list) else [strategy]
    result = run_backtest(bars, listed, point_value=1, **request)
    [position], reasons = (
        result.ledger.positions,
        (e.reason for t in result.trades for e in t.exits),
    )
    return [
        (f.quantity, round(f.price, 6), *([next(reasons)] if f.reason >= 0 else []))
        for f in position.fills
    ]


def long(entry=MONDAY, **fields):
    return {"entry": entry, "direction": "long", **fields}


def short(entry, **fields):
    return long(entry, **fields) | {"direction": "short"}


RISING = "100/101/98/100 101/104/99/103 103/106/102/105 105/107/101/104"
EACH_DAY = {"entry": "true", "exit_bars": 1}
LOSE, WIN = "100/100/99/99", "100/102/100/102"
CASES = {
    "a followed low is the last finished bar's": (RISING, long(TUESDAY, stop_price="follow(low)"), [(1, 101), (-1, 102, "trailing_stop")]),
    "a plain low is read once": (RISING, long(TUESDAY, stop_price="low"), [(1, 101), (-1, 104, "end")]),
    "a stop never loosens": ("100/101/98/100 101/104/99/103 103/104/100/103 103/104/97/98", long(TUESDAY, stop_price="follow(close) - 4"), [(1, 101), (-1, 99, "trailing_stop")]),
    "a stop that moves past the open fills there": ("100 101/106/101/106 104", long(TUESDAY, stop_price="follow(close) - 1"), [(1, 101), (-1, 104, "trailing_stop")]),
    "a line is followed": ("110 106 100/101/99/100 100/104/100/101", long("dayofweek() == 2", exit_target="sma(close, 2)"), [(1, 100), (-1, 103, "target")]),
    "at_entry freezes a line": ("110 106 100/101/99/100 100/104/100/101", long("dayofweek() == 2", exit_target="at_entry(sma(close, 2))"), [(1, 100), (-1, 101, "end")]),
    "a target moves away too": ("100 99/99/98/99 99/100/99/100 101/101/101/101", long(TUESDAY, exit_target="follow(high) + 2"), [(1, 99), (-1, 101, "end")]),
    "a target that moves behind the open fills there": ("110 106 100/101/96/96 102", long("dayofweek() == 2", exit_target="sma(close, 2)"), [(1, 100), (-1, 102, "target")]),
    "a distance stays fixed beside a moving target": ("110 100/101/100/101 101/104/101/104", long(TUESDAY, exit_target="follow(high) + 5", take_profit=3), [(1, 100), (-1, 103, "target")]),
    "a part's target follows its line": ("110 106 100/101/99/100 100/104/100/101", long("dayofweek() == 2", contracts=2, scale_out=[{"percent": "50%", "exit_target": "sma(close, 2)"}]), [(2, 100), (-1, 103, "target"), (-1, 101, "end")]),
    "the rest of a level is the signal's": ("100/101/99/100 100/110/100/110 110/110/105/106", long(TUESDAY, stop_price="best_price - 2 * range"), [(1, 100), (-1, 106, "trailing_stop")]),
    "bars_held is 1 on the entry's bar": ("100 101 102 103", long(exit_when="bars_held == 2 and close > 60"), [(1, 100), (-1, 102, "expression")]),
    "an exit at the close counts that bar": ("100 101 102 103", long(exit_when="bars_held == 2", exit_at="close"), [(1, 100), (-1, 101, "expression")]),
    "out at the first profitable open": ("100/105/100/104 99/103/99/103 101 105", long(exit_when="open > entry_price"), [(1, 100), (-1, 101, "expression")]),
    "an exit may hold a value of the signal": ("100/101/97/100 100/100/98/98 98/98/96/96 95 90", long(TUESDAY, exit_when="close < at_entry(low)"), [(1, 100), (-1, 95, "expression")]),
    "the last trade's result is known at the next entry": (f"{LOSE} {WIN} {WIN}", long(**EACH_DAY | {"entry": "last_pnl <= 0"}), [(1, 100), (-1, 99, "timeout"), (1, 100), (-1, 102, "timeout")]),
    "a size is an expression, rounded down": (f"{LOSE} {WIN}", long(**EACH_DAY, contracts="if(last_pnl <= -1, 2.9, 1)"), [(1, 100), (-1, 99, "timeout"), (2, 100), (-2, 102, "timeout")]),
    "several adds fill in a bar": ("100/106/100/105", long(add=[{"entry_stop": "last_fill + 2", "times": 4}]), [(1, 100), (1, 102), (1, 104), (1, 106), (-4, 105, "end")]),
    "an add fills at an open past it": ("100 105/106/105/106", long(add=[{"entry_stop": "last_fill + 2", "contracts": 3}]), [(1, 100), (3, 105), (-4, 106, "end")]),
    "steps are taken in order": ("100/103/100/100 100/100/97/98 98/104/98/104", long(add=[{"entry_limit": 98}, {"entry_stop": 103}]), [(1, 100), (1, 98), (1, 103), (-3, 104, "end")]),
    "a bar that reaches an add and the stop filled the add first": ("100 100/106/94/100", long(stop_loss=5, add=[{"entry_stop": 102}]), [(1, 100), (1, 102), (-2, 95, "stop")]),
    "and so before a reversal": ("100 100/106/94/100", [long(add=[{"entry_stop": 102}]), short(TUESDAY, entry_stop=95)], [(1, 100), (1, 102), (-2, 95, "reverse"), (-1, 95), (1, 100, "end")]),
    "but not before a target": ("100 100/106/97/100", long(take_profit=5, add=[{"entry_limit": 98}]), [(1, 100), (-1, 105, "target")]),
    "a stop order on the way to the target has filled": ("100 100/109/100/109", long(take_profit=5, add=[{"entry_stop": "last_fill + 3", "times": 3}]), [(1, 100), (1, 103), (-2, 105, "target")]),
    "a low that may have come before the entry fills no add": ("100/105/98/105", long(entry_stop=103, add=[{"entry_limit": 101}]), [(1, 103), (-1, 105, "end")]),
    "nor one that may have come before an add": ("100/105/98/105", long(add=[{"entry_stop": 103}, {"entry_limit": 101}]), [(1, 100), (1, 103), (-2, 105, "end")]),
    "a high that may have come before the entry fills one": ("100/100/95/96", long(entry_limit=95, add=[{"entry_stop": 98}]), [(1, 95), (1, 98), (-2, 96, "end")]),
    "an add's slippage is no best price": ("100 100/104/100/104 104/104/99/99", long(slippage=1, trailing_stop=4, add=[{"entry_stop": 104}]), [(1, 101), (1, 105), (-2, 99, "trailing_stop")]),
    "a close that is past a limit fills it": ("100/105/98/99", long(entry_stop=103, add=[{"entry_limit": 101}]), [(1, 103), (1, 101), (-2, 99, "end")]),
    "a limit on the way to the stop has filled": ("100 100/100/94/95", long(stop_loss=5, add=[{"entry_limit": 98}]), [(1, 100), (1, 98), (-2, 95, "stop")]),
    "an add moves the stop from the next bar": ("100 100/104/98/104 104/104/99/99", long(stop_price="last_fill - 4", add=[{"entry_stop": 104}]), [(1, 100), (1, 104), (-2, 100, "trailing_stop")]),
    "the entry price is the average": ("100 100/100/90/90 90/97/90/97", long(exit_target="entry_price + 1", add=[{"entry_limit": 90}]), [(1, 100), (1, 90), (-2, 96, "target")]),
    "a when fills at the next open, once a bar": ("100/100/99/99 98/98/97/97 96 95", long(add=[{"when": "red", "times": 3}]), [(1, 100), (1, 98), (1, 96), (-3, 95, "end")]),
    "or at the close, as its entry does": ("100 99 101 98 97", long(entry_at="close", add=[{"when": "close < last_fill", "times": 3}]), [(1, 100), (1, 99), (1, 98), (-3, 97, "end")]),
    "two whens may fill together": ("100/100/99/99 98 97", long(add=[{"when": "red"}, {"when": "close < 100"}]), [(1, 100), (1, 98), (1, 98), (-3, 97, "end")]),
    "but an add's fill doesn't set off the next": ("100/100/99/99 102/103/102/103 104", long(add=[{"when": "close < last_fill"}, {"when": "close < last_fill"}]), [(1, 100), (1, 102), (-2, 104, "end")]),
    "nor does the entry's": ("99 102/103/102/103 104", long(TUESDAY, add=[{"when": "close < last_fill"}]), [(1, 102), (-1, 104, "end")]),
    "nor does its slippage": ("100 98 101", long(entry_at="close", slippage=1, add=[{"when": "close < last_fill"}, {"when": "close < last_fill"}]), [(1, 101), (1, 99), (-2, 100, "end")]),
    "breakeven follows an add at the close": ("100 104/106/104/106 105/105/104/104 104/104/101/101", long(entry_at="close", breakeven_after=2, add=[{"when": "close > last_fill"}]), [(1, 100), (1, 106), (-2, 103, "breakeven")]),
    "an order lasts its bars": ("100 100 100/100/95/96 96", long(entry_limit=95, good_for=3), [(1, 95), (-1, 96, "end")]),
    "and no longer": ("100 100 100/100/95/96 96", long(entry_limit=95, good_for=2), []),
    "and fills once": ("100/100/95/96 96/96/94/95 95", long(entry_limit=95, good_for=3, exit_bars=1), [(1, 95), (-1, 96, "timeout")]),
    "a signal during a trade leaves no order behind": ("100 101 102 103/103/100/100", long("dayofweek() <= 1", entry_limit="open", exit_bars=2, good_for=5), [(1, 100), (-1, 101, "timeout")]),
    "a newer order takes its place": ("100 110 110/110/98/99", long("dayofweek() <= 1", entry_limit="open - 2", good_for=5), [(1, 108), (-1, 99, "end")]),
}  # fmt: skip
REVERSALS = {
    "at an open": ("100 103 101", [long(), short(TUESDAY)], [(1, 100), (-1, 103, "reverse"), (-1, 103), (1, 101, "end")]),
    "at a close": ("100 102/103/102/103 101", [long(), short(TUESDAY, entry_at="close")], [(1, 100), (-1, 103, "reverse"), (-1, 103), (1, 101, "end")]),
    "by a stop order": ("100 100/101/96/97", [long(), short(TUESDAY, entry_stop=98)], [(1, 100), (-1, 98, "reverse"), (-1, 98), (1, 97, "end")]),
    "by a limit order": ("100 100/105/99/102", [long(), short(TUESDAY, entry_limit=104)], [(1, 100), (-1, 104, "reverse"), (-1, 104), (1, 102, "end")]),
    "where its own stop is": ("100 100/101/96/97", [long(stop_price=98), short(TUESDAY, entry_stop=98)], [(1, 100), (-1, 98, "reverse"), (-1, 98), (1, 97, "end")]),
    "after a gap through its stop": ("100 90 92", [long(stop_price=98), short(TUESDAY)], [(1, 100), (-1, 90, "stop"), (-1, 90), (1, 92, "end")]),
    "though its own side signals too": ("100 103 101", [long("dayofweek() <= 1"), short(TUESDAY)], [(1, 100), (-1, 103, "reverse"), (-1, 103), (1, 101, "end")]),
    "by an order that has rested": ("100 100 100/101/96/97", [long(), short(TUESDAY, entry_stop=98, good_for=2)], [(1, 100), (-1, 98, "reverse"), (-1, 98), (1, 97, "end")]),
    "not by an order that isn't reached": ("100 100/101/99/101 95", [long(), short(TUESDAY, entry_stop=98)], [(1, 100), (-1, 95, "end")]),
}  # fmt: skip


@pytest.mark.parametrize("upside_down", [False, True], ids=["upright", "upside down"])
@pytest.mark.parametrize("name", CASES | REVERSALS)
def test_worked_case(name, upside_down):
    text, strategy, expected = (CASES | REVERSALS)[name]
    bars = candles(text)
    if upside_down:
        bars = (200 - bars).rename(columns={"high": "low", "low": "high"})
        strategy = flipped(strategy)
        expected = [(-size, 200 - price, *reason) for size, price, *reason in expected]
    assert fills(bars, strategy, reverse=isinstance(strategy, list)) == expected


def test_a_distance_may_read_the_entry_and_stays_fixed():
    strategy = long(stop_loss="best_price / 40")
    assert fills(candles("100/120/100/120 120/120/97/97"), strategy)[1] == (-1, 97.5, "stop")


@pytest.mark.parametrize(
    ("rule", "each_day"),
    [("losses_today < 2", 3), ("trades_today < 2", 2), ("day_pnl < 1", 2), ("day_pnl > -1", 1)],
)
def test_the_days_values_start_again_each_day(rule, each_day):
    day = f"{LOSE} {WIN} {LOSE} {LOSE}"
    result = run_backtest(minutes(day, day), long(rule, exit_bars=1), SESSIONS, timeframe="1m")
    assert [trade.entry_date.day for trade in result.trades] == [2] * each_day + [3] * each_day


def test_a_move_waits_for_the_signal_bar_but_an_adds_for_the_base_bar_alone():
    day = "100 100/104/100/104 104/104/101/101 101"
    followed = long("true", stop_price="greatest(90, follow(close) - 2)", entry_at="close")
    assert fills(minutes("100", day), followed, sessions=SESSIONS)[1] == (-1, 101, "end")
    added = long(TUESDAY, stop_price="last_fill - 2", add=[{"entry_stop": 104}])
    assert fills(minutes(day), added, sessions=SESSIONS)[2] == (-2, 102, "trailing_stop")


def test_an_order_for_the_session_ends_with_it():
    order = long("time() == '09:30'", entry_limit="open - 5", good_for="session")
    bars = minutes("100 99 95 96", "120 119 118", "100 114")
    assert fills(bars, order | {"flat_at": "close"}, sessions=SESSIONS, timeframe="1m") == [
        (1, 95),
        (-1, 96, "timeout"),
    ]


def test_equity_is_the_capital_and_the_closed_trades():
    strategy = long(**EACH_DAY, contracts="equity / 10")
    assert [f[0] for f in fills(candles(f"{WIN} {WIN}"), strategy, capital=100)] == [
        10,
        -10,
        12,
        -12,
    ]


@pytest.mark.parametrize(("position", "size"), [(300, 3), (900, 5)])
def test_the_smaller_of_two_sizes_holds(position, size):
    strategy = long(stop_loss=2, risk_per_trade=10, position=position)
    assert fills(candles("100"), strategy)[0] == (size, 100)


@pytest.mark.parametrize("profile", ["stock", "plain"])
def test_a_stock_sized_by_risk_alone_is_capped_at_four_times_equity(profile):
    stock = Market.from_frame(candles("100 100"), PROFILES[profile])
    result = run_backtest(stock, long(stop_loss=0.01, risk_per_trade="1%"), capital=10_000)
    assert result.trades[0].quantity == 400
    assert any("1 of 1 trade the size was capped at 4 times" in note for note in result.notes)


def test_a_contract_with_a_point_value_has_no_such_cap():
    strategy = long(stop_loss=0.01, risk_per_trade="1%")
    assert fills(candles("100 100"), strategy, capital=10_000)[0] == (10_000, 100)


def test_adds_of_the_first_size_stay_under_that_cap():
    stock = Market.from_frame(candles("100 100 100"), PROFILES["stock"])
    strategy = long(stop_loss=0.4, risk_per_trade="1%", add=[{"when": "true", "times": 2}])
    assert run_backtest(stock, strategy, capital=10_000).trades[0].quantity == 250 + 150


def test_so_does_an_add_that_alone_is_sized_by_risk():
    stock = Market.from_frame(candles("100 100"), PROFILES["stock"])
    strategy = long(stop_loss=0.01, contracts=10, add=[{"when": "true", "risk_per_trade": "1%"}])
    result = run_backtest(stock, strategy, capital=10_000)
    assert result.trades[0].quantity == 10 + 390
    assert any("1 of 1 trade the size was capped at 4 times" in note for note in result.notes)


def test_the_other_side_of_a_bracket_still_rests_after_a_trade():
    bars = candles("100/103/100/103 103 103/103/96/96")
    both = [long(entry_stop=102, exit_bars=2, good_for=3), short(MONDAY, entry_stop=98, good_for=3)]
    assert fills(bars, both) == [(1, 102), (-1, 103, "timeout"), (-1, 98), (1, 96, "end")]


@pytest.mark.parametrize(
    "fields",
    [
        {"stop_loss": 1.5, "add": [{"entry_stop": "last_fill + 0.5", "times": 2}]},
        {"entry_limit": "open - 1", "add": [{"entry_stop": "last_fill + 1"}]},
        {"entry_stop": "open + 1", "add": [{"entry_limit": "last_fill - 1"}]},
        {"add": [{"entry_stop": "last_fill + 1"}, {"entry_limit": "last_fill - 1"}]},
    ],
)
def test_adds_earn_nothing_from_the_path_inside_wide_bars(fields):
    bars = tick_walk(pd.bdate_range("2000-01-03", periods=4000), seed=1, steps=100)
    assert (
        run_backtest(
            bars, long(**EACH_DAY, **fields), tick=0.25, point_value=1
        ).metrics.total_pnl_money
        < 0
    )


def test_an_add_whose_costs_would_pass_the_daily_limit_is_skipped():
    strategy = long(commission=2, add=[{"entry_stop": 101, "contracts": 9}])
    found = fills(candles("100/101/100/101"), strategy, daily_loss_limit=5)
    assert found == [(1, 100), (-1, 101, "end")]


def test_the_daily_limit_sees_the_low_of_a_bar_that_added():
    strategy = long(add=[{"entry_stop": 102}])
    found = fills(candles("100/103/97/103"), strategy, daily_loss_limit=6)
    assert found == [(1, 100), (1, 102), (-2, 98, "daily_loss")]


def test_a_cheaper_add_does_not_make_an_old_high_a_gain():
    strategy = long(breakeven_after=5, add=[{"entry_limit": 90}])
    bars = candles("100/101/99/100 100/100/90/91 91/93/91/92")
    assert fills(bars, strategy) == [(1, 100), (1, 90), (-2, 92, "end")]


@pytest.mark.parametrize(
    ("fields", "in_points"),
    [
        ({"stop_price": "entry_price - 5", "exit_target": "sma(close, 2) * 1.1"}, ["stop_price"]),
        ({"stop_price": "follow(low) - atr(2)", "exit_when": "close > entry_price + 1"}, ["exit_when"]),
        ({"add": [{"entry_stop": "last_fill * 1.01"}, {"entry_limit": "last_fill - 2"}]}, ["add.1.entry_limit"]),
        ({"exit_when": "bars_held > 2 and close < at_entry(low)", "add": [{"when": "gap > 1"}]}, ["add.0.when"]),
        ({"stop_loss": "atr(2)", "scale_out": [{"percent": 50, "take_profit": "atr(2) + 5"}]}, ["scale_out"]),
    ],
)  # fmt: skip
def test_points_are_noticed_beside_the_trades_values(fields, in_points):
    request = BacktestRequest.parse({"strategy": long(**fields), "timeframe": "30m"})
    result = backtest(request, ToolContext(market_of(jumpy_walk(futures_hours(9), seed=1))))
    assert result.fields_in_points() == in_points


def test_a_challenge_sizes_everything_as_at_the_starting_capital():
    steps = [{"when": "green", "position": "10%"}, {"when": "red", "contracts": "equity() / n"}]
    strategy = long(stop_loss=1, risk_per_trade="1%", add=steps)
    request = {"strategy": strategy, "capital": 5000, "map": {"n": "equity / 2"}}
    request = BacktestRequest.parse(request)
    fixed = request.at_starting_capital(PROFILES["stock"])
    [sized] = fixed.strategies
    assert (sized.risk_per_trade, sized.position, fixed.map) == (50, 20_000, {"n": "5000 / 2"})
    assert (sized.steps[0].position, sized.steps[1].contracts) == (500, "5000 / n")


def test_distances_and_slippage_in_ticks():
    strategy = long(stop_loss="8 ticks", slippage="1 tick")
    assert fills(candles("100/100/90/90"), strategy, tick=0.25) == [(1, 100.25), (-1, 98, "stop")]
    with pytest.raises(BarbError, match="tick is unknown"):
        fills(candles("100"), strategy)


def test_it_is_all_one_trade_and_r_is_of_the_first_risk():
    strategy = long(stop_loss=5, add=[{"entry_stop": 104, "contracts": 3}], commission=2)
    [trade] = run_backtest(candles("100 100/110/100/110"), strategy, point_value=1).trades
    assert (trade.quantity, trade.entry_price, trade.pnl_money) == (4, 103, 4 * 7 - 8)
    assert trade.r == 20 / 5


@pytest.mark.parametrize(
    ("text", "step", "mae", "mfe"),
    [
        ("100 101/110/101/110 110/112/108/110", {"entry_stop": 110}, 0, (12 + 2) / 2),
        ("100/102/100/100 100/100/90/90 90/92/88/92", {"entry_limit": 90}, (12 + 2) / 2, 2 / 2),
    ],
)
def test_mae_and_mfe_with_adds_are_the_worst_and_best_pnl_a_contract(text, step, mae, mfe):
    [trade] = run_backtest(candles(text), long(add=[step])).trades
    assert (trade.mae, trade.mfe) == (mae, mfe)


def test_a_roll_moves_neither_a_frozen_price_nor_the_entrys():
    week = Future(candles("100/101/95/100 100 101 102/102/94/94"), {"2024-01-03": 50})
    for stop in ("greatest(low, follow(close) - 20)", "entry_price - 5"):
        [trade] = run_backtest(week.market(), long(TUESDAY, stop_price=stop)).trades
        assert (trade.exit_price, trade.pnl) == (145, -5)


@pytest.mark.parametrize(
    "text",
    [
        *("-x * 3 / 7 + 1 > 0", "x // 0.5 % 3 == 1", "x ** 2 >= 1", "1 / x < 2", "not x <= 0"),
        *("log(x) > 0 or red", "sqrt(x) < 1 and exp(x) != 1", "sign(x) in [1, 0]", "abs(x) not in [0.25]"),
        *("round(x / 3, 1) == 0.1", "bin(x, 0.5) == -0.5", "if(x > 0, gap, prev(gap)) > 0"),
        "least(x, gap, 0.5) < greatest(prev(gap), x / 2) < 1",
    ],
)  # fmt: skip
def test_the_loop_computes_what_the_arrays_do(text):
    bars, options = jumpy_walk(futures_hours(30), 5), {"sessions": SESSIONS, "timeframe": "2h"}
    on_arrays, in_loop = (
        run_backtest(bars, long(text, exit_bars=1), map={"x": x}, **options).trades
        for x in ("body", "body + 0 * trades_today")
    )
    assert 0 < len(on_arrays) < 119
    assert in_loop == on_arrays


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"entry": "close > entry_price"}, "entry: 'entry_price' can't be used here. It is for exits, levels and adds."),
        ({"entry_stop": "open + day_pnl"}, "entry_stop: 'day_pnl' can't be used here"),
        ({"contracts": "bars_held"}, "contracts: 'bars_held' can't be used here"),
        ({"exit_when": "prev(best_price) > 5"}, "have no history to look back on"),
        ({"exit_when": "on('weekly', bars_held) > 5"}, "exit_when: "),
        ({"stop_loss": "follow(range)"}, "A distance stays fixed"),
        ({"contracts": "equity / 10"}, "contracts: Equity, or a percent of it, needs capital"),
        ({"add": [{"when": "red", "position": "5%"}]}, "add.0.position: Equity"),
        ({"add": [{"when": "red", "entry_stop": 5}]}, "one of when, entry_stop and entry_limit"),
        ({"add": [{"entry_stop": "1%"}]}, "is a distance"),
        ({"add": [{"when": "next(red)"}]}, "looks into the future"),
        ({"good_for": 3}, "an order that rests"),
    ],
)  # fmt: skip
def test_refusal(fields, problem):
    with pytest.raises(BarbError, match=re.escape(problem)):
        run_backtest(candles(RISING), long() | fields)


def test_a_query_has_no_trade_to_read():
    with pytest.raises(BarbError, match="'equity' belongs to a strategy's own trades"):
        execute({"select": "mean(equity)"}, candles(RISING))


def test_names_that_double_are_refused_quickly():
    names = {"n0": "entry_price"} | {f"n{n + 1}": f"n{n} + n{n}" for n in range(20)}
    with pytest.raises(BarbError, match="200 operations"):
        run_backtest(candles(RISING), long(exit_when="n20 > 0"), map=names)


def test_the_rules_say_what_moves_and_the_state_has_tomorrows_levels():
    strategy = long(
        TUESDAY,
        stop_price="follow(low) - 5",
        exit_target="high + 20",
        add=[{"entry_stop": "last_fill + 10", "times": 2}],
    )
    result = run_tool(
        "run_backtest", {"strategy": strategy}, ToolContext(market_of(candles(RISING)))
    )
    assert {
        "It adds the first size again by a stop order at the last fill + 10, up to 2 times.",
        "The stop moves with each finished day, and never loosens.",
        "It starts with 1 TEST contract, with no slippage and no commission.",
        "Each other level is fixed from what is known at the signal day's open.",
    } <= set(result.card.rules)
    trade = result.details()["state"]["open_trade"]
    assert (trade["stop"], trade["target"], trade["add_price"]) == (97, 121, 111)


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"stop_price": "best_price - 3 * atr(2)"}, ["the 2-day ATR."]),
        ({"add": [{"entry_stop": "last_fill + range"}], "exit_target": "sma(close, 2) + gap"}, ["the gap from the previous close and the day's range."]),
        ({"stop_price": "sma(close, 2) - 3 * follow(atr(2))", "exit_target": "high + 9"}, []),
    ],
)  # fmt: skip
def test_the_rules_name_the_parts_of_a_moving_level_that_stand_still(fields, kept):
    context = ToolContext(market_of(candles(RISING)))
    rules = run_tool("run_backtest", {"strategy": long(**fields)}, context).card.rules
    start = "As the trade goes, it keeps the signal day's value of "
    assert [rule.removeprefix(start) for rule in rules if rule.startswith(start)] == kept
