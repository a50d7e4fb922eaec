"""Keys that arrive together, as over a slow link, and screens that close at awkward moments."""

import asyncio
import inspect
import socket
import time

import pytest
from textual import events
from textual.app import App
from textual.screen import ModalScreen, Screen
from textual.widgets._toast import Toast, ToastRack

from barb_tui.remote import RemoteBackend
from barb_tui.screens.card import CardScreen
from barb_tui.screens.form import RequestForm
from barb_tui.screens.help import HelpScreen
from barb_tui.terminal import KeyDecoder
from barb_tui.widgets.controls import ChoiceList
from harness.user import using
from tests.app.scripted import ScriptedBackend, backtest_card, saved_gap_fade, words


def chat_of(cards, *answers):
    backend = ScriptedBackend(*answers)
    backend.keep("Gaps", *[("Fade the gaps", saved_gap_fade())] * cards)
    return backend


async def burst(user, keys):
    for key in keys.split():
        user.app.post_message(events.Key(key, key if len(key) == 1 else None))
    await user.idle()


@pytest.mark.parametrize(
    "keys", ["tab ctrl+n", "tab t ctrl+n", "tab ctrl+home", "tab up up up up escape"]
)
async def test_the_prompt_has_the_keys_once_the_card_in_focus_has_gone(keys):
    async with using(chat_of(5), resume=True) as user:
        await burst(user, f"{keys} o k")
        assert user.prompt.text == "ok"


async def test_each_key_of_a_burst_goes_to_the_screen_that_the_one_before_opened():
    backend = chat_of(1)
    async with using(backend, resume=True) as user:
        await burst(user, "tab enter s s")
        assert [tool for tool, _ in backend.ran] == ["stress_backtest"]
        assert (user.app.screen, user.prompt.text) == (user.app.chat_screen, "s")
        await burst(user, "backspace tab x c escape escape f2 e s enter")
        assert user.app.session.chat.instrument.symbol == "ES"
        user.prompt.paste_text("/backtest")
        await burst(user, "enter r e d")
        assert (type(user.app.screen), user.app.focused.value) == (RequestForm, "red")
    assert backend.asked == []


async def test_a_screen_closed_twice_or_from_under_another_closes_only_itself():
    async with using(ScriptedBackend(), card=backtest_card()) as user:
        await burst(user, "tab enter f1")
        _, card, page = user.app.screen_stack
        assert (type(card), type(page)) == (CardScreen, HelpScreen)
        card.dismiss()
        await user.idle()
        assert user.app.screen is page
        page.dismiss()
        page.dismiss()
        await user.until(lambda: user.app.screen is user.app.chat_screen)
        card.dismiss()


@pytest.mark.parametrize("size", [(80, 24), (4, 3)])
async def test_a_list_can_be_paged_before_it_has_any_room(size):
    async with using(chat_of(1), size, resume=True) as user:
        for keys in ("ctrl+o down", "f2", "f2 z z", "tab x"):
            await burst(user, f"{keys} pageup pagedown")
            assert user.app.screen.query(ChoiceList)
            await burst(user, "escape escape")
        assert user.app.screen is user.app.chat_screen


def test_every_screen_inherits_the_base_that_makes_it_safe():
    import barb_tui.commands.registry  # noqa: F401, as it brings in every screen

    plain = [*Screen.__subclasses__(), *ModalScreen.__subclasses__()]
    ours = {each.__name__ for each in plain if each.__module__.startswith("barb_tui")}
    assert ours == {"BarbScreen", "BarbModal"}


async def test_a_form_shows_its_progress_and_closing_it_stops_the_run():
    backend, release = chat_of(1), asyncio.Event()
    backend.tool_outcomes = [release]
    async with using(backend, resume=True) as user:
        await user.press("tab", "e", "enter")
        await user.sees("Running… 40%")
        await burst(user, "escape enter")
        release.set()
        await user.idle()
        assert isinstance(user.app.screen, CardScreen)
        assert len(user.app.session.cards()) == 1


async def test_escape_closes_the_list_of_chats_while_it_waits_for_the_backend():
    backend = ScriptedBackend()
    backend.conversations = lambda **_: asyncio.Event().wait()
    async with using(backend) as user:
        await burst(user, "ctrl+o a enter escape o k")
        assert user.prompt.text == "ok"


async def test_escape_stops_the_wait_for_a_server_that_accepts_and_stays_silent():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        backend = RemoteBackend(f"http://127.0.0.1:{silent.getsockname()[1]}", None)
        async with using(backend, wait=False) as user:
            await user.submit("My question")
            await user.sees("next: My question")
            await user.press("escape")
            await user.sees("Stopped loading.")
            assert (user.app.jobs.busy, user.prompt.text) == (False, "My question")
            await user.press("ctrl+c", "ctrl+r")
            await user.sees("esc stop")
            await user.submit("/quit")
            await user.until(lambda: user.app.return_code == 0)


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("h i", "What you typed has not been sent."),
        ("h i enter", "Barb is still at work."),
        ("tab e 1", "This form has changes"),
        ("", "Part of a chat could not be saved"),
    ],
)
async def test_quitting_with_something_unsaved_warns_first(keys, warning):
    backend = chat_of(1, [asyncio.Event(), *words("Late.")])
    backend.has_unsaved = not keys
    async with using(backend, resume=True) as user:
        await user.press(*keys.split(), "ctrl+q")
        await user.sees(warning)
        assert user.app.return_code is None
        await user.press("ctrl+q")
        assert user.app.return_code == 0


async def test_quitting_from_an_untouched_form_asks_nothing():
    async with using(chat_of(1), resume=True) as user:
        await user.press("tab", "e")
        assert isinstance(user.app.screen, RequestForm)
        await user.press("ctrl+q")
        assert user.app.return_code == 0


@pytest.mark.parametrize("size", [1, 2, 5, 4096])
def test_a_paste_loses_its_colours_and_an_escape_stands_alone_however_the_reads_fall(size):
    sent = "a\x1b[200~\x1b[31mкрасный\x1b[0m\r\x1b]0;title\x07two\x1b\x1b[201~\x1b/\x1b[A\x1bb"
    decoder, data = KeyDecoder("utf-8"), sent.encode()
    read = "".join(decoder.decode(data[n : n + size]) for n in range(0, len(data), size))
    assert read == "a\x1b[200~красный\ntwo\x1b[201~\x1b\x1b[I/\x1b[A\x1bb"


def test_a_crash_is_reported_without_the_values_of_variables(capsys, monkeypatch):
    """This pins `App._fatal_error`, which is private to Textual."""
    assert "show_locals=True" in inspect.getsource(App._fatal_error)
    monkeypatch.setenv("COLUMNS", "200")

    def fail():
        token = "-".join(["a", "private", "token"])
        raise RuntimeError(len(token))

    async def crash():
        async with using(ScriptedBackend()) as user:
            user.app.call_later(fail)
            await user.until(lambda: user.app.return_code)

    with pytest.raises(RuntimeError):
        asyncio.run(crash())
    report = capsys.readouterr().err
    assert "RuntimeError: 15" in report
    assert "a-private-token" not in report


async def test_a_notice_that_runs_out_while_it_is_put_up_does_not_freeze_the_app(monkeypatch):
    mount_all, set_timer, delays = ToastRack.mount_all, Toast.set_timer, []

    def too_late(rack, toasts):
        monkeypatch.setattr("textual.notifications.time", lambda: time.time() + 3600)
        return mount_all(rack, toasts)

    def watched(toast, delay, callback):
        delays.append(delay)
        return set_timer(toast, max(delay, 0.05), callback)  # or a failure would hang the tests

    monkeypatch.setattr(ToastRack, "mount_all", too_late)
    monkeypatch.setattr(Toast, "set_timer", watched)
    async with using(chat_of(0)) as user:
        await user.press("ctrl+c")
        await user.until(lambda: delays)
    assert min(delays) > 0
