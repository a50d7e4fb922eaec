"""The moving-average cross that the speed benchmarks time."""

from collections.abc import Callable
from time import process_time
from typing import Any

from barb.backtest import BacktestResult, run_backtest
from barb.market import Market

MILLION = 1_000_000
STOP, TARGET = 0.002, 0.004
_LONG = {"entry": "crossover(sma(close, 20), sma(close, 100))", "direction": "long"}
CROSS = _LONG | {"stop_loss": f"{100 * STOP}%", "take_profit": f"{100 * TARGET}%"}
SIGNAL_EXITS = _LONG | {"exit_when": "crossunder(sma(close, 20), sma(close, 100))"}
FOLLOWED = _LONG | {
    "entry": f"{CROSS['entry']} and losses_today < 5",
    "stop_price": "follow(low) - 20",
    "take_profit": CROSS["take_profit"],
}
# A percent depends on the price level, so each contract's is worked out apart.
IN_PERCENT = CROSS | {"entry": f"{CROSS['entry']} and change_pct(close, 20) > 0"}


def in_barb(market: Market, strategy: dict[str, str] = CROSS) -> BacktestResult:
    return run_backtest(market, strategy, session="all", timeframe="1m")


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


def side_by_side(
    *works: Callable[[], Any], runs: int = 15, clock: Callable[[], float] = process_time
) -> list[float]:
    """The best time of each. They take turns, so that a busy spell slows all alike."""
    rounds = [[best_time(work, 2, clock) for work in works] for _ in range(runs)]
    return list(map(min, zip(*rounds, strict=True)))
