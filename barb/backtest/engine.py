"""Runs a backtest: signals, orders, fills, figures and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from barb.backtest import fills
from barb.backtest.breakdowns import by_expression
from barb.backtest.metrics import BacktestMetrics, Tally, measure
from barb.backtest.notes import fill_notes, skip_notes, why_no_trades
from barb.backtest.orders import Plan, plan_orders, tape_of
from barb.backtest.signals import Signals
from barb.backtest.strategy import Strategy, StrategyLike, as_strategies
from barb.backtest.trades import Trade, TradeLog, tidy
from barb.errors import FieldError, in_field
from barb.expressions.needs import Needs, needs_of, roll_caution
from barb.expressions.scope import others_among
from barb.market import Market
from barb.market.market import View, as_market
from barb.market.sessions import Sessions


@dataclass(frozen=True, eq=False)
class BacktestResult:
    metrics: BacktestMetrics
    notes: list[str]
    groups: list[Tally]  # by `group_by`
    _log: TradeLog = field(repr=False)

    @cached_property
    def trades(self) -> list[Trade]:
        return self._log.trades()

    @cached_property
    def equity_curve(self) -> list[float]:
        """The running total after each trade."""
        return list(tidy(np.cumsum(self._log.pnl)).tolist())


def run_backtest(
    df: pd.DataFrame | Market,
    strategy: StrategyLike,
    sessions: Sessions | None = None,
    session: str | None = None,
    period: str | None = None,
    *,
    timeframe: str = "daily",
    group_by: str | None = None,
    tick: float | None = None,
    point_value: float | None = None,
    others: Mapping[str, pd.DataFrame | Market] | None = None,
) -> BacktestResult:
    """Backtest a strategy, or several that share one position, on a market or a DataFrame.

    `tick` and `point_value` replace the market's; a DataFrame has none of its own.
    `others` holds the bars of the symbols that `of` names.
    """
    strategies = as_strategies(strategy)
    market = as_market(df, sessions)
    view = view_for(market, strategies, timeframe, session, period, group_by)
    for name, given in (("tick", tick), ("point_value", point_value)):
        if given is not None and not 0 < given < np.inf:
            raise FieldError({name: "This must be above 0."})
    instrument = replace(
        view.instrument,
        tick=tick or view.instrument.tick,
        point_value=point_value or view.instrument.point_value,
    )
    signals = Signals(replace(view, instrument=instrument), others=others_among(others, market))
    run = simulate(signals, strategies, group_by)
    return BacktestResult(run.metrics, run.notes, run.groups, run.log)


@dataclass(frozen=True, eq=False)
class Run:
    """A backtest with its workings, which the tools, sweeps and stress tests build on."""

    plan: Plan
    log: TradeLog
    metrics: BacktestMetrics
    notes: list[str]
    groups: list[Tally]
    why_empty: str | None


def view_for(
    market: Market,
    strategies: Sequence[Strategy],
    timeframe: str,
    session: str | None,
    period: str | None,
    group_by: str | None = None,
) -> View:
    with in_field("timeframe"):
        size = market.timeframe(timeframe)
    timed = any(s.flat_at not in (None, "close") for s in strategies)
    needs = _needs(strategies) | needs_of([group_by]) | Needs(intraday=timed)
    return needs.view(market, size, session, period)


def simulate(signals: Signals, strategies: Sequence[Strategy], group_by: str | None = None) -> Run:
    view = signals.view
    plan = plan_orders(signals, strategies)
    records, counts = fills.fill_orders(tape_of(view), plan.book)
    log = TradeLog(view, records)
    with in_field("group_by"):
        groups, hindsight = by_expression(log, plan, signals, group_by) if group_by else ([], [])
    notes = [*view.notes, *plan.notes, *signals.scope.notes, *skip_notes(plan, counts)]
    if len(log):
        notes += hindsight + roll_caution(
            view, log.held_overnight or _needs(strategies).across_days
        )
        notes += fill_notes(log, counts, strategies)
    why_empty = None if len(log) else why_no_trades(plan, counts)
    return Run(plan, log, measure(log), notes, groups, why_empty)


def _needs(strategies: Sequence[Strategy]) -> Needs:
    return needs_of(value for strategy in strategies for value in vars(strategy).values())
