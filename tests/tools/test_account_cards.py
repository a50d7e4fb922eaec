"""Which unit leads, what the full screen adds, and the edge of the data."""

import numpy as np
import pytest

from barb.market import Instrument, Market
from barb.studies.stress import bootstrap
from barb.tools import ToolContext, run_tool
from barb.tools.strategies import BacktestRequest, backtest
from tests.bars import candles, market_of, minutes

EACH_DAY = {"entry": "true", "direction": "long", "exit_bars": 1}
HOLD = {"entry": "true", "direction": "long"}
# +5 on 10 contracts, then -10 on 1.
TWO_SIZES = [EACH_DAY | {"entry": "dayofweek() == 0", "contracts": 10}, EACH_DAY]
TWO_DAYS = candles("100/105/100/105 100/100/90/90")


def context_of(frame):
    return ToolContext(market_of(frame, point_value=1))


def backtested(strategy, frame, **request):
    return run_tool("run_backtest", {"strategy": strategy, **request}, context_of(frame))


def figures(result):
    return {item.label: item.value for item in result.card.blocks[0].items}


def block(result, title):
    return next(block for block in result.card.blocks if block.title == title)


def test_where_sizes_differ_money_leads_everywhere():
    result = backtested(TWO_SIZES, TWO_DAYS, group_by="dayofweek()")
    grid, curve, exits, trades, groups = result.card.blocks[:5]
    assert [item.value for item in grid.items[:8]] == [
        *("2", "50.0%", "5.00", "+$40", "+$50", "-$10", "$10", "4.00")
    ]
    assert {item.color for item in grid.items} == {"green", None}
    assert [row["equity"] for row in curve.data] == [0, 50, 40]
    assert [item.value for item in exits.items + groups.items] == [40, 50, -10]
    assert trades.leading[2] == "pnl_money"
    assert result.card.headline == "Made $40 in 2 trades, before costs."
    assert "PF 5.00 | Total +$40 | Max DD $10" in result.summary
    assert "By year: 2024 +$40 (2 trades," in result.summary


def test_a_comparison_goes_by_money_where_sizes_differ():
    large = EACH_DAY | {"entry": "dayofweek() == 0", "take_profit": 3, "contracts": 4}
    strategies = [
        {"name": "More points", "strategy": EACH_DAY | {"direction": "short"}},
        {"name": "More money", "strategy": large},
    ]
    result = run_tool("compare_backtests", {"strategies": strategies}, context_of(TWO_DAYS))
    assert result.card.headline == "More money did best: +$12, against +$5 for More points."


def test_a_contender_may_have_its_own_account():
    strategies = [
        {"name": "Free", "strategy": EACH_DAY},
        {"name": "Limited", "strategy": EACH_DAY, "daily_loss_limit": 4},
    ]
    result = run_tool("compare_backtests", {"strategies": strategies}, context_of(TWO_DAYS))
    assert [one["metrics"]["total_pnl"] for one in result.details()["strategies"]] == [-5, 1]


def test_a_sweep_chooses_by_money():
    # A stop of 1 makes fewer points than one of 10, on ten times the size.
    bars = candles("100/104/100/104 100/103/98/103 " * 10)
    rules = EACH_DAY | {"stop_loss": "{stop}", "risk_per_trade": 10}
    request = {"strategy": rules, "params": {"stop": [10, 1]}}
    best = run_tool("sweep_backtest", request, context_of(bars)).details()["best"]
    assert (best["params"], best["seen_pnl"], best["seen_pnl_money"]) == ({"stop": 1}, 21, 210)


def test_the_accounts_fields_and_a_part_can_be_swept():
    bars = candles("100/110/80/90 " * 10)
    rules = EACH_DAY | {"scale_out": [{"percent": "{part}", "take_profit": 10}]}
    request = {"strategy": rules, "daily_loss_limit": "{limit}"}
    request["params"] = {"limit": [5, 50], "part": [50, 75]}
    variants = run_tool("sweep_backtest", request, context_of(bars)).details()["variants"]
    assert [variant["total_pnl"] for variant in variants] == [-50, -50, 0, 50]


def test_a_sweeps_seen_days_close_what_is_left_of_a_trade_with_its_costs():
    bars = candles("100 " + "110 " * 5 + "120 130 130 130")
    rules = HOLD | {"scale_out": [{"percent": 50, "take_profit": 5}], "commission": "1%"}
    request = {"strategy": rules | {"contracts": "{n}", "slippage": 1}, "params": {"n": [2]}}
    [variant] = run_tool("sweep_backtest", request, context_of(bars)).details()["variants"]
    assert variant["seen_pnl_money"] == pytest.approx(9 + 18 - (2 * 101 + 110 + 119) / 100)


def test_the_curve_is_marked_and_has_buy_and_hold_beside_it():
    rules = HOLD | {"entry": "dayofweek() == 1", "position": "100%"}
    result = backtested(rules, candles("50 100 50 110"), capital=1000)
    curve = result.card.blocks[1]
    assert [(r["date"][-2:], r["equity"], r["drawdown"], r["benchmark"]) for r in curve.data] == [
        ("01", 0, 0, 0),
        ("02", 0, 0, 1000),
        ("03", -500, -500, 0),
        ("04", 100, 0, 1200),
    ]
    shown = figures(result)
    assert (shown["Max DD"], shown["Account DD"], shown["Buy & Hold"]) == (
        "$500",
        "50.0%",
        "+120.0%",
    )
    assert "CAGR" not in shown  # of four days


def test_years_and_months_go_by_the_marks():
    result = backtested(HOLD, candles("100 130 120 125", "2023-12-28"))
    assert "when it closes): 2023 +30.0 pts (0 trades) | 2024 -5.0 pts (1 trade," in result.summary
    cells = [row for row in block(result, "By month").rows if row["pnl"] is not None]
    assert cells == [
        {"year": 2023, "month": "Dec", "pnl": 30},
        {"year": 2024, "month": "Jan", "pnl": -5},
    ]


def test_the_bootstrap_draws_the_marked_drawdown():
    # Each trade falls 50 at a close, and ends 1 up or down; a bad run adds little to that.
    bars, rules = candles("100 50 101 100 50 99 " * 13), EACH_DAY | {"exit_bars": 3}
    run = backtest(BacktestRequest.parse({"strategy": rules}), context_of(bars))
    assert 50 <= bootstrap(run.ledger.equity.swings).drawdown_typical < 60


def test_sides_risks_and_excursions():
    bars = candles("100/108/98/108 100/104/96/104 100/103/94/94 100/101/97/97")
    rules = EACH_DAY | {"stop_loss": 5}
    sides = [rules | {"entry": "dayofweek() < 3"}, rules | {"direction": "short"}]
    result = backtested(sides, bars)
    assert [(item.label, item.value) for item in block(result, "By side").items] == [
        ("long", 7),
        ("short", 3),
    ]
    risks = block(result, "Trades by result; 1R is the first risk")
    assert {row["r"]: row["trades"] for row in risks.rows if row["trades"]} == {
        -1: 1,
        0.5: 1,
        0.75: 1,
        1.5: 1,
    }
    winners, losers = block(result, "How far trades went before they ended, in points").rows
    assert (winners["p25"], winners["median"], winners["most"], losers["most"]) == (1.5, 2, 4, 0)
    assert all(block.detail for block in result.card.blocks[4:])


def test_the_parts_are_in_the_json_and_on_the_card():
    rules = HOLD | {"contracts": 3, "scale_out": [{"percent": 67, "take_profit": 5}]}
    result = backtested(rules, candles("100/106/100/101 102"))
    assert result.details()["trades"][0]["exits"] == [
        {"time": "2024-01-01", "price": 105, "quantity": 2, "reason": "target"},
        {"time": "2024-01-02", "price": 102, "quantity": 1, "reason": "end"},
    ]
    assert result.card.blocks[3].rows[0]["exits"] == "2 at 105, 1 at 102"


@pytest.mark.parametrize(("direction", "stop", "target"), [("long", 105, 150), ("short", 90, 50)])
def test_the_trade_that_is_still_open(direction, stop, target):
    bars = candles("100 100/110/100/108" if direction == "long" else "100 100/100/85/88")
    rules = {"entry": "true", "direction": direction, "trailing_stop": 5, "take_profit": 50}
    result = backtested(rules, bars)
    trade = result.details()["state"]["open_trade"]
    assert (trade["entry_price"], trade["stop"], trade["target"]) == (100, stop, target)
    assert (
        f"Still open, and counted at the last close. {direction.title()} from 100 "
        f"since 2024-01-01: stop {stop}, target {target}."
    ) in result.card.notes


def test_a_signal_on_the_last_bar_says_when_it_would_enter():
    week = candles("1 1 1 1 1/2/1/2")
    result = backtested(EACH_DAY | {"entry": "green"}, week)
    state = result.details()["state"]
    assert (state["open_trade"], state["signals"][0]["day"]) == (None, "2024-01-08")
    assert (
        "The last bar has a signal. It goes long at the next open (Mon 2024-01-08)."
        in result.card.notes
    )
    resting = backtested({"entry": "green", "direction": "short", "entry_limit": "high + 1"}, week)
    assert "A sell limit at 3 will rest from the next open" in resting.model_response


def test_no_signal_is_named_that_could_not_enter():
    def signals(strategy, frame, **request):
        return backtested(strategy, frame, **request).details()["state"]["signals"]

    assert signals(HOLD | {"entry": "close > 0"}, candles("1 1 1")) == []  # in a trade
    day_trade = EACH_DAY | {"entry": "close > 0", "flat_at": "close"}
    assert signals(day_trade, minutes("1 2 3", "1 2 3"), timeframe="1m") == []  # it lapses
    unfinished = minutes("1 2 3", "1 2")
    assert len(signals(day_trade, unfinished, timeframe="1m")) == 1
    assert signals(day_trade | {"max_trades_per_day": 1}, unfinished, timeframe="1m") == []


def test_an_entry_that_was_never_known_did_not_fail_to_trigger():
    result = backtested(HOLD | {"entry": "close > sma(close, 200)"}, TWO_DAYS)
    assert result.summary.startswith("Backtest: 0 trades — the entry was never known")


def test_the_stop_as_it_moved():
    bars = candles("100/104/100/104 104/112/104/112 112/112/109/110 110/110/90/90")
    request = BacktestRequest.parse({"strategy": HOLD | {"trailing_stop": 5}})
    assert np.array_equal(backtest(request, context_of(bars)).level_paths(0)[0], [95, 99, 107, 107])


def tried(strategy=EACH_DAY, symbol="TEST", **request):
    context = ToolContext(Market.from_frame(TWO_DAYS, Instrument(symbol)))
    return run_tool("run_backtest", {"strategy": strategy, **request}, context).tried


def test_a_variant_is_its_rules_its_account_and_its_symbol():
    half = EACH_DAY | {"scale_out": [{"percent": 50, "take_profit": 5}]}
    variants = [
        tried(),
        tried(symbol="OTHER"),
        tried(half),
        tried(capital=1),
        tried(map={"a": "1"}),
    ]
    assert len(set(variants)) == len(variants)
    same = EACH_DAY | {"scale_out": [{"percent": "50%", "take_profit": "5"}], "exit_at": "open"}
    assert tried(same, title="Another title", group_by="direction") == tried(half)


@pytest.mark.parametrize(
    ("contracts", "ending", "leverage"),
    [
        (10, "(+5.0%) in 1 trade, before costs; buy and hold +5.0%.", None),
        (25, "(+12.5%) in 1 trade, before costs, at up to 2.5× leverage; buy and", "2.5×"),
        (250, "(+125.0%) in 1 trade, before costs, at up to 25× leverage; buy and", "25×"),
    ],
)
def test_a_return_beside_buy_and_hold_says_its_leverage(contracts, ending, leverage):
    result = backtested(HOLD | {"contracts": contracts}, candles("100/105/100/105"), capital=1000)
    assert ending in result.card.headline
    assert figures(result).get("Leverage") == leverage
    assert (f"Leverage {leverage}" in result.summary) == bool(leverage)
