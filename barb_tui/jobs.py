"""Runs what the user asked for one thing at a time, in the order it was asked."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

AT_ONCE = "at once"  # the group of workers for what doesn't wait its turn; Escape stops them too

Work = Callable[..., Awaitable[None]]


@dataclass(frozen=True)
class Job:
    work: Work
    typed: str = ""  # the line that asked for it, shown while it waits
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Jobs:
    def __init__(
        self, on_change: Callable[[], None], on_failure: Callable[[Exception], None]
    ) -> None:
        self._on_change = on_change
        self._on_failure = on_failure
        self._waiting: deque[Job] = deque()
        self._running: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None

    @property
    def inside(self) -> bool:
        """Whether the caller is itself the running job."""
        return self._running is asyncio.current_task()

    @property
    def waiting(self) -> list[str]:
        return [job.typed for job in self._waiting if job.typed]

    def add(self, job: Job) -> None:
        self._waiting.append(job)
        if self.busy:
            self._on_change()
        else:
            self._start_next()

    def take_back(self) -> list[str]:
        """Drop the jobs that haven't started, and return what was typed for them."""
        typed = self.waiting
        self._waiting.clear()
        self._on_change()
        return typed

    def stop(self) -> None:
        # A second cancel would cut short the first one's saving of the answer so far.
        if self._running and not self._running.cancelling():
            self._running.cancel()

    async def stop_all(self) -> None:
        self._waiting.clear()
        self.stop()
        await self.wait()

    async def wait(self) -> None:
        """Waits until the running job has ended."""
        if self._running:
            await asyncio.wait([self._running])

    def _start_next(self, _finished: object = None) -> None:
        self._running = None
        if self._waiting:
            self._running = asyncio.create_task(self.run_now(self._waiting.popleft()))
            self._running.add_done_callback(self._start_next)
        self._on_change()

    async def run_now(self, job: Job) -> None:
        """Run a job without waiting for its turn."""
        try:
            await job.work()
        except Exception as error:
            self._on_failure(error)
        finally:
            job.done.set()
