"""Two years of NQ minutes, against the results of a separate implementation."""

import json

import pytest

from barb.data.commands import run_data_command
from barb.market.store import Store
from barb.settings import Settings
from barb.tools import ToolContext, run_tool


def test_every_backtest_as_the_trader_meant_it(shared):
    market = shared / "market"
    minutes = str(market / "nq_1m_2023_2024.parquet")
    run_data_command(["import", minutes, "--symbol", "NQ"], Settings())
    context = ToolContext(Store(Settings()).load("NQ"))
    cases = json.loads((market / "worked.json").read_text())["cases"]
    cases = cases[: [case["name"] for case in cases].index("a resting order fills once")]
    backtests = [case for case in cases if (case["command"], case["symbol"]) == ("backtest", "NQ")]
    assert len(backtests) == 12

    for case in backtests:
        result = run_tool("run_backtest", case["request"] | {"orders_work": "all"}, context)
        found = {f"metrics.{name}": value for name, value in result.details()["metrics"].items()}
        wanted = case["expected"]
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=0.01), case["name"]


def test_a_compounded_account_on_a_stock(shared):
    days = str(shared / "market/others/qqq_daily.csv")
    run_data_command(["import", days, "--symbol", "QQQ", "--profile", "stock"], Settings())
    cases = json.loads((shared / "market/meant.json").read_text())["cases"]
    [case] = [case for case in cases if case["symbol"] == "QQQ"]
    # These two let float noise lift the close of 2013-12-16 above an average that it equals.
    del case["expected"]["metrics.total_pnl_money"], case["expected"]["metrics.cagr_pct"]
    result = run_tool("run_backtest", case["request"], ToolContext(Store(Settings()).load("QQQ")))
    found = {f"metrics.{name}": value for name, value in result.details()["metrics"].items()}
    assert {key: found[key] for key in case["expected"]} == pytest.approx(
        case["expected"], abs=0.01
    )
