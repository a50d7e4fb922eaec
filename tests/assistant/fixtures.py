"""Fixtures and helpers for tests that talk to a backend."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace

import pytest

from barb.backend import LocalBackend
from harness.scripted_api import ScriptedApi

COUNT_DAYS = {"query": {"period": "2024-03", "select": "count()"}, "title": "Days in March"}
PATIENCE = 120  # seconds that only a hung test will use up


@pytest.fixture
def api(monkeypatch):
    with ScriptedApi() as api:
        api.use(monkeypatch)
        yield api
    assert api.rejections == []


@pytest.fixture
async def backend():
    backend = LocalBackend()
    yield backend
    await backend.close()


@pytest.fixture
async def chat(backend):
    return Chat(backend, (await backend.create_conversation("DEMO")).id)


@pytest.fixture
def replace_tool(monkeypatch):
    """Put `work(context)` before the real work of a tool."""
    from barb.tools import TOOLS

    def install(name, work):
        real = TOOLS[name]

        def run(request, context):
            work(context)
            return real.run(request, context)

        monkeypatch.setitem(TOOLS, name, replace(real, run=run))

    return install


class Chat:
    def __init__(self, backend, conversation_id):
        self.backend, self.id = backend, conversation_id

    async def ask(self, question="A question"):
        return [event async for event in self.backend.chat(self.id, question)]

    async def ask_and_stop(self, question, when):
        """Cancel the reading task at the first event for which `when` is true."""

        async def read():
            async with aclosing(self.backend.chat(self.id, question)) as events:
                async for event in events:
                    if when(event):
                        asyncio.current_task().cancel()

        task = asyncio.create_task(read())
        with suppress(asyncio.CancelledError):
            await task
        assert task.cancelled()

    async def run(self, tool, tool_input, progress=None):
        return await self.backend.run_tool(self.id, tool, tool_input, progress)

    async def messages(self):
        return await self.backend.messages(self.id)


def names(events):
    """The events' names, with each run of the same one named once."""
    found = [event.name for event in events]
    return [name for i, name in enumerate(found) if found[i - 1 : i] != [name]]


def text_of(events):
    return "".join(event.delta for event in events if event.name == "text_delta")


def named(name):
    return lambda event: event.name == name


async def happens(event):
    assert await asyncio.to_thread(event.wait, PATIENCE)
