"""`barb mcp`, as the SDK's own client meets it."""

import asyncio
import json
import sys
import threading
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from barb.assistant.prompt import system_prompt
from barb.errors import Cancelled
from barb.server.mcp_server import create_server
from barb.tools import TOOLS
from tests.assistant.fixtures import PATIENCE

CLIENTS_CUT_AT = 2048
# Each day opens at 100 and closes 1, 2 and 4 points higher.
BARS = """date,open,high,low,close,volume
2024-03-04,100,105,99,101,10
2024-03-05,100,105,99,102,10
2024-03-06,100,105,99,104,10
"""


def holding(bars):
    return {"symbol": "ABC", "strategy": {"entry": "true", "direction": "long", "exit_bars": bars}}


def text(result):
    return result.content[0].text


@pytest.fixture
async def server(backend, tmp_path):
    (tmp_path / "abc.csv").write_text(BARS)
    words = ["import", str(tmp_path / "abc.csv"), "--symbol", "ABC", "--profile", "stock"]
    await backend.run_data_command(words)
    return create_server(backend)


async def test_the_command_answers_over_stdio_and_leaves_a_chat(server, backend, home):
    barb = str(Path(sys.executable).with_name("barb"))
    command = StdioServerParameters(command=barb, args=["mcp"], env={"BARB_HOME": str(home)})
    async with Client(command) as client:
        asked = {"symbol": "abc", "query": {"select": "sum(close - open)"}, "title": "Gain"}
        result = await client.call_tool("run_query", asked)
    assert not result.is_error
    assert text(result).startswith("Symbol: ABC\n")
    assert "= 7" in text(result)
    [chat] = await backend.conversations()
    [message] = await backend.messages(chat.id)
    assert (chat.instrument, message.data[0]["subject"]) == ("ABC", "Gain")


async def test_the_tools_are_the_apps_and_nothing_is_long_enough_to_be_cut(server):
    async with Client(server) as client:
        tools, instructions = (await client.list_tools()).tools, client.instructions
    assert [tool.name for tool in tools] == ["read_guide", *TOOLS]
    assert max(len(instructions), *(len(tool.description) for tool in tools)) < CLIENTS_CUT_AT
    without = [tool.name for tool in tools if "symbol" not in tool.input_schema["properties"]]
    assert without == ["scan_backtest", "review_trades", "read_playbook"]


async def test_each_tool_can_be_used_by_one_who_has_loaded_no_other(server):
    async with Client(server) as client:
        _, *tools = (await client.list_tools()).tools
    for tool in tools:
        whole, fields = tool.model_dump_json(), tool.input_schema["properties"]
        assert not [name for name in TOOLS if name != tool.name and name in whole]
        assert "read_guide" in tool.description
        assert [name for name in fields if "description" not in fields[name]] == []
        if fields.keys() & {"strategy", "strategies"}:
            assert "A distance from the fill" in whole


async def test_a_scan_is_of_no_one_symbol(server):
    async with Client(server) as client:
        result = await client.call_tool("scan_backtest", {"strategy": holding(1)["strategy"]})
    assert not result.is_error
    assert not text(result).startswith("Symbol:")


async def test_the_guide_is_the_apps_prompt_with_the_symbols_bars(server):
    async with Client(server) as client:
        guide = text(await client.call_tool("read_guide", {"symbol": "ABC"}))
    assert guide.startswith(system_prompt())
    assert "2024-03-04 to 2024-03-06, 3 trading days" in guide


async def test_variants_are_counted_across_calls_even_those_made_at_once(server):
    async with Client(server) as client:
        await asyncio.gather(*(client.call_tool("run_backtest", holding(n)) for n in (1, 2, 2)))
        assert "3 variants" in text(await client.call_tool("stress_backtest", holding(3)))


@pytest.mark.parametrize(
    ("tool", "given", "words"),
    [
        ("run_query", {"query": {}}, "symbol: Name the bars"),
        ("run_query", {"symbol": "XYZ", "query": {}}, "XYZ"),
        ("run_query", {"symbol": "ABC", "query": {"where": "clse > 1"}}, "Did you mean 'close'"),
        ("run_query", {"symbol": "ABC", "query": {}, "output": "rows.csv"}, "output"),
        ("import", {"path": "abc.csv"}, "There is no tool 'import'"),
    ],
)
async def test_bad_input_is_a_result_that_the_model_can_repair(server, backend, tool, given, words):
    async with Client(server) as client:
        result = await client.call_tool(tool, given)
    assert result.is_error
    assert words in text(result)
    assert await backend.conversations() == []


async def test_an_object_or_a_list_may_come_as_a_string_of_json(server, backend):
    rules = [{"name": str(n), "strategy": holding(n)["strategy"]} for n in (1, 2)]
    calls = [
        ("run_query", {"query": '{"select": "sum(close - open)"}', "title": "[7]"}),
        ("run_backtest", {"strategy": json.dumps(rules[0]["strategy"])}),
        ("compare_backtests", {"strategies": json.dumps(rules)}),
        ("compare_backtests", {"strategies": list(map(json.dumps, rules))}),
        ("run_query", {"query": '{"select": '}),
    ]
    async with Client(server) as client:
        results = [
            await client.call_tool(tool, {"symbol": "ABC", **given}) for tool, given in calls
        ]
    assert [result.is_error for result in results] == [False] * 4 + [True]
    assert "= 7" in text(results[0])
    assert (await backend.conversations())[0].title.startswith("[7]")


async def test_a_chat_that_the_trader_deletes_is_begun_again(server, backend):
    async with Client(server) as client:
        await client.call_tool("run_backtest", holding(1))
        await backend.delete_conversation((await backend.conversations())[0].id)
        assert not (await client.call_tool("run_backtest", holding(2))).is_error
    assert len(await backend.conversations()) == 1


async def test_progress_arrives_and_a_cancelled_call_stops_its_work(server, replace_tool):
    stopped, seen = threading.Event(), asyncio.Queue()

    def endless(context):
        context.report(1, 4)
        context.cancel.wait(PATIENCE)
        stopped.set()
        raise Cancelled

    replace_tool("run_backtest", endless)
    async with Client(server) as client:
        call = asyncio.create_task(
            client.call_tool("run_backtest", holding(1), progress_callback=lambda *s: seen.put(s))
        )
        assert (await seen.get())[:2] == (1, 4)
        call.cancel()
        assert await asyncio.to_thread(stopped.wait, PATIENCE / 2)
