"""The spec: all that decides a backtest's result. It is what is run, saved and swept."""

import hashlib
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from barb.amounts import Money, share_in
from barb.backtest.strategy import MAX_LEVERAGE, MAX_STRATEGIES, Strategy, is_capped
from barb.errors import BarbError, in_field
from barb.expressions.needs import Needs, needs_of
from barb.ledger.breakdowns import group_keys
from barb.market import Instrument, Market
from barb.market.instruments import traded_as
from barb.market.market import View
from barb.requests import (
    COMMON,
    EXPRESSION,
    PERIOD_HELP,
    SESSION_HELP,
    TIMEFRAME_HELP,
    Definitions,
    Request,
    in_any_case,
)

STRATEGY_HELP = "A strategy, or a list of them that share one position."
Strategies = Strategy | Annotated[list[Strategy], Field(min_length=1, max_length=MAX_STRATEGIES)]

# Saved conversations hold hashes of these fields' values in this order, so it can never change.
# Any other field counts by its name, and only where it is set.
_BY_POSITION = (
    *("entry", "direction", "stop_loss", "take_profit", "stop_price", "exit_target", "exit_when"),
    *("exit_bars", "flat_at", "trailing_stop", "breakeven_after", "entry_at", "entry_stop"),
    *("entry_limit", "max_trades_per_day", "slippage", "commission", "contracts", "risk_per_trade"),
)
_EQUITY = re.compile(r"\bequity\b(\s*\(\s*\))?")
_UNSIZED_AND_FREE = {
    name: Strategy.model_fields[name].default
    for name in ("slippage", "commission", "contracts", "risk_per_trade", "position")
}


class AccountTerms(Request):
    capital: Annotated[Money | None, COMMON] = Field(
        default=None, description="The account at the start. Turns on percent figures and sizes."
    )
    trade_as: str | None = Field(
        default=None, description="Trade another contract on these bars, such as MNQ on NQ."
    )
    daily_loss_limit: Money | None = Field(
        default=None, description="Leave and stop for the day once it has lost this much money."
    )
    orders_work: Literal["market", "session", "all"] = Field(
        default="market",
        description="When stops and targets work: whenever the market trades (a stock's regular "
        "hours), in the session only, or on all bars.",
    )

    reverse: bool = Field(
        default=False, description="An entry of the other side closes the trade and opens its own."
    )

    @field_validator("capital", "daily_loss_limit")
    @classmethod
    def _above_zero(cls, amount: float | None) -> float | None:
        if amount == 0:
            raise BarbError("Give an amount above 0, or leave this out.")
        return amount

    @field_validator("trade_as")
    @classmethod
    def _as_a_symbol(cls, symbol: str | None) -> str | None:
        return symbol and symbol.strip().upper().removeprefix("/")

    _any_case = field_validator("orders_work", mode="before")(in_any_case)


class _SignalBars(Request):
    session: Annotated[str | None, COMMON] = Field(default=None, description=SESSION_HELP)
    period: Annotated[str | None, COMMON] = Field(default=None, description=PERIOD_HELP)
    timeframe: Annotated[str, COMMON] = Field(
        default="daily", description=f"The signal bars: {TIMEFRAME_HELP}"
    )
    group_by: Annotated[str | list[str] | None, EXPRESSION] = Field(
        default=None,
        description="Split the P&L by expressions on the signal bar, direction or exit_reason.",
    )
    map: Annotated[Definitions, EXPRESSION] = Field(
        default={}, description="Names for expressions, to use in any field."
    )


class Setup(AccountTerms, _SignalBars):
    """A spec without its strategies."""

    @property
    def group_keys(self) -> list[str]:
        return group_keys(self.group_by)

    def needs_of(self, strategies: Sequence[Strategy]) -> Needs:
        texts = {text for strategy in strategies for text in strategy.expressions}
        timed = any((s.flat_at or "close").strip().lower() != "close" for s in strategies)
        return needs_of([*texts, *self.group_keys], self.map) | Needs(intraday=timed)

    def view_for(self, market: Market, needs: Needs) -> View:
        with in_field("timeframe"):
            size = market.timeframe(self.timeframe)
        return needs.view(market, size, self.session, self.period)


_TERMS = {*AccountTerms.model_fields, "map"}


class Spec(Setup):
    strategy: Strategies = Field(description=STRATEGY_HELP)

    @property
    def strategies(self) -> list[Strategy]:
        return self.strategy if isinstance(self.strategy, list) else [self.strategy]

    @property
    def needs(self) -> Needs:
        return self.needs_of(self.strategies)

    def view(self, market: Market) -> View:
        return self.view_for(market, self.needs)

    def contract(self, view: View) -> Instrument:
        with in_field("trade_as"):
            return traded_as(view.instrument, self.trade_as)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def on(self, contract: Instrument) -> Self:
        """With the trader's saved costs wherever a strategy has none of its own."""
        if not (saved := contract.saved_costs.get(contract.symbol)):
            return self
        return self.but(
            strategy=[
                each.model_copy(update={n: v for n, v in saved.items() if vars(each)[n] is None})
                for each in self.strategies
            ]
        )

    @property
    def idea(self) -> Self:
        """The rules alone, whatever the costs, size and account."""
        strategies = [each.model_copy(update=_UNSIZED_AND_FREE) for each in self.strategies]
        return self.but(strategy=strategies, **AccountTerms().model_dump(exclude={"reverse"}))

    def at_starting_capital(self, contract: Instrument) -> Self:
        """With sizes that stay as at the start, as each attempt at an evaluation begins. It has no
        capital left to lose, so it is never wiped out."""
        if (capital := self.capital) is None:
            return self

        def fixed(name: str, given: Any) -> Any:
            if isinstance(given, dict):
                return {key: fixed(key, value) for key, value in given.items()}
            if isinstance(given, tuple):
                return [fixed(name, each) for each in given]
            if name in ("risk_per_trade", "position"):
                return share_in(given) * capital or given
            if isinstance(given, str) and "equity" not in self.map:
                return _EQUITY.sub(f"{capital:.15g}", given)
            return given

        written = [fixed("", strategy.model_dump()) for strategy in self.strategies]
        for strategy, fields in zip(self.strategies, written, strict=True):
            steps = [fields, *(fields["add"] or ())]
            for step, own in zip(strategy.sized.values(), steps, strict=True):
                if is_capped(step, contract):
                    own["position"] = MAX_LEVERAGE * capital
        names = {name: fixed("", text) for name, text in self.map.items()}
        return self.but(capital=None, map=names, strategy=list(map(Strategy.parse, written)))

    def fingerprint(self, view: View) -> str:
        """Equal for runs of the same rules on the same bars, however they were spelled."""
        rules = [
            [_plain(getattr(strategy, name), name) for name in _BY_POSITION]
            + _by_name(strategy.model_dump(exclude=set(_BY_POSITION), exclude_defaults=True))
            for strategy in self.strategies
        ]
        bars = view.window.start, view.window.end, view.rows.size, view.first_day, view.last_day
        terms = _by_name(self.model_dump(include=_TERMS, exclude_defaults=True))
        terms += map(str, view.window.moving or ())
        digest = hashlib.blake2b(repr((rules, bars, *terms)).encode(), digest_size=8).hexdigest()
        return f"{view.instrument.symbol}:{digest}"

    def describe(self) -> str:
        """A title for a card that was given none."""
        strategies = self.strategies
        directions = " and ".join(dict.fromkeys(strategy.direction for strategy in strategies))
        entries = " / ".join(dict.fromkeys(strategy.entry for strategy in strategies))
        orders = [
            f"a {kind} of {' / '.join(prices)}"
            for kind, field in (("break", "entry_stop"), ("touch", "entry_limit"))
            if (prices := [str(p) for s in strategies if (p := getattr(s, field)) is not None])
        ]
        on = f" on {' / '.join(orders)}" if orders else ""
        when = f" when {entries}" if entries.lower() != "true" else "" if orders else " on any bar"
        return f"{directions.capitalize()}{on}{when}"[:200]


def _by_name(fields: dict[str, object]) -> list[str]:
    return [f"{name}={_plain(value)}" for name, value in sorted(fields.items()) if value]


def _plain(value: object, name: str = "") -> str:
    if name in ("slippage", "commission"):
        value = value or 0
    if isinstance(value, dict):
        return repr(_by_name(value))
    if isinstance(value, list | tuple):
        return repr([_plain(item) for item in value])
    return str(value).replace(" ", "").removesuffix(".0")
