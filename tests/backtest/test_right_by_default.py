"""With no option set, the headline is what the account would have made."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from barb.backtest import run_backtest
from barb.market import Market
from barb.market.instruments import BUILT_IN, PROFILES
from benchmarks.known_markets import plain, with_rolls_and_dividends
from tests.bars import candles, jumpy_walk
from tests.cli.running import barb

REPORTS = Path(__file__).parents[1] / "data/reports"
HOLD = {"entry": "true", "direction": "long"}


def stock(frame, dividends):
    return Market.from_frame(frame.assign(dividend=dividends), PROFILES["stock"])


def imported(capsys, name, symbol, *options):
    done = barb(capsys, "data", "import", str(REPORTS / name), "--symbol", symbol, *options)
    assert done.code == 0, done.err


def backtested(capsys, *words):
    done = barb(capsys, "backtest", *words, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


@pytest.mark.parametrize(
    ("fields", "pnl"),
    [
        ({}, [0]),
        ({"direction": "short"}, [0]),
        ({"entry": "open == 98"}, [0]),  # it buys on the ex-date, and is not paid
        ({"entry": "open == 100", "exit_when": "open == 98"}, [0]),  # it sells then, and is
        ({"exit_bars": 1}, [0] * 4),
    ],
)
def test_a_dividend_makes_up_for_its_drop(fields, pnl):
    result = run_backtest(stock(candles("100 100 98 98"), [0, 0, 2, 0]), HOLD | fields)
    assert [trade.pnl for trade in result.trades] == pnl
    assert (set(result.marks.money), result.metrics.open_drawdown) == ({0}, 0)


def test_a_dividend_is_equity_for_the_next_size_and_the_benchmark_reinvests_it():
    market = stock(candles("100 80 80 160"), [0, 20, 0, 0])
    result = run_backtest(market, HOLD | {"exit_bars": 2, "position": "100%"}, capital=800)
    assert [(t.quantity, t.pnl_money) for t in result.trades] == [(8, 0), (10, 800)]
    assert result.metrics.benchmark_return_pct == pytest.approx(100)


def test_a_short_pays_the_dividend(capsys):
    imported(capsys, "short_over_ex_dividend.csv", "XYZ", "--profile", "stock")
    found = backtested(capsys, "short", "true", "--symbol", "XYZ")
    figures = {item["label"]: item["value"] for item in found["card"]["blocks"][0]["items"]}
    assert (found["metrics"]["total_pnl"], figures["Dividends"]) == (0, "-2.00")


def test_a_wiped_out_account_does_not_recover(capsys):
    imported(capsys, "short_through_zero.csv", "XYZ", "--profile", "stock")
    sized = "--capital", "10000", "--position", "100%"
    found = backtested(capsys, "short", "true", "--symbol", "XYZ", *sized)
    assert [(t["exit_date"], t["exit_price"]) for t in found["trades"]] == [("2024-03-06", 200)]
    assert found["card"]["headline"].startswith("Wiped out on 2024-03-06: lost $10,000 (-100.0%)")


def test_a_gap_past_zero_loses_more_than_the_capital():
    result = run_backtest(candles("100 40 200"), HOLD | {"contracts": 2}, capital=100)
    assert (result.trades[0].exit_reason, result.metrics.total_pnl_money) == ("wiped_out", -120)


def test_cagr_counts_the_whole_of_a_monthly_bar(capsys):
    imported(capsys, "monthly_bars_cagr.csv", "XYZ")
    words = "long", "true", "--symbol", "XYZ", "--timeframe", "monthly", "--capital", "100"
    metrics = backtested(capsys, *words)["metrics"]
    assert round(metrics["cagr_pct"], 1) == round(metrics["benchmark_cagr_pct"], 1) == 10


def test_dollars_are_not_taken_for_yen(capsys):
    imported(capsys, "usdjpy_dollar_commission.csv", "USDJPY")
    words = "long", "true", "--symbol", "USDJPY", "--exit-bars", "1", "--commission"
    assert "Money on USDJPY is in JPY, not $" in barb(capsys, "backtest", *words, "$7").err
    assert backtested(capsys, *words, "¥700")["metrics"]["total_pnl_money"] == 4 * (1000 - 700)


def test_saved_costs_apply_unless_the_request_has_its_own(capsys, home):
    home.mkdir()
    saved = "[instruments.DEMO]\ncommission = 5\nslippage = 0.25\n[instruments.MNQ]\ncommission = 1"
    (home / "settings.toml").write_text(saved)

    def money(*words):
        found = backtested(capsys, "long", "true", "--period", "2024-03-04", *words)
        return found["metrics"]["total_pnl_money"], "after costs" in found["card"]["headline"]

    free, after = money("--commission", "0", "--slippage", "0")
    assert not after
    assert money() == (free - 5 - 2 * 0.25 * 20, True)
    assert money("--commission", "2") == (free - 2 - 2 * 0.25 * 20, True)
    assert money("--trade-as", "MNQ") == (free / 10 - 1, True)


def test_a_holiday_morning_can_stop_a_trade_and_is_marked_only_then():
    stamps = pd.to_datetime(["2024-01-12 10:00", "2024-01-15 10:00", "2024-01-16 10:00"])
    bars = candles("100 100/100/90/100 100").set_axis(stamps)
    market = Market.from_frame(
        pd.concat([bars, bars.shift(freq="1h")]).sort_index(), BUILT_IN["NQ"]
    )
    held = run_backtest(market, HOLD | {"stop_loss": 5})
    assert (str(held.trades[0].exit_date), held.trades[0].pnl) == ("2024-01-15", -5)
    assert (len(held.marks), len(run_backtest(market, HOLD | {"exit_bars": 1}).marks)) == (3, 2)


@pytest.mark.parametrize("seed", range(5))
def test_later_dividends_change_no_earlier_trade(seed):
    bars = jumpy_walk(pd.bdate_range("2023-01-02", periods=200), seed, start=100)
    paid = np.where(np.random.default_rng(seed).random(200) < 0.05, 0.75, 0)
    rules = {"entry": "red", "direction": "long", "stop_loss": "3%", "exit_bars": 8}
    before, after = (
        run_backtest(stock(bars[:n], paid[:n]), rules | {"position": "90%"}, capital=1e4).trades
        for n in (120, 200)
    )
    assert len(before) > 5
    assert list(map(asdict, before[:-1])) == list(map(asdict, after[: len(before) - 1]))


@pytest.mark.parametrize("direction", ["long", "short"])
@pytest.mark.parametrize("entry", ["true", "day_of_month() > 20", "day_of_month() == 14"])
def test_nothing_earns_from_rolls_and_dividends_on_a_driftless_walk(direction, entry):
    """Each trade makes just what it makes on the walk without them."""
    rules = {"entry": entry, "direction": direction, "exit_bars": 12}
    with_them, without = (
        [trade.pnl for trade in run_backtest(make(np.random.default_rng(3), 900), rules).trades]
        for make in (with_rolls_and_dividends, plain)
    )
    assert len(without) > 20
    assert with_them == pytest.approx(without, abs=1e-6)


def test_a_wiped_out_account_is_not_called_too_few_trades():
    result = run_backtest(stock(candles("100 40 40"), 0), HOLD | {"contracts": 2}, capital=100)
    assert [text[:25] for text in result.warnings] == ["The account was wiped out"]
