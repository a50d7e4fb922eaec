import asyncio

import pytest
from textual import events

from barb.assistant import credentials
from barb.backend import LocalBackend
from barb.contract.events import RetryWait, TextDelta
from barb_tui.screens.key import KeyScreen
from harness.scripted_api import Reply, ScriptedApi
from harness.user import using
from tests.app.scripted import ScriptedBackend

KEY = "sk-ant-api03-SECRET_0123"


async def paste(user, text):
    user.app.post_message(events.Paste(text))
    await user.pilot.pause()
    await user.idle()


async def test_a_key_is_offered_pasted_used_and_removed(monkeypatch):
    with ScriptedApi(Reply("A scripted answer.")) as api:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        api.KEY = KEY
        async with using(LocalBackend()) as user:
            await user.send("What about Mondays?")
            await user.click("/key paste a key")
            await user.sees("only you can read")
            await paste(user, "oops")
            await user.press("enter")
            await user.sees("not a whole API key")
            await paste(user, f"\n{KEY[:15]}\n{KEY[15:]}\n")
            assert "•" * len(KEY) in user.screen
            await user.press("ctrl+shift+a", "ctrl+c", "enter")
            await user.sees("The key is saved.")
            assert user.app.clipboard == ""
            assert "no API key" not in user.screen
            assert "1" not in user.prompt.shortcuts
            await user.press("ctrl+r")
            await user.sees("A scripted answer.")

            monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-environment")
            await user.send("/key")
            await user.sees("ANTHROPIC_API_KEY is set")
            await user.press("ctrl+d")
            await user.sees("removed. ANTHROPIC_API_KEY is set")
    assert credentials.saved_key() is None


@pytest.mark.parametrize(
    ("line", "typed", "asked"),
    [
        (KEY, False, []),
        (KEY, True, []),
        ("/key gateway-SECRET", False, []),
        (f"Use {KEY} ok", False, ["Use [secret] ok"]),
        (f"Use {KEY} ok", True, ["Use [secret] ok"]),
    ],
)
async def test_a_key_in_the_prompt_is_not_shown_sent_or_remembered(home, line, typed, asked):
    backend = ScriptedBackend([])
    async with using(backend) as user:
        await (user.press(*line) if typed else paste(user, line))
        assert "sk-ant" not in user.screen
        assert "0123" not in user.screen
        await user.press("enter")
        await user.idle()
        assert ("never sent" in user.screen) == (not asked)
        assert not isinstance(user.app.screen, KeyScreen)
        await user.press("up")
        assert "SECRET" not in user.screen + (home / "preferences.json").read_text()
    assert [question for _, question in backend.asked] == asked


async def test_a_wait_for_a_retry_shows_until_the_reply_begins():
    over = asyncio.Event()
    wait = RetryWait(reason="Claude is overloaded.", seconds=8)
    async with using(ScriptedBackend([wait, over, TextDelta(delta="At last.")])) as user:
        await user.submit("A question")
        await user.sees("Claude is overloaded. Trying again in 8 s.")
        over.set()
        await user.sees("At last.")
        assert "overloaded" not in user.screen
