"""The base of every request: strict about its fields, and clear about what is wrong with them."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from barb.errors import FieldError, did_you_mean

SESSION_HELP = "A session's name or a span such as 09:30-10:30. Default: the instrument's own."
PERIOD_HELP = (
    "Trading days: 2024, 2024-03, 2024-03-15, 2024-01:2024-06, 2023:, :2022, last_week, "
    "last_month, last_year or last_50. Default: all the data."
)
TIMEFRAME_HELP = "minutes or hours (3m, 4h), daily, weekly, monthly, quarterly or yearly."

# Marks for forms, as in `Annotated[str | None, COMMON, CONDITION]`. Where some fields are common,
# the others fold away while empty. The rest say that a field takes an expression, and of what.
COMMON = Field(json_schema_extra={"x-common": True})
ASKED_FOR = Field(json_schema_extra={"x-required": True})  # though another may stand in for it
CONDITION = Field(json_schema_extra={"x-expression": "condition"})
PRICE = Field(json_schema_extra={"x-expression": "price"})
EXPRESSION = Field(json_schema_extra={"x-expression": "value"})

MAX_NAMES = 50
Definitions = Annotated[dict[str, str], Field(max_length=MAX_NAMES)]  # for expressions, as in `map`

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


def _one_by_one(given: Any) -> Any:
    """A pasted watchlist has commas, spaces or lines."""
    listed = [given] if isinstance(given, str) else given
    if not isinstance(listed, list) or not all(isinstance(text, str) for text in listed):
        return given
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", " ".join(listed).upper())))


Symbols = Annotated[list[str], BeforeValidator(_one_by_one)]


class Request(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # a period of 2024
        validate_by_name=True,
        defer_build=True,  # a command uses few of them
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Null means "not given". An unknown or a missing field gets advice."""
        if not isinstance(given, dict):
            return given
        cls.refuse_unknown(given)
        given = {name: value for name, value in given.items() if value is not None}
        missing = {
            field.alias or name: _required(field.description)
            for name, field in cls.model_fields.items()
            if field.is_required() and name not in given and field.alias not in given
        }
        if missing:
            raise FieldError(missing)
        return given

    @classmethod
    def refuse_unknown(cls, given: dict[Any, Any]) -> None:
        if given.keys() <= cls.model_fields.keys():
            return
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in map(str, given):
            if name not in known and name not in cls.model_fields:
                advice = did_you_mean(name, known) or f" The fields are {', '.join(known)}."
                raise FieldError({name[:60]: f"Unknown field.{advice}"})

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Validate, raising FieldError with a dotted path for each field at fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            found = problems(error, given).items()
            raise FieldError({path or "request": problem for path, problem in found}) from None
        except UnicodeError:  # pydantic can't carry a message that quotes half a surrogate pair
            raise FieldError({"request": BROKEN_TEXT}) from None


def in_any_case(word: Any) -> Any:
    """For a field that takes one of a few words."""
    return word.strip().lower() if isinstance(word, str) else word


def _required(about: str | None) -> str:
    return "This field is required." + (f" Give {about[0].lower()}{about[1:]}" if about else "")


def problems(error: ValidationError, given: Any) -> dict[str, str]:
    """What pydantic found wrong, in a sentence for each field, by its dotted path. The whole
    input's path is empty."""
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
