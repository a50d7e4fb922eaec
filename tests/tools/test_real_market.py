"""Two years of NQ minutes, against the results of a separate implementation."""

import json

import pytest

from barb.data.commands import run_data_command
from barb.market.store import Store
from barb.settings import Settings
from barb.tools import ToolContext, run_tool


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
