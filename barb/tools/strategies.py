"""Runs a strategy or a portfolio for a tool, and counts the variants that a conversation has run.

A variant goes by its fingerprint, so that none is counted twice.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import field_validator

from barb.backtest.engine import Backtest, run
from barb.backtest.spec import Spec
from barb.contract.fields import once_each, split
from barb.errors import FieldError, in_field
from barb.market.bars import day_date
from barb.market.instruments import check_currency
from barb.market.market import View
from barb.portfolio import engine
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Universe
from barb.tools.base import Titled, ToolContext

PORTFOLIO_HELP = "In place of strategy: a portfolio's weight, symbols and so on."
SHARED_WITH_PORTFOLIOS = {"period", "timeframe", "capital", "map"}
_CHOSEN = " chosen as "
_SYMBOL_AND_WEIGHT = re.compile(r"(\w[\w.-]*)\s*=(?!=)\s*(.+)")


class BacktestRequest(Spec, Titled):
    @property
    def subject(self) -> str:
        return self.title or self.describe()


class PortfolioRequest(Portfolio, Titled):
    @field_validator("weight", mode="before")
    @classmethod
    def _in_one_text(cls, given: Any) -> Any:
        """As in "SPY=60%, TLT=40%". A flag hands over all after the first = as SPY's weight."""
        text = given
        if isinstance(given, dict) and len(given) == 1:
            [(symbol, rest)] = given.items()
            text = f"{symbol}={rest}" if isinstance(rest, str) else None
        parts = split(text, ",") if isinstance(text, str) else []
        pairs = [found.groups() for found in map(_SYMBOL_AND_WEIGHT.fullmatch, parts) if found]
        return once_each(pairs) if pairs and len(pairs) == len(parts) else given

    @classmethod
    def within(cls, given: Mapping[str, Any]) -> "PortfolioRequest":
        """From a request's `portfolio`. The fields beside it are its defaults."""
        if strays := given.keys() - {"portfolio", *SHARED_WITH_PORTFOLIOS}:
            problem = "This is for a strategy, and can't go with a portfolio."
            raise FieldError({min(strays): problem})
        with in_field("portfolio"):
            own = given["portfolio"]
            shared = {name: value for name, value in given.items() if name != "portfolio"}
            return cls.parse(shared | own if isinstance(own, dict) else own)


def without_blank_strategy(given: Any) -> Any:
    """A form sends one, even beside a portfolio."""
    if isinstance(given, dict) and given.get("portfolio") and not given.get("strategy"):
        return {name: value for name, value in given.items() if name != "strategy"}
    return given


def portfolio(
    spec: Portfolio, context: ToolContext, universe: Universe | None = None
) -> engine.PortfolioRun:
    result = engine.run(spec, context.market, context.check, context.others, universe)
    check_currency(context.currency_signs, result.ledger.contract)
    return result


def backtest(spec: Spec, context: ToolContext, view: View | None = None) -> Backtest:
    check_currency(context.currency_signs, (view or context.market).instrument)
    return run(spec, view or context.market, context.check, context.others)


def period_from(day: int, period: str | None, last_day: int) -> str:
    """The same period with a later start."""
    open_ended = (period or ":").endswith(":")
    return f"{day_date(day)}:{'' if open_ended else day_date(last_day)}"


def all_tried(context: ToolContext, ran: frozenset[str]) -> frozenset[str]:
    """Those of the conversation and these. One saved without a symbol is of the chat's own."""
    symbol = context.market.instrument.symbol
    names = (name.split(_CHOSEN)[0] for name in context.tried)
    return ran.union(name if ":" in name else f"{symbol}:{name}" for name in names)


def as_chosen(spec: Spec | Portfolio, view: View, last_seen: int) -> str:
    """A sweep's winner, with the days of the view that chose it. It counts as its fingerprint."""
    return f"{spec.fingerprint(view)}{_CHOSEN}{_idea(spec, view)} {view.first_day} {last_seen}"


def chosen_until(context: ToolContext, spec: Spec, view: View) -> int | None:
    """The last day on which a sweep chose these rules, if it chose on any day of the view."""
    idea = f"{_CHOSEN}{_idea(spec, view)} "
    spans = (map(int, name.split(idea)[1].split()) for name in context.tried if idea in name)
    shared_days = (
        last for first, last in spans if first <= view.last_day and last >= view.first_day
    )
    return max(shared_days, default=None)


def _idea(spec: Spec | Portfolio, view: View) -> str:
    """The same for any period, costs, size and account: none makes the seen days unseen."""
    return spec.idea.fingerprint(replace(view, first_day=0, last_day=0))
