"""The filter for secrets, and the ways into Barb that lead through it. The key is made up."""

import json
import textwrap

import pytest

from barb.contract.backend import BackendError, Saving
from barb.credentials import change_keys, key_in, without_secrets
from harness.scripted_api import GAP_FADE, Reply
from tests.assistant.fixtures import COUNT_DAYS
from tests.cli.running import barb

KEY = "sk-ant-api03-" + "Zq7_Xv-9Lm" * 9 + "k2gAA"
WRAPPED = f"{KEY[:70]}\n{KEY[70:]}"
NAME = KEY[:50]  # short enough to name a strategy


def leaks(home, *more):
    stored = [(path, path.read_bytes()) for path in home.rglob("*") if path.is_file()]
    return any(part in f"{stored} {more}".lower() for part in ("q7_xv", "q7a1a1"))


@pytest.mark.parametrize("gap", ["\n", "\r\n", "  \n    ", "\\\n", " │\n│ ", "\n> ", " "])
def test_a_key_is_hidden_wherever_it_wraps(gap):
    for at in range(1, len(KEY) - 1):
        wrapped = KEY[:at] + gap + KEY[at:]
        assert without_secrets(f"Use {wrapped}\nNQ gaps?") == "Use [secret]\nNQ gaps?", at
        assert key_in(wrapped) == KEY


def test_many_lines_and_a_last_line_alone_are_hidden():
    assert without_secrets("\n".join(textwrap.wrap(KEY, 20))) == "[secret]"
    assert without_secrets(KEY[80:]) == "[secret]"


def test_any_saved_key_and_the_token_are_hidden_when_wrapped(monkeypatch):
    change_keys({"https://bars.example": "db-plainletters"})
    monkeypatch.setenv("BARB_TOKEN", "a.token+with/signs")
    given = {"db-plain\nletters": ["a.token+\n  with/signs!", 3]}
    assert without_secrets(given) == {"[secret]": ["[secret]!", 3]}


@pytest.mark.parametrize(
    "rest", [" on NQ", " 2024", "\nWhat about gaps?", " --period 2024", ". Ok"]
)
def test_the_words_after_a_key_stay(rest):
    assert without_secrets(NAME + rest) == "[secret]" + rest


def test_ordinary_text_is_left_alone():
    text = "Ask and risk: mean_reversion_long_only_AA in GLBX-20240101-ABCDEFGHIJ.csv\nsk - ant"
    assert without_secrets(text) == text


async def test_the_backend_stores_and_sends_no_key(home, api, chat):
    backend = chat.backend
    await chat.run("run_query", {**COUNT_DAYS, "title": WRAPPED})
    saving = Saving(name="Fade", symbol="DEMO", input={**GAP_FADE, "title": WRAPPED})
    await backend.save_strategy(saving)
    errors = []
    for call in [
        backend.save_strategy(saving.model_copy(update={"name": NAME})),
        backend.rename_strategy("Fade", NAME),
        backend.create_conversation(NAME),
        backend.run_data_command(["import", NAME]),
    ]:
        try:
            await call
        except BackendError as error:
            errors.append(error)
    await chat.run("read_playbook", {})
    api.script(Reply("Fine."))
    events = await chat.ask(f"Is {WRAPPED} right?")
    assert api.requests[0]["messages"][-1]["content"] == "Is [secret] right?"
    assert not leaks(home, api.requests, events, errors)


async def test_a_key_that_an_older_barb_stored_as_a_name_is_not_sent(home, api, chat):
    await chat.backend.save_strategy(Saving(name="Fade", symbol="DEMO", input=GAP_FADE))
    (home / "playbook" / "Fade.json").rename(home / "playbook" / f"{NAME}.json")
    await chat.run("read_playbook", {})
    api.script(Reply("Fine."))
    await chat.ask()
    assert "[secret]" in str(api.requests)
    assert "Zq7" not in str(api.requests)


def test_the_shell_stores_and_prints_no_key(home, tmp_path, capsys):
    request, rows = tmp_path / "request.json", home / "rows.csv"
    request.write_text(json.dumps({**GAP_FADE, "title": WRAPPED}))
    backtest = ["backtest", "--request", str(request), "--json", "--save"]
    runs = [
        barb(capsys, *backtest, "Fade"),
        barb(capsys, *backtest, NAME),
        barb(capsys, "playbook", "rename", "Fade", NAME),
        barb(capsys, "query", "--select", "count()", "--title", WRAPPED, "--output", str(rows)),
        barb(capsys, "ask", *WRAPPED.split()[::-1]),
    ]
    assert (runs[0].code, runs[3].code) == (0, 0)
    assert "replaced with [secret]" in runs[3].err
    assert not leaks(home, runs)


@pytest.mark.parametrize("key", [NAME, "db-Zq7" + "a1" * 13])
def test_trades_portfolios_and_the_days_tools_store_and_print_no_key(home, tmp_path, capsys, key):
    fills = tmp_path / "fills.csv"
    fills.write_text(
        "time,symbol,side,quantity,price\n"
        "2024-03-04 09:30:00,NQH4,buy,1,100\n2024-03-04 09:31:00,NQH4,sell,1,101"
    )
    portfolio = ["portfolio", "--weight", "1", "--symbols", "DEMO", "--period", "2024-03"]
    runs = [
        barb(capsys, "trades", "import", str(fills), "--tz", "UTC", "--account", key),
        barb(capsys, "trades", "list"),
        barb(capsys, "review", "--title", key),
        barb(capsys, *portfolio, "--title", key, "--save", "Held"),
        barb(capsys, *portfolio, "--save", key),
        barb(capsys, "trades", "remove", f"{key} too"),
        barb(capsys, "today", "--at", key),
        barb(capsys, "report", key),
    ]
    assert [run.code for run in runs[:4]] == [0, 0, 0, 0]
    assert all("replaced with [secret]" in run.err for run in runs[:1] + runs[2:])
    assert not leaks(home, runs)
