"""Two years of NQ minutes, against the results of a separate implementation."""

import json
from collections import Counter

import pytest

from barb.data.commands import run_data_command
from barb.market.store import Store
from barb.settings import Settings
from barb.tools import ToolContext, run_tool


def test_every_expected_result(shared):
    bars = shared / "market/nq_1m_2023_2024.parquet"
    run_data_command(["import", str(bars), "--symbol", "NQ"], Settings())
    context = ToolContext(Store(Settings(holiday_sessions=True)).load("NQ"))
    expected = json.loads((shared / "market/expected.json").read_text())
    assert len(expected["backtests"]) >= 5

    for case in expected["backtests"]:
        found = run_tool("run_backtest", case["request"], context).details()
        assert found["metrics"]["total_trades"] == case["total_trades"], case["name"]
        assert found["metrics"]["total_pnl"] == pytest.approx(case["total_pnl"], abs=1e-6)
        assert Counter(trade["exit_reason"] for trade in found["trades"]) == case["exits"]
        for trade, first in zip(found["trades"], case["first_trades"], strict=False):
            assert {name: trade[name] for name in first} == first

    for case in expected["queries"]:
        found = run_tool("run_query", case["request"], context).details()
        groups = found["chart"] and [row[found["chart"]["value"]] for row in found["table"]]
        assert (groups or found["summary"]["value"]) == case["expected"], case["name"]


def test_every_backtest_as_the_trader_meant_it(shared):
    market = shared / "market"
    for arguments in (
        [str(market / "nq_1m_2023_2024.parquet"), "--symbol", "NQ"],
        [str(market / "others/qqq_daily.csv"), "--symbol", "QQQ", "--profile", "stock"],
    ):
        run_data_command(["import", *arguments], Settings())
    markets = {symbol: Store(Settings()).load(symbol) for symbol in ("NQ", "QQQ")}
    cases = json.loads((market / "meant.json").read_text())["cases"]
    backtests = [case for case in cases if case["command"] == "backtest"]
    assert len(backtests) >= 7

    for case in backtests:
        result = run_tool("run_backtest", case["request"], ToolContext(markets[case["symbol"]]))
        found = {f"metrics.{name}": value for name, value in result.details()["metrics"].items()}
        wanted = case["expected"]
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=0.01), case["name"]
