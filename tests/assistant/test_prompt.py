import json
import re
from dataclasses import replace

import jsonschema
import pandas as pd
import pytest

from barb.assistant.prompt import briefing, describe, system_prompt
from barb.errors import BarbError
from barb.market import Instrument, Market
from barb.market.instruments import BUILT_IN
from barb.notes import warning
from barb.tools import TOOLS, run_tool, tool_definitions
from barb.tools.base import MAX_RESPONSE_CHARACTERS, ToolContext, ToolResult
from barb.tools.schemas import input_schema

DAY_NAMES = {
    "dayofweek() == 4 and close / prev(close, 5) > 1.03": "Monday",
    "dayofweek() == 4 and open / prev(close, 5) > 1.03": "Friday",
}
TIMINGS = {"gap > 50": "signal", "rsi(close, 14) < 30": "next"}
REFUSED = "next(close) > close"
CODE = set(re.findall(r"`([^`]+)`", system_prompt().partition("# The expression language")[0]))
FIELDS = sorted(code for code in CODE if re.match(r"(stop_price|exit_when|entry|add): ", code))


def backtest(market, entry):
    strategy = {"entry": entry, "direction": "short", "exit_bars": 1}
    return run_tool("run_backtest", {"strategy": strategy}, ToolContext(market)).card


def test_every_example_in_the_prompt_is_tested_here():
    conditions = {code for code in CODE - set(FIELDS) if re.search("[<>]", code)}
    assert conditions == {*DAY_NAMES, *TIMINGS, REFUSED}


@pytest.mark.parametrize("example", FIELDS)
def test_the_examples_of_a_strategys_fields_make_trades(demo, example):
    field, value = example.split(": ", 1)
    strategy = {"entry": "red", "direction": "long", "exit_bars": 5, field: json.loads(value)}
    request = {"strategy": strategy, "period": "last_20"}
    assert run_tool("run_backtest", request, ToolContext(demo)).card.blocks[3].rows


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


def test_the_data_is_described(demo):
    told = describe(demo, ["VIX"])
    facts = ["DEMO", "synthetic", "1m bars: 2022-01-03 to 2024-12-31", "RTH 09:30-16:00"]
    facts += ["Tick: 0.25. Money a point: 20,", "starts at 18:00", "`of`: VIX.", "FOMC", "OPEX"]
    assert [fact for fact in facts if fact not in told] == []


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"closed_gaps": ((0, 5.0),)}, "a roll is no move"),
        ({"roll_days": (19_100,)}, "Not adjusted at contract rolls"),
        ({"rolls_unknown": True}, "is not known"),
    ],
)
def test_claude_is_told_whether_rolls_are_in_the_prices(demo, stored, words):
    market = Market(BUILT_IN["NQ"], [replace(demo.histories[0], **stored)], "1")
    assert words in describe(market)
    assert "roll" not in describe(demo)


def test_claude_hears_of_a_new_symbol_once(demo):
    entries = briefing(demo, [])
    assert briefing(demo, entries) == []
    (news,) = briefing(demo, entries, ["VIX"])
    assert ("`of`: VIX" in news.text, "changed" in news.text) == (True, False)
    assert briefing(demo, [*entries, news], ["VIX"]) == []


def test_chats_on_any_symbol_share_a_cached_prompt(demo):
    other = Market(BUILT_IN["ES"], demo.histories, "1")
    first, second = (briefing(market, [])[0] for market in (demo, other))
    assert (first.system_param, first.tools) == (second.system_param, second.tools)
    assert first.system_param[-1]["cache_control"] == {"type": "ephemeral"}


def test_all_that_claude_is_told_at_the_start_is_under_50_000_characters(demo):
    prompt, data = briefing(demo, [])
    assert [tool["name"] for tool in prompt.tools] == list(TOOLS)
    assert len(prompt.system) + len(json.dumps(prompt.tools)) + len(data.text) < 50_000


def test_a_strategy_is_spelled_out_once_and_in_terms_that_a_local_server_takes():
    told = json.dumps([tool["input_schema"] for tool in tool_definitions()])
    assert told.count('"trailing_mode"') == told.count("Turns on percent figures") == 1
    assert "$ref" not in told
    assert not re.search('"max(Items|Length)"', told)


@pytest.mark.parametrize("definition", tool_definitions(), ids=list(TOOLS))
def test_a_brief_schema_has_every_field_and_admits_the_examples(definition):
    tool, schema = TOOLS[definition["name"]], definition["input_schema"]
    added = ("saved", "symbol", *(("trades", "where", "account") if tool.of_trades else ()))
    fields = [name for name in schema["properties"] if name not in added]
    assert fields == list(input_schema(tool.request)["properties"])
    for example in tool.examples.values():
        jsonschema.validate(example, schema)


def test_a_response_past_the_cap_keeps_its_warnings_and_says_what_is_withheld():
    summary = "\n".join(f"{n:03} {'x' * 995}" for n in range(20))
    told = ToolResult("Long", notes=[warning("Mind this.")], lines=[summary]).model_response
    *kept, warned, withheld = told.splitlines()
    assert len(told) <= MAX_RESPONSE_CHARACTERS
    assert [line[:3] for line in kept] == [f"{n:03}" for n in range(11)]
    assert warned == "Warning: Mind this."
    assert withheld.startswith("Withheld for size: 9 of the lines.")


def test_a_backtest_lists_50_groups_and_counts_the_rest(demo):
    strategy = {"entry": "true", "direction": "long", "exit_bars": 1}
    request = {"strategy": strategy, "group_by": "date()", "period": "last_60"}
    line = run_tool("run_backtest", request, ToolContext(demo)).summary.splitlines()[-1]
    assert (line.count("(1 trade,"), "10 between are withheld" in line) == (50, True)


def test_daily_bars_have_no_sessions():
    days = pd.bdate_range("2020-01-06", periods=5)
    bars = pd.DataFrame({"open": 1.0, "high": 1.0, "low": 1.0, "close": 1.0, "volume": 1}, days)
    prompt = describe(Market.from_frame(bars, Instrument("X")))
    assert "daily bars: 2020-01-06 to 2020-01-10, 5 trading days" in prompt
    assert "no sessions" in prompt
    assert "synthetic" not in prompt
