"""What pydantic found wrong with some input, in sentences that say how to put it right."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from barb.errors import FieldError

MAX_PROBLEMS = 8
BROKEN_TEXT = "This holds a broken character. Type it again."

# What a field takes, by the first word of an error about the kind of its value.
_TAKES = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "dict": "names with values (a JSON object)",
    "model": "fields with values (a JSON object)",
    "date": "a date such as 2024-03-15",
    "time": "a time such as 09:30",
}
_BOUNDS = {
    "greater_than": ("gt", "above {}"),
    "greater_than_equal": ("ge", "{} or more"),
    "less_than": ("lt", "below {}"),
    "less_than_equal": ("le", "{} or less"),
}


def problems(error: ValidationError, given: Any) -> dict[str, str]:
    """A sentence for each field at fault, by its dotted path. The whole input's path is empty."""
    found: dict[str, list[ErrorDetails]] = {}
    said: dict[str, str] = {}
    for details in error.errors():
        path, cause = _path(details, given), details.get("ctx", {}).get("error")
        if isinstance(cause, FieldError):
            said = {".".join([*path, name]): why for name, why in cause.fields.items()} | said
        else:
            found.setdefault(".".join(path), []).append(details)
    said = {path: _sentence(complaints) for path, complaints in found.items()} | said
    # Each choice of a union complains; the one that got furthest is the one that was meant.
    outer = {
        ".".join(steps[:n]) for p in said for steps in [p.split(".")] for n in range(len(steps))
    }
    deepest = [path for path in said if path not in outer] or list(said)
    return {path: said[path] for path in deepest[:MAX_PROBLEMS]}


def _path(details: ErrorDetails, given: Any) -> list[str]:
    path = []
    for step in details["loc"]:  # also names union choices, which are not in the input
        if (isinstance(given, dict) and step in given) or (
            isinstance(given, list) and isinstance(step, int) and step < len(given)
        ):
            given = given[step]  # type: ignore[index]
            path.append(str(step)[:60])
    return [*path, str(details["loc"][-1])] if details["type"] == "missing" else path


def _sentence(complaints: list[ErrorDetails]) -> str:
    if particular := next(filter(None, map(_about_the_value, complaints)), None):
        return particular
    takes = list(dict.fromkeys(filter(None, map(_takes, complaints))))
    if _TAKES["float"] in takes and _TAKES["int"] in takes:
        takes.remove(_TAKES["int"])
    shown = _shown(complaints[0]["input"])
    if not takes:
        return f"This can't be {shown}."
    return f"This takes {' or '.join(takes)}, not {shown}."


def _takes(details: ErrorDetails) -> str | None:
    return details.get("ctx", {}).get("expected") or _TAKES.get(details["type"].partition("_")[0])


def _about_the_value(details: ErrorDetails) -> str | None:
    """None where the value is not even of the right kind."""
    kind, context, value = details["type"], details.get("ctx", {}), details["input"]
    if kind == "missing":
        return "This field is required."
    if kind == "value_error":
        return str(context["error"])
    if kind in _BOUNDS:
        key, bound = _BOUNDS[kind]
        return f"This must be {bound.format(f'{context[key]:,.15g}')}, not {_shown(value)}."
    if kind.endswith(("too_short", "too_long")):
        unit = "characters" if kind.startswith("string") else "of these"
        if "max_length" in context:
            return f"Give at most {context['max_length']:,} {unit}."
        least = context["min_length"]
        return "This can't be empty." if least == 1 else f"Give at least {least:,} {unit}."
    if kind == "string_unicode":
        return BROKEN_TEXT
    return None


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f"'{value[:40]}…'" if len(value) > 40 else f"'{value}'"
    if isinstance(value, int) and abs(value) >= 10**15:
        return "so large a number"
    if isinstance(value, int | float):
        return f"{value:,.15g}"
    kinds = {list: "a list", tuple: "a list", dict: "an object", type(None): "null"}
    return kinds.get(type(value), "this kind of value")
