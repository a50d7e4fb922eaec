"""The moving-average cross that the speed benchmarks time."""

from collections.abc import Callable
from time import perf_counter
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


def best_time(work: Callable[[], Any], runs: int = 15) -> float:
    times = []
    for _ in range(runs):
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return min(times)
