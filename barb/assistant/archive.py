"""Saved conversations for async code. What the disk refuses is kept in memory and saved later."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from barb.assistant import transcript
from barb.assistant.database import Database
from barb.assistant.entries import LogEntry, new_id, now
from barb.contract.backend import Busy, Conversation, Message, NotFound, Unavailable

T = TypeVar("T")

_LOCK_TRIES = 8
_LOCK_RETRY_SECONDS = 0.03


@dataclass
class ConversationLog:
    """An open conversation: its entries when it was opened, and those added through this since."""

    archive: "Archive"
    conversation: Conversation
    entries: list[LogEntry]
    problem: str | None = None  # why the latest entries are not on disk

    async def add(self, *entries: LogEntry) -> None:
        """The entries are saved even if the caller is cancelled meanwhile."""
        self.entries += entries
        self.conversation = transcript.heading_after(self.conversation, entries)
        self.problem = await self.archive.append(self.conversation.id, list(entries))


class Archive:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "conversations.db")
        self._locks = folder / "locks"
        # One thread does all the work, in order, and alone changes the state below.
        self._thread = ThreadPoolExecutor(1, "barb-archive")
        self._uncreated: dict[str, Conversation] = {}
        self._unsaved: dict[str, list[LogEntry]] = {}
        self._held: dict[str, BaseFileLock] = {}

    @property
    def has_unsaved(self) -> bool:
        return any(list(self._unsaved.values()))

    async def create(self, instrument: str, title: str = "") -> Conversation:
        time = now()
        new = Conversation(
            id=new_id(), title=title, instrument=instrument, created_at=time, updated_at=time
        )

        def create() -> None:
            self._uncreated[new.id] = new
            self._save(new.id, [])

        await self._run(create)
        return new

    async def conversations(self, instrument: str | None, search: str) -> list[Conversation]:
        """Latest first."""

        def find() -> list[Conversation]:
            self._save_backlog()
            return self._database.conversations(search.casefold().split())

        found = [c for c in await self._run(find) if instrument in (None, c.instrument)]
        return sorted(found, key=lambda conversation: conversation.updated_at, reverse=True)

    async def conversation(self, conversation_id: str) -> Conversation:
        return await self._run(
            lambda: self._uncreated.get(conversation_id) or self._database.heading(conversation_id)
        )

    async def messages(self, conversation_id: str) -> list[Message]:
        def read() -> list[Message]:
            _, entries = self._read(conversation_id, for_people=True)
            return transcript.messages(conversation_id, entries)

        return await self._run(read)

    async def open(self, conversation_id: str, *, for_people: bool = False) -> ConversationLog:
        """`for_people` reads the cards and leaves out the API's history, not the reverse."""
        read = await self._run(lambda: self._read(conversation_id, for_people=for_people))
        return ConversationLog(self, *read)

    def append(self, conversation_id: str, entries: list[LogEntry]) -> "asyncio.Future[str | None]":
        """Starts at once. The result says why the entries are not on disk; None if they are."""
        return self._run(lambda: self._save(conversation_id, entries))

    async def delete(self, conversation_id: str) -> None:
        def delete() -> None:
            if not self._uncreated.pop(conversation_id, None):
                self._database.delete(conversation_id)
            self._unsaved.pop(conversation_id, None)
            with suppress(OSError):
                self._lock_path(conversation_id).unlink()

        async with self.exclusive(conversation_id):
            await self._run(delete)

    @asynccontextmanager
    async def exclusive(self, conversation_id: str) -> AsyncIterator[None]:
        """Keeps other answers, from any process, out of the conversation. A kill releases it."""
        await self.conversation(conversation_id)  # only a real id names a file
        lock = FileLock(self._lock_path(conversation_id), mode=0o600, thread_local=False)
        try:
            # An answer that was stopped a moment ago is still saving what it had.
            for _ in range(_LOCK_TRIES):
                if await self._run(lambda: self._acquire(conversation_id, lock)):
                    break
                await asyncio.sleep(_LOCK_RETRY_SECONDS)
            else:
                raise Busy("This conversation is still answering. Wait for it, or stop it.")
            yield
        finally:
            await self._run(lambda: self._release(conversation_id, lock))

    async def close(self) -> None:
        await self._run(self._save_backlog)

    def _run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        return asyncio.shield(asyncio.wrap_future(self._thread.submit(work)))

    def _lock_path(self, conversation_id: str) -> Path:
        return self._locks / f"{conversation_id}.lock"

    def _acquire(self, conversation_id: str, lock: BaseFileLock) -> bool:
        if conversation_id in self._held:
            return False
        try:
            self._locks.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._locks.mkdir(mode=0o700, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            return False
        except OSError:
            pass  # a disk that can't hold the lock can't hold the answer, and that is reported
        self._held[conversation_id] = lock
        return True

    def _release(self, conversation_id: str, lock: BaseFileLock) -> None:
        if self._held.get(conversation_id) is lock:
            self._held.pop(conversation_id).release()

    def _read(
        self, conversation_id: str, *, for_people: bool
    ) -> tuple[Conversation, list[LogEntry]]:
        unsaved = self._unsaved.get(conversation_id, [])
        if new := self._uncreated.get(conversation_id):
            return transcript.heading_after(new, unsaved), list(unsaved)
        conversation, saved = self._database.read(conversation_id, for_people=for_people)
        return transcript.heading_after(conversation, unsaved), saved + unsaved

    def _save(self, conversation_id: str, entries: list[LogEntry]) -> str | None:
        backlog = self._unsaved.pop(conversation_id, []) + entries
        try:
            if conversation_id in self._uncreated:
                self._database.create(self._uncreated[conversation_id])
                del self._uncreated[conversation_id]
            if backlog:
                self._database.append(conversation_id, backlog)
        except NotFound as error:
            return f"Not saved. {error}"
        except Unavailable as error:
            self._unsaved[conversation_id] = backlog
            return f"Not saved yet. {error}"
        return None

    def _save_backlog(self) -> None:
        for conversation_id in list(self._unsaved):
            self._save(conversation_id, [])
