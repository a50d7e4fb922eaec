"""What a query may ask."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from barb.errors import FieldError
from barb.requests import (
    COMMON,
    CONDITION,
    EXPRESSION,
    PERIOD_HELP,
    SESSION_HELP,
    TIMEFRAME_HELP,
    Definitions,
    Request,
)

MAX_COLUMNS = 50
MAX_STEPS = 10

Names = Annotated[list[str], Field(min_length=1, max_length=MAX_COLUMNS)]


class QueryStep(Request):
    session: Annotated[str | None, COMMON] = Field(default=None, description=SESSION_HELP)
    timeframe: Annotated[str | None, COMMON] = Field(
        default=None, alias="from", description=f"The rows: {TIMEFRAME_HELP} Default: daily."
    )
    map: Annotated[Definitions, COMMON, EXPRESSION] = Field(
        default={}, description="New columns, as name: expression. Later ones may use earlier ones."
    )
    period: Annotated[str | None, COMMON] = Field(default=None, description=PERIOD_HELP)
    where: Annotated[str | None, COMMON, CONDITION] = Field(
        default=None, description="A condition that keeps rows."
    )
    group_by: Annotated[str | Names | None, COMMON, EXPRESSION] = Field(
        default=None, description="A column, or a list of them. Without select it counts."
    )
    select: Annotated[str | Names | Definitions | None, COMMON, EXPRESSION] = Field(
        default=None,
        description="An aggregate, a list of them, or name: aggregate. Without it, the rows.",
    )
    sort: str | None = Field(default=None, description="A column of the result, then asc or desc.")
    limit: int | None = Field(
        default=None, ge=1, description="How many rows of the result to keep."
    )
    columns: Names | None = Field(default=None, description="The columns to show, in order.")


class Query(QueryStep):
    steps: list[QueryStep] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_STEPS,
        description="In place of the other fields: queries that each read the rows of the last.",
    )

    @model_validator(mode="after")
    def _steps_stand_alone(self) -> Self:
        if self.steps is None:
            return self
        if strays := list(self.model_dump(by_alias=True, exclude_defaults=True, exclude={"steps"})):
            raise FieldError({strays[0]: "With steps, this belongs inside a step."})
        if sum(len(step.map) for step in self.steps) > MAX_COLUMNS:
            raise FieldError({"steps": f"The steps may map {MAX_COLUMNS} columns in all."})
        first = self.steps[0]
        for place, step in enumerate(self.steps):
            if step.session not in (None, first.session):
                raise FieldError({f"steps.{place}.session": "Only the first step sets this."})
            if step.timeframe not in (None, first.timeframe or "daily"):
                raise FieldError({f"steps.{place}.from": "Only the first step sets this."})
        return self
