"""The base of every request: strict about its fields, and clear about what is wrong with them."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from barb.errors import BarbError, FieldError, did_you_mean

SESSION_HELP = "A session's name or a span such as 09:30-10:30. Default: the instrument's own."
PERIOD_HELP = (
    "Trading days: 2024, 2024-03, 2024-03-15, 2024-01:2024-06, 2023:, :2022, last_week, "
    "last_month, last_year or last_50. Default: all the data."
)
TIMEFRAME_HELP = "1m 5m 15m 30m 1h 2h 4h daily weekly monthly quarterly yearly."


class Request(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,  # a period of 2024
        validate_by_name=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Null means "not given", and an unknown field gets a suggestion."""
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in map(str, given):
            if name not in known and name not in cls.model_fields:
                advice = did_you_mean(name, known) or f" The fields are {', '.join(known)}."
                raise FieldError({name[:60]: f"Unknown field.{advice}"})
        return {name: value for name, value in given.items() if value is not None}

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Validate, raising FieldError with a dotted path for each field at fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems: dict[str, str] = {}
            for details in error.errors():
                for path, problem in _problems(details, given).items():
                    problems.setdefault(path or "request", problem)
            # Each choice of a union complains; the one that got furthest is the one that was meant.
            deepest = [p for p in problems if not any(q.startswith(f"{p}.") for q in problems)]
            raise FieldError({path: problems[path] for path in deepest[:8]}) from None


def _problems(details: ErrorDetails, given: Any) -> dict[str, str]:
    path = []
    for step in details["loc"]:  # also names union choices, which are not in the input
        if (isinstance(given, dict) and step in given) or (
            isinstance(given, list) and isinstance(step, int)
        ):
            given = given[step]  # type: ignore[index]
            path.append(str(step))
    cause = details.get("ctx", {}).get("error")
    if details["type"] == "missing":
        return {".".join([*path, str(details["loc"][-1])]): "This field is required."}
    if isinstance(cause, FieldError):
        return {".".join([*path, name]): problem for name, problem in cause.fields.items()}
    if details["type"] == "model_type":
        return {".".join(path): "This must be a JSON object."}
    return {".".join(path): str(cause) if isinstance(cause, BarbError) else f"{details['msg']}."}
