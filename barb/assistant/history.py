"""A conversation's entries as Claude reads them: a history that is valid whatever was cut short."""

import json
from collections.abc import Sequence

from barb.assistant.entries import (
    Briefing,
    Ending,
    Exchange,
    LogEntry,
    SystemPrompt,
    ToolRun,
    UserQuestion,
)
from barb.contract.events import Json
from barb.credentials import without_secrets

MAX_CARRIED_CHARACTERS = 40_000
PAUSED = ("pause_turn", "compaction")  # Claude goes on when such a reply is sent back as it is

_CARRIED = (
    "<barb>This goes on from an earlier conversation, whose cards the trader still has. Here are "
    "its questions and results, without your answers. Write new calls for today's tools."
)


def history(entries: Sequence[LogEntry]) -> list[Json]:
    return [m for entry in entries if isinstance(entry, Exchange) for m in entry.messages]


def prompt_of(entries: Sequence[LogEntry]) -> SystemPrompt:
    return next(entry for entry in entries if isinstance(entry, SystemPrompt))


def known_revision(entries: Sequence[LogEntry]) -> str | None:
    """The revision of the bars that was last described to Claude."""
    described = (
        e.data_revision for e in reversed(entries) if isinstance(e, SystemPrompt | Briefing)
    )
    return next(described, None)


def tried(entries: Sequence[LogEntry]) -> frozenset[str]:
    return frozenset(variant for e in entries if isinstance(e, ToolRun) for variant in e.tried)


def pending(entries: Sequence[LogEntry]) -> Exchange:
    """The user messages that no completed request has carried yet.

    Barb's own notices are among them, as not every model takes a system message in mid-chat.
    """
    settled = {id_ for entry in entries if isinstance(entry, Exchange) for id_ in entry.settled}
    unsettled = [entry for entry in entries if entry.message_id not in settled]
    notices = [entry for entry in unsettled if isinstance(entry, Briefing)]
    from_user = [
        entry
        for entry in unsettled
        if isinstance(entry, UserQuestion)
        or (isinstance(entry, ToolRun) and entry.tool_use_id is None)
    ]
    revision = known_revision(entries)
    doubted = [entry for entry in unsettled if isinstance(entry, Ending) and entry.unchecked]
    texts = [*map(_unchecked_note, doubted), *(notice.text for notice in notices)]
    for entry in from_user:
        text = entry.text if isinstance(entry, UserQuestion) else _direct_run_note(entry, revision)
        if texts[-1:] != [text]:  # a retry asks once
            texts.append(text)
    contents: list[object] = [results] if (results := _tool_results(entries)) else []
    contents = without_secrets([*contents, *texts])  # files and old chats may hold one too
    return Exchange(
        messages=[{"role": "user", "content": content} for content in contents],
        settled=[entry.message_id for entry in [*doubted, *notices, *from_user]],
    )


def reply_messages(blocks: list[Json], stop_reason: str) -> list[Json]:
    """A reply as the history keeps it. The API takes back no blank text or empty message."""
    blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    only_thought = all(block["type"].endswith("thinking") for block in blocks)
    if not blocks or (only_thought and stop_reason not in PAUSED):
        return []
    return [{"role": "assistant", "content": blocks}]


def carried(old: Sequence[LogEntry], revision: str) -> list[LogEntry]:
    """The entries that start a new conversation from an old one, without Claude's answers.

    Every card is kept, and so the count of variants. Claude is told of the latest that fit.
    """
    shown = [e for e in old if isinstance(e, UserQuestion) or (isinstance(e, ToolRun) and e.card)]
    ended = [e for e in old if isinstance(e, Ending) and not e.error]
    answered = {entry.message_id for entry in [*shown, *ended]}
    kept = [e for e in shown if isinstance(e, ToolRun) or e.answer_id in answered]
    if not kept:
        return []
    told: list[str] = []
    room = MAX_CARRIED_CHARACTERS
    for entry in reversed(kept):
        if isinstance(entry, UserQuestion):
            text = f"The trader asked: {entry.text}"
        else:
            text = f"{entry.call.tool_name} ran.{_run_report(entry, revision)}"
        if (room := room - len(text)) < 0:
            told.append(f"Withheld for size: the first {len(kept) - len(told)} of them.")
            break
        told.append(text)
    return [
        *kept,
        *(Ending(message_id=entry.answer_id) for entry in kept if isinstance(entry, UserQuestion)),
        Exchange(messages=[], settled=[entry.message_id for entry in kept]),
        Briefing(text="\n\n".join([_CARRIED, *reversed(told)]) + "</barb>", data_revision=revision),
    ]


def _tool_results(entries: Sequence[LogEntry]) -> list[Json]:
    """An answer to each call in the history's last message, whether it finished or not."""
    runs: dict[str | None, ToolRun] = {}
    for entry in reversed(entries):
        if isinstance(entry, ToolRun):
            runs[entry.tool_use_id] = entry
        elif isinstance(entry, Exchange) and entry.messages:
            last = entry.messages[-1]
            blocks = last["content"] if last["role"] == "assistant" else []
            ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
            return [_tool_result(id_, runs.get(id_)) for id_ in ids]
    return []


def _tool_result(tool_use_id: str, run: ToolRun | None) -> Json:
    result = {"type": "tool_result", "tool_use_id": tool_use_id}
    error = run.call.error if run else "This call was stopped before it finished."
    if run and error is None:
        return {**result, "content": run.call.output}
    return {**result, "content": f"Error: {error}", "is_error": True}


def _unchecked_note(ending: Ending) -> str:
    texts = "; ".join(dict.fromkeys(figure.text for figure in ending.unchecked or []))
    return f"<barb>These figures of yours were marked as found in no result: {texts}</barb>"


def _direct_run_note(run: ToolRun, revision: str | None) -> str:
    report = _run_report(run, revision)
    return f"<barb>The trader ran {run.call.tool_name} directly and has its card.{report}</barb>"


def _run_report(run: ToolRun, revision: str | None) -> str:
    """What follows the sentence that names a run."""
    stale = "" if run.data_revision == revision else " It ran on bars that have changed since."
    return f"{stale}\nInput: {json.dumps(run.call.input, ensure_ascii=False)}\n{run.call.output}"
