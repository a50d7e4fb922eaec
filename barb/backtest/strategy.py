"""What a strategy may say."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from barb.errors import BarbError, FieldError, in_field
from barb.requests import COMMON, CONDITION, EXPRESSION, PRICE, Request

MAX_STRATEGIES = 8
MAX_WHOLE = 1_000_000
MAX_AMOUNT = 1e12


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise BarbError("This takes a number, not true or false.")
    return value


Level = Annotated[float | str, BeforeValidator(_not_a_switch)]
Whole = Annotated[int, Field(ge=1, le=MAX_WHOLE), BeforeValidator(_not_a_switch)]
Amount = Annotated[float, Field(ge=0, le=MAX_AMOUNT), BeforeValidator(_not_a_switch)]


def _optional(description: str) -> Any:
    return Field(default=None, description=description)


class Strategy(Request):
    entry: Annotated[str, CONDITION] = Field(description="A condition on the signal bars.")
    direction: Literal["long", "short"] = Field(description="long or short.")
    stop_loss: Annotated[Level | None, COMMON, EXPRESSION] = _optional(
        "A distance from the fill: points (20), percent (2%) or an expression (2 * atr(14))."
    )
    take_profit: Annotated[Level | None, COMMON, EXPRESSION] = _optional(
        "A distance, or a multiple of the first stop (2R)."
    )
    stop_price: Annotated[Level | None, PRICE] = _optional(
        "A price expression. With stop_loss, the nearer holds."
    )
    exit_target: Annotated[Level | None, PRICE] = _optional(
        "A price expression, such as prev(close)."
    )
    exit_when: Annotated[str | None, COMMON, CONDITION] = _optional(
        "A condition, timed like entry, that exits at an open."
    )
    exit_bars: Annotated[Whole | None, COMMON] = _optional(
        "Exit at the close of the Nth bar; 1 is the entry's own."
    )
    flat_at: Annotated[str | None, COMMON] = _optional(
        "Exit by this time (15:30, or close) and stop for the day."
    )
    trailing_stop: Annotated[Level | None, EXPRESSION] = _optional(
        "A distance behind the best price so far."
    )
    breakeven_after: Annotated[Level | None, EXPRESSION] = _optional(
        "Once this far ahead (15, 1R), stop at the fill."
    )
    entry_at: Literal["auto", "open", "next_open", "close"] = Field(
        default="auto", description="auto takes the first open at which entry is known."
    )
    entry_stop: Annotated[Level | None, PRICE] = _optional(
        "Rest a stop order at this price for the bar."
    )
    entry_limit: Annotated[Level | None, PRICE] = _optional(
        "Rest a limit order at this price for the bar."
    )
    max_trades_per_day: Whole | None = _optional("Entries allowed in a trading day.")
    slippage: Amount = Field(default=0, description="Points lost on each market or stop fill.")
    commission: Amount = Field(default=0, description="Money a contract, round trip.")
    contracts: Whole | None = _optional("A fixed size. Default: 1.")
    risk_per_trade: Amount | None = _optional("Size so that the first stop risks this much money.")

    @field_validator("direction", "entry_at", mode="before")
    @classmethod
    def _in_any_case(cls, word: Any) -> Any:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("entry", "exit_when", mode="before")
    @classmethod
    def _constant_condition(cls, condition: Any) -> Any:
        return str(condition).lower() if isinstance(condition, bool) else condition

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.entry_stop is not None and self.entry_limit is not None:
            raise FieldError({"entry_limit": "Give entry_stop or entry_limit, not both."})
        if self.resting_price is not None and self.entry_at == "close":
            raise FieldError({"entry_at": "A resting order can't also enter at the close."})
        if self.risk_per_trade is not None and self.contracts is not None:
            raise FieldError({"contracts": "Give contracts or risk_per_trade, not both."})
        if self.risk_per_trade is not None and not (self.has_stop and self.risk_per_trade):
            raise FieldError({"risk_per_trade": "This needs an amount above 0, and a stop."})
        return self

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "long" else -1.0

    @property
    def resting_price(self) -> float | str | None:
        return self.entry_limit if self.entry_stop is None else self.entry_stop

    @property
    def has_stop(self) -> bool:
        return (self.stop_loss, self.stop_price, self.trailing_stop) != (None, None, None)


StrategyLike = Strategy | Mapping[str, Any] | Sequence[Strategy | Mapping[str, Any]]


def as_strategies(given: StrategyLike) -> tuple[Strategy, ...]:
    """One strategy, or several that share a position."""
    listed = [given] if isinstance(given, Strategy | Mapping) else list(given)
    if not 1 <= len(listed) <= MAX_STRATEGIES:
        raise FieldError({"strategy": f"Give 1 to {MAX_STRATEGIES} strategies."})
    strategies = []
    for place, one in enumerate(listed):
        with in_field(field_path(place, len(listed))):
            strategies.append(Strategy.parse(one))
    return tuple(strategies)


def field_path(place: int, count: int) -> str:
    return "strategy" if count == 1 else f"strategy.{place}"
