"""Conversations in SQLite. Each call is one transaction, so processes can share the file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from barb.assistant.entries import LogEntry, ToolRun
from barb.assistant.transcript import heading_after, searchable
from barb.contract.backend import Conversation, NotFound, Unavailable

VERSION = 2  # 1 has the same tables, but its cards' levels never followed a line
LOCK_WAIT_SECONDS = 10
_GLANCE_SECONDS = 0.05  # at a lock that has outlasted one whole wait

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS conversations (id TEXT PRIMARY KEY, heading TEXT NOT NULL)",
    # The card comes last, so that reading the other columns never pages through a large one.
    """CREATE TABLE IF NOT EXISTS entries (
        position INTEGER PRIMARY KEY,
        conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        kind TEXT NOT NULL,
        search TEXT NOT NULL,
        body TEXT NOT NULL,
        card TEXT
    )""",
    "CREATE INDEX IF NOT EXISTS entries_by_conversation ON entries (conversation_id)",
    f"PRAGMA user_version = {VERSION}",
)
_FOR_CLAUDE = "SELECT body, NULL FROM entries WHERE conversation_id = ? ORDER BY position"
_FOR_PEOPLE = """SELECT body, card FROM entries
    WHERE conversation_id = ? AND kind NOT IN ('prompt', 'exchange') ORDER BY position"""
_ENTRY: TypeAdapter[LogEntry] = TypeAdapter(LogEntry)


class Database:
    """Every method raises Unavailable, with advice, if the file can't be used."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found_locked = False

    def conversations(self, words: Sequence[str] = ()) -> list[Conversation]:
        """Those in which each of the case-folded words occurs."""
        with self._transaction() as db:
            headings = dict(db.execute("SELECT id, heading FROM conversations"))
            ids = set(headings)
            for word in words:
                query = "SELECT DISTINCT conversation_id FROM entries WHERE instr(search, ?)"
                ids &= {id_ for (id_,) in db.execute(query, [word])}
            return [Conversation.model_validate_json(headings[id_]) for id_ in ids]

    def heading(self, conversation_id: str) -> Conversation:
        with self._transaction() as db:
            return _heading(db, conversation_id)

    def read(
        self, conversation_id: str, *, for_people: bool
    ) -> tuple[Conversation, list[LogEntry]]:
        with self._transaction() as db:
            rows = db.execute(_FOR_PEOPLE if for_people else _FOR_CLAUDE, [conversation_id])
            return _heading(db, conversation_id), [_entry(body, card) for body, card in rows]

    def create(self, conversation: Conversation) -> None:
        with self._transaction("IMMEDIATE") as db:
            row = conversation.id, conversation.model_dump_json()
            db.execute("INSERT INTO conversations VALUES (?, ?)", row)

    def append(self, conversation_id: str, entries: Sequence[LogEntry]) -> None:
        rows = [(conversation_id, *_columns(entry)) for entry in entries]
        with self._transaction("IMMEDIATE") as db:
            heading = heading_after(_heading(db, conversation_id), entries).model_dump_json()
            db.execute(
                "UPDATE conversations SET heading = ? WHERE id = ?", (heading, conversation_id)
            )
            db.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", rows)
            db.execute(f"PRAGMA user_version = {VERSION}")  # an older Barb would misread them

    def delete(self, conversation_id: str) -> None:
        with self._transaction("IMMEDIATE") as db:
            if not db.execute("DELETE FROM conversations WHERE id = ?", [conversation_id]).rowcount:
                raise _not_found()

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        # A connection for each call: a damaged file can then be moved away while Barb runs.
        try:
            if not self._path.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)  # SQLite gives its journal the same mode
            wait = _GLANCE_SECONDS if self._found_locked else LOCK_WAIT_SECONDS
            with closing(sqlite3.connect(self._path, timeout=wait, isolation_level=None)) as db:
                self._prepare(db)
                with db:
                    db.execute(f"BEGIN {mode}")
                    yield db
        except (sqlite3.Error, OSError, ValueError) as error:
            self._found_locked = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
            raise Unavailable(self._advice(error)) from error
        if mode == "IMMEDIATE":  # a read can succeed beside another's lock
            self._found_locked = False

    def _prepare(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA secure_delete = ON")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise Unavailable(f"{self._path} was written by a newer Barb. Upgrade Barb to use it.")
        if version == 0:
            db.executescript(";".join(["BEGIN IMMEDIATE", *_SCHEMA, "COMMIT"]))

    def _advice(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_FULL":
            return f"The disk that holds {self._path} is full. Free some space."
        if code == "SQLITE_BUSY":
            return f"Another program keeps {self._path} locked. Close it."
        if isinstance(error, OSError) or code.startswith(
            ("SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
        ):
            return f"Can't use {self._path} ({error}). Check the free space and the permissions."
        return (
            f"{self._path} is damaged. Restore it from a backup, or move it away "
            "and Barb will start a new one."
        )


def _not_found() -> NotFound:
    return NotFound("There is no such conversation; it may have been deleted. Start a new one.")


def _heading(db: sqlite3.Connection, conversation_id: str) -> Conversation:
    row = db.execute("SELECT heading FROM conversations WHERE id = ?", [conversation_id]).fetchone()
    if row is None:
        raise _not_found()
    return Conversation.model_validate_json(row[0])


def _columns(entry: LogEntry) -> tuple[str, str, str, str | None]:
    card = to_json(entry.card).decode() if isinstance(entry, ToolRun) and entry.card else None
    return entry.kind, searchable(entry), entry.model_dump_json(exclude={"card"}), card


def _entry(body: str, card: str | None) -> LogEntry:
    entry = _ENTRY.validate_json(body)
    if isinstance(entry, ToolRun) and card:
        entry.card = read = from_json(card)
        if not entry.lines_move and (request := read.get("request")):
            from barb.tools.fixed_levels import with_fixed_levels  # here, as it loads the engine

            request["input"] = with_fixed_levels(request["input"])  # so that a rerun means the same
    return entry
