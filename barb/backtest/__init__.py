"""Backtests that can't see the future, filled on the finest stored bars."""

from barb.backtest.library import BacktestResult, run_backtest
from barb.backtest.strategy import Strategy
from barb.ledger.metrics import BacktestMetrics
from barb.ledger.trades import Trade

__all__ = ["BacktestMetrics", "BacktestResult", "Strategy", "Trade", "run_backtest"]
