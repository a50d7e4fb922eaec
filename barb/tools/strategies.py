"""What the tools that take strategies share: their request, and names for what they ran."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from barb.backtest.engine import Run, simulate, view_for
from barb.backtest.signals import Signals
from barb.backtest.strategy import MAX_STRATEGIES, Strategy, as_strategies
from barb.market.market import View
from barb.requests import COMMON, PERIOD_HELP, SESSION_HELP, TIMEFRAME_HELP
from barb.tools.base import Titled, ToolContext

STRATEGY_HELP = "A strategy, or a list of them that share one position."
Strategies = Strategy | Annotated[list[Strategy], Field(min_length=1, max_length=MAX_STRATEGIES)]


class OnBars(Titled):
    session: Annotated[str | None, COMMON] = Field(default=None, description=SESSION_HELP)
    period: Annotated[str | None, COMMON] = Field(default=None, description=PERIOD_HELP)
    timeframe: Annotated[str, COMMON] = Field(
        default="daily", description=f"The signal bars: {TIMEFRAME_HELP}"
    )
    group_by: str | None = Field(
        default=None, description="An expression on the signal bar by which to split the P&L."
    )


class BacktestRequest(OnBars):
    strategy: Strategies = Field(description=STRATEGY_HELP)

    @property
    def strategies(self) -> tuple[Strategy, ...]:
        return as_strategies(self.strategy)

    def simulate(self, context: ToolContext) -> Run:
        strategies, group_by = self.strategies, self.group_by
        view = view_for(
            context.market, strategies, self.timeframe, self.session, self.period, group_by
        )
        return simulate(Signals(view, context.check, others=context.others), strategies, group_by)


def describe(strategies: Sequence[Strategy]) -> str:
    """A title for a card that was given none."""
    directions = " and ".join(dict.fromkeys(strategy.direction for strategy in strategies))
    entries = " / ".join(dict.fromkeys(strategy.entry for strategy in strategies))
    return f"{directions.capitalize()} when {entries}"[:200]


def fingerprint(strategies: Sequence[Strategy], view: View) -> str:
    """Equal for runs of the same rules on the same bars, however the numbers were written."""
    rules = [[_plain(value) for _, value in strategy] for strategy in strategies]
    bars = view.window.start, view.window.end, view.rows.size, view.first_day, view.last_day
    return hashlib.blake2b(repr((rules, bars)).encode(), digest_size=8).hexdigest()


def _plain(value: object) -> str:
    return str(value).replace(" ", "").removesuffix(".0")
