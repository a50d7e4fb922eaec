"""Where a key goes, as the servers on loopback see it."""

import json

import pytest

from barb import credentials
from barb.assistant.access import ApiAccess
from barb.backend import LocalBackend
from barb.settings import Settings
from harness.scripted_api import Refuse, Reply, ScriptedApi
from tests.assistant.fixtures import Chat

CLAUDE_KEY, GATEWAY_KEY = "sk-ant-api03-made-up_0123456789", "gateway-key-0123456789"


@pytest.fixture
def servers(home):
    home.mkdir()
    with ScriptedApi(Reply("Fine.")) as first, ScriptedApi(Reply("Fine.")) as second:
        yield first, second


def received(server):
    return [headers["Authorization"].removeprefix("Bearer ") for headers in server.headers]


def point_at(home, url):
    (home / "settings.toml").write_text(f"base_url = '{url}'")


def write_version_1(home, key):
    (home / "credentials.json").write_text(json.dumps({"version": 1, "api_key": key}))


async def paste(key):
    backend = LocalBackend()
    await backend.set_key(key)
    await backend.close()


async def ask():
    """The last event of a question in a newly started Barb."""
    backend = LocalBackend()
    events = await Chat(backend, (await backend.create_conversation("DEMO")).id).ask()
    await backend.close()
    return events[-1]


@pytest.mark.parametrize("source", ["pasted", "version 1", "ANTHROPIC_API_KEY"])
async def test_a_server_of_your_own_is_asked_without_anthropics_key(
    monkeypatch, home, servers, source
):
    own, _ = servers
    if source == "pasted":
        await paste(CLAUDE_KEY)
    elif source == "version 1":
        write_version_1(home, CLAUDE_KEY)
    else:
        monkeypatch.setenv(source, CLAUDE_KEY)
    point_at(home, own.url)
    own.KEY = "none"
    assert (await ask()).name == "persist"
    assert received(own) == ["none"]
    assert CLAUDE_KEY not in f"{own.headers[0]} {own.requests}"


async def test_the_variable_for_the_address_does_not_move_a_saved_key(monkeypatch, servers):
    await paste(CLAUDE_KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", servers[0].url)
    error = await ask()
    assert (error.code, servers[0].url in error.error) == ("no_credentials", True)
    assert received(servers[0]) == []


async def test_each_address_keeps_its_own_key(home, servers):
    first, second = servers
    await paste(CLAUDE_KEY)
    point_at(home, first.url)
    await paste(GATEWAY_KEY)
    for url in (second.url, f"{first.url}/other-account", f"{first.url}/"):
        point_at(home, url)
        await ask()
    assert (received(first), received(second)) == (["none", GATEWAY_KEY], ["none"])
    await paste(None)
    assert credentials.saved_keys() == {"https://api.anthropic.com": CLAUDE_KEY}


def test_a_claude_key_of_version_1_still_serves_for_anthropic(home, servers):
    write_version_1(home, CLAUDE_KEY)
    before = (home / "credentials.json").read_bytes()
    for url in (None, "https://API.anthropic.com:443/"):
        assert ApiAccess(Settings(base_url=url)).key() == CLAUDE_KEY
    for url in ("http://api.anthropic.com", "https://api.anthropic.com@gateway.example"):
        assert ApiAccess(Settings(base_url=url)).key() == "none"
    assert (home / "credentials.json").read_bytes() == before


async def test_a_gateways_key_of_version_1_stays_with_the_first_gateway(home, servers):
    write_version_1(home, GATEWAY_KEY)
    assert ApiAccess(Settings()).key() is None
    await paste(CLAUDE_KEY)
    for server in servers:
        point_at(home, server.url)
        await ask()
    assert list(map(received, servers)) == [[GATEWAY_KEY], ["none"]]


async def test_the_environments_key_goes_to_the_environments_address(monkeypatch, home, servers):
    first, second = servers
    monkeypatch.setenv("ANTHROPIC_API_KEY", GATEWAY_KEY)
    point_at(home, first.url)
    await ask()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", second.url)
    await ask()
    monkeypatch.setenv("ANTHROPIC_API_KEY", CLAUDE_KEY)
    point_at(home, second.url)
    await ask()
    assert (received(first), received(second)) == ([GATEWAY_KEY, "none"], [CLAUDE_KEY])


async def test_a_redirect_is_not_followed(monkeypatch, servers):
    first, second = servers
    first.use(monkeypatch)
    first.replies = [Refuse(307, location=f"{second.url}/v1/messages")]
    assert "redirects" in (await ask()).error
    assert second.requests == []
