"""A home folder that release 0.1.0 wrote, from made-up bars and scripted replies, opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from barb.credentials import saved_keys
from barb.market import load_market
from barb.query import execute
from barb.settings import load_settings
from barb_tui.blocks.card import ShownCard
from barb_tui.preferences import Preferences
from harness.scripted_api import Call, Reply, tool_results
from tests.assistant.fixtures import Chat, api, backend
from tests.cli.running import barb
from tests.released.write_home import LONG, SHORT, SWEEP
from tests.released.write_playbook import REQUESTS

__all__ = ["api", "backend"]

RELEASE = Path(__file__).parent / "0.1.0"
MESSAGES = json.loads((RELEASE / "messages.json").read_text())


@pytest.fixture(autouse=True)
def old_home(home):
    shutil.copytree(RELEASE / "home", home)


@pytest.fixture
async def chat(old_home, backend):
    (conversation,) = await backend.conversations(search="red day")
    assert (conversation.title, conversation.instrument) == ("Buy after a red day?", "NQ")
    return Chat(backend, conversation.id)


def value(symbol, select, **query):
    return execute({"select": select, **query}, load_market(symbol))["summary"]["value"]


def written_opens(count, start):
    return sum(start + step % 7 * 2 + step // 7 * 0.25 for step in range(count))


def holds(now, was):
    """Whether all of `was` is there. A later release may add keys."""
    if isinstance(was, dict):
        return all(key in now and holds(now[key], was[key]) for key in was)
    if isinstance(was, list):
        return len(now) == len(was) and all(map(holds, now, was))
    return now == was


def variants_tried(card):
    metrics = (item for block in card["blocks"] for item in block.get("items", []))
    return next(item["value"] for item in metrics if item["label"] == "Variants Tried")


def test_every_bar_is_there_with_the_roll_closed():
    assert load_market("NQ").histories[0].bars.open.sum() == written_opens(90, 1050)
    assert value("ACME", "sum(open)") == written_opens(15, 50)


def test_the_prices_that_traded_are_there_too(home):
    (home / "settings.toml").write_text("adjust_rolls = false")
    before_the_roll = 8 * 6
    traded = written_opens(90, 1050) - 50 * before_the_roll
    assert value("NQ", "sum(open)", **{"from": "1h"}) == traded


def test_a_later_contract_is_stitched_to_the_stored_ones(tmp_path, capsys):
    rows = [
        f"2024-03-{day} {hour}:30,2000,2001,1999,2000,900,NQU4"
        for day in (21, 22)
        for hour in range(10, 15)
    ]
    (tmp_path / "more.csv").write_text("\n".join(["time,open,high,low,close,volume,symbol", *rows]))
    words = [str(tmp_path / "more.csv"), "--symbol", "NQ", "--trust-times"]
    assert "NQM4 to NQU4 for 2024-03-22" in barb(capsys, "data", "import", *words).out
    assert value("NQ", "count()", **{"from": "1h"}) == 95


def test_the_settings_and_preferences_hold(home):
    assert load_settings().effort == "high"
    assert load_market("ACME").instrument.tick == 0.05
    assert value("NQ", "mean(volume)", session="MORNING", period="2024-03-01") == 300
    preferences = Preferences(home / "preferences.json")
    preferences.add_to_history("Another")
    preferences = Preferences(home / "preferences.json")
    assert (preferences.get("symbol"), preferences.get("theme")) == ("NQ", "light")
    assert (preferences.history, preferences.problem) == (["Buy after a red day?", "Another"], None)


async def test_every_message_and_card_is_as_it_was(chat):
    messages = await chat.messages()
    assert holds([message.model_dump(mode="json") for message in messages], MESSAGES)
    cards = [card for message in messages for card in message.data or []]
    assert len(cards) == 4
    for card in cards:
        assert [block.type for block in ShownCard(card).blocks] == [
            block["type"] for block in card["blocks"]
        ]


async def test_the_old_cards_are_not_taken_for_stale(chat):
    revision = MESSAGES[1]["data"][0]["request"]["data_revision"]
    assert revision in [each.data_revision for each in await chat.backend.instruments()]


async def test_the_chat_goes_on(api, chat):
    """The scripted API refuses a history, prompt or tool list that differs from what it signed."""
    api.script(Reply(Call("run_backtest", {"strategy": SHORT})), Reply("Scripted again."))
    done = (await chat.ask("And the short side?"))[-2]
    assert done.answer.endswith("Scripted again.")
    assert api.requests[0]["messages"][0]["content"] == "Buy after a red day?"
    assert "A scripted verdict." in json.dumps(api.requests[0]["messages"])
    assert not tool_results(api.requests[1])[0].get("is_error")
    assert len(await chat.messages()) == len(MESSAGES) + 2


async def test_the_chat_is_out_of_date_and_can_be_carried_over(api, chat):
    new = Chat(chat.backend, (await chat.backend.carry_over(chat.id)).id)
    assert [await chat.backend.is_outdated(each.id) for each in (chat, new)] == [True, False]
    cards = [[c for m in await each.messages() for c in m.data or []] for each in (chat, new)]
    assert cards[0] == cards[1]
    assert variants_tried(await new.run("sweep_backtest", SWEEP)) == "5"
    api.script(Reply("Scripted again."))
    assert (await new.ask())[-2].answer == "Scripted again."


async def test_what_the_old_chat_tried_is_not_counted_twice(chat):
    """It ran three stops, one of them twice, and compared two strategies on hourly bars."""
    assert variants_tried(await chat.run("sweep_backtest", SWEEP)) == "5"
    for strategy in ([LONG, SHORT], SHORT):
        card = await chat.run("stress_backtest", {"strategy": strategy, "timeframe": "1h"})
        assert variants_tried(card) == "5"
    wider = SWEEP | {"params": {"stop": [4, 10]}}
    assert variants_tried(await chat.run("sweep_backtest", wider)) == "6"


def starts(capsys):
    listed = json.loads(barb(capsys, "playbook", "--json").out)
    return {each["name"]: (each["saved_through"], each["verdict"]) for each in listed}


def test_every_saved_strategy_keeps_its_start_when_read_and_when_saved_again(
    home, tmp_path, capsys
):
    rows = [f"2024-03-22 {hour}:30,2000,2001,1999,2000,900,NQM4" for hour in range(9, 15)]
    (tmp_path / "more.csv").write_text("\n".join(["time,open,high,low,close,volume,symbol", *rows]))
    words = [str(tmp_path / "more.csv"), "--symbol", "NQ", "--trust-times"]
    assert barb(capsys, "data", "import", *words).code == 0
    kept = dict.fromkeys(REQUESTS, ("2024-03-21", "too early"))
    assert starts(capsys) == kept
    for written in (RELEASE / "home/playbook").iterdir():
        assert (home / "playbook" / written.name).read_bytes() == written.read_bytes()
    for name in REQUESTS:
        assert "its record goes on" in barb(capsys, "playbook", "start", name).out
    assert starts(capsys) == kept
    card = " ".join(barb(capsys, "playbook", "show", "Restarted").out.split())
    assert "The earlier rules were saved through 2024-03-21" in card
    assert "after 2 variants" in card


def test_the_event_list_and_the_key_are_there():
    assert value("NQ", "count(event('EARNINGS'))") == 2  # the third is after the last bar
    assert list(saved_keys().values()) == ["scripted-key-0123456789"]
