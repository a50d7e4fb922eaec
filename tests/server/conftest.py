import httpx
import pytest

from barb.server.app import create_server
from barb_tui.remote import RemoteBackend
from tests.assistant.fixtures import PATIENCE, Chat, api, backend, replace_tool
from tests.server.serving import TOKEN, running

__all__ = ["api", "backend", "replace_tool"]


@pytest.fixture
def url(home, api):
    with running(create_server(TOKEN)) as url:
        yield url


@pytest.fixture
def http(url):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False) as client:
        yield client


@pytest.fixture
async def remote(url):
    backend = RemoteBackend(url, TOKEN)
    yield backend
    await backend.close()


@pytest.fixture
async def remote_chat(remote):
    return Chat(remote, (await remote.create_conversation("DEMO")).id)
