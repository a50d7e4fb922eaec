import asyncio
import json
import re
from unittest.mock import AsyncMock

import pytest

from barb.contract.backend import BackendError, Unavailable
from barb_tui.screens.candles import DayScreen
from barb_tui.screens.form import RequestForm
from barb_tui.screens.help import HelpScreen
from harness.user import using
from tests.app.scripted import (
    COMMENT,
    GAP_FADE,
    ScriptedBackend,
    backtest_card,
    gap_fade_answer,
    words,
)

GAP_COMMAND = '/backtest short "gap > 50" --stop-loss 20 --exit-target "prev(close)" --period 2024'


async def test_a_tool_command_takes_the_arguments_of_the_cli_and_shows_progress():
    backend = ScriptedBackend()
    backend.tool_outcomes = [gate := asyncio.Event()]
    async with using(backend) as user:
        await user.submit(f"{GAP_COMMAND} --symbol DEMO")
        await user.sees("40%")
        gate.set()
        await user.sees("Gap fade · 24 trades")
        await user.send(f"{GAP_COMMAND} --symbol=ES")
    assert [given for _, given in backend.ran] == [GAP_FADE, GAP_FADE | {"symbol": "ES"}]
    assert backend.asked == []


async def test_bad_commands_say_why_and_the_chat_goes_on():
    backend = ScriptedBackend(words("Futures, yes."))
    backend.tool_outcomes = [BackendError("strategy.entry: unknown name 'gapp'.")]
    problems = {
        "/bactest x": "Did you mean '/backtest'?",
        '/backtest short "gap': "no closing quotation",
        "/backtest short gap --stop-los 1": "--stop-los",
        "/backtest short gapp": "unknown name 'gapp'",
        "/chart yesterday": "'yesterday' is not a date",
        "/symbol EZ1": "There are no bars for EZ1",
        "/theme pink": "There is no theme 'pink'",
        "/copy card": "There is no card to copy yet",
        "/open nowhere.json": "Can't open nowhere.json",
        "/ES gaps?": "Futures, yes.",
    }
    async with using(backend, (120, 24)) as user:
        for line, said in problems.items():
            await user.send(line)
            assert said in user.screen, line
        assert "fault of its own" not in repr(user.transcript.items)


@pytest.mark.parametrize(("key", "pressed", "typed"), [(False, "1", ""), (True, "f5", "1")])
async def test_an_example_runs_with_one_key_and_digits_stay_free_for_questions(key, pressed, typed):
    backend = ScriptedBackend(key=key)
    async with using(backend) as user:
        assert "DEMO is a synthetic market" in user.screen
        assert f"{pressed}  Does fading a gap up of over 50 points pay?" in user.screen
        await user.press(pressed, *typed)
        await user.sees("Gap fade · 24 trades")
        assert user.prompt.text == typed
    assert backend.ran == [("run_backtest", {**GAP_FADE, "title": "Gap fade"})]


async def test_the_mouse_runs_an_example_and_works_the_header_the_hints_and_the_lists():
    async with using(ScriptedBackend()) as user:
        await user.click("Does fading")
        await user.sees("Gap fade · 24 trades")
        await user.click("scripted-a")
        await user.click("scripted-b")
        await user.until(lambda: user.screen.splitlines()[0].endswith("scripted-b"))
        await user.click("^n new")
        await user.sees("A market analyst")
        await user.press("/")
        await user.click("/sweep")
        await user.until(lambda: user.prompt.text == "/sweep ")


async def test_a_bare_tool_opens_its_form_or_runs_and_chart_opens_the_day():
    backend = ScriptedBackend()
    async with using(backend, (80, 40)) as user:
        await user.send("/backtest")
        assert isinstance(user.app.screen, RequestForm)
        await user.press("escape")
        await user.send("/today")
        assert "› /today" in user.screen
        assert re.search(r"✓ today · \d", user.screen)
        backend.ran.clear()
        await user.send("/chart 2024-03-15 next low ema(close, 20)")
        assert isinstance(user.app.screen, DayScreen)
        await user.until(lambda: backend.ran)
        assert user.app.screen.extras(None) == {"draw": ["low", "ema(close, 20)"], "next_day": True}
    assert backend.ran[0][1].first_day == "2024-03-15"


async def test_a_form_adds_a_card_only_when_it_succeeds_and_a_card_key_starts_a_tool():
    backend = ScriptedBackend()
    backend.tool_outcomes = [BackendError("Bad.", {"strategy.entry": "Bad."})]
    async with using(backend) as user:
        session = user.app.session
        backtest = session.catalog.tool_named("run_backtest")
        with pytest.raises(BackendError, match="Bad"):
            await session.run_form(backtest, GAP_FADE)
        assert len(user.transcript.items) == 1
        await session.run_form(backtest, GAP_FADE)
        assert session.cards() == [backtest_card()]
        await user.press("tab")
        await user.until(lambda: user.transcript.has_focus_within)
        await user.press("s")
        await user.until(lambda: len(user.app.session.cards()) == 2)
        assert user.prompt.has_focus
    assert backend.ran[-1] == ("stress_backtest", GAP_FADE)


async def test_an_import_moves_to_the_new_instrument_and_keeps_its_report(tmp_path):
    for name in ("b.csv", "a.csv"):
        (tmp_path / name).touch()
    backend = ScriptedBackend()
    async with using(backend) as user:
        await user.send(f"/import {tmp_path}/*.csv --symbol NEW")
        assert user.screen.startswith(" barb  NEW")
        assert "Stored 390 bars as NEW." in user.screen
        assert "/today   Run a scripted today" in user.screen
    files = [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]
    assert backend.ran == [("data", ["import", *files, "--symbol", "NEW"])]


async def test_removing_the_chats_symbol_moves_to_another(monkeypatch):
    backend = ScriptedBackend()
    first, *others = await backend.instruments()

    async def remove(words, progress=None):
        monkeypatch.setattr(backend, "instruments", AsyncMock(return_value=others))
        return f"Ran {' '.join(words)}."

    monkeypatch.setattr(backend, "run_data_command", remove)
    async with using(backend) as user:
        assert user.screen.startswith(f" barb  {first.symbol}")
        await user.send(f"/remove {first.symbol}")
        assert user.screen.startswith(f" barb  {others[0].symbol}")
        assert f"Ran remove {first.symbol}." in user.screen


async def test_a_path_needs_no_quoting(tmp_path):
    (spaced := tmp_path / "My Data [1].csv").touch()
    paths = {
        r"C:\Users\O'Neil\nq.csv": r"C:\Users\O'Neil\nq.csv",
        r'"\\server\My Data\nq.csv"': r"\\server\My Data\nq.csv",
        r"exports\nq.csv": r"exports\nq.csv",
        r"dragged\ in\ \(1\).csv": "dragged in (1).csv",
        str(spaced): str(spaced),
    }
    backend = ScriptedBackend()
    async with using(backend) as user:
        await user.send(f"/import {' '.join(paths)} --symbol OLD --symbol NEW")
        assert "--symbol takes one value: using 'NEW', not 'OLD'." in user.screen
    assert backend.ran[0][1][1:-4] == list(paths.values())


async def test_a_tool_command_says_which_of_two_values_it_used():
    backend = ScriptedBackend()
    async with using(backend) as user:
        await user.send(f"{GAP_COMMAND} --symbol DEMO --period 2023 --symbol demo")
        assert "using '2023', not '2024'" in repr(user.transcript.items)
    assert backend.ran == [("run_backtest", GAP_FADE | {"period": "2023"})]


async def test_copy_and_open(tmp_path):
    async with using(ScriptedBackend(gap_fade_answer())) as user:
        await user.send("Fade gaps")
        await user.send("/copy")
        assert user.app.clipboard == COMMENT
        await user.send("/copy command")
        assert user.app.clipboard.startswith("barb backtest short 'gap > 50'")
        await user.send("/copy card")
        (tmp_path / "card.json").write_text(user.app.clipboard)
        await user.send(f"/open {tmp_path}/card.json")
        assert user.app.session.cards() == [backtest_card()] * 2


async def test_instrument_model_and_theme_are_picked_and_remembered(home):
    async with using(ScriptedBackend()) as user:
        for key, search in [("f2", "mini"), ("f3", "-b"), ("f4", "li")]:
            await user.press(key)
            await user.sees("Type to search")
            await user.press(*search, "enter")
            await user.until(lambda: user.app.screen is user.app.chat_screen)
            await user.idle()
    assert json.loads((home / "preferences.json").read_text())["version"] == 1
    async with using(ScriptedBackend()) as user:
        header = user.screen.splitlines()[0]
        assert (header.split()[1], header.split()[-1]) == ("ES", "scripted-b")
        assert user.app.theme == "barb-light"
    edited = ScriptedBackend()
    edited.state.model = "named-in-settings"
    async with using(edited, symbol="demo") as user:
        header = user.screen.splitlines()[0]
        assert (header.split()[1], header.split()[-1]) == ("DEMO", "named-in-settings")


async def test_the_palette_runs_a_command_or_starts_it_and_help_finds_a_function():
    async with using(ScriptedBackend([asyncio.Event()])) as user:
        await user.submit("A slow question")
        await user.press("ctrl+p")
        await user.sees("Commands")
        await user.press(*"fetch", "enter")
        await user.until(lambda: user.prompt.text == "/fetch ")
        await user.press("ctrl+p")
        await user.sees("Commands")
        await user.press(*"help", "enter")
        await user.until(lambda: isinstance(user.app.screen, HelpScreen))
        await user.press(*"sma")
        await user.sees("A plain mean.")
        assert "Quit" not in user.screen
        await user.press("f1")
        await user.until(lambda: user.app.screen is user.app.chat_screen)
        user.prompt.clear()
        await user.submit("/import --help")
        await user.sees("--date-order")


async def test_help_over_a_screen_leads_with_its_own_keys_and_not_textuals():
    async with using(ScriptedBackend(), card=backtest_card()) as user:
        await user.press("tab", "enter", "f1")
        await user.sees("Next page")
        assert "Copy selected text" not in user.screen


async def test_what_a_plain_server_lacks_is_switched_off_with_a_reason():
    backend = ScriptedBackend(features=())
    reasons = {
        "/backtest short gap": "runs tools only through the model",
        "/chart 2024-03-15": "doesn't send them",
        "/fetch AAPL": "live on the server",
        "/model": "server chooses the model",
    }
    async with using(backend, (120, 24)) as user:
        assert "/import" not in user.screen
        assert "Press a key" not in user.screen
        for line, reason in reasons.items():
            await user.send(line)
            assert reason in user.screen
    assert backend.ran == []


async def test_a_backend_that_cannot_start_says_why_keeps_the_input_and_can_be_retried():
    backend = ScriptedBackend(words("Answer."))
    backend.before_status = Unavailable("Can't use settings.toml: line 3.")
    async with using(backend) as user:
        assert "Can't use settings.toml: line 3." in user.screen
        await user.send("My question")
        assert user.prompt.text == "My question"
        backend.before_status = None
        await user.press("ctrl+r")
        await user.sees("DEMO is a synthetic market")
        await user.press("enter")
        await user.sees("Answer.")


async def test_a_question_typed_early_is_not_sent_to_another_instrument_than_was_asked_for():
    backend = ScriptedBackend()
    backend.before_status = asyncio.Event()
    async with using(backend, wait=False, symbol="NQ") as user:
        await user.submit("My question")
        await user.sees("next: My question")
        backend.before_status.set()
        await user.sees("There are no bars for NQ.")
        assert user.prompt.text == "My question"
    assert backend.asked == []


async def test_a_cards_fetch_key_brings_new_bars_and_runs_it_again():
    backend, card = ScriptedBackend(), backtest_card()
    card["request"] |= {"tool": "run_today", "input": {}}
    async with using(backend, card=card) as user:
        await user.press("tab", "f")
        await user.idle()
    assert backend.ran == [("data", ["fetch", "--all", "--symbol", "DEMO"]), ("run_today", {})]
