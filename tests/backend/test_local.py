import asyncio
import subprocess
import sys
import threading

import pytest

from barb.backend import LocalBackend
from barb.contract.backend import BackendError, Unavailable
from barb.errors import Cancelled
from barb.market.store import Store
from harness.scripted_api import GAP_FADE, Call, Reply
from tests.assistant.fixtures import COUNT_DAYS, PATIENCE, Chat, happens

LAST_CLOSE = {"query": {"select": "last(close)"}}


@pytest.fixture
def import_closes(tmp_path):
    async def run(backend, closes, symbol="XYZ"):
        rows = [f"2024-03-{11 + day},{c},{c},{c},{c},1" for day, c in enumerate(closes)]
        file = tmp_path / "bars.csv"
        file.write_text("\n".join(["date,open,high,low,close,volume", *rows]))
        return await backend.run_data_command(["import", str(file), "--symbol", symbol])

    return run


def texts_sent(request):
    return [m["content"] for m in request["messages"] if isinstance(m["content"], str)]


async def test_a_direct_run_is_a_saved_message_and_needs_no_key(chat):
    card = await chat.run("run_backtest", GAP_FADE)

    (message,) = await chat.messages()
    assert (message.role, message.content, message.data) == ("model", "{{data:0}}", [card])
    assert [(c.tool_name, c.input) for c in message.tool_calls] == [("run_backtest", GAP_FADE)]
    assert message.error is None
    assert (card["request"]["tool"], card["request"]["symbol"]) == ("run_backtest", "DEMO")


async def test_bad_input_is_blamed_on_its_field_and_saves_nothing(chat):
    with pytest.raises(BackendError) as refusal:
        await chat.run("run_backtest", {"strategy": {"entry": "gap >", "direction": "long"}})
    assert list(refusal.value.fields) == ["strategy.entry"]
    assert await chat.messages() == await chat.backend.conversations() == []


async def test_claude_hears_once_of_a_card_that_the_user_ran(api, chat):
    api.script(Reply("Because."), Reply("Yes."))
    await chat.run("run_backtest", GAP_FADE)
    await chat.ask("Why is this one bad?")
    await chat.ask("Sure?")

    _, note, *questions = texts_sent(api.requests[1])
    assert '"entry": "gap > 50"' in note
    assert (await chat.messages())[0].tool_calls[0].output in note
    assert questions == ["Why is this one bad?", "Sure?"]


async def test_changed_bars_are_used_and_claude_is_told_once(api, backend, import_closes):
    api.fallback = lambda _: Reply("Ok.")
    assert "XYZ" in await import_closes(backend, [10, 11, 12])
    chat = Chat(backend, (await backend.create_conversation("xyz")).id)
    await chat.ask("First")
    before = await chat.run("run_query", LAST_CLOSE)
    elsewhere = LocalBackend()
    await import_closes(elsewhere, [10, 11, 12, 13])
    await elsewhere.close()
    after = await chat.run("run_query", LAST_CLOSE)
    await chat.ask("Second")
    await chat.ask("Third")

    assert [float(c["blocks"][0]["items"][0]["value"]) for c in (before, after)] == [12, 13]
    data, _, notice, old_run, new_run, *questions = texts_sent(api.requests[2])
    assert "2024-03-11 to 2024-03-14" in notice
    assert ("changed since" in old_run, "changed since" in new_run) == (True, False)
    assert questions == ["Second", "Third"]
    assert "2024-03-11 to 2024-03-13" in data


async def test_unchanged_bars_are_read_once(monkeypatch, backend, import_closes):
    await import_closes(backend, [10, 11, 12])
    chat = Chat(backend, (await backend.create_conversation("XYZ")).id)
    first = await chat.run("run_query", LAST_CLOSE)
    monkeypatch.delattr(Store, "load")
    assert await chat.run("run_query", LAST_CLOSE) == first


async def test_instruments_are_described_and_a_damaged_one_hides_no_other(
    home, backend, import_closes
):
    await import_closes(backend, [10, 11, 12])
    await import_closes(backend, [10, 11, 12], "ZZZ")
    next((home / "bars" / "ZZZ").glob("*.json")).write_text("{")

    own, damaged, demo = await backend.instruments()
    assert (own.symbol, own.bar_sizes, own.last_day) == ("XYZ", ["daily"], "2024-03-13")
    assert (damaged.symbol, demo.symbol, demo.synthetic) == ("ZZZ", "DEMO", True)
    with pytest.raises(BackendError, match="ZZZ"):
        await backend.create_conversation("ZZZ")


async def test_variants_tried_stay_with_their_conversation(api, chat, replace_tool):
    counts = []
    replace_tool("run_query", lambda context: counts.append(len(context.tried)))
    other = {**GAP_FADE, "strategy": {**GAP_FADE["strategy"], "stop_loss": 30}}
    api.script(Reply(Call("run_backtest", other), Call("run_query", COUNT_DAYS)), Reply())
    await chat.run("run_backtest", GAP_FADE)
    await chat.run("run_backtest", GAP_FADE)
    await chat.ask()

    later = LocalBackend()
    await Chat(later, chat.id).run("run_query", COUNT_DAYS)
    await Chat(later, (await later.create_conversation("DEMO")).id).run("run_query", COUNT_DAYS)
    await later.close()
    assert counts == [2, 2, 0]


async def test_progress_comes_on_the_event_loop_and_cancelling_stops_the_tool(chat, replace_tool):
    stopped, reports = threading.Event(), []

    def work(context):
        context.report(3, 10)
        if context.cancel.wait(PATIENCE):
            stopped.set()
        raise Cancelled

    def progress(done, total):
        reports.append((done, total, threading.current_thread()))
        task.cancel()

    replace_tool("run_query", work)
    task = asyncio.create_task(chat.run("run_query", COUNT_DAYS, progress))
    await happens(stopped)
    assert reports == [(3, 10, threading.current_thread())]
    assert await chat.messages() == []


async def test_a_direct_run_does_not_wait_for_the_sdk_to_load(monkeypatch, api, chat):
    loading, may_finish = threading.Event(), threading.Event()
    from barb.assistant.claude import Claude

    load = Claude.__init__

    def slow_load(*given):
        loading.set()
        may_finish.wait(PATIENCE)
        load(*given)

    monkeypatch.setattr(Claude, "__init__", slow_load)
    api.script(Reply("Fine."))
    asking = asyncio.create_task(chat.ask())
    await happens(loading)
    await chat.run("run_query", COUNT_DAYS)
    assert api.requests == []
    may_finish.set()
    assert (await asking)[-2].answer == "Fine."


def test_heavy_libraries_load_only_on_need_and_never_on_the_event_loop():
    script = """
import asyncio, sys, threading
heavy = {"pandas", "numba", "anthropic"}

class Watch:
    def find_spec(self, name, *_):
        assert name not in heavy or threading.current_thread() is not threading.main_thread(), name

sys.meta_path.insert(0, Watch())
from barb.backend import LocalBackend

async def main():
    backend = LocalBackend()
    await backend.conversations()
    print(sorted(heavy & sys.modules.keys()))
    await backend.status()
    await backend.tool_schemas()
    print("anthropic" in sys.modules)
    await backend.close()

asyncio.run(main())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["[]", "False"], "")


async def test_asking_for_the_status_warms_up_the_fill_loop(monkeypatch, backend):
    warmed = threading.Event()
    monkeypatch.setattr("barb.backend.engine.Engine.warm_up", warmed.set)
    await backend.status()
    await happens(warmed)


async def test_the_model_can_change_in_mid_conversation(api, chat):
    api.script(Reply("One."), Reply("Two."))
    await chat.ask()
    await chat.backend.set_model("claude-haiku-5-5")
    usage = (await chat.ask())[-2].usage

    assert [r["model"] for r in api.requests] == ["claude-sonnet-5-6", "claude-haiku-5-5"]
    assert usage.total_cost == pytest.approx((100 * 0.1 + 50 * 0.5) / 1e6)
    with pytest.raises(BackendError, match="Unknown model"):
        await chat.backend.set_model("another")


async def test_broken_settings_are_reported_until_they_are_mended(home, backend):
    home.mkdir()
    (home / "settings.toml").write_text("effort = 3")
    for call in (backend.status, backend.instruments):
        with pytest.raises(Unavailable, match=r"settings\.toml: effort"):
            await call()
    (home / "settings.toml").unlink()
    assert [found.symbol for found in await backend.instruments()] == ["DEMO"]


@pytest.mark.parametrize(("message", "words"), [(" \x1b\n", "empty"), ("x" * 10_001, "10,000")])
async def test_a_message_out_of_bounds_is_refused(chat, message, words):
    with pytest.raises(BackendError, match=words):
        await chat.ask(message)
    assert await chat.messages() == []
