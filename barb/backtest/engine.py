"""Runs a backtest: signals, orders, fills, figures and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from barb.backtest import fills
from barb.backtest.account import Account
from barb.backtest.breakdowns import MAX_GROUP_KEYS, Tally, by_keys
from barb.backtest.ledger import Equity, Ledger
from barb.backtest.metrics import BacktestMetrics, measure
from barb.backtest.notes import run_notes, why_no_trades
from barb.backtest.orders import Plan, plan_orders
from barb.backtest.returns import held_instead
from barb.backtest.signals import Signals
from barb.backtest.strategy import Strategy, StrategyLike, as_strategies
from barb.backtest.timeline import Timeline
from barb.backtest.trades import Trade, trades_of
from barb.errors import FieldError, in_field
from barb.expressions.needs import Needs, needs_of
from barb.expressions.scope import others_among
from barb.market import Instrument, Market
from barb.market.bars import Floats
from barb.market.instruments import traded_as
from barb.market.market import View, as_market
from barb.market.sessions import Sessions

GroupBy = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class BacktestResult:
    metrics: BacktestMetrics
    notes: list[str]
    groups: list[Tally]  # by `group_by`
    _log: Ledger = field(repr=False)

    @cached_property
    def trades(self) -> list[Trade]:
        return trades_of(self._log, self.metrics.total_pnl_money is not None)

    @cached_property
    def equity_curve(self) -> list[float]:
        """The running total after each trade, in points a contract."""
        return list(self._log.points.tidy(self._log.points.closed[1:]).tolist())

    @cached_property
    def marks(self) -> pd.DataFrame:
        """The P&L at each trading day's close, open trades included: `points`, and `money`."""
        ledger = self._log
        money = np.nan if self.metrics.total_pnl_money is None else ledger.money.day_closes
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
    group_by: GroupBy = None,
    tick: float | None = None,
    point_value: float | None = None,
    others: Mapping[str, pd.DataFrame | Market] | None = None,
    map: Mapping[str, str] | None = None,
    capital: float | str | None = None,
    trade_as: str | None = None,
    daily_loss_limit: float | str | None = None,
    orders_work: Literal["session", "all"] = "session",
) -> BacktestResult:
    """Backtest a strategy, or several that share one position, on a market or a DataFrame.

    `tick` and `point_value` replace the market's; a DataFrame has none of its own.
    `others` holds the bars of the symbols that `of` names.
    """
    strategies = as_strategies(strategy)
    terms = {"capital": capital, "trade_as": trade_as, "daily_loss_limit": daily_loss_limit}
    account = Account.parse({**terms, "orders_work": orders_work})
    market = as_market(df, sessions)
    view = view_for(market, needs_for(strategies, group_by, map), timeframe, session, period)
    for name, given in (("tick", tick), ("point_value", point_value)):
        if given is not None and not 0 < given < np.inf:
            raise FieldError({name: "This must be above 0."})
    contract = contract_for(view, account)
    contract = replace(
        contract, tick=tick or contract.tick, point_value=point_value or contract.point_value
    )
    signals = Signals(view, names=map, others=others_among(others, market))
    run = simulate(plan_for(signals, strategies, account, contract), group_by)
    return BacktestResult(run.metrics, run.notes, run.groups, run.ledger)


@dataclass(frozen=True, eq=False)
class Run:
    """A backtest with its workings, which the tools, sweeps and stress tests build on."""

    plan: Plan
    filled: fills.Filled
    ledger: Ledger
    metrics: BacktestMetrics
    held_instead: Floats | None  # each day's P&L from buying and holding
    notes: list[str]
    groups: list[Tally]
    why_empty: str | None

    @property
    def view(self) -> View:
        return self.plan.view

    @property
    def equity(self) -> Equity:
        """In the unit that leads."""
        return self.ledger.money if self.plan.money_leads else self.ledger.points

    def stop_path(self, trade: int) -> Floats:
        """The stop in force on each base bar of a trade, from its entry's; NaN without one."""
        ledger = self.ledger
        stops = fills.fill_orders(self.plan.timeline.tape, self.plan.book, trace=True).stops
        first_stop = ledger.sign[trade] * ledger.holdings["stop"][trade]
        moved = stops[ledger.entry_bar[trade] : ledger.exit_bar[trade]].copy()
        moved[: int(ledger.fills[int(ledger.entries[trade])].phase == fills.CLOSE)] = np.nan
        path = pd.Series([first_stop, *moved]).ffill().to_numpy()
        return np.where(np.isinf(path), np.nan, path)


def group_keys(group_by: GroupBy) -> list[str]:
    keys = [group_by] if isinstance(group_by, str) else list(group_by or ())
    if len(keys) > MAX_GROUP_KEYS:
        raise FieldError({"group_by": f"Group by at most {MAX_GROUP_KEYS} things."})
    return [key for key in keys if key]


def needs_for(
    strategies: Sequence[Strategy], group_by: GroupBy = None, names: Mapping[str, str] | None = None
) -> Needs:
    texts = {text for strategy in strategies for text in strategy.expressions}
    timed = any((s.flat_at or "close").strip().lower() != "close" for s in strategies)
    return needs_of([*texts, *group_keys(group_by)], names) | Needs(intraday=timed)


def view_for(
    market: Market, needs: Needs, timeframe: str, session: str | None, period: str | None
) -> View:
    with in_field("timeframe"):
        size = market.timeframe(timeframe)
    return needs.view(market, size, session, period)


def contract_for(view: View, account: Account) -> Instrument:
    with in_field("trade_as"):
        return traded_as(view.instrument, account.trade_as)


def plan_for(
    signals: Signals,
    strategies: Sequence[Strategy],
    account: Account,
    contract: Instrument | None = None,
) -> Plan:
    timeline = Timeline.of(signals.view, account.orders_work == "all")
    contract = contract or contract_for(signals.view, account)
    return plan_orders(signals, timeline, strategies, account, contract)


def simulate(plan: Plan, group_by: GroupBy = None) -> Run:
    filled = fills.fill_orders(plan.timeline.tape, plan.book)
    ledger, keys = plan.ledger(filled), group_keys(group_by)
    with in_field("group_by"):
        groups, hindsight = by_keys(ledger, plan, keys) if keys else ([], [])
    held = held_instead(ledger, plan.timeline.shift_at(ledger.first))
    metrics = measure(ledger, plan.knows_money, held)
    notes = run_notes(plan, filled, ledger) + hindsight * bool(len(ledger))
    why_empty = None if len(ledger) else why_no_trades(plan, filled.counts)
    return Run(plan, filled, ledger, metrics, held, notes, groups, why_empty)
