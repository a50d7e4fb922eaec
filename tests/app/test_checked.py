"""Marked figures and carried chats, in the app on the real backend."""

import asyncio

from barb.assistant import prompt
from barb.backend import LocalBackend
from barb.contract.events import TextDelta
from barb_tui.items import CardItem, Prose, Thought
from harness.scripted_api import Call, Refuse, Reply, Think
from harness.user import using
from tests.app.scripted import ScriptedBackend
from tests.assistant.fixtures import COUNT_DAYS, api

__all__ = ["api"]

FOOTNOTE = "[?] Not found in any result: 23; 61%."


def shown(user, kind):
    return [item for item in user.transcript.items if isinstance(item, kind)]


async def test_marks_show_and_stay_when_resumed_copied_and_exported(api, tmp_path):
    api.script(
        Reply(Think("Counting."), "Maybe 23.", Call("run_query", {"query": 1})),
        Reply("Again.", Call("run_query", COUNT_DAYS)),
        Reply("20 days, **61%** up."),
    )
    texts = ["Maybe 23[?].\n\nAgain.", "20 days, **61%[?]** up."]
    async with using(LocalBackend()) as user:
        await user.send("Days?")
        assert [item.text for item in shown(user, Prose)] == texts
        assert user.screen.count(FOOTNOTE) == len(shown(user, Thought)) == 1
    async with using(LocalBackend(), resume=True) as user:
        assert "20 days, 61%[?] up." in user.screen
        assert FOOTNOTE in user.screen
        assert "out of date" not in user.screen
        await user.send("/copy answer")
        await user.send(f"/export {tmp_path / 'chat.md'}")
        for kept in (user.app.clipboard, (tmp_path / "chat.md").read_text()):
            assert [words for words in [*texts, FOOTNOTE] if words not in kept] == []


async def test_a_stopped_answer_does_not_pass_for_checked():
    async with using(ScriptedBackend([TextDelta(delta="It is 61%"), asyncio.Event()])) as user:
        await user.submit("How often?")
        await user.sees("61%")
        await user.press("escape")
        await user.sees("Stopped. Its figures are not checked here.")


async def test_an_old_chat_says_so_and_a_full_one_goes_on(api, monkeypatch):
    api.script(Reply(Call("run_query", COUNT_DAYS)), Reply("Few."), Refuse(413), Reply("Room."))
    async with using(LocalBackend()) as user:
        await user.send("Days?")
        await user.send("One more")
        assert "/carry go on in a new chat" in user.screen
    monkeypatch.setattr(prompt, "system_prompt", lambda: "A later prompt.")
    async with using(LocalBackend(), resume=True) as user:
        await user.sees("out of date")
        await user.send("/carry")
        assert (len(shown(user, CardItem)), "out of date" in user.screen) == (1, False)
        await user.press("ctrl+r")
        await user.sees("Room.")
    assert api.requests[-1]["system"][0]["text"] == "A later prompt."
    assert api.requests[-1]["messages"][-1]["content"] == "One more"
