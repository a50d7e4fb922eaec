"""Work that emits events, as a stream that someone reads."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager

from barb.assistant.reply import Emit
from barb.contract.events import Event


@asynccontextmanager
async def relay(
    work: Callable[[Emit], Coroutine[None, None, None]],
) -> AsyncIterator[AsyncIterator[Event]]:
    """The work runs as a task, so a slow reader doesn't hold it up. Leaving cancels it."""
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(work(queue.put_nowait))
    task.add_done_callback(lambda _: queue.put_nowait(None))

    async def events() -> AsyncIterator[Event]:
        while event := await queue.get():
            yield event
        if not task.cancelled():
            task.result()  # raises what the work raised

    try:
        yield events()
    finally:
        task.cancel()
        await asyncio.wait([task])
