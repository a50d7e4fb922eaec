"""Saved conversations, in SQLite. What the disk refuses is kept in memory and saved later.

Each call is one transaction, so processes can share the file.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from barb.assistant.entries import LogEntry, ToolRun, new_id, now
from barb.assistant.transcript import heading_after, messages, searchable
from barb.contract.backend import Busy, Conversation, Message, NotFound, Unavailable
from barb.folders import make_private_folder

P = ParamSpec("P")
T = TypeVar("T")

VERSION = 2  # 1 has the same tables, but its cards' levels never followed a line
LOCK_WAIT_SECONDS = 10
_GLANCE_SECONDS = 0.05  # at a lock that has outlasted one whole wait
_TURN_TRIES, _TURN_RETRY_SECONDS = 8, 0.03

# The card comes last, so that reading the other columns never pages through a large one.
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS conversations (id TEXT PRIMARY KEY, heading TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS entries (
        position INTEGER PRIMARY KEY,
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        kind TEXT NOT NULL,
        search TEXT NOT NULL,
        body TEXT NOT NULL,
        card TEXT
    );
    CREATE INDEX IF NOT EXISTS entries_by_conversation ON entries (conversation_id);
    PRAGMA user_version = {VERSION};
    COMMIT"""
_FOR_CLAUDE = "SELECT body, NULL FROM entries WHERE conversation_id = ? ORDER BY position"
_FOR_PEOPLE = """SELECT body, card FROM entries
    WHERE conversation_id = ? AND kind NOT IN ('prompt', 'exchange') ORDER BY position"""
_SET_HEADING = """INSERT INTO conversations VALUES (?, ?)
    ON CONFLICT (id) DO UPDATE SET heading = excluded.heading"""
_ENTRY: TypeAdapter[LogEntry] = TypeAdapter(LogEntry)


@dataclass
class ConversationLog:
    """An open conversation: its entries when it was opened, and those added through this since."""

    archive: "Archive"
    conversation: Conversation
    entries: list[LogEntry]
    problem: str | None = None  # why the latest entries are not on disk

    async def add(self, *entries: LogEntry) -> None:
        self.entries += entries
        self.conversation = heading_after(self.conversation, entries)
        self.problem = await self.archive.append(self.conversation.id, entries)


def _queued(
    method: Callable[Concatenate["Archive", P], T],
) -> Callable[Concatenate["Archive", P], Awaitable[T]]:
    """One thread does all the work, in order, and finishes it even if the caller is cancelled."""

    def submit(archive: "Archive", /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        work = archive._thread.submit(method, archive, *args, **kwargs)
        return asyncio.shield(asyncio.wrap_future(work))

    return submit


class Archive:
    """A call that must read the file raises Unavailable, with advice, if it can't be used."""

    def __init__(self, folder: Path) -> None:
        self._path, self._locks = folder / "conversations.db", folder / "locks"
        self._thread = ThreadPoolExecutor(1, "barb-archive")
        self._uncreated: dict[str, Conversation] = {}
        self._unsaved: dict[str, list[LogEntry]] = {}
        self._held: dict[str, BaseFileLock] = {}
        self._found_locked = False

    @property
    def has_unsaved(self) -> bool:
        return any(list(self._unsaved.values()))

    @_queued
    def create(self, instrument: str, title: str = "") -> ConversationLog:
        time = now()
        new = Conversation(
            id=new_id(), title=title, instrument=instrument, created_at=time, updated_at=time
        )
        self._uncreated[new.id] = new
        return ConversationLog(self, new, [], self._save(new.id))

    @_queued
    def conversations(self, search: str) -> list[Conversation]:
        """Those in which each of the words occurs, latest first."""
        self._save_backlog()
        with self._transaction() as db:
            headings = dict(db.execute("SELECT id, heading FROM conversations"))
            ids = set(headings)
            for word in search.casefold().split():
                query = "SELECT DISTINCT conversation_id FROM entries WHERE instr(search, ?)"
                ids &= {id_ for (id_,) in db.execute(query, [word])}
            found = [Conversation.model_validate_json(headings[id_]) for id_ in ids]
        return sorted(found, key=lambda conversation: conversation.updated_at, reverse=True)

    @_queued
    def conversation(self, conversation_id: str) -> Conversation:
        if conversation_id in self._uncreated:
            return self._uncreated[conversation_id]
        with self._transaction() as db:
            return _heading(db, conversation_id)

    @_queued
    def open(self, conversation_id: str, *, for_people: bool = False) -> ConversationLog:
        """With the API's history and no cards or, `for_people`, with the cards and no history."""
        return self._read(conversation_id, _FOR_PEOPLE if for_people else _FOR_CLAUDE)

    @_queued
    def messages(self, conversation_id: str) -> list[Message]:
        return messages(conversation_id, self._read(conversation_id, _FOR_PEOPLE).entries)

    async def delete(self, conversation_id: str) -> None:
        async with self.exclusive(conversation_id):
            await self._delete(conversation_id)

    @asynccontextmanager
    async def exclusive(self, conversation_id: str) -> AsyncIterator[None]:
        """Keeps other answers, from any process, out of the conversation. A kill releases it."""
        await self.conversation(conversation_id)  # only a real id names a file
        lock = FileLock(self._locks / f"{conversation_id}.lock", mode=0o600, thread_local=False)
        try:
            # An answer that was stopped a moment ago is still saving what it had.
            for _ in range(_TURN_TRIES):
                if await self._acquire(conversation_id, lock):
                    break
                await asyncio.sleep(_TURN_RETRY_SECONDS)
            else:
                raise Busy("This conversation is still answering. Wait for it, or stop it.")
            yield
        finally:
            await self._release(conversation_id, lock)

    @_queued
    def _acquire(self, conversation_id: str, lock: BaseFileLock) -> bool:
        if conversation_id in self._held:
            return False
        try:
            make_private_folder(self._locks)
            lock.acquire(blocking=False)
        except Timeout:
            return False
        except OSError:
            pass  # a disk that can't hold the lock can't hold the answer, and that is reported
        self._held[conversation_id] = lock
        return True

    @_queued
    def _release(self, conversation_id: str, lock: BaseFileLock) -> None:
        if self._held.get(conversation_id) is lock:
            self._held.pop(conversation_id).release()

    @_queued
    def _delete(self, conversation_id: str) -> None:
        if not self._uncreated.pop(conversation_id, None):
            with self._transaction("IMMEDIATE") as db:
                db.execute("DELETE FROM conversations WHERE id = ?", [conversation_id])
        self._unsaved.pop(conversation_id, None)
        with suppress(OSError):
            (self._locks / f"{conversation_id}.lock").unlink()

    def _read(self, conversation_id: str, query: str) -> ConversationLog:
        heading, saved = self._uncreated.get(conversation_id), []
        if heading is None:
            with self._transaction() as db:
                heading = _heading(db, conversation_id)
                saved = [_entry(body, card) for body, card in db.execute(query, [conversation_id])]
        unsaved = self._unsaved.get(conversation_id, [])
        return ConversationLog(self, heading_after(heading, unsaved), saved + unsaved)

    def _save(self, conversation_id: str, entries: Sequence[LogEntry] = ()) -> str | None:
        """The result says why the entries are not on disk; None if they are."""
        backlog = [*self._unsaved.pop(conversation_id, []), *entries]
        rows = [(conversation_id, *_columns(entry)) for entry in backlog]
        try:
            with self._transaction("IMMEDIATE") as db:
                before = self._uncreated.get(conversation_id) or _heading(db, conversation_id)
                heading = heading_after(before, backlog).model_dump_json()
                db.execute(_SET_HEADING, [conversation_id, heading])
                db.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", rows)
                if rows:  # an older Barb would misread them
                    db.execute(f"PRAGMA user_version = {VERSION}")
        except NotFound as error:
            return f"Not saved. {error}"
        except Unavailable as error:
            self._unsaved[conversation_id] = backlog
            return f"Not saved yet. {error}"
        self._uncreated.pop(conversation_id, None)
        return None

    def _save_backlog(self) -> None:
        for conversation_id in list(self._unsaved):
            self._save(conversation_id)

    append, close = _queued(_save), _queued(_save_backlog)

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        # A connection for each call: a damaged file can then be moved away while Barb runs.
        try:
            if not self._path.exists():
                make_private_folder(self._path.parent)
                self._path.touch(mode=0o600)  # SQLite gives its journal the same mode
            wait = _GLANCE_SECONDS if self._found_locked else LOCK_WAIT_SECONDS
            with closing(sqlite3.connect(self._path, timeout=wait, isolation_level=None)) as db:
                _prepare(db, self._path)
                with db:
                    db.execute(f"BEGIN {mode}")
                    yield db
        except (sqlite3.Error, OSError, ValueError) as error:
            self._found_locked = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
            raise Unavailable(_advice(error, self._path)) from error
        if mode == "IMMEDIATE":  # a read can succeed beside another's lock
            self._found_locked = False


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise Unavailable(f"{path} was written by a newer Barb. Upgrade Barb to use it.")
    if version == 0:
        db.executescript(_SCHEMA)


def _advice(error: Exception, path: Path) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code == "SQLITE_FULL":
        return f"The disk that holds {path} is full. Free some space."
    if code == "SQLITE_BUSY":
        return f"Another program keeps {path} locked. Close it."
    no_access = code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY"))
    if no_access or isinstance(error, OSError):
        return f"Can't use {path} ({error}). Check the free space and the permissions."
    cure = "Restore it from a backup, or move it away and Barb will start a new one."
    return f"{path} is damaged. {cure}"


def _heading(db: sqlite3.Connection, conversation_id: str) -> Conversation:
    row = db.execute("SELECT heading FROM conversations WHERE id = ?", [conversation_id]).fetchone()
    if row is None:
        raise NotFound("There is no such conversation; it may have been deleted. Start a new one.")
    return Conversation.model_validate_json(row[0])


def _columns(entry: LogEntry) -> tuple[str, str, str, str | None]:
    card = to_json(entry.card).decode() if isinstance(entry, ToolRun) and entry.card else None
    return entry.kind, searchable(entry), entry.model_dump_json(exclude={"card"}), card


def _entry(body: str, card: str | None) -> LogEntry:
    entry = _ENTRY.validate_json(body)
    if isinstance(entry, ToolRun) and card:
        entry.card = read = from_json(card)
        if not entry.lines_move and (request := read.get("request")):
            # Imported here, as it loads the engine.
            from barb.tools.playbook.version_1 import with_fixed_levels

            request["input"] = with_fixed_levels(request["input"])  # so that a rerun means the same
    return entry
