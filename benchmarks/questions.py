"""Scores a model on the model-labelled questions in questions.json, about DEMO (synthetic).

It needs credentials, and the API charges for each question. It has been run only against the
tests' scripted server, never against the real API, so no model has a score yet.

A question passes if a call of the right tool gave the expected figures, however the call was
worded, and the answer is in the question's language. The comment's quality is not scored.
"""

import argparse
import asyncio
import json
import math
import os
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from barb.backend import LocalBackend
from barb.contract.backend import BackendError
from barb.contract.events import Done, Error, Usage
from barb.settings import Settings, settings_path

QUERY_TOLERANCE = 0.0002  # a query's summary has four decimals
POINTS_TOLERANCE = 0.051  # the other tools' have one


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    tool: str | None = None
    input: dict[str, Any] = field(default_factory=dict)
    figures: list[float] = field(default_factory=list)


def load_cases() -> list[Case]:
    text = Path(__file__).with_suffix(".json").read_text(encoding="utf-8")
    return [Case(**case) for case in json.loads(text)["cases"]]


def is_russian(text: str) -> bool:
    return len(re.findall("[а-яё]", text.lower())) > len(re.findall("[a-z]", text.lower()))


def holds_figures(case: Case, summary: str) -> bool:
    without_notes = re.sub(r"\$|,(?=\d{3})", "", summary.partition("\nNote: ")[0])
    numbers = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", without_notes)]
    tolerance = QUERY_TOLERANCE if case.tool == "run_query" else POINTS_TOLERANCE
    return all(
        any(math.isclose(number, figure, abs_tol=tolerance) for number in numbers)
        for figure in case.figures
    )


def fault(case: Case, done: Done) -> str | None:
    """Why the answer fails; None if it passes."""
    ran = [call for call in done.tool_calls if call.output]
    summaries = [call.output or "" for call in ran if call.tool_name == case.tool]
    words = re.sub(r"\{\{data:\d+\}\}", "", done.answer).strip()
    if case.tool is None and ran:
        return "ran a tool where none can answer"
    if case.tool and not summaries:
        return f"did not run {case.tool}"
    if case.tool and not any(holds_figures(case, summary) for summary in summaries):
        return f"wrong figures, from {json.dumps(ran[-1].input, ensure_ascii=False)}"
    if not words or is_russian(words) != is_russian(case.question):
        return "no answer in the question's language"
    return None


async def score(cases: list[Case]) -> dict[str, str | None]:
    """Each case's fault. Each is asked in a new conversation, and printed as it ends."""
    backend, faults, usage = LocalBackend(), {}, Usage()
    try:
        for case in cases:
            conversation = await backend.create_conversation("DEMO")
            events = [event async for event in backend.chat(conversation.id, case.question)]
            end = next(event for event in events if isinstance(event, Done | Error))
            if isinstance(end, Error) and end.code == "no_credentials":
                raise BackendError(end.error)
            usage += end.usage or Usage()
            faults[case.id] = end.error if isinstance(end, Error) else fault(case, end)
            print(f"{case.id:22} {faults[case.id] or 'ok'}", flush=True)
        passed, name = list(faults.values()).count(None), (await backend.status()).model
        print(f"{name}: {passed} of {len(cases)} passed, for about ${usage.total_cost:.2f}")
    finally:
        await backend.close()
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=Settings().model)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["BARB_HOME"] = home  # keeps these chats out of the user's own
        settings_path().write_text(f"model = {json.dumps(options.model)}")
        try:
            asyncio.run(score(load_cases()))
        except BackendError as error:
            sys.exit(f"Not run. {error}")


if __name__ == "__main__":
    main()
