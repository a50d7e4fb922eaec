"""The spec: all that decides a portfolio's result. It is what is run, saved and swept."""

import hashlib
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from barb.amounts import Money, SignedMoney, not_a_switch
from barb.errors import BarbError, FieldError
from barb.market.bars import Ints
from barb.market.instruments import normalize_symbol
from barb.market.market import View
from barb.market.timeframes import TIMEFRAMES, parse_timeframe
from barb.requests import (
    COMMON,
    CONDITION,
    EXPRESSION,
    PERIOD_HELP,
    Definitions,
    Request,
    Symbols,
    in_any_case,
)

MAX_HELD = 500
USUAL_CAPITAL = 100_000.0


def _number(given: Any, per_percent: float) -> Any:
    """4 or "4%" as a number. Other text stays, as an expression."""
    found = re.fullmatch(r"\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))\s*(%?)\s*", str(not_a_switch(given)))
    return round(float(found[1]) * (per_percent if found[2] else 1), 12) if found else given


_PERCENT = BeforeValidator(lambda given: _number(given, 1))
Weight = Annotated[float | str, BeforeValidator(lambda given: _number(given, 0.01))]


class Portfolio(Request):
    weight: Annotated[Weight | dict[str, Weight], COMMON, EXPRESSION] = Field(
        description="A share of equity, 1 for all: one expression for each of symbols, or one by "
        "symbol, as SPY=0.6. Negative is short, unknown is 0, and the rest is cash."
    )
    symbols: Annotated[Symbols, COMMON] = Field(default=[], description="What it may hold.")
    timeframe: Annotated[str, COMMON] = Field(
        default="daily", description="The rows on which weights are worked out: daily to yearly."
    )
    period: Annotated[str | None, COMMON] = Field(default=None, description=PERIOD_HELP)
    trade_at: Literal["next_open", "close"] = Field(
        default="next_open", description="When a row's weights are traded."
    )
    rebalance: Annotated[str | None, CONDITION] = Field(
        default=None, description="A condition, or on_change of a weight. Default: every row."
    )
    capital: Annotated[Money | None, COMMON] = Field(
        default=None, description="At the start. Default: 100,000, or 0 with a deposit."
    )
    deposit: Annotated[SignedMoney, COMMON] = Field(
        default=0, description="Paid in at each rebalance; negative withdraws."
    )
    commission: Annotated[float, Field(ge=0, le=2), _PERCENT] = Field(
        default=0, description="A percent of each fill's value: 0.1 is 0.1%."
    )
    cash_yield: Annotated[float | str | None, _PERCENT, EXPRESSION] = Field(
        default=None, description="Percent a year on cash and on debt, or an expression."
    )
    benchmark: str | None = Field(
        default=None,
        description="A symbol to hold with the same deposits. Default: the one in use.",
    )
    map: Annotated[Definitions, EXPRESSION] = Field(
        default={}, description="Names for expressions, to use in any field."
    )

    _any_case = field_validator("trade_at", mode="before")(in_any_case)

    @field_validator("weight")
    @classmethod
    def _by_symbol(cls, weight: Any) -> Any:
        if not isinstance(weight, dict):
            return weight
        named = {normalize_symbol(symbol): share for symbol, share in weight.items()}
        if not 0 < len(named) == len(weight):
            raise BarbError("Name each symbol once, as in SPY=0.6.")
        return named

    @field_validator("rebalance", mode="before")
    @classmethod
    def _not_a_timeframe(cls, given: Any) -> Any:
        if str(given).strip().lower() in TIMEFRAMES:
            raise BarbError(f"This takes a condition. For that, set timeframe to {given}.")
        return str(given).lower() if isinstance(given, bool) else given

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not self.start and self.deposit <= 0:
            raise FieldError({"capital": "Give an amount above 0, or a deposit."})
        if len(self.weights("")) > MAX_HELD:
            raise FieldError({"symbols": f"A portfolio may hold {MAX_HELD} symbols."})
        return self

    @property
    def start(self) -> float:
        usual = 0.0 if self.deposit > 0 else USUAL_CAPITAL
        return usual if self.capital is None else self.capital

    @property
    def on_change(self) -> bool:
        return (self.rebalance or "").strip().lower() == "on_change"

    def earliest_fill(self, row_days: Ints) -> Ints:
        """The first day on which the weights of rows that end on these days can be traded."""
        return row_days if self.trade_at == "close" else row_days + 1

    def weights(self, own: str) -> dict[str, float | str]:
        """By symbol. `own` is held if none is named."""
        if isinstance(self.weight, dict):
            return dict.fromkeys(self.symbols, 0.0) | self.weight
        return dict.fromkeys(self.symbols or [own], self.weight)

    @property
    def expressions(self) -> list[str]:
        fields = *self.weights("").values(), self.rebalance, self.cash_yield
        return [text for text in fields if isinstance(text, str)]

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    @property
    def idea(self) -> Self:
        """The rules alone, whatever the costs and the account."""
        return self.but(capital=None, deposit=0, commission=0, cash_yield=None)

    def fingerprint(self, view: View) -> str:
        """Equal for runs of the same rules on the same days, however they were spaced."""
        terms = set(Portfolio.model_fields) - {"period", "benchmark", "timeframe"}
        rules = self.model_dump_json(include=terms, exclude_defaults=True).replace(" ", "")
        run = rules, parse_timeframe(self.timeframe), view.first_day, view.last_day
        digest = hashlib.blake2b(repr(run).encode(), digest_size=8).hexdigest()
        return f"{view.instrument.symbol}:{digest}"

    def describe(self, own: str) -> str:
        """A title for a card that was given none."""
        weights = self.weights(own)
        if len(weights) > 6:
            return f"Portfolio of {len(weights)} symbols"
        fixed = {s: f"{100 * w:.3g}% {s}" for s, w in weights.items() if not isinstance(w, str)}
        is_fixed = fixed.keys() == weights.keys()
        return ", ".join(fixed.values()) if is_fixed else f"Portfolio of {', '.join(weights)}"
