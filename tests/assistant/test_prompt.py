import re

import pandas as pd
import pytest

from barb.assistant.prompt import system_prompt
from barb.errors import BarbError
from barb.market import Instrument, Market
from barb.tools import TOOLS, language_guide, run_tool
from barb.tools.base import ToolContext

DAY_NAMES = {
    "dayofweek() == 4 and close / prev(close, 5) > 1.03": "Monday",
    "dayofweek() == 4 and open / prev(close, 5) > 1.03": "Friday",
}
TIMINGS = {"gap > 50": "signal", "rsi(close, 14) < 30": "next"}
REFUSED = "next(close) > close"


def backtest(market, entry):
    strategy = {"entry": entry, "direction": "short", "exit_bars": 1}
    return run_tool("run_backtest", {"strategy": strategy}, ToolContext(market)).card


def test_every_example_in_the_prompt_is_tested_here(demo):
    own_text = system_prompt(demo).replace(language_guide(), "")
    conditions = {code for code in re.findall(r"`([^`]+)`", own_text) if re.search("[<>]", code)}
    assert conditions == {*DAY_NAMES, *TIMINGS, REFUSED}


@pytest.mark.parametrize(("entry", "day"), DAY_NAMES.items())
def test_the_friday_examples_trade_on_the_days_that_the_prompt_says(demo, entry, day):
    dates = pd.to_datetime([row["entry_date"] for row in backtest(demo, entry).blocks[3].rows])
    # A Monday can be a holiday.
    assert set(dates.day_name()) - ({"Tuesday"} if day == "Monday" else set()) == {day}


@pytest.mark.parametrize(("entry", "bar"), TIMINGS.items())
def test_the_timing_examples_enter_when_the_prompt_says(demo, entry, bar):
    query = {"query": {"map": {"signal": entry}, "columns": ["date", "signal"]}}
    days = run_tool("run_query", query, ToolContext(demo)).card.blocks[0].rows
    first = next(index for index, day in enumerate(days) if day["signal"])
    entered = backtest(demo, entry).blocks[3].rows[0]["entry_date"]
    assert entered == days[first + (bar == "next")]["date"]


def test_the_example_that_looks_ahead_is_refused(demo):
    with pytest.raises(BarbError, match="next"):
        backtest(demo, REFUSED)


def test_the_prompt_describes_the_bars_and_names_every_tool(demo):
    prompt = system_prompt(demo)
    facts = ["DEMO", "synthetic", "1m bars: 2022-01-03 to 2024-12-31", "RTH 09:30-16:00"]
    facts += ["Tick: 0.25. Money a point: 20.", "starts at 18:00", language_guide(), *TOOLS]
    assert [fact for fact in facts if fact not in prompt] == []


def test_daily_bars_have_no_sessions():
    days = pd.bdate_range("2020-01-06", periods=5)
    bars = pd.DataFrame({"open": 1.0, "high": 1.0, "low": 1.0, "close": 1.0, "volume": 1}, days)
    prompt = system_prompt(Market.from_frame(bars, Instrument("X")))
    assert "daily bars: 2020-01-06 to 2020-01-10, 5 trading days" in prompt
    assert "no sessions" in prompt
    assert "synthetic" not in prompt
