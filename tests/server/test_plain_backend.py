"""The app's remote backend against a server that is not ours, or that misbehaves."""

import socket
import subprocess
import sys

import pytest

from barb.contract.backend import BackendError, Status, Unavailable
from barb_tui.remote import RemoteBackend
from tests.assistant.fixtures import Chat, names, text_of
from tests.server.plain_backend import CARD, RESET, STALL, PlainBackend, frame, message

SO_FAR = frame("text_delta", {"delta": "Гэп 日本"})
DONE = frame(
    "done", {"answer": "Гэп 日本", "usage": {"total_cost": 1}, "tool_calls": [], "data": []}
)


@pytest.fixture
def plain():
    with PlainBackend() as server:
        yield server


@pytest.fixture
async def chat(plain):
    backend = RemoteBackend(plain.url, "token")
    yield Chat(backend, "1")
    await backend.close()


async def test_the_listed_routes_are_enough(chat):
    remote = chat.backend
    assert await remote.status() == Status(features=[])
    assert [found.symbol for found in await remote.instruments()] == ["NQ"]
    assert [found.title for found in await remote.conversations("NQ")] == ["Ranges", "Gaps"]
    assert [found.id for found in await remote.conversations(search="GAP")] == ["1"]
    assert (await remote.create_conversation("NQ")).id == "3"
    assert [message.data for message in await chat.messages()] == [None, [CARD]]
    await remote.delete_conversation("1")


async def test_the_web_backend_s_role_and_token_counts_are_read(chat):
    _, answer = await chat.messages()
    assert answer.role == "model"
    assert (answer.usage.input_tokens, answer.usage.cached_tokens) == (1000, 900)


@pytest.mark.parametrize("status", ["<html>", {"status": "ok"}, {"features": 3}])
async def test_a_status_route_that_means_something_else_offers_nothing(plain, chat, status):
    plain.answers["GET /api/status"] = status
    assert (await chat.backend.status()).features == []


@pytest.mark.parametrize("status", [400, 403, 405, 500, 501])
async def test_a_missing_status_route_may_be_refused_in_any_way(plain, chat, status):
    plain.unknown = status, {}
    assert await chat.backend.status() == Status()


async def test_features_that_the_app_does_not_know_are_ignored(plain, chat):
    plain.answers["GET /api/status"] = {"features": ["later", "tools", "data", 7, "bars"]}
    assert (await chat.backend.status()).features == ["tools", "bars"]


@pytest.mark.parametrize(("body", "words"), [({"error": "Not yours"}, "Not yours"), ({}, "TOKEN")])
async def test_a_forbidden_request_gives_the_servers_reason(plain, chat, body, words):
    plain.unknown = 403, body
    with pytest.raises(BackendError, match=words):
        await chat.backend.messages("2")


async def test_an_odd_value_costs_only_itself(plain, chat):
    call = {"tool_name": "run_query", "input": {"id": 1, "a": None}, "output": {"rows": 3}}
    usage = {"input_tokens": "many", "cached_tokens": None, "total_cost": 2}
    plain.chunks = [
        frame("done", {"answer": "Kept", "usage": usage, "tool_calls": [call], "data": None}),
        frame("persist", {"message_id": None, "persisted": False}),
    ]
    done, persist = await chat.ask()
    assert (done.answer, done.usage.total_cost, persist.persisted) == ("Kept", 2, False)
    assert done.tool_calls[0].input == call["input"]

    plain.chunks = [frame("error", {"error": "Its own words", "code": 503})]
    assert [event.error for event in await chat.ask()] == ["Its own words"]

    plain.answers["GET /api/conversations/1/messages"] = [
        {"role": "user", "content": None},
        message(2, "model", "{{data:1}}", [None, CARD]),
    ]
    assert [(m.content, m.data) for m in await chat.messages()] == [
        ("", None),
        ("{{data:1}}", [{}, CARD]),
    ]


async def test_characters_may_be_split_across_chunks(plain, chat):
    plain.chunks = [bytes([byte]) for byte in SO_FAR + frame("data_block", CARD) + DONE]
    text, card, done = await chat.ask()
    assert (text.delta, card.card, done.usage.total_cost) == ("Гэп 日本", CARD, 1)


async def test_unknown_and_malformed_events_are_skipped(plain, chat):
    plain.chunks = [
        b": a comment\n\n",
        frame("later_event", {}),
        b"event: text_delta\ndata: {not json\n\n",
        b"event: text_delta\ndata: " + b"[" * 5000 + b"\n\n",
        b"event: text_delta\ndata: \xff\n\n",
        frame("text_delta", {"delta": 5}),
        frame("data_block", [1]),
        frame("tool_end", None),
        frame("text_delta", {"delta": "Kept", "later_key": 1}),
        DONE,
    ]
    events = await chat.ask()
    assert (names(events), text_of(events)) == (["text_delta", "done"], "Kept")


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ([], "before it was complete"),
        ([DONE[:30]], "before it was complete"),
        ([RESET], "dropped the connection"),
        ([frame("error", {"error": "Its own words"}), SO_FAR], "Its own words"),
    ],
)
async def test_a_stream_without_done_ends_in_one_error_after_its_text(plain, chat, ending, words):
    plain.chunks = [SO_FAR, *ending]
    text, error = await chat.ask()
    assert (text.delta, words in error.error) == ("Гэп 日本", True)


async def test_a_stall_is_given_up_on(monkeypatch, plain):
    monkeypatch.setattr("barb_tui.remote.SILENCE_SECONDS", 0.3)
    plain.chunks = [SO_FAR, STALL]
    remote = RemoteBackend(plain.url, "token")
    assert "stopped responding" in (await Chat(remote, "1").ask())[-1].error
    await remote.close()


async def test_a_break_after_done_spoils_nothing(plain, chat):
    plain.chunks = [SO_FAR, DONE, RESET]
    assert names(await chat.ask()) == ["text_delta", "done"]


async def test_a_server_that_is_not_barb_is_called_that(plain, chat):
    plain.answers["GET /api/instruments"] = plain.answers["POST /api/chat/stream"] = "<html>"
    with pytest.raises(Unavailable, match="Check the URL"):
        await chat.backend.instruments()
    assert "Check the URL" in (await chat.ask())[-1].error


async def test_a_server_that_cannot_be_reached_is_named():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        remote = RemoteBackend(f"http://127.0.0.1:{unlistening.getsockname()[1]}", "token")
        with pytest.raises(Unavailable, match=r"127\.0\.0\.1:\d+ can't be reached"):
            await remote.status()
    await remote.close()


@pytest.mark.parametrize("url", ["", "localhost:8000", "ftp://x", "http://", "http://x:99999"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(BackendError, match="is not a URL"):
        RemoteBackend(url, "token")


def test_it_loads_no_engine():
    script = "import sys, barb_tui.remote; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numpy", "pandas", "numba", "anthropic", "barb.backend", "barb.market"}


async def test_a_key_that_was_typed_does_not_travel_to_the_server():
    with PlainBackend() as plain:
        remote = RemoteBackend(plain.url, None)
        await remote.conversations(search="sk-ant-api03-SECRET")
        [_ async for _ in remote.chat("1", "Use sk-ant-api03-\nSECRET_01")]
        await remote.close()
    assert "Use [secret]" in str(plain.received)
    assert "SECRET" not in str(plain.received)
