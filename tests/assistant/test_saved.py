import asyncio
import json
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest

from barb.assistant import prompt
from barb.backend import LocalBackend
from barb.contract.backend import Busy, NotFound, Unavailable
from barb.contract.labels import by_kind
from harness.scripted_api import Call, Hold, Reply
from tests.assistant.fixtures import COUNT_DAYS, Chat, happens, names

QUERY = Call("run_query", COUNT_DAYS)


@pytest.fixture
async def other():
    """A second app on the same store."""
    backend = LocalBackend()
    yield backend
    await backend.close()


@pytest.fixture
def disk(monkeypatch):
    """While `disk.full` is set, SQLite may not grow the file, and fails as on a full disk."""
    connect = sqlite3.connect

    def limited(*args, **options):
        db = connect(*args, **options)
        if limited.full:
            db.execute("PRAGMA max_page_count = 1")
        return db

    limited.full = False
    monkeypatch.setattr(sqlite3, "connect", limited)
    return limited


async def new_chat(backend):
    return Chat(backend, (await backend.create_conversation("DEMO")).id)


async def test_a_chat_resumes_with_its_own_prompt_after_an_upgrade(monkeypatch, api, chat, other):
    api.script(Reply("Counting.", QUERY), Reply("Twenty."), Reply("Again."), Reply("New."))
    done = (await chat.ask("How many?"))[-2]
    monkeypatch.setattr(prompt, "system_prompt", lambda: "A newer prompt")
    monkeypatch.setattr(prompt, "tool_definitions", list)
    resumed = Chat(other, chat.id)

    question, answer = await resumed.messages()
    assert (question.role, question.content, answer.role) == ("user", "How many?", "model")
    assert (answer.content, answer.data, answer.usage) == (done.answer, done.data, done.usage)
    assert (answer.tool_calls, answer.error) == (done.tool_calls, None)
    assert (await resumed.ask())[-2].answer == "Again."
    await (await new_chat(other)).ask()
    assert ["A newer prompt" in str(request["system"]) for request in api.requests[2:]] == [
        False,
        True,
    ]


async def test_conversations_are_titled_listed_searched_and_deleted(home, api, backend):
    api.script(Reply("Mostly on Mondays."), Reply("100% of them."), Reply("Yes."))
    gaps, long, direct, _empty = [await new_chat(backend) for _ in range(4)]
    await gaps.ask("Большие  ГЭПЫ\nвверх")
    await long.ask("word " * 30)
    card = await direct.run("run_query", COUNT_DAYS)
    await gaps.ask("Sure?")

    async def found(**filters):
        return [conversation.id for conversation in await backend.conversations(**filters)]

    titles = [conversation.title for conversation in await backend.conversations()]
    assert titles == ["Большие ГЭПЫ вверх", card["title"], "word " * 11 + "word…"]
    assert await found(search="гэпы monday") == [gaps.id]
    assert await found(search="%") == [long.id]
    assert await found(search="days in march") == [direct.id]
    assert await found(search="sceptical") == await found(instrument="NQ") == []
    assert len(await found(instrument="demo")) == 3

    await backend.delete_conversation(gaps.id)
    assert await found() == [direct.id, long.id]
    assert b"Mondays" not in (home / "conversations.db").read_bytes()
    for gone in (gaps.messages, gaps.ask, lambda: backend.delete_conversation(gaps.id)):
        with pytest.raises(NotFound):
            await gone()
    assert [path.stem for path in (home / "locks").iterdir()] == [long.id]


async def test_a_kill_in_mid_answer_loses_neither_question_nor_card(api, backend):
    hold = Hold()
    api.script(Reply("Counting.", QUERY), Reply("Half", hold), Reply("Fine."))
    command = ["-c", "from barb.cli.main import main; main()", "ask", "How many?", "--events"]
    process = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=-1)
    try:
        await happens(hold.reached)
        chat = Chat(backend, (await backend.conversations())[0].id)
        with pytest.raises(Busy):
            await chat.ask("Meanwhile, from another process")
    finally:
        process.kill()
    shown = [json.loads(line) for line in (await process.communicate())[0].splitlines()]

    question, answer = await chat.messages()
    assert (question.content, answer.content) == ("How many?", "Counting.\n\n{{data:0}}")
    assert answer.data == [event["data"] for event in shown if event["event"] == "data_block"]
    assert "not finished" in answer.error
    assert (await chat.ask("Go on"))[-2].answer == "Fine."
    assert api.requests[2]["messages"][:-1] == api.requests[1]["messages"]


async def test_two_apps_on_one_store_do_not_disturb_each_other(api, backend, other):
    api.fallback = lambda request: Reply(f"About {request['messages'][-1]['content']}")
    chats = await asyncio.gather(*(new_chat(app) for app in (backend, other) * 2))

    async def talk(chat):
        for turn in range(3):
            assert (await chat.ask(f"{chat.id} {turn}"))[-1].persisted

    await asyncio.gather(*map(talk, chats))
    for chat in chats:
        answers = [message.content for message in await other.messages(chat.id)][1::2]
        assert answers == [f"About {chat.id} {turn}" for turn in range(3)]


async def test_two_apps_take_turns_in_one_conversation(api, chat, other):
    hold = Hold()
    api.script(Reply(hold, "One."), Reply("Two."), Reply("Three."))
    same = Chat(other, chat.id)
    answering = asyncio.create_task(chat.ask("First"))
    await happens(hold.reached)
    with pytest.raises(Busy):
        await other.delete_conversation(chat.id)
    await same.run("run_query", COUNT_DAYS)
    hold.release.set()
    await answering
    await same.ask("Second")
    await chat.ask("Third")

    contents = [message.content for message in await chat.messages()]
    assert contents == ["First", "One.", "{{data:0}}", "Second", "Two.", "Third", "Three."]
    assert json.dumps(api.requests[2]["messages"]).count("ran run_query directly") == 1


async def test_closing_saves_the_answer_so_far(api, chat, other):
    api.script(Reply("Half", Hold()))
    async for event in chat.backend.chat(chat.id, "Question"):
        if event.name == "text_delta":
            await chat.backend.close()
    assert event.code == "stopped"
    assert [message.content for message in await other.messages(chat.id)] == ["Question", "Half"]


async def test_a_full_disk_still_answers_and_saves_once_there_is_room(api, disk, chat, other):
    api.script(Reply(QUERY), Reply("One."), Reply("Two."))
    disk.full = True
    events = await chat.ask("First")

    assert names(events)[-4:] == ["data_block", "text_delta", "done", "persist"]
    assert not events[-1].persisted
    assert "is full. Free some space" in events[-1].error
    card = await chat.run("run_query", COUNT_DAYS)
    assert "is full" in card["notes"][-1]
    assert card["notes"][-1] in by_kind(card["notes"], card["note_kinds"])[0]  # a warning
    disk.full = False
    assert (await chat.ask("Second"))[-1].persisted
    contents = [message.content for message in await other.messages(chat.id)]
    assert contents == ["First", "{{data:0}}\n\nOne.", "{{data:0}}", "Second", "Two."]


async def test_a_damaged_file_is_left_alone_and_the_answer_still_shows(home, api, backend):
    home.mkdir()
    file = home / "conversations.db"
    file.write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match=r"conversations\.db is damaged.*move it away"):
        await backend.conversations()
    api.script(Reply("Fine."))
    done, persist = (await (await new_chat(backend)).ask("Question"))[-2:]

    assert (done.answer, persist.persisted, "damaged" in persist.error) == ("Fine.", False, True)
    assert file.read_bytes() == b"not a database" * 100
    file.rename(home / "damaged.db")
    assert [conversation.title for conversation in await backend.conversations()] == ["Question"]


@pytest.mark.parametrize(
    ("change", "words"),
    [("PRAGMA user_version = 3", "newer Barb"), ("UPDATE entries SET body = '{'", "damaged")],
)
async def test_what_cannot_be_read_is_refused_with_advice(home, chat, change, words):
    await chat.run("run_query", COUNT_DAYS)
    with closing(sqlite3.connect(home / "conversations.db")) as db, db:
        db.execute(change)
    with pytest.raises(Unavailable, match=words):
        await chat.messages()


async def test_the_files_are_private(home, api, chat):
    api.script(Reply("Fine."))
    await chat.ask()
    paths = [home, home / "conversations.db", home / "locks"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600, 0o700]


async def test_a_card_from_before_lines_moved_reruns_with_its_levels_fixed(home, chat):
    async def stored_target():
        [card] = (await chat.messages())[-1].data
        return card["request"]["input"]["strategy"]["exit_target"]

    strategy = {"entry": "red", "direction": "long", "exit_target": "sma(close, 5)"}
    await chat.run("run_backtest", {"strategy": strategy, "period": "2024-03"})
    assert await stored_target() == "sma(close, 5)"
    with closing(sqlite3.connect(home / "conversations.db")) as db, db:
        db.execute("UPDATE entries SET body = json_remove(body, '$.lines_move')")
    assert await stored_target() == "at_entry(sma(close, 5))"


async def test_a_store_of_the_first_format_opens_whole_and_goes_on(home, api, backend):
    def stored_version():
        with closing(sqlite3.connect(home / "conversations.db")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    home.mkdir()
    with closing(sqlite3.connect(home / "conversations.db")) as db:
        db.executescript(Path(__file__).with_name("store_v1.sql").read_text())
    (conversation,) = await backend.conversations(search="days")
    chat = Chat(backend, conversation.id)

    question, answer = await chat.messages()
    assert (question.content, answer.content) == ("How many?", "Counting.\n\n{{data:0}}")
    assert (answer.data, answer.error) == ([{"title": "Days", "blocks": []}], "Stopped.")
    assert answer.usage.total_cost == conversation.usage.total_cost == 0.5
    assert stored_version() == 1
    api.script(Reply("Fine."))
    await chat.ask()
    assert stored_version() == 2
    _, _, results, notice, *_ = (message["content"] for message in api.requests[0]["messages"])
    assert (api.requests[0]["system"], notice) == ("An old prompt", "An old notice")
    assert results[0]["content"] == "Result: 20"
