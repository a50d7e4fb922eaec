"""Requests on real bars, against results that were worked out in plain pandas."""

import json
from functools import reduce

import pandas as pd
import pytest

from barb.data.commands import run_data_command
from barb.market.store import Store
from barb.settings import Settings
from barb.tools import TOOLS, ToolContext, run_tool
from tests.cli.running import barb

NAMES = {tool.command: name for name, tool in TOOLS.items()}
NOISY = ("total_pnl_money", "cagr_pct")


def import_all(market, folder):
    def run(path, symbol, *options):
        run_data_command(["import", str(path), "--symbol", symbol, *options], Settings())

    run(market / "nq_1m_2023_2024.parquet", "NQ")
    run(market / "others/vix_daily_2000_2024.csv", "VIX", "--profile", "stock")
    for symbol in ("SPY", "QQQ", "IWM", "TLT", "GLD"):
        run(path := market / f"others/{symbol.lower()}_daily.csv", symbol)
        if symbol in ("SPY", "GLD"):
            prices = pd.read_csv(path).drop(columns="adj_close").round(2)
            prices.to_csv(folder / path.name, index=False)
            run(folder / path.name, f"{symbol}_PRICE", "--profile", "stock")


def test_every_worked_case(shared, tmp_path, capsys):
    import_all(shared / "market", tmp_path)
    store, wrong = Store(Settings()), {}
    markets = {symbol: store.load(symbol) for symbol in store.symbols() if symbol != "DEMO"}
    cases = json.loads((shared / "market/worked.json").read_text())["cases"]
    assert [case["command"] for case in cases[34:]] == ["portfolio"] * 3
    capsys.readouterr()
    for case in cases:
        if case["command"] == "portfolio":
            flags = "--symbol", case["symbol"], "--request", json.dumps(case["request"]), "--json"
            details = json.loads(barb(capsys, "portfolio", *flags).out)
            case["within"] = 1e-4  # closer than they ask
        else:
            context = ToolContext(markets[case["symbol"]], others=markets.get)
            details = run_tool(NAMES[case["command"]], case["request"], context).details()
        for path, wanted in case["expected"].items():
            found = reduce(dict.get, path.split("."), details)
            if found != pytest.approx(wanted, abs=0.01, rel=case.get("within", 0)):
                wrong[case["name"], path] = found, wanted
    # The worked figures let float noise lift QQQ's close of 2013-12-16, 85.32, above an average of
    # 86.29, 85.18, 84.96, 84.85 and itself, which it equals. So they leave that trade a day early.
    assert set(wrong) == {("rsi dips compounded", f"metrics.{name}") for name in NOISY}
    assert all(found == pytest.approx(wanted, rel=0.005) for found, wanted in wrong.values())
