"""Other timeframes and symbols on real bars, against a separate implementation."""

import json
from functools import reduce

import pytest

from barb.data.commands import run_data_command
from barb.market import load_market
from barb.settings import Settings
from barb.tools import ToolContext, run_tool

CASES = (
    "mondays range",
    "range on fed days",
    "a share leaves out the warm up",
    "last weeks high",
    "range after a high vix",
    "gaps between bars filled by the close",
    "prices are those that traded",
    "percents are of the days contract",
)


def test_what_the_trader_meant(shared):
    folder = shared / "market"
    nq, vix = folder / "nq_1m_2023_2024.parquet", folder / "others/vix_daily_2000_2024.csv"
    run_data_command(["import", str(nq), "--symbol", "NQ"], Settings())
    run_data_command(["import", str(vix), "--symbol", "VIX", "--profile", "stock"], Settings())
    context = ToolContext(load_market("NQ"), others=load_market)
    cases = {
        case["name"]: case for case in json.loads((folder / "worked.json").read_text())["cases"]
    }
    for name in CASES:
        case = cases[name]
        result = run_tool(f"run_{case['command']}", case["request"], context)
        for path, expected in case["expected"].items():
            found = reduce(lambda part, key: part[key], path.split("."), result.details())
            assert found == pytest.approx(expected, abs=0.01), name
        read = {"VIX": load_market("VIX").revision} if "vix" in name else None
        assert result.card.request.other_revisions == read
