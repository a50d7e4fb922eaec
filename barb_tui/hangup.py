"""Leaving when the link drops or the system asks: save first, and never linger."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable

GRACE_SECONDS = 5


def leave_on_signals(save: Callable[[], Awaitable[None]], leave: Callable[[], None]) -> None:
    """Call from the running loop."""
    if not hasattr(signal, "SIGHUP"):
        return
    loop = asyncio.get_running_loop()
    tasks = set()

    async def save_and_end() -> None:
        # There is no terminal left to restore, and writing to it would block Textual for good.
        try:
            await save()
        finally:
            os._exit(128 + signal.SIGHUP)

    def on_hangup(number: int, frame: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.alarm(GRACE_SECONDS)
        loop.call_soon_threadsafe(lambda: tasks.add(loop.create_task(save_and_end())))

    def on_terminate(number: int, frame: object) -> None:
        signal.alarm(GRACE_SECONDS)
        loop.call_soon_threadsafe(leave)

    signal.signal(signal.SIGHUP, on_hangup)
    signal.signal(signal.SIGTERM, on_terminate)
