"""The requests of the tools that take a strategy or a portfolio: a spec, and a card's title."""

from collections.abc import Mapping
from typing import Any

from barb.backtest.engine import Backtest, run
from barb.backtest.spec import Spec
from barb.errors import FieldError, in_field
from barb.market.instruments import check_currency
from barb.market.market import View
from barb.portfolio import engine
from barb.portfolio.spec import Portfolio
from barb.portfolio.universe import Universe
from barb.tools.base import Titled, ToolContext

PORTFOLIO_HELP = "In place of strategy: a portfolio's weight, symbols and so on."
SHARED_WITH_PORTFOLIOS = ("period", "timeframe", "capital", "map")


class BacktestRequest(Spec, Titled):
    @property
    def subject(self) -> str:
        return self.title or self.describe()


class PortfolioRequest(Portfolio, Titled):
    @classmethod
    def within(cls, given: Mapping[str, Any]) -> "PortfolioRequest":
        """From a request's `portfolio`. The fields beside it are its defaults."""
        for name in given.keys() - {"portfolio", *SHARED_WITH_PORTFOLIOS}:
            raise FieldError({name: "This is for a strategy, and can't go with a portfolio."})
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
