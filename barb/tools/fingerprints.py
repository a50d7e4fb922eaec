"""Names for the variants that a conversation has run, so that none is counted twice."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from barb.backtest.account import Account
from barb.backtest.strategy import Strategy
from barb.market.market import View
from barb.tools.base import ToolContext

# Saved conversations hold hashes of these fields' values in this order, so it can never change.
# Any other field counts by its name, and only where it is set.
_BY_POSITION = (
    *("entry", "direction", "stop_loss", "take_profit", "stop_price", "exit_target", "exit_when"),
    *("exit_bars", "flat_at", "trailing_stop", "breakeven_after", "entry_at", "entry_stop"),
    *("entry_limit", "max_trades_per_day", "slippage", "commission", "contracts", "risk_per_trade"),
)
_OF_THE_REQUEST = {"capital", "trade_as", "daily_loss_limit", "orders_work", "map"}
_UNSIZED_AND_FREE = {
    name: Strategy.model_fields[name].default
    for name in ("slippage", "commission", "contracts", "risk_per_trade", "position")
}
_CHOSEN = " chosen as "


def fingerprint(strategies: Sequence[Strategy], shared: BaseModel, view: View) -> str:
    """Equal for runs of the same rules on the same bars, however the numbers were written."""
    rules = [
        [_plain(getattr(strategy, name)) for name in _BY_POSITION]
        + _by_name(strategy.model_dump(exclude=set(_BY_POSITION), exclude_defaults=True))
        for strategy in strategies
    ]
    bars = view.window.start, view.window.end, view.rows.size, view.first_day, view.last_day
    terms = _by_name(shared.model_dump(include=_OF_THE_REQUEST, exclude_defaults=True))
    digest = hashlib.blake2b(repr((rules, bars, *terms)).encode(), digest_size=8).hexdigest()
    return f"{view.instrument.symbol}:{digest}"


def all_tried(context: ToolContext, ran: frozenset[str]) -> frozenset[str]:
    """Those of the conversation and these. One saved without a symbol is of the chat's own."""
    symbol = context.market.instrument.symbol
    names = (name.split(_CHOSEN)[0] for name in context.tried)
    return ran.union(name if ":" in name else f"{symbol}:{name}" for name in names)


def as_chosen(strategies: Sequence[Strategy], shared: BaseModel, view: View, last_seen: int) -> str:
    """A sweep's winner, with the days of the view that chose it. It counts as its fingerprint."""
    days = f"{view.first_day} {last_seen}"
    return (
        f"{fingerprint(strategies, shared, view)}{_CHOSEN}{_idea(strategies, shared, view)} {days}"
    )


def chosen_until(
    context: ToolContext, strategies: Sequence[Strategy], shared: BaseModel, view: View
) -> int | None:
    """The last day on which a sweep chose these rules, if it chose on any day of the view."""
    idea = f"{_CHOSEN}{_idea(strategies, shared, view)} "
    spans = (map(int, name.split(idea)[1].split()) for name in context.tried if idea in name)
    shared_days = (
        last for first, last in spans if first <= view.last_day and last >= view.first_day
    )
    return max(shared_days, default=None)


def _idea(strategies: Sequence[Strategy], shared: BaseModel, view: View) -> str:
    """The same for any period, costs, size and account: none makes the seen days unseen."""
    rules = [strategy.model_copy(update=_UNSIZED_AND_FREE) for strategy in strategies]
    terms = shared.model_copy(update=Account().model_dump())
    return fingerprint(rules, terms, replace(view, first_day=0, last_day=0))


def _by_name(fields: dict[str, Any]) -> list[str]:
    return [f"{name}={_plain(value)}" for name, value in sorted(fields.items()) if value]


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return repr(_by_name(value))
    if isinstance(value, list | tuple):
        return repr([_plain(item) for item in value])
    return str(value).replace(" ", "").removesuffix(".0")
