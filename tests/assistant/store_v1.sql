-- A store of format 1, with a scripted reply. Every later release must open it whole.
PRAGMA user_version = 1;
CREATE TABLE conversations (id TEXT PRIMARY KEY, heading TEXT NOT NULL);
CREATE TABLE entries (
    position INTEGER PRIMARY KEY,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    kind TEXT NOT NULL, search TEXT NOT NULL, body TEXT NOT NULL, card TEXT
);
CREATE INDEX entries_by_conversation ON entries (conversation_id);
INSERT INTO conversations VALUES ('c', '{"id": "c", "title": "How many?", "instrument": "DEMO",
    "usage": {"total_cost": 0.5}, "created_at": "2026-12-01T10:00:00+00:00",
    "updated_at": "2026-12-01T10:00:01+00:00"}');
INSERT INTO entries (conversation_id, kind, search, body, card) VALUES
('c', 'question', 'how many?', '{"kind": "question", "message_id": "q", "answer_id": "a",
    "at": "2026-12-01T10:00:00+00:00", "text": "How many?"}', NULL),
('c', 'prompt', '', '{"kind": "prompt", "message_id": "p", "at": "2026-12-01T10:00:00+00:00",
    "system": "An old prompt", "tools": [], "data_revision": "oldest"}', NULL),
('c', 'speech', 'counting.', '{"kind": "speech", "message_id": "a",
    "at": "2026-12-01T10:00:01+00:00", "text": "Counting.", "usage": {"total_cost": 0.5}}', NULL),
('c', 'exchange', '', '{"kind": "exchange", "message_id": "a", "at": "2026-12-01T10:00:01+00:00",
    "settled": ["q"], "messages": [{"role": "user", "content": "How many?"}, {"role": "assistant",
    "content": [{"type": "tool_use", "id": "t", "name": "run_query", "input": {}}]}]}', NULL),
('c', 'run', 'days', '{"kind": "run", "message_id": "a", "at": "2026-12-01T10:00:01+00:00",
    "tool_use_id": "t", "data_revision": "oldest", "tried": ["v"], "call": {"tool_name": "run_query",
    "input": {}, "output": "Result: 20", "error": null, "duration_ms": 1}}',
    '{"title": "Days", "blocks": []}'),
('c', 'ending', '', '{"kind": "ending", "message_id": "a", "at": "2026-12-01T10:00:01+00:00",
    "error": "Stopped.", "code": "stopped"}', NULL),
('c', 'notice', '', '{"kind": "notice", "message_id": "n", "at": "2026-12-01T10:00:01+00:00",
    "text": "An old notice", "data_revision": "old"}', NULL);
