"""Keeps text from users, files and the model inert in a terminal and in a spreadsheet."""

import re
from collections.abc import Callable
from typing import Any

MAX_MESSAGE_CHARACTERS = 10_000

# Control characters but for newline and tab, bidirectional overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    # Some readers of a stream or a file split lines at these two separators, and others don't.
    return _CONTROLS.sub("", text).replace("\u2028", "\n").replace("\u2029", "\n")


def printable_json(value: Any) -> Any:
    """A JSON value with every key and string made printable."""
    return map_strings(printable, value)


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with every key and string changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_strings(change, item) for item in value]
    if isinstance(value, dict):
        return {change(key): map_strings(change, item) for key, item in value.items()}
    return value


def spreadsheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
