"""What a strategy may say."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from barb.amounts import MoneyOrPercent, Points, Share, not_a_switch, share_in
from barb.backtest.loop import MAX_PARTS
from barb.errors import BarbError, FieldError
from barb.requests import COMMON, CONDITION, EXPRESSION, PRICE, Request, in_any_case

MAX_STRATEGIES = 8
MAX_WHOLE = 1_000_000

_WORDS = ("direction", "entry_at", "exit_at", "trailing_mode")
_EXPRESSIONS = (
    *("entry", "entry_stop", "entry_limit", "exit_when", "stop_loss", "stop_price"),
    *("take_profit", "exit_target", "trailing_stop", "breakeven_after"),
)

Level = Annotated[float | str, BeforeValidator(not_a_switch)]
Whole = Annotated[int, Field(ge=1, le=MAX_WHOLE), BeforeValidator(not_a_switch)]


def _optional(description: str) -> Any:
    return Field(default=None, description=description)


class ScaleOut(Request):
    model_config = ConfigDict(json_schema_extra={"x-shorthand": "{percent}%@{take_profit}"})

    percent: Share = Field(description="A percent of the first size.")
    take_profit: Annotated[Level | None, EXPRESSION] = _optional("A distance, or 1R.")
    exit_target: Annotated[Level | None, PRICE] = _optional("A price.")

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.take_profit is None) == (self.exit_target is None):
            raise FieldError(
                {"take_profit": "Give a part either a distance here, or a price in exit_target."}
            )
        return self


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
    flat_at: str | None = _optional("Exit by this time (15:30, or close) and stop for the day.")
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
    slippage: Points | None = _optional("Points lost on each market or stop fill.")
    commission: MoneyOrPercent | None = _optional(
        "Money a contract, round trip; or 0.05% of each fill's value. Both default to the "
        "trader's saved costs."
    )
    contracts: Whole | None = _optional("A fixed size. Default: 1.")
    risk_per_trade: MoneyOrPercent | None = _optional(
        "Size so that the first stop risks this much money, or 1% of equity."
    )
    position: MoneyOrPercent | None = _optional("Size by value: money, or 100% of equity.")
    scale_out: Annotated[tuple[ScaleOut, ...], Field(max_length=MAX_PARTS)] | None = _optional(
        "Parts that leave at their own targets. The rest runs on."
    )
    exit_at: Literal["open", "close"] = Field(
        default="open", description="close fills exit_when at the close of its own bar."
    )
    trailing_mode: Literal["fixed", "rolling"] = Field(
        default="fixed", description="rolling works trailing_stop out afresh as the trade goes."
    )

    @field_validator("contracts", mode="before")
    @classmethod
    def _no_fraction(cls, given: Any) -> Any:
        if re.fullmatch(r"[0-9]*\.[0-9]*[1-9][0-9]*", str(given).strip()):
            raise BarbError(
                "Contracts are whole. For a smaller one use trade_as, such as MNQ on NQ; for a "
                "fraction of a coin or a lot, use position."
            )
        return given

    _any_case = field_validator(*_WORDS, mode="before")(in_any_case)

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
        if self.trailing_mode == "rolling" and self.trailing_stop is None:
            raise FieldError({"trailing_mode": "This needs a trailing_stop."})
        if (shares := sum(part.percent for part in self.parts)) > 100 + 1e-9:
            raise FieldError({"scale_out": f"The parts add up to {shares:g}%, which is over 100%."})
        return self

    @model_validator(mode="after")
    def _sized_once(self) -> Self:
        ways = [n for n in ("contracts", "risk_per_trade", "position") if vars(self)[n] is not None]
        if ways[1:]:
            raise FieldError({ways[0]: f"Give {ways[0]} or {ways[1]}, not both."})
        if self.risk_per_trade is not None and (self.size in (0, "0%") or not self.has_stop):
            raise FieldError({"risk_per_trade": "This needs an amount above 0, and a stop."})
        if self.size in (0, "0%"):
            raise FieldError({"position": "Give an amount above 0, or a percent such as 100%."})
        for name in ("risk_per_trade", "commission"):
            if share_in(vars(self)[name]) > 1:
                raise FieldError({name: "This can't be over 100%."})
        return self

    @property
    def size(self) -> float | str | None:
        """The money, or percent of equity, by which trades are sized; None for a fixed size."""
        return self.position if self.risk_per_trade is None else self.risk_per_trade

    @property
    def parts(self) -> tuple[ScaleOut, ...]:
        return self.scale_out or ()

    @property
    def expressions(self) -> list[str]:
        """Every text that may be an expression."""
        given = [getattr(self, name) for name in _EXPRESSIONS]
        given += [part.take_profit or part.exit_target for part in self.parts]
        return [text for text in given if isinstance(text, str)]

    @property
    def has_costs(self) -> bool:
        return bool(self.slippage) or self.commission not in (None, 0, "0%")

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


def field_path(place: int, count: int) -> str:
    return "strategy" if count == 1 else f"strategy.{place}"
