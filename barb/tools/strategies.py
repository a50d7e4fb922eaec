"""The request that the tools which take strategies share."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from barb.backtest.account import Account
from barb.backtest.engine import Run, needs_for, plan_for, simulate, view_for
from barb.backtest.orders import Plan
from barb.backtest.signals import Signals
from barb.backtest.strategy import MAX_STRATEGIES, Strategy, as_strategies
from barb.expressions.needs import Needs
from barb.market import Market
from barb.market.market import View
from barb.query.request import Named
from barb.requests import COMMON, EXPRESSION, PERIOD_HELP, SESSION_HELP, TIMEFRAME_HELP
from barb.tools.base import Titled, ToolContext

STRATEGY_HELP = "A strategy, or a list of them that share one position."
Strategies = Strategy | Annotated[list[Strategy], Field(min_length=1, max_length=MAX_STRATEGIES)]


class _Bars(Titled):
    session: Annotated[str | None, COMMON] = Field(default=None, description=SESSION_HELP)
    period: Annotated[str | None, COMMON] = Field(default=None, description=PERIOD_HELP)
    timeframe: Annotated[str, COMMON] = Field(
        default="daily", description=f"The signal bars: {TIMEFRAME_HELP}"
    )
    group_by: Annotated[str | list[str] | None, EXPRESSION] = Field(
        default=None,
        description="Split the P&L by expressions on the signal bar, direction or exit_reason.",
    )
    map: Annotated[Named, EXPRESSION] = Field(
        default={}, description="Names for expressions, to use in any field."
    )


class OnBars(Account, _Bars):
    def needs(self, strategies: Sequence[Strategy]) -> Needs:
        return needs_for(strategies, self.group_by, self.map)

    def view(self, market: Market, needs: Needs) -> View:
        return view_for(market, needs, self.timeframe, self.session, self.period)

    def plan(
        self, strategies: Sequence[Strategy], context: ToolContext, view: View | None = None
    ) -> Plan:
        view = view or self.view(context.market, self.needs(strategies))
        return plan_for(Signals(view, context.check, self.map, context.others), strategies, self)


class BacktestRequest(OnBars):
    strategy: Strategies = Field(description=STRATEGY_HELP)

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        return as_strategies(self.strategy)

    def simulate(self, context: ToolContext) -> Run:
        return simulate(self.plan(self.strategies, context), self.group_by)


def describe(strategies: Sequence[Strategy]) -> str:
    """A title for a card that was given none."""
    directions = " and ".join(dict.fromkeys(strategy.direction for strategy in strategies))
    entries = " / ".join(dict.fromkeys(strategy.entry for strategy in strategies))
    breaks = " / ".join(str(s.entry_stop) for s in strategies if s.entry_stop is not None)
    touches = " / ".join(str(s.entry_limit) for s in strategies if s.entry_limit is not None)
    orders = [f"a break of {breaks}"] * bool(breaks) + [f"a touch of {touches}"] * bool(touches)
    on = f" on {' / '.join(orders)}" * bool(orders)
    when = f" when {entries}" if entries.lower() != "true" else " on any bar" * (not orders)
    return f"{directions.capitalize()}{on}{when}"[:200]
