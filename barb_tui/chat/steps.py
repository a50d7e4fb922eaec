"""A tool call in one line: `short when gap > 50 · stop 20 · RTH · 2024`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from barb.contract.events import ToolCall
from barb.contract.fields import as_text
from barb.contract.text import printable
from barb_tui.items import Step

_MAX_DETAIL = 2000  # far wider than any terminal
_SUBJECTS = {"strategy", "strategies", "query"}
_SPEAK_FOR_THEMSELVES = {"session", "period", "timeframe", "from", "select", "params", "map"}
_SHORT_NAMES = {
    "stop_loss": "stop",
    "stop_price": "stop at",
    "take_profit": "target",
    "exit_target": "target",
    "group_by": "by",
}


def step_for(tool: str, tool_input: Mapping[str, Any]) -> Step:
    name = tool.removeprefix("run_").partition("_backtest")[0]
    detail = " ".join(" · ".join(_phrases(tool_input)).split())
    return Step(printable(name), printable(detail[:_MAX_DETAIL]))


def finished_step(call: ToolCall) -> Step:
    step = step_for(call.tool_name, call.input)
    finish(step, call.duration_ms, call.error)
    return step


def finish(step: Step, duration_ms: float, error: str | None = None) -> None:
    step.duration_ms = duration_ms
    step.error = printable(error) if error else None
    step.state = "failed" if error else "done"


def _phrases(fields: Mapping[str, Any]) -> Iterator[str]:
    """Made from the values alone, as a server need not send its schemas."""
    rest = {name: value for name, value in fields.items() if value is not None and name != "title"}
    if "direction" in rest and "entry" in rest:
        yield f"{rest.pop('direction')} when {rest.pop('entry')}"
    for name, value in sorted(rest.items(), key=lambda field: field[0] not in _SUBJECTS):
        if name in _SUBJECTS and isinstance(value, dict):
            yield from _phrases(value)
        elif name in _SUBJECTS | _SPEAK_FOR_THEMSELVES:
            yield _words(value)
        elif name == "percent":
            yield f"{_words(value).removesuffix('%')}%"
        else:
            yield _labelled(name, value)


def _labelled(name: str, value: object) -> str:
    inner = [_labelled(*pair) for pair in value.items()] if isinstance(value, dict) else []
    return f"{_SHORT_NAMES.get(name, name.replace('_', ' '))} {', '.join(inner) or _words(value)}"


def _words(value: object) -> str:
    if not isinstance(value, list):
        return re.sub(r"(?<=\d)\.0\b(?!\.)", "", as_text(value))
    return ", ".join(_item(item) if isinstance(item, dict) else _words(item) for item in value)


def _item(fields: Mapping[str, Any]) -> str:
    if "name" in fields:
        return str(fields["name"])
    return (" " if "percent" in fields else " · ").join(_phrases(fields))
