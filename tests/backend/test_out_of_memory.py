"""Running out of memory is one line, wherever the work was asked for, and the next request runs."""

import dataclasses

import numpy as np
import pytest
from mcp import Client
from starlette.testclient import TestClient

from barb.backend import LocalBackend
from barb.server.app import create_app
from barb.server.mcp_server import create_server
from barb.tools import TOOLS
from harness.scripted_api import Call, Reply, tool_results
from harness.user import using
from tests.assistant.fixtures import Chat, api, backend
from tests.cli.running import barb

__all__ = ["api", "backend"]

SAID = "Barb ran out of memory."
HUGE, SMALL = ({"query": {"select": "count()"}, "title": title} for title in ("huge", "small"))


def exhaust(*_):
    np.empty(2**60, dtype=np.uint8)


@pytest.fixture(autouse=True)
def hungry_query(monkeypatch):
    tool = TOOLS["run_query"]

    def run(request, context):
        return exhaust() if request.title == "huge" else tool.run(request, context)

    hungry = dataclasses.replace(tool, run=run)
    monkeypatch.setitem(TOOLS, tool.name, hungry)
    monkeypatch.setattr("barb.tools.query.tool.TOOL", hungry)  # where the shell finds it


def test_in_a_shell(capsys):
    code, out, err = barb(capsys, "query", "--select", "count()", "--title", "huge")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(f"Error: {SAID}")


async def test_in_a_call_of_claudes(api, backend, caplog):
    api.script(Reply(Call("run_query", HUGE)), Reply(Call("run_query", SMALL)), Reply("Scripted."))
    chat = Chat(backend, (await backend.create_conversation("DEMO")).id)
    assert len((await chat.ask())[-2].data) == 1
    assert SAID in str(tool_results(api.requests[1])[0]["content"])
    assert "Traceback" not in caplog.text


def test_on_the_server(monkeypatch):
    monkeypatch.setattr("barb.backend.engine.candles", exhaust)
    with TestClient(create_app("t"), headers={"Authorization": "Bearer t"}) as client:
        days = {"symbol": "DEMO", "first_day": "2024-03-15", "last_day": "2024-03-15"}
        refused = client.post("/api/bars", json=days)
        assert (refused.status_code, SAID in refused.json()["error"]) == (503, True)
        chat = client.post("/api/conversations", json={"instrument": "DEMO"}).json()["id"]
        runs = f"/api/conversations/{chat}/runs"
        assert SAID in client.post(runs, json={"tool": "run_query", "input": HUGE}).text
        assert "data_block" in client.post(runs, json={"tool": "run_query", "input": SMALL}).text


async def test_over_mcp(backend):
    async with Client(create_server(backend)) as client:
        failed = await client.call_tool("run_query", HUGE | {"symbol": "DEMO"})
        assert failed.is_error
        assert failed.content[0].text.startswith(f"Error: {SAID}")
        assert not (await client.call_tool("run_query", SMALL | {"symbol": "DEMO"})).is_error


async def test_in_the_app_and_in_one_of_its_workers(monkeypatch):
    monkeypatch.setattr("barb_tui.screens.export.card_json", exhaust)
    async with using(LocalBackend()) as user:
        await user.send("/query --select count() --title huge")
        assert user.transcript.items[-1].error.startswith(SAID)
        await user.send("/query --select count()")
        await user.press("tab", "x", "end", "up", "up", "c")  # the JSON
        await user.until(lambda: any(SAID in each.message for each in user.app._notifications))
        assert user.app.is_running
