import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from barb.assistant import claude
from barb.assistant.access import ApiAccess
from barb.settings import Settings
from harness.scripted_api import SPENDING_CAP, Break, Call, Hold, Raw, Refuse, Reply, Think
from tests.assistant.fixtures import COUNT_DAYS, names, text_of


@pytest.mark.parametrize(
    ("refusal", "attempts", "words"),
    [
        (Refuse(400, "invalid_request_error", "spend limit"), 1, "request. (spend limit)"),
        (Refuse(402, "billing_error"), 1, "billing"),
        (Refuse(403, "permission_error"), 1, "not allowed"),
        (Refuse(404, "not_found_error"), 1, "no such model"),
        (Refuse(429, "rate_limit_error"), 3, "rate limit"),
        (Refuse(429, "rate_limit_error", retry_after="3600"), 1, "in 3600 seconds"),
        (SPENDING_CAP, 1, "spending limit"),
        (Refuse(400, message="You have reached your specified API usage limits."), 1, "Raise the"),
        (Refuse(500), 3, "on its side"),
        (Refuse(529, "overloaded_error"), 3, "overloaded"),
    ],
)
async def test_an_http_error_is_explained_and_a_retry_asks_once(
    api, chat, refusal, attempts, words
):
    api.script(*[refusal] * attempts, Reply("Fine."))
    events = await chat.ask("Same")

    waits = ["retry_wait"] * (attempts - 1)
    assert [event.name for event in events] == ["title_update", *waits, "error"]
    assert words in events[-1].error
    assert (await chat.ask("Same"))[-2].answer == "Fine."
    assert api.requests[-1]["messages"][1:] == [{"role": "user", "content": "Same"}]


async def test_a_passing_failure_is_retried_after_a_wait_that_is_told(api, chat):
    limited = Refuse(429, "rate_limit_error", retry_after="0.02")
    api.script(Refuse(529, "overloaded_error"), limited, Reply("Fine."))
    events = await chat.ask()

    assert [(wait.reason, wait.seconds) for wait in events[1:3]] == [
        ("Claude is overloaded.", 0.001),
        ("The API's rate limit was reached.", 0.02),
    ]
    assert events[-2].answer == "Fine."


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(400, "invalid_request_error", "prompt is too long: 1000400 tokens > 1000000"),
        Refuse(413, "request_too_large"),
        Refuse(400, "exceed_context_size_error", "request exceeds the available context size"),
    ],
)
async def test_a_full_context_says_so(api, chat, refusal):
    api.script(refusal)
    assert (await chat.ask())[-1].code == "context_full"
    assert (await chat.messages())[1].error_code == "context_full"


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (Break("overloaded_error"), "overloaded"),
        (Break("api_error"), "on its side"),
        (Break("reset"), "connection"),
        (Break("eof"), "before it was complete"),
        (Call("run_query", '{"query": }{'), "garbled"),
        (Call("run_query", "[1]"), "garbled"),
        (Call("run_query", '{"query": {"limit": 1e999}}'), "garbled"),
        (Think("Half a character: \ud83d"), "garbled"),
        (Raw("message_delta", {"delta": {"stop_reason": "tool_use"}}), "garbled"),
        (Raw("content_block_stop", {"index": 9}), "garbled"),
        (
            Call("run_backtest", '{"strategy": {"entry": "gap > 5", "direction": "long", "sto'),
            "garbled",
        ),
    ],
)
async def test_a_broken_stream_runs_nothing_and_keeps_the_text(api, chat, ending, words):
    api.script(Reply("So far", Call("run_query", COUNT_DAYS), ending), Reply("Fine."))
    events = await chat.ask()

    assert [n for n in names(events) if n != "thinking_delta"] == [
        "title_update",
        "text_delta",
        "error",
    ]
    assert words in events[-1].error
    assert text_of(events) == (await chat.messages())[1].content == "So far"
    assert (await chat.ask())[-2].answer == "Fine."


async def test_an_overload_in_the_stream_is_retried_until_something_is_shown(
    monkeypatch, api, chat
):
    monkeypatch.setattr(claude, "FIRST_RETRY_SECONDS", 0.001)
    overload = Break("overloaded_error")
    api.script(Reply(overload, thinks=False), Reply(overload), Reply("Fine."))
    events = await chat.ask()
    assert [e.reason for e in events if e.name == "retry_wait"] == ["Claude is overloaded."] * 2
    assert events[-2].answer == "Fine."

    api.script(Reply(Think("Hm."), overload))
    assert names(await chat.ask()) == ["thinking_delta", "error"]
    api.script(*[Reply(overload)] * 3)
    assert "overloaded" in (await chat.ask())[-1].error


async def test_thinking_that_is_bound_elsewhere_is_cured_by_carrying_over(home, api, chat):
    api.script(Reply("First."), Reply("Fine."))
    await chat.ask("Original")
    with closing(sqlite3.connect(home / "conversations.db")) as db, db:
        db.execute("UPDATE entries SET body = replace(body, 'Original', 'Changed')")
    error = (await chat.ask())[-1]
    assert "bound to a different conversation" in api.rejections.pop()
    assert (error.code, "/carry" in error.error) == ("history_refused", True)

    chat.id = (await chat.backend.carry_over(chat.id)).id
    assert (await chat.ask())[-2].answer == "Fine."


async def test_a_stream_with_no_events_is_an_error(api, chat):
    api.script(Reply(Break("eof"), thinks=False))
    assert "before it was complete" in (await chat.ask())[-1].error


async def test_counts_that_are_left_out_are_zero(api, chat):
    api.script(Reply("Fine.", usage={"output_tokens": 7, "output_tokens_details": {}}))
    done = (await chat.ask())[-2]
    assert (done.answer, done.usage.input_tokens, done.usage.output_tokens) == ("Fine.", 0, 7)


async def test_an_address_that_answers_without_a_stream_is_blamed(api, chat):
    api.script(Refuse(200))
    assert "base_url" in (await chat.ask())[-1].error


async def test_a_stall_ends_in_an_error(monkeypatch, api, chat):
    monkeypatch.setattr(claude, "SILENCE_SECONDS", 0.3)
    api.fallback = lambda _: Reply("So far", Hold())
    assert "stopped responding" in (await chat.ask())[-1].error


async def test_an_api_that_cannot_be_reached_is_named(monkeypatch, api, chat):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        assert "API at 127.0.0.1 failed" in (await chat.ask())[-1].error


@pytest.mark.parametrize("url", ["", "127.0.0.1:8080", "http://["])
async def test_an_address_that_is_no_url_is_blamed(monkeypatch, api, chat, url):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    assert "not a URL" in (await chat.ask())[-1].error


def test_a_profile_on_disk_may_hold_credentials():
    assert not ApiAccess(Settings()).may_have_credentials()
    (Path.home() / ".config" / "anthropic").mkdir(parents=True)
    assert ApiAccess(Settings()).may_have_credentials()


@pytest.mark.parametrize("key", [None, ""])
async def test_without_credentials_nothing_imitates_the_model(monkeypatch, api, chat, key):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    if key is not None:
        monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    events = await chat.ask()

    assert names(events) == ["title_update", "error"]
    assert events[-1].code == "no_credentials"
    assert "ANTHROPIC_API_KEY" in events[-1].error
    assert api.requests == []
    assert not (await chat.backend.status()).has_credentials


async def test_a_token_is_a_credential_too(monkeypatch, api, chat):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", api.KEY)
    api.script(Reply("Fine."))
    assert (await chat.ask())[-2].answer == "Fine."
    assert (await chat.backend.status()).has_credentials


async def test_a_profiles_stale_token_is_read_again_without_a_wait(monkeypatch, api, chat):
    folder = Path.home() / ".config" / "anthropic"

    def write(kind, **values):
        path = folder / kind / "default.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(json.dumps(values))

    def tokens_sent():
        return [headers["Authorization"].removeprefix("Bearer ") for headers in api.headers]

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    write("configs", authentication={"type": "user_oauth"}, base_url=api.url)
    api.script(Reply("One."), Reply("Two."))
    for token, answer in [("first", "One."), ("second", "Two.")]:
        api.KEY = token
        write("credentials", type="oauth_token", access_token=token)
        events = await chat.ask()
        assert (events[-2].answer, "retry_wait" in names(events)) == (answer, False)
    assert tokens_sent() == ["first", "first", "second"]

    api.KEY = "never written"
    assert "refused the credentials" in (await chat.ask())[-1].error
    assert tokens_sent()[3:] == ["second"] * 3


async def test_a_missing_profile_is_named(monkeypatch, api, chat):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_PROFILE", "desk")
    error = (await chat.ask())[-1]
    assert (error.code, "desk" in error.error) == ("no_credentials", True)


@pytest.mark.parametrize("key", ["ключ-0123456789", "line\nbreak-0123456789"])
async def test_a_key_that_cannot_be_sent_is_blamed(monkeypatch, api, chat, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    error = (await chat.ask())[-1].error
    assert "ANTHROPIC_API_KEY" in error
    assert "0123456789" not in error


async def test_secrets_reach_no_event_file_or_log(monkeypatch, caplog, home, api, chat):
    caplog.set_level("DEBUG", "barb")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "wrong-key-SECRET")  # the scripted 401 quotes it
    monkeypatch.setenv("BARB_TOKEN", "server-token-SECRET")
    card = await chat.run("run_query", {**COUNT_DAYS, "title": "server-token-SECRET"})
    events = await chat.ask("Use sk-ant-api03-SECRET or wrong-key-SECRET or server-token-SECRET")

    assert "refused the credentials" in events[-1].error
    stored = b"".join(path.read_bytes() for path in home.rglob("*.db*"))
    assert b"[secret]" in stored
    assert "SECRET" not in f"{card} {events} {stored} {caplog.text} {api.requests}"
