"""`run_backtest`: a backtest from Python, on a DataFrame or a market."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from barb.amounts import currency_signs
from barb.backtest.engine import run
from barb.backtest.spec import Spec
from barb.backtest.strategy import StrategyLike
from barb.errors import FieldError
from barb.expressions.scope import others_among
from barb.ledger.breakdowns import Tally
from barb.ledger.ledger import Ledger
from barb.ledger.metrics import BacktestMetrics, measure
from barb.ledger.trades import Trade, trades_of
from barb.market import Market
from barb.market.instruments import check_currency
from barb.market.market import as_market
from barb.market.sessions import Sessions
from barb.notes import texts


@dataclass(frozen=True, eq=False)
class BacktestResult:
    metrics: BacktestMetrics
    groups: list[Tally]  # by `group_by`
    ledger: Ledger = field(repr=False)

    @property
    def notes(self) -> list[str]:
        return texts(self.ledger.notes)

    @property
    def warnings(self) -> list[str]:
        """The notes that may change a decision."""
        return texts(note for note in self.ledger.notes if note.warns)

    @cached_property
    def trades(self) -> list[Trade]:
        return trades_of(self.ledger)

    @cached_property
    def equity_curve(self) -> list[float]:
        """The running total after each trade, in points a contract."""
        points = self.ledger.points
        return list(points.tidy(points.closed[1:]).tolist())

    @cached_property
    def marks(self) -> pd.DataFrame:
        """The P&L at each trading day's close, open trades included: `points`, and `money`."""
        ledger = self.ledger
        money = ledger.money.day_closes if ledger.knows_money else np.nan
        days = pd.DatetimeIndex(ledger.days.astype("datetime64[D]"), name="date")
        return pd.DataFrame({"points": ledger.points.day_closes, "money": money}, index=days)


def run_backtest(
    df: pd.DataFrame | Market,
    strategy: StrategyLike,
    sessions: Sessions | None = None,
    session: str | None = None,
    period: str | None = None,
    *,
    timeframe: str = "daily",
    group_by: str | Sequence[str] | None = None,
    tick: float | None = None,
    point_value: float | None = None,
    others: Mapping[str, pd.DataFrame | Market] | None = None,
    map: Mapping[str, str] | None = None,
    capital: float | str | None = None,
    trade_as: str | None = None,
    daily_loss_limit: float | str | None = None,
    orders_work: Literal["market", "session", "all"] = "market",
    reverse: bool = False,
) -> BacktestResult:
    """Backtest a strategy, or several that share one position, on a market or a DataFrame.

    `tick` and `point_value` replace the market's; a DataFrame has none of its own.
    `others` holds the bars of the symbols that `of` names.
    """
    bars = {"session": session, "period": period, "timeframe": timeframe}
    account = {"capital": capital, "trade_as": trade_as, "daily_loss_limit": daily_loss_limit}
    rules: dict[str, object] = {"strategy": strategy, "map": map, "group_by": group_by}
    rules |= {"orders_work": orders_work, "reverse": reverse}
    spec, market = Spec.parse(bars | account | rules), as_market(df, sessions)
    view = spec.view(market)
    for name, given in (("tick", tick), ("point_value", point_value)):
        if given is not None and not 0 < given < np.inf:
            raise FieldError({name: "This must be above 0."})
    own = spec.contract(view)
    contract = replace(own, tick=tick or own.tick, point_value=point_value or own.point_value)
    check_currency(currency_signs(account | rules), contract)
    backtest = run(spec, view, others=others_among(others, market), contract=contract)
    return BacktestResult(measure(backtest.ledger), backtest.groups, backtest.ledger)
