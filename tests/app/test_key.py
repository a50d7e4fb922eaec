import asyncio
import json

import pytest
from textual import events
from textual.widgets import Input

from barb import credentials
from barb.backend import LocalBackend
from barb.contract.events import RetryWait, TextDelta
from barb_tui.export import save_text
from barb_tui.preferences import Preferences
from barb_tui.screens.dialogs import KeyScreen
from harness.scripted_api import Refuse, Reply, ScriptedApi
from harness.user import using
from tests.app.scripted import ScriptedBackend
from tests.assistant.fixtures import api
from tests.assistant.test_secrets import KEY as WHOLE_KEY

__all__ = ["api"]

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
            await user.sees(f"It is sent only to {api.url}")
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
    assert not credentials.key_path().exists()


@pytest.mark.parametrize(
    ("line", "typed", "asked"),
    [
        (KEY, False, []),
        (KEY, True, []),
        ("/key gateway-SECRET", False, []),
        (f"Use {KEY} ok", False, ["Use [secret] ok"]),
        (f"{KEY[:15]}\n{KEY[15:]}", False, []),
        (f"Use {KEY[:15]}\r\n  {KEY[15:]} ok", False, ["Use [secret] ok"]),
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
        assert ("never sent" in repr(user.transcript.items)) == (not asked)
        assert not isinstance(user.app.screen, KeyScreen)
        await user.press("up")
        assert "SECRET" not in user.screen + (home / "preferences.json").read_text()
    assert [question for _, question in backend.asked] == asked


@pytest.mark.parametrize(
    ("gap", "breaks", "asked"),
    [
        (["ctrl+j"], [95], ["Use [secret] on NQ"]),
        (["ctrl+j", " ", " "], [50, 104], ["Use [secret] on NQ"]),
        ([" "], [50], ["Use [secret] on NQ"]),
        (["enter"], [95], ["Use [secret]", "[secret] on NQ"]),
    ],
)
async def test_a_key_typed_over_several_lines_leaves_no_piece(home, gap, breaks, asked):
    keys = list(WHOLE_KEY)
    for place in reversed(breaks):
        keys[place:place] = gap
    backend = ScriptedBackend([], [], [])
    async with using(backend) as user:
        await user.press(*"Use ", *keys, *" on NQ", "enter")
        await user.idle()
        await user.press(*"NQ gaps", "enter")
        await user.idle()
    assert [question for _, question in backend.asked] == [*asked, "NQ gaps"]
    assert json.loads((home / "preferences.json").read_text())["history"] == [*asked, "NQ gaps"]


async def test_a_key_pasted_into_any_other_field_is_hidden():
    async with using(ScriptedBackend([])) as user:
        await user.press("f2")
        await user.sees("Type to search")
        await paste(user, KEY)
        assert user.app.screen.query_one(Input).value == "[secret]"


def test_an_export_is_not_named_after_a_key_and_old_history_forgets_one(home, tmp_path):
    with pytest.raises(OSError, match="key or token"):
        save_text(tmp_path / f"{KEY}.csv", "")
    path = tmp_path / "preferences.json"
    path.write_text(json.dumps({"version": 1, "history": [f"Use {KEY}"]}))
    Preferences(path).set("rules", KEY)
    assert "SECRET" not in path.read_text()


async def test_a_history_that_the_api_refuses_offers_to_carry_over(api):
    api.script(Refuse(400, message="The block is bound to a different conversation."))
    async with using(LocalBackend()) as user:
        await user.send("A question")
        assert user.transcript.items[-1].offer == "carry"


async def test_an_unknown_setting_is_named_once_and_the_app_works(home):
    home.mkdir()
    (home / "settings.toml").write_text("efort = 'high'")
    async with using(LocalBackend(), (200, 40)) as user:
        await user.send("/query --select count() --period 2024-03")
        assert user.screen.count("'efort'") == 1
        assert len(await user.app.session.backend.conversations()) == 1


async def test_a_wait_for_a_retry_shows_until_the_reply_begins():
    over = asyncio.Event()
    wait = RetryWait(reason="Claude is overloaded.", seconds=8)
    async with using(ScriptedBackend([wait, over, TextDelta(delta="At last.")])) as user:
        await user.submit("A question")
        await user.sees("Claude is overloaded. Trying again in 8 s.")
        over.set()
        await user.sees("At last.")
        assert "overloaded" not in user.screen
