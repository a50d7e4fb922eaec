"""The base of every request: strict about its fields, and clear about what is wrong with them."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from barb.errors import FieldError, did_you_mean
from barb.problems import BROKEN_TEXT, problems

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
