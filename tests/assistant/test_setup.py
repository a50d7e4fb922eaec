"""The saved key, a local server, a proxy, prices, and a locked store."""

import asyncio
import json
import os
import socket
import sqlite3
from contextlib import closing, suppress

import pytest
from anthropic.types import Usage

from barb import credentials
from barb.assistant import archive
from barb.assistant.access import is_local
from barb.assistant.pricing import priced
from barb.contract.backend import BackendError, KeyState
from harness.scripted_api import Reply
from tests.assistant.fixtures import Chat

OTHER_KEY = "sk-ant-api03-made-up_0123456789"


@pytest.fixture
def no_key(monkeypatch, api):
    monkeypatch.delenv("ANTHROPIC_API_KEY")


async def test_a_key_is_used_replaced_and_removed_without_a_restart(no_key, home, api, chat):
    backend = chat.backend
    api.script(Reply("Fine."))
    assert (await chat.ask())[-1].code == "no_credentials"

    await backend.set_key(OTHER_KEY)
    refusal = (await chat.ask())[-1].error  # the scripted 401 quotes the key
    assert "/key" in refusal
    assert "made-up" not in refusal

    await backend.set_key(f" {api.KEY}\n")
    assert (await backend.status()).has_credentials
    assert (await chat.ask(f"Is {api.KEY} right?"))[-2].answer == "Fine."
    assert api.KEY not in str(api.requests)
    holders = [p for p in home.rglob("*") if p.is_file() and api.KEY.encode() in p.read_bytes()]
    assert holders == [home / "credentials.json"]
    assert json.loads(holders[0].read_text()) == {"version": 2, "keys": {api.url: api.KEY}}
    assert holders[0].stat().st_mode & 0o777 == 0o600

    await backend.set_key(None)
    assert await backend.key_state() == KeyState(saved=False, address=api.url)
    assert (await chat.ask())[-1].code == "no_credentials"


async def test_the_environment_outranks_a_saved_key(api, chat):
    await chat.backend.set_key(OTHER_KEY)
    api.script(Reply("Fine."))
    assert (await chat.ask())[-2].answer == "Fine."
    assert await chat.backend.key_state() == KeyState(
        saved=True, outranked_by="ANTHROPIC_API_KEY", address=api.url
    )


@pytest.mark.parametrize("pasted", [f'"{OTHER_KEY}"', f"export ANTHROPIC_API_KEY='{OTHER_KEY}'"])
def test_what_was_copied_with_a_key_is_left_out(pasted):
    assert credentials.key_in(pasted) == OTHER_KEY


@pytest.mark.parametrize("pasted", ["", "short", "what is a key", "sk-ant-api03-R2D...igAA"])
async def test_what_is_no_key_leaves_the_saved_one(backend, pasted):
    await backend.set_key(OTHER_KEY)
    with pytest.raises(BackendError, match="not a whole API key"):
        await backend.set_key(pasted)
    assert credentials.saved_keys() == {credentials.ANTHROPIC: OTHER_KEY}


async def test_a_failed_write_leaves_the_saved_key_and_no_draft(monkeypatch, home, backend):
    def full(_):
        raise OSError(28, "No space left on device")

    await backend.set_key(OTHER_KEY)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BackendError, match="No space"):
        await backend.set_key("sk-ant-another-key")
    assert credentials.saved_keys() == {credentials.ANTHROPIC: OTHER_KEY}
    assert [path.name for path in home.iterdir()] == ["credentials.json"]


@pytest.mark.parametrize("content", [OTHER_KEY, "[]", '{"version": 1, "api_key": 7}'])
async def test_a_damaged_file_is_named_and_can_be_replaced(no_key, home, api, chat, content):
    (home / "credentials.json").write_text(content)
    assert "credentials.json is damaged" in (await chat.ask())[-1].error
    await chat.backend.set_key(api.KEY)
    assert credentials.saved_keys() == {api.url: api.KEY}


async def test_a_newer_file_is_neither_used_nor_replaced(no_key, home, api, chat):
    (home / "credentials.json").write_text(json.dumps({"version": 3, "api_key": api.KEY}))
    assert "newer Barb" in (await chat.ask())[-1].error
    with pytest.raises(BackendError, match="newer Barb"):
        await chat.backend.set_key(OTHER_KEY)


@pytest.fixture
def local_server(no_key, home, api):
    home.mkdir()
    (home / "settings.toml").write_text(f"base_url = '{api.url}'")
    api.KEY = "none"


async def test_a_local_server_needs_no_key_and_has_no_price(local_server, api, chat):
    api.script(Reply("Fine."))
    usage = (await chat.ask())[-2].usage
    assert (usage.input_tokens, usage.output_tokens, usage.total_cost) == (100, 50, 0)
    assert (await chat.backend.status()).has_credentials


@pytest.mark.parametrize(("setting", "sent"), [("wrkspc_01", "wrkspc_01"), (" ", None)])
async def test_the_workspace_is_named_unless_it_is_blank(home, api, backend, setting, sent):
    home.mkdir()
    (home / "settings.toml").write_text(f"workspace_id = '{setting}'")
    api.workspace = sent
    api.script(Reply("Fine."))
    chat = Chat(backend, (await backend.create_conversation("DEMO")).id)
    assert (await chat.ask())[-2].answer == "Fine."
    assert api.headers[0]["anthropic-workspace-id"] == sent


async def test_a_key_that_spans_workspaces_names_the_setting(api, chat):
    api.workspace = "wrkspc_01"
    assert "`workspace_id` in the settings" in (await chat.ask())[-1].error
    assert api.rejections.pop()


def test_which_addresses_are_local():
    local = ["localhost:8080", "[::1]:8080", "192.168.1.20", "gpu-box:8080", "mini.local"]
    others = ["api.anthropic.com", "localhost.example.com", "[2606:4700::1]", "[", ""]
    assert [host for host in local + others if is_local(f"http://{host}")] == local


async def test_a_socks_proxy_carries_the_request(monkeypatch, api, chat):
    asked_for = []

    async def pipe(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def socks5(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        request = await reader.readexactly(10)
        asked_for.append((socket.inet_ntoa(request[4:8]), int.from_bytes(request[8:])))
        far_reader, far_writer = await asyncio.open_connection(*api.server_address)
        writer.write(b"\5\0\0\1" + bytes(6))
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with await asyncio.start_server(socks5, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        monkeypatch.setenv("ALL_PROXY", f"socks4://me:password@127.0.0.1:{port}")
        error = (await chat.ask())[-1].error
        assert "socks5://" in error
        assert "password" not in error

        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        api.script(Reply("Fine."))
        assert (await chat.ask())[-2].answer == "Fine."
    assert asked_for == [api.server_address]


@pytest.mark.parametrize(
    ("model", "cache_read", "dollars"),
    [
        ("claude-haiku-5-5", 50_000, 0.005 + 0.0005 + 0.001),
        ("claude-haiku-5-5", 60_000, 0.025 + 0.003 + 0.005),
        ("claude-sonnet-5-6", 60_000, 0.1 + 0.006 + 0.02),
        ("claude-fable-5-2", 60_000, 0.4 + 0.012 + 0.08),
    ],
)
def test_only_haiku_costs_more_for_a_long_prompt(model, cache_read, dollars):
    counts = Usage(input_tokens=50_000, cache_read_input_tokens=cache_read, output_tokens=2000)
    assert priced(model, counts).total_cost == pytest.approx(dollars)


async def test_a_locked_store_costs_one_wait_each_time(monkeypatch, home, api, chat):
    connect, waits = sqlite3.connect, []

    class Watched(sqlite3.Connection):
        def execute(self, *arguments):
            try:
                return super().execute(*arguments)
            except sqlite3.OperationalError:
                waits.append(self.patience)
                raise

    def impatient(path, timeout, **options):
        connection = connect(path, timeout=0, factory=Watched, **options)
        connection.patience = timeout
        return connection

    monkeypatch.setattr(sqlite3, "connect", impatient)
    api.fallback = lambda _: Reply("Fine.")
    for times in (1, 2):
        with closing(connect(home / "conversations.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            assert "locked" in (await chat.ask())[-1].error
        assert waits.count(archive.LOCK_WAIT_SECONDS) == times
        assert sum(waits) < archive.LOCK_WAIT_SECONDS * (times + 0.1)
        assert (await chat.ask())[-1].persisted
    assert len(await chat.messages()) == 8
