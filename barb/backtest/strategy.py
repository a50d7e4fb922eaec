"""What a strategy may say."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from barb.amounts import MoneyOrPercent, PointsOrTicks, Share, not_a_switch, share_in
from barb.backtest.loop.codes import MAX_PARTS, MAX_STEPS
from barb.errors import BarbError, FieldError
from barb.market import Instrument
from barb.requests import COMMON, CONDITION, EXPRESSION, PRICE, Request, in_any_case

MAX_STRATEGIES = 8
MAX_WHOLE = 1_000_000
MAX_LEVERAGE = 4  # of a stock that is sized by risk alone: what a US day trader may borrow
MAX_TIMES = 20  # that one step may add

# The fields that hold a level: where an entry rests, and the prices and distances of its exits.
RESTING = ("entry_stop", "entry_limit")
PRICES = ("stop_price", "exit_target")
DISTANCES = ("stop_loss", "take_profit", "trailing_stop", "breakeven_after")
_EXPRESSIONS = (*RESTING, *PRICES, *DISTANCES, "exit_when", "contracts", "when")
_WORDS = ("direction", "entry_at", "exit_at", "trailing_mode")

Level = Annotated[float | str, BeforeValidator(not_a_switch)]
Whole = Annotated[int, Field(ge=1, le=MAX_WHOLE), BeforeValidator(not_a_switch)]


_WHOLE: TypeAdapter[int] = TypeAdapter(Whole)


def _whole_or_text(given: Any) -> Any:
    """A number stays one, so that its bounds hold."""
    if isinstance(given, str) and not re.fullmatch(r"[-+]?[0-9.]+", given.strip()):
        return given
    return _WHOLE.validate_python(given)


def _contracts(given: Any) -> Any:
    if re.fullmatch(r"[0-9]*\.[0-9]*[1-9][0-9]*", str(given).strip()):
        raise BarbError(
            "Contracts are whole. For a smaller one use trade_as, such as MNQ on NQ; for a "
            "fraction of a coin or a lot, use position."
        )
    return _whole_or_text(given)


def _as_condition(given: Any) -> Any:
    return str(given).lower() if isinstance(given, bool) else given


Contracts = Annotated[int | str, BeforeValidator(_contracts)]
GoodFor = Annotated[
    int | Literal["session"], BeforeValidator(_whole_or_text), BeforeValidator(in_any_case)
]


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


def _check_size(sized: "Strategy | AddStep", *, has_stop: bool = True) -> None:
    if sized.contracts is not None:
        for name in ("risk_per_trade", "position"):
            if vars(sized)[name] is not None:
                raise FieldError({"contracts": f"Give contracts or {name}, not both."})
    if sized.risk_per_trade is not None and (sized.risk_per_trade in (0, "0%") or not has_stop):
        raise FieldError({"risk_per_trade": "This needs an amount above 0, and a stop."})
    if sized.position in (0, "0%"):
        raise FieldError({"position": "Give an amount above 0, or a percent such as 100%."})
    if share_in(sized.risk_per_trade) > 1:
        raise FieldError({"risk_per_trade": "This can't be over 100%."})


def _order(placed: "Strategy | AddStep") -> str:
    if placed.entry_stop is not None:
        return "stop"
    return "market" if placed.entry_limit is None else "limit"


def _reads_equity(sized: "Strategy | AddStep") -> bool:
    return bool(re.search(r"\bequity\b", str(sized.contracts)))


class AddStep(Request):
    when: Annotated[str | None, CONDITION] = _optional("A condition, which fills as entry does.")
    entry_stop: Annotated[Level | None, PRICE] = _optional("Or a stop order at this level.")
    entry_limit: Annotated[Level | None, PRICE] = _optional("Or a limit order.")
    contracts: Annotated[Contracts | None, EXPRESSION] = _optional("Default: the first fill's.")
    risk_per_trade: MoneyOrPercent | None = _optional("Or a size by risk, to the stop.")
    position: MoneyOrPercent | None = _optional("Or a size by value.")
    times: Annotated[Whole, Field(le=MAX_TIMES)] = Field(default=1, description="How often.")

    _constant_condition = field_validator("when", mode="before")(_as_condition)

    @model_validator(mode="after")
    def _one_order(self) -> Self:
        if [self.when, self.entry_stop, self.entry_limit].count(None) != 2:
            raise FieldError({"when": "Give a step one of when, entry_stop and entry_limit."})
        _check_size(self)
        return self

    @property
    def order(self) -> str:
        return _order(self)


class Strategy(Request):
    entry: Annotated[str, CONDITION] = Field(description="A condition on the signal bars.")
    direction: Literal["long", "short"] = Field(description="long or short.")
    stop_loss: Annotated[Level | None, COMMON, EXPRESSION] = _optional(
        "A distance from the fill: points (20), 8 ticks, 2% or an expression (2 * atr(14))."
    )
    take_profit: Annotated[Level | None, COMMON, EXPRESSION] = _optional(
        "A distance, or a multiple of the first stop (2R)."
    )
    stop_price: Annotated[Level | None, PRICE] = _optional(
        "A price expression. A line (vwap, sma) or follow(low) moves it. The nearer stop holds."
    )
    exit_target: Annotated[Level | None, PRICE] = _optional(
        "A price expression, such as prev(close). A line moves it."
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
        default="auto", description="When to fill; auto is the first open at which entry is known."
    )
    entry_stop: Annotated[Level | None, PRICE] = _optional(
        "Rest a stop order at this price for the bar."
    )
    entry_limit: Annotated[Level | None, PRICE] = _optional(
        "Rest a limit order at this price for the bar."
    )
    max_trades_per_day: Whole | None = _optional("Entries allowed in a trading day.")
    slippage: PointsOrTicks | None = _optional(
        "Points, or 1 tick, lost on each market or stop fill."
    )
    commission: MoneyOrPercent | None = _optional(
        "Money a contract, round trip; or 0.05% of each fill's value. Default, as for "
        "slippage: the settings'."
    )
    contracts: Annotated[Contracts | None, EXPRESSION] = _optional(
        "A size, or an expression for one. Default: 1."
    )
    risk_per_trade: MoneyOrPercent | None = _optional(
        "Size so that the first stop risks this much money, or 1% of equity."
    )
    position: MoneyOrPercent | None = _optional(
        "Size by value: money, or 100% of equity. With risk_per_trade, the smaller holds."
    )
    scale_out: Annotated[tuple[ScaleOut, ...], Field(max_length=MAX_PARTS)] | None = _optional(
        "Parts that leave at their own targets. The rest runs on."
    )
    exit_at: Literal["open", "close"] = Field(
        default="open", description="close fills exit_when at the close of its own bar."
    )
    trailing_mode: Literal["fixed", "rolling"] = Field(
        default="fixed", description="rolling works trailing_stop out afresh as the trade goes."
    )
    good_for: GoodFor | None = _optional("Bars that a resting entry lasts, or session. Default: 1.")
    add: Annotated[tuple[AddStep, ...], Field(max_length=MAX_STEPS)] | None = _optional(
        "Steps that add to the trade, in order."
    )

    _any_case = field_validator(*_WORDS, mode="before")(in_any_case)

    _constant_condition = field_validator("entry", "exit_when", mode="before")(_as_condition)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.entry_stop is not None and self.entry_limit is not None:
            raise FieldError({"entry_limit": "Give entry_stop or entry_limit, not both."})
        if self.resting_price is not None and self.entry_at == "close":
            raise FieldError({"entry_at": "A resting order can't also enter at the close."})
        if self.good_for is not None and self.resting_price is None:
            raise FieldError(
                {"good_for": "This is for an order that rests: entry_stop or entry_limit."}
            )
        if self.trailing_mode == "rolling" and self.trailing_stop is None:
            raise FieldError({"trailing_mode": "This needs a trailing_stop."})
        if (shares := sum(part.percent for part in self.parts)) > 100 + 1e-9:
            raise FieldError({"scale_out": f"The parts add up to {shares:g}%, which is over 100%."})
        return self

    @model_validator(mode="after")
    def _sized(self) -> Self:
        _check_size(self, has_stop=self.has_stop)
        if not self.has_stop and any(step.risk_per_trade for step in self.steps):
            raise FieldError({"add": "A step that is sized by risk needs a stop."})
        if share_in(self.commission) > 1:
            raise FieldError({"commission": "This can't be over 100%."})
        return self

    @property
    def size(self) -> float | str | None:
        """The money, or percent of equity, by which trades are sized; None for contracts."""
        return self.position if self.risk_per_trade is None else self.risk_per_trade

    @property
    def goes_by_equity(self) -> bool:
        """Whether the size of the entry, or of an add, is written in terms of equity."""
        return any(
            share_in(each.risk_per_trade) or share_in(each.position) or _reads_equity(each)
            for each in self.sized.values()
        )

    @property
    def sized_in_money(self) -> bool:
        """Whether it stakes alike on a cheap market and a dear one."""
        in_contracts = (s.contracts is not None and not _reads_equity(s) for s in self.steps)
        return (self.size is not None or _reads_equity(self)) and not any(in_contracts)

    @property
    def fixed_size(self) -> int | None:
        """The contracts of every trade, if that never varies."""
        varies = self.size is not None or isinstance(self.contracts, str) or self.steps
        return None if varies else int(self.contracts or 1)

    @property
    def steps(self) -> tuple[AddStep, ...]:
        return self.add or ()

    @property
    def parts(self) -> tuple[ScaleOut, ...]:
        return self.scale_out or ()

    @property
    def sized(self) -> "dict[str, Strategy | AddStep]":
        """The entry and each add, by how the paths of their fields begin."""
        return {"": self, **{f"add.{n}.": step for n, step in enumerate(self.steps)}}

    @property
    def written(self) -> dict[str, float | str]:
        """By path, the levels, conditions and sizes that are set, but for the entry and a count."""
        parts = {f"scale_out.{n}.": part for n, part in enumerate(self.parts)}
        given = {
            at + name: vars(each)[name]
            for at, each in (self.sized | parts).items()
            for name in _EXPRESSIONS
            if name in vars(each)
        }
        return {path: value for path, value in given.items() if isinstance(value, float | str)}

    @property
    def expressions(self) -> list[str]:
        """Every text that may be an expression."""
        return [self.entry, *(text for text in self.written.values() if isinstance(text, str))]

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "long" else -1.0

    @property
    def resting_price(self) -> float | str | None:
        return self.entry_limit if self.entry_stop is None else self.entry_stop

    @property
    def order(self) -> str:
        return _order(self)

    @property
    def has_stop(self) -> bool:
        return (self.stop_loss, self.stop_price, self.trailing_stop) != (None, None, None)


StrategyLike = Strategy | Mapping[str, Any] | Sequence[Strategy | Mapping[str, Any]]


def is_capped(sized: Strategy | AddStep, contract: Instrument) -> bool:
    """At MAX_LEVERAGE. A market that nobody has described is sized as shares are."""
    undescribed = contract.profile == "plain" and contract.point_value is None
    by_risk_alone = bool(sized.risk_per_trade) and not sized.position
    return by_risk_alone and (contract.profile == "stock" or undescribed)


def field_path(place: int, count: int) -> str:
    return "strategy" if count == 1 else f"strategy.{place}"
