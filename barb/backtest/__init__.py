"""Backtests that can't see the future, filled on the finest stored bars."""

from barb.backtest.engine import BacktestResult, run_backtest
from barb.backtest.metrics import BacktestMetrics
from barb.backtest.strategy import Strategy
from barb.backtest.trades import Trade

__all__ = ["BacktestMetrics", "BacktestResult", "Strategy", "Trade", "run_backtest"]
