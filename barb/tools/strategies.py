"""The request of the tools that take a strategy: a spec, and a title for its card."""

from barb.backtest.engine import Backtest, run
from barb.backtest.spec import Spec
from barb.market.instruments import check_currency
from barb.market.market import View
from barb.tools.base import Titled, ToolContext


class BacktestRequest(Spec, Titled):
    @property
    def subject(self) -> str:
        return self.title or self.describe()


def backtest(spec: Spec, context: ToolContext, view: View | None = None) -> Backtest:
    check_currency(context.currency_signs, (view or context.market).instrument)
    return run(spec, view or context.market, context.check, context.others)
