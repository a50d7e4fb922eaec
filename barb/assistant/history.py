"""A conversation's entries as Claude reads them: a history that is valid whatever was cut short."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from barb.assistant.entries import Ending, Entry, Exchange, Json, Notice, Prompt, Question, Run


@dataclass(frozen=True)
class Pending:
    """The user messages that no completed request has carried yet.

    Barb's own notices are among them, as not every model takes a system message in mid-chat.
    """

    messages: list[Json]
    ids: list[str]
    question_ids: list[str]


def history(entries: Sequence[Entry]) -> list[Json]:
    return [m for entry in entries if isinstance(entry, Exchange) for m in entry.messages]


def prompt_of(entries: Sequence[Entry]) -> Prompt:
    return next(entry for entry in entries if isinstance(entry, Prompt))


def known_revision(entries: Sequence[Entry]) -> str | None:
    """The revision of the bars that was last described to Claude."""
    described = (e.data_revision for e in reversed(entries) if isinstance(e, Prompt | Notice))
    return next(described, None)


def tried(entries: Sequence[Entry]) -> frozenset[str]:
    return frozenset(variant for e in entries if isinstance(e, Run) for variant in e.tried)


def pending(entries: Sequence[Entry]) -> Pending:
    settled = {id_ for entry in entries if isinstance(entry, Exchange) for id_ in entry.settled}
    unsettled = [entry for entry in entries if entry.message_id not in settled]
    notices = [entry for entry in unsettled if isinstance(entry, Notice)]
    from_user = [
        entry
        for entry in unsettled
        if isinstance(entry, Question) or (isinstance(entry, Run) and entry.tool_use_id is None)
    ]
    revision = known_revision(entries)
    doubted = [entry for entry in unsettled if isinstance(entry, Ending) and entry.unchecked]
    texts = [*map(_unchecked_note, doubted), *(notice.text for notice in notices)]
    for entry in from_user:
        text = entry.text if isinstance(entry, Question) else _direct_run_note(entry, revision)
        if texts[-1:] != [text]:  # a retry asks once
            texts.append(text)
    contents: list[object] = [results] if (results := _tool_results(entries)) else []
    return Pending(
        messages=[{"role": "user", "content": content} for content in [*contents, *texts]],
        ids=[entry.message_id for entry in [*doubted, *notices, *from_user]],
        question_ids=[entry.message_id for entry in from_user if isinstance(entry, Question)],
    )


def _tool_results(entries: Sequence[Entry]) -> list[Json]:
    """An answer to each call in the history's last message, whether it finished or not."""
    runs: dict[str | None, Run] = {}
    for entry in reversed(entries):
        if isinstance(entry, Run):
            runs[entry.tool_use_id] = entry
        elif isinstance(entry, Exchange) and entry.messages:
            last = entry.messages[-1]
            blocks = last["content"] if last["role"] == "assistant" else []
            ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
            return [_tool_result(id_, runs.get(id_)) for id_ in ids]
    return []


def _tool_result(tool_use_id: str, run: Run | None) -> Json:
    result = {"type": "tool_result", "tool_use_id": tool_use_id}
    error = run.call.error if run else "This call was stopped before it finished."
    if run and error is None:
        return {**result, "content": run.call.output}
    return {**result, "content": f"Error: {error}", "is_error": True}


def _unchecked_note(ending: Ending) -> str:
    texts = "; ".join(dict.fromkeys(figure.text for figure in ending.unchecked or []))
    return f"<barb>These figures of yours were marked as found in no result: {texts}</barb>"


def _direct_run_note(run: Run, revision: str | None) -> str:
    report = run_report(run, revision)
    return f"<barb>The trader ran {run.call.tool_name} directly and has its card.{report}</barb>"


def run_report(run: Run, revision: str | None) -> str:
    """What follows the sentence that names a run."""
    stale = "" if run.data_revision == revision else " It ran on bars that have changed since."
    return f"{stale}\nInput: {json.dumps(run.call.input, ensure_ascii=False)}\n{run.call.output}"
