import asyncio
import json

import pytest
from textual import events

from barb.contract.text import MAX_MESSAGE_CHARACTERS
from barb.tools import reference
from harness.user import using
from tests.app.scripted import ScriptedBackend, words


async def test_what_is_typed_before_the_backend_loads_runs_in_order_afterwards():
    backend = ScriptedBackend(words("Answer."))
    backend.before_status = asyncio.Event()
    async with using(backend, wait=False) as user:
        await user.submit("/symbol es")
        await user.submit("Early question")
        await user.press(*"draft")
        await user.sees("next: Early question")
        backend.before_status.set()
        await user.sees("Answer.")
        assert user.prompt.text == "draft"
    assert backend.asked == [("ES", "Early question")]


async def test_keys_that_arrive_in_one_burst_keep_their_order():
    backend = ScriptedBackend(words("Answer."))
    async with using(backend) as user:
        for key in ["a", "x", "backspace", "ctrl+j", "b", "enter", "c"]:
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.sees("Answer.")
        await user.idle()
        assert user.prompt.text == "c"
    assert backend.asked == [("DEMO", "a\nb")]


async def test_a_paste_is_never_sent_loses_its_escapes_and_has_a_limit():
    backend = ScriptedBackend()
    async with using(backend) as user:
        user.app.post_message(events.Paste("один\r\ntwo\x1b[31m\r三\n"))
        await user.until(lambda: user.prompt.text)
        user.app.post_message(events.Paste("x" * MAX_MESSAGE_CHARACTERS))
        await user.sees("10,000 characters")
        assert user.prompt.text == "один\ntwo[31m\n三\n"
    assert backend.asked == []


async def test_history_outlives_the_app_and_never_holds_a_key(home):
    async with using(ScriptedBackend(words("A."), words("B."))) as user:
        await user.send("two\nlines")
        await user.send("my key is sk-ant-api03-abcdef")
    assert "abcdef" not in (home / "preferences.json").read_text()
    async with using(ScriptedBackend()) as user:
        await user.press("d", "up")
        assert user.prompt.text == "my key is [secret]"
        await user.press("up", "up")
        assert user.prompt.text == "two\nlines"
        await user.press("down", "down")
        assert user.prompt.text == "d"


async def test_commands_flags_choices_and_files_complete(tmp_path, home):
    (tmp_path / "my bars.csv").touch()
    backend = ScriptedBackend()
    async with using(backend) as user:
        await user.press(*"/ba", "tab")
        assert user.prompt.text == "/backtest "
        user.prompt.paste_text('short "gap > 5" --stop-l')
        await user.press("tab")
        assert user.prompt.text == '/backtest short "gap > 5" --stop-loss '
        await user.press("ctrl+c", *"/th", "tab", "down", "enter")
        await user.until(lambda: user.app.theme == "barb-light")
        user.prompt.paste_text(f"/import {tmp_path}/my")
        await user.press("tab", "enter")
        await user.idle()
    assert backend.ran == [("data", ["import", f"{tmp_path}/my bars.csv"])]
    assert json.loads((home / "preferences.json").read_text())["history"][0] == "/theme light"


async def test_a_long_paste_scrolls_to_its_end_and_can_be_undone():
    async with using(ScriptedBackend()) as user:
        user.app.post_message(events.Paste("\n".join(f"line {n}." for n in range(30))))
        await user.sees("line 29.")
        await user.press("ctrl+z")
        await user.sees("Ask about DEMO")


@pytest.mark.parametrize(
    ("typed", "shown", "completed"),
    [
        ('/query --where "gap > 0 and prev(insi', "inside_bar()", "prev(inside_bar"),
        ("/backtest --period 2024 long rolling_ma", "rolling_max(x, n)", "long rolling_max("),
        ('/backtest long green --stop-loss "2 * atr(', "Average true range", "2 * atr("),
        ('/chart 2024-03-15 "vwa', "vwap()", '"vwap'),
        ("/backtest sh", "short", "/backtest short "),
    ],
)
async def test_a_command_completes_functions_and_choices(typed, shown, completed):
    async with using(ScriptedBackend()) as user:
        user.app.session.chat.catalog.functions = reference()
        user.prompt.paste_text(typed)
        await user.sees(shown)
        await user.press("tab")
        assert user.prompt.text.endswith(completed)


async def test_enter_sends_a_name_as_typed_though_a_function_begins_with_it():
    backend = ScriptedBackend()
    async with using(backend) as user:
        user.app.session.chat.catalog.functions = reference()
        await user.send("/query --map da=month --group-by da")
        user.prompt.paste_text("/query --title ran")
        assert "range" not in user.screen
    assert backend.ran == [("run_query", {"query": {"map": {"da": "month"}, "group_by": "da"}})]
