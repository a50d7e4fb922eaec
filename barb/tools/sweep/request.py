"""A sweep's request: a backtest's, with placeholders such as {stop} in its fields."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, StrictFloat, StrictInt, StrictStr, model_validator

from barb.backtest.spec import Setup, Strategies
from barb.contract import fields
from barb.errors import FieldError
from barb.requests import ASKED_FOR, Request
from barb.studies.grid import MAX_VARIANTS, Value, Variant, expand, fill, label, placeholders
from barb.tools import strategies
from barb.tools.base import Titled
from barb.tools.strategies import PORTFOLIO_HELP, BacktestRequest, PortfolioRequest

MAX_PARAMS = 6
MAX_PARTS = 20

_FIXED = "This is the same for every variant."
_SAME_FOR_ALL = ("title", "session", "period", "timeframe", "group_by")
_SWEPT = [name for name in BacktestRequest.model_fields if name not in _SAME_FOR_ALL]
_SWEPT.append("portfolio")

Values = Annotated[
    list[StrictInt | StrictFloat | StrictStr], Field(min_length=1, max_length=MAX_VARIANTS)
]


class _Fixed(Setup, Titled):
    pass


class _Grid(Request):
    params: dict[str, Values] = Field(
        min_length=1, max_length=MAX_PARAMS, description="The values to try for each placeholder."
    )


class SweepRequest(_Grid, BacktestRequest):
    # A field that can be swept holds the first variant's value: read each variant's own.
    strategy: Annotated[Strategies | None, ASKED_FOR] = Field(  # type: ignore[assignment]
        default=None,
        description="A strategy, or a list, with placeholders such as {stop} in any field. "
        "The account's fields and map may hold them too.",
    )
    portfolio: dict[str, Any] | None = Field(default=None, description=PORTFOLIO_HELP)
    walk_forward: int | None = Field(
        default=None,
        ge=2,
        le=MAX_PARTS,
        description="Cut the last 60% of the days into this many parts, and choose before each.",
    )
    unseen_from: str | None = Field(
        default=None, description="Keep back the days from this date, not a share."
    )
    _variants: list[Variant[Any]] = PrivateAttr()
    _given: dict[str, Any] = PrivateAttr()  # with its placeholders

    def variants(self) -> list[Variant[Any]]:
        """Of strategies, or else of portfolios."""
        return self._variants

    def input_for(self, period: str) -> dict[str, Any]:
        """The input of this sweep of portfolios, over another period."""
        held = {name: value for name, value in self._given["portfolio"].items() if name != "period"}
        return self._given | {"portfolio": held, "period": period}

    @model_validator(mode="wrap")
    @classmethod
    def _filled_in(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        given = strategies.without_blank_strategy(given)
        holds = given.get("portfolio") is not None
        if not (holds or isinstance(given.get("strategy"), dict | list | tuple)):
            validate(given)
            BacktestRequest.parse({})  # which asks for a strategy
        cls.refuse_unknown(given)
        params = _Grid.parse({"params": given.get("params")}).params
        for name in _SAME_FOR_ALL[1:]:
            if placeholders(given.get(name)) & set(params):
                raise FieldError({name: f"{_FIXED} Compare them instead."})
        fixed = {name: given[name] for name in _SAME_FOR_ALL if name in given}
        _Fixed.parse(fixed)  # so that no variant is blamed for these
        swept = {name: given[name] for name in _SWEPT if name in given}
        read: Callable[[Any], Any] = _portfolio if holds else BacktestRequest.parse
        variants = expand(swept, params, lambda own: read(fixed | own))
        if len({variant.spec.period for variant in variants}) > 1:
            raise FieldError({"portfolio.period": _FIXED})
        request = validate(given | {n: fill(v, variants[0].params) for n, v in swept.items()})
        request._variants, request._given = variants, given
        return request

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
        schema = super().model_json_schema(*args, **options)
        for record in [schema, *schema["$defs"].values()]:
            for field in fields.Field("", record).fields:
                if record is not schema or field.name in _SWEPT:
                    record["properties"][field.name] = _with_placeholders(field)
        return schema


def _portfolio(given: Mapping[str, Any]) -> PortfolioRequest:
    kept = {name: value for name, value in given.items() if name != "title" and value is not None}
    return PortfolioRequest.within(kept)


def as_backtest(sweep: Mapping[str, Any], chosen: Mapping[str, Value]) -> dict[str, Any]:
    """The backtest or portfolio input of one variant of a sweep's input."""
    fixed = {name: sweep[name] for name in (*_SAME_FOR_ALL, "symbol") if name in sweep}
    swept = fill({name: sweep[name] for name in _SWEPT if name in sweep}, chosen)
    title = ": ".join(filter(None, (str(sweep.get("title") or "")[:100], label(chosen))))
    if isinstance(held := swept.pop("portfolio", None), dict):
        swept |= held | {"tool": "run_portfolio"}
    return {**fixed, **swept, "title": title[:200]}


def _with_placeholders(field: fields.Field) -> fields.Schema:
    """A plain value may also be any text or, unless it is required text, a number."""
    forms = field.schema.get("anyOf", [field.schema])
    if any("$ref" in form for form in forms) or field.forms.keys() & {"array", "object"}:
        return field.schema
    text = [{"type": "string", "enum": field.choices}] if field.choices else []
    number = [] if field.required and list(field.forms) == ["string"] else [{"type": "number"}]
    switch = [{"type": "boolean"}] if "boolean" in field.forms else []
    kept = {
        key: value
        for form in [*forms, field.schema]
        for key, value in form.items()
        if key in ("description", "default") or key.startswith("x-")
    }
    return kept | {"anyOf": [*text, *number, *switch, {"type": "string"}]}
