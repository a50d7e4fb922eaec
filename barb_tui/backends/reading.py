"""Reads another backend's JSON, where one odd value must not cost the whole event or list."""

from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from barb.contract.events import EVENTS, DataBlock, Event

T = TypeVar("T")

_IDS = ("id", "conversation_id", "message_id")


def read(shape: type[T], text: str | bytes) -> T:
    """A key that is null or mistyped counts as absent. Raises ValueError if it is required."""
    value, adapter = from_json(text), TypeAdapter(shape)
    for record in value if isinstance(value, list) else [value]:
        if isinstance(record, dict):
            _translate(record)
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        for problem in reversed(error.errors()):  # a deletion shifts what follows it in a list
            _mend(value, problem["loc"])
    return adapter.validate_python(value)


def read_event(name: str, text: str) -> Event | None:
    """None if it is unknown or can't be read."""
    try:
        if name == DataBlock.name:
            return DataBlock(card=from_json(text))
        return read(EVENTS[name], text) if name in EVENTS else None
    except ValueError:
        return None


def _translate(record: dict[str, Any]) -> None:
    """The web product's backend names a role and counts tokens as Claude's own API does."""
    if record.get("role") == "assistant":
        record["role"] = "model"
    usage = record.get("usage")
    if isinstance(usage, dict) and not usage.get("cached_tokens"):
        fresh, read, written = (
            count if isinstance(count := usage.get(f"{name}_tokens"), int) else 0
            for name in ("input", "cache_read", "cache_write")
        )
        usage |= {"input_tokens": fresh + read + written, "cached_tokens": read}


def _mend(value: Any, place: tuple[Any, ...]) -> None:
    if not place:
        return
    *path, key = place
    for step in path:
        value = value[step]
    if path[-1:] == ["data"]:
        value[key] = {}  # the marks count cards, so one that can't be read keeps its place
    elif key in _IDS and isinstance(value.get(key), int):
        value[key] = str(value[key])
    elif isinstance(value, list) or key in value:
        del value[key]
