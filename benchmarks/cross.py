"""The moving-average cross that the speed benchmarks time."""

from collections.abc import Callable
from time import process_time
from typing import Any

from barb.backtest import BacktestResult, run_backtest
from barb.market import Market

MILLION = 1_000_000
STOP, TARGET = 0.002, 0.004
CROSS = {
    "entry": "crossover(sma(close, 20), sma(close, 100))",
    "direction": "long",
    "stop_loss": f"{100 * STOP}%",
    "take_profit": f"{100 * TARGET}%",
}


def in_barb(market: Market) -> BacktestResult:
    return run_backtest(market, CROSS, session="all", timeframe="1m")


def best_time(
    work: Callable[[], Any], runs: int = 15, clock: Callable[[], float] = process_time
) -> float:
    """In CPU time, so that a second core flatters no one."""
    times = []
    for _ in range(runs):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)
