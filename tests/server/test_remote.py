"""The app's remote backend against our own server."""

import asyncio
import threading

import pytest

from barb.contract.backend import BackendError, BarsRequest, NotFound
from barb.errors import Cancelled
from barb_tui.remote import RemoteBackend
from benchmarks.server import Script, crowd
from harness.scripted_api import GAP_FADE, Hold, Refuse, Reply, by_keyword
from tests.assistant.fixtures import COUNT_DAYS, PATIENCE, Chat, happens, named
from tests.server.serving import TOKEN


async def test_it_gives_what_the_local_backend_gives(api, remote_chat, remote, backend):
    api.fallback = by_keyword
    local_chat = Chat(backend, (await backend.create_conversation("DEMO")).id)
    far, near = await remote_chat.ask("Fade gaps"), await local_chat.ask("Fade gaps")

    assert [event.name for event in far] == [event.name for event in near]
    assert (far[-2].answer, far[-2].usage) == (near[-2].answer, near[-2].usage)
    assert far[-2].data == near[-2].data == [await remote_chat.run("run_backtest", GAP_FADE)]
    assert await remote_chat.messages() == await backend.messages(remote_chat.id)
    day = BarsRequest(symbol="DEMO", first_day="2024-03-13", last_day="2024-03-13", margin=5)
    assert await remote.bars(day) == await backend.bars(day)
    day = day.model_copy(update={"draw": ["sma(close, 2)", "nothing"], "next_day": True})
    assert await remote.bars(day) == await backend.bars(day)
    assert await remote.conversations("DEMO", "scripted") == await backend.conversations()
    for method in ("instruments", "tool_schemas", "reference"):
        assert await getattr(remote, method)() == await getattr(backend, method)()


async def test_marks_and_carrying_over_work_from_afar(api, remote_chat, remote):
    api.script(Reply("It is 61%."))
    assert (await remote_chat.ask("How often?"))[-2].unchecked[0].text == "61%"
    assert (await remote_chat.messages())[1].unchecked[0].at == 6
    assert await remote.is_outdated(remote_chat.id) is False
    assert (await remote.carry_over(remote_chat.id)).title == "How often? (continued)"


async def test_a_rows_input_and_a_mirror_come_from_the_server(remote):
    strategy = {"direction": "long", "entry": "gap > {size}"}
    sweep = {"strategy": strategy, "params": {"size": [5, 9]}}
    variant = (await remote.row_input("sweep_backtest", sweep, {"size": 9}))["strategy"]
    assert variant == {"direction": "long", "entry": "gap > 9"}
    assert await remote.mirror(variant) == {"direction": "short", "entry": "gap < -9"}
    with pytest.raises(BackendError, match="no value for 'size'"):
        await remote.row_input("sweep_backtest", sweep, {})
    with pytest.raises(BackendError, match="no action"):
        await remote.row_input("run_query", {}, {})


async def test_a_conversation_with_no_message_is_not_listed(remote_chat):
    assert await remote_chat.backend.conversations() == []


async def test_the_servers_data_and_model_cannot_be_changed(remote):
    status = await remote.status()
    assert (status.features, status.models) == (["tools", "bars", "playbook", "carry"], [])
    with pytest.raises(BackendError, match="on the server"):
        await remote.run_data_command(["import", "bars.csv"])
    with pytest.raises(BackendError, match="server's settings"):
        await remote.set_model("claude-fable-5-2")


async def test_errors_keep_their_fields_codes_and_kinds(api, remote, remote_chat):
    with pytest.raises(BackendError) as refusal:
        await remote_chat.run("run_backtest", {**GAP_FADE, "period": "1999"})
    assert list(refusal.value.fields) == ["period"]
    api.script(Refuse(413))
    assert (await remote_chat.ask())[-1].code == "context_full"
    await remote.delete_conversation(remote_chat.id)
    with pytest.raises(NotFound, match="no such conversation"):
        await remote_chat.ask()


async def test_a_refused_token_says_what_to_set(url):
    for token in (None, "wrong"):
        remote = RemoteBackend(url, token)
        for call in (remote.status, Chat(remote, "1").ask):
            with pytest.raises(BackendError, match="BARB_TOKEN"):
                await call()
        await remote.close()


async def test_stopping_an_answer_stops_the_model(api, remote_chat):
    hold = Hold()
    api.script(Reply("Half", hold))
    await remote_chat.ask_and_stop("Question", named("text_delta"))
    await happens(hold.client_left)


async def test_long_tools_stall_nobody_and_stop_when_their_clients_leave(
    api, remote, remote_chat, replace_tool
):
    count, stopped, reports = 10, threading.Semaphore(0), asyncio.Queue()

    def long_work(context):
        context.report(1, 2)
        if context.cancel.wait(PATIENCE):
            stopped.release()
        raise Cancelled

    replace_tool("run_query", long_work)
    runs = [
        asyncio.create_task(
            remote_chat.run("run_query", COUNT_DAYS, lambda *r: reports.put_nowait(r))
        )
        for _ in range(count)
    ]
    assert [await reports.get() for _ in runs] == [(1, 2)] * count
    api.fallback = by_keyword
    someone_else = Chat(remote, (await remote.create_conversation("DEMO")).id)
    assert len((await someone_else.ask("Fade gaps"))[-2].data) == 1

    for run in runs:
        assert run.cancel()
    for _ in runs:
        assert await asyncio.to_thread(stopped.acquire, timeout=PATIENCE)


async def test_simultaneous_conversations_lose_and_mix_nothing(api, url):
    api.fallback = Script(clients=4, delay=0)
    outcomes = await crowd(url, TOKEN, clients=4, turns=2)
    assert [outcome.faults for outcome in outcomes] == [[]] * 8
