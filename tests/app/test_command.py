"""The installed command, with the real backend and the scripted Messages server."""

import json
import os
import signal
import subprocess
import sys

import pytest

from barb.backend.starters import STARTERS
from barb.tools import warm_up
from barb_tui.items import CardItem
from barb_tui.main import main
from harness.scripted_api import RANGE_BY_WEEKDAY, Call, Hold, Reply, ScriptedApi
from harness.terminal import BARB_TUI, Pty
from harness.user import using
from tests.app.scripted import backtest_card


@pytest.fixture(scope="module", autouse=True)
def compiled():
    """Or each app would start compiling the fill loop, and end before it could keep it."""
    warm_up()


def test_a_dropped_link_in_mid_answer_loses_nothing_and_the_chat_goes_on(monkeypatch):
    replies = Reply(Call("run_query", RANGE_BY_WEEKDAY)), Reply("Scripted half \n\n", Hold())
    with ScriptedApi(*replies, Reply("Scripted whole")) as api:
        api.use(monkeypatch)
        with Pty(BARB_TUI, size=(100, 50)) as terminal:
            terminal.type("Какой день")  # before the app has drawn anything
            terminal.expect("help")
            terminal.type(" шире?\r")
            terminal.expect("Scripted half")
            terminal.hang_up()
            assert terminal.exit_code() == 128 + signal.SIGHUP
        with Pty(BARB_TUI, "--continue", "--no-mouse", size=(100, 50)) as terminal:
            for kept in ("Какой день шире?", RANGE_BY_WEEKDAY["title"], "Scripted half", "again"):
                terminal.expect(kept)
            terminal.type("\x12")
            terminal.expect("Scripted whole")
            terminal.type("\x11\x11")  # the first only warns if the answer is still being saved
            assert terminal.exit_code() == 0
            assert b"\x1b[?1000h" not in terminal.output  # the mouse was left alone
            assert b"\x1b[?1049l" in terminal.output  # and the screen was given back
    assert api.rejections == []


def test_it_ends_with_its_terminal_under_a_parent_that_keeps_the_hang_up_as_make_does():
    with Pty("/bin/sh", "-c", 'trap : HUP; "$0"; exit $?', BARB_TUI) as terminal:
        terminal.expect("synthetic")
        terminal.hang_up()
        assert terminal.exit_code() == 128 + signal.SIGHUP


def test_the_chat_is_drawn_again_after_a_suspension():
    with Pty(BARB_TUI) as terminal:
        terminal.expect("bring your own bars")
        while terminal.read(0.5):
            pass
        terminal.process.send_signal(signal.SIGTSTP)
        os.waitpid(terminal.process.pid, os.WUNTRACED)
        drawn = len(terminal.output)
        terminal.process.send_signal(signal.SIGCONT)
        terminal.expect("bring your own bars", since=drawn)


def test_a_latin_1_terminal_of_16_colours_gets_only_what_it_can_show(tmp_path, home):
    """The é and the paste pin the hook in Textual's driver that `read_keys_as` relies on."""
    path = tmp_path / "card.json"
    path.write_text(json.dumps({"model_response": "", "card": backtest_card()}))
    environment = {"PYTHONIOENCODING": "latin-1", "TERM": "xterm", "COLORTERM": ""}
    with Pty(BARB_TUI, "--open", str(path), **environment) as terminal:
        terminal.expect("Drawdown")
        terminal.type(b"caf\xe9 au lait")
        terminal.expect("au lait")
        terminal.type(f"\x1b[200~\x1b[31m a red line\r{'and one more, ' * 4}\x1b[201~ END")
        terminal.expect("END")
        assert not (home / "preferences.json").exists()  # which keeps every line that is sent
        terminal.process.terminate()
        assert terminal.exit_code() == 0
    assert terminal.output.replace(b"caf\xe9", b"").isascii()
    for unwanted in (b"\\u2", b"38;5;", b"38;2;", b"Traceback"):
        assert unwanted not in terminal.output


@pytest.mark.parametrize(
    ("arguments", "content", "said"),
    [
        (["--open", "card.json"], None, "Can't open card.json: No such file"),
        (["--open", "card.json"], "{oops", "Can't read card.json as a JSON card"),
        (["--open", "card.json"], "[1]", "card.json is not a card"),
        (["--server", "desk:8000"], None, "starts with http://"),
        (["--simbol", "NQ"], None, "--symbol"),
        ([], None, "needs a terminal"),
    ],
)
def test_bad_arguments_get_one_line_and_exit_2(
    tmp_path, monkeypatch, capsys, arguments, content, said
):
    if content:
        (tmp_path / "card.json").write_text(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["barb-tui", *arguments])
    with pytest.raises(SystemExit) as ended:
        main()
    printed = capsys.readouterr()
    assert (ended.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert said in printed.err


def test_nothing_heavy_loads_before_the_first_frame_nor_any_engine_for_a_server():
    script = """
import sys, barb_tui.main, barb_tui.app
print(*{"pydantic", "markdown_it", "numpy", "httpx"} & set(sys.modules), end="|")
import barb_tui.commands.completion, barb_tui.widgets.item_views, barb_tui.remote
engine = {"numpy", "pandas", "pyarrow", "numba", "barb.tools", "barb.market"}
print(*{*engine, "anthropic", "plotext"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "|\n"


async def test_without_a_key_every_example_gives_a_real_card_and_words_get_a_note():
    from barb.backend import LocalBackend

    async with using(LocalBackend()) as user:
        for number in range(1, sum(each.kind == "synthetic" for each in STARTERS) + 1):
            await user.press(str(number))
            await user.idle()
            assert isinstance(user.transcript.items[-1], CardItem), user.screen
            assert len(user.app.session.cards()) == number
        await user.send("What about Mondays?")
        assert "ANTHROPIC_API_KEY" in user.transcript.items[-1].text


async def test_broken_settings_and_a_broken_store_are_explained(home):
    from barb.backend import LocalBackend

    home.mkdir()
    (home / "settings.toml").write_text("effort = 'huge'")
    (home / "conversations.db").write_text("not a database, " * 100)
    async with using(LocalBackend(), resume=True) as user:
        assert "settings.toml: effort" in user.transcript.items[-1].text
        (home / "settings.toml").unlink()
        await user.press("ctrl+r")
        await user.idle()
        assert "conversations.db" in user.transcript.items[-1].text
        await user.press("2")
        await user.until(user.app.session.cards)
