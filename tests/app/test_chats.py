import asyncio

from barb.contract.events import TextDelta
from harness.user import using
from tests.app.scripted import ScriptedBackend, saved_gap_fade, words


def backend_with_chats(*answers):
    backend = ScriptedBackend(*answers)
    backend.keep("Gap fade", ("Fade gaps", saved_gap_fade()))
    backend.keep("Ranges", ("Widest day?", "Friday."), instrument="ES")
    return backend


async def test_continue_resumes_the_latest_chat_of_the_symbol_with_its_cards():
    async with using(backend_with_chats(), resume=True) as user:
        assert user.screen.startswith(" barb  ES")
        assert "Friday." in user.screen
    backend = backend_with_chats(words("More."))
    async with using(backend, (100, 40), resume=True, symbol="DEMO") as user:
        for text in ("› Fade gaps", "✓ backtest  short when", "Gap fade · 24 trades", "thin edge"):
            assert text in user.screen
        await user.send("Go on")
    assert len(backend.chats) == 2


async def test_an_answer_cut_short_can_be_tried_again_after_resuming():
    backend = ScriptedBackend(words("Whole."))
    backend.keep("Cut", ("Why?", {"content": "Beca", "error": "This answer was not finished."}))
    async with using(backend, resume=True) as user:
        assert "Beca" in user.screen
        assert "This answer was not finished." in user.screen
        await user.press("ctrl+r")
        await user.sees("Whole.")
    assert backend.asked == [("DEMO", "Why?")]


async def test_a_chat_is_found_and_resumed_even_in_mid_answer():
    backend = backend_with_chats([TextDelta(delta="Slow"), asyncio.Event()])
    async with using(backend) as user:
        await user.submit("Something else")
        await user.sees("Slow")
        await user.press("ctrl+o")
        await user.sees("Gap fade")
        await user.press(*"rang", "enter")
        await user.sees("Friday.")
        assert "Slow" not in user.screen
        assert "Stopped" not in user.screen


async def test_an_empty_list_takes_every_key():
    async with using(ScriptedBackend()) as user:
        await user.press("ctrl+o")
        await user.sees("Nothing here yet.")
        await user.press("pageup", "pagedown", "down", "enter", "ctrl+d", "ctrl+d", "ctrl+s")
        assert "Nothing here yet." in user.screen


async def test_deleting_takes_two_presses_on_one_chat_and_clears_it_from_the_screen():
    backend = backend_with_chats()
    async with using(backend, resume=True) as user:
        await user.press("ctrl+o")
        await user.sees("Gap fade")
        await user.press("down", "ctrl+d", "up", "ctrl+d")
        await user.sees("Press ^d again")
        assert len(backend.chats) == 2
        await user.press("ctrl+d")
        await user.until(lambda: "Ranges" not in user.screen)
        await user.press("escape")
        await user.sees("A market analyst")
        assert "Friday." not in user.screen
    assert list(backend.chats) == ["c0"]


async def test_export_writes_markdown_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with using(backend_with_chats(), resume=True) as user:
        await user.send("/export")
        await user.send("/export ranges.md")
        assert "exists already" in user.transcript.items[-1].text
        await user.press("ctrl+o")
        await user.sees("Gap fade")
        await user.press("down", "ctrl+s")
        await user.sees("Saved the chat")
        await user.until(lambda: (tmp_path / "gap-fade.md").exists())
    assert "Friday." in (tmp_path / "ranges.md").read_text()


async def test_a_whole_chat_is_copied_as_markdown():
    async with using(backend_with_chats(), resume=True) as user:
        await user.send("/copy chat")
        assert user.app.clipboard == "# Ranges\n\n## You\n\nWidest day?\n\n## Barb\n\nFriday.\n"
