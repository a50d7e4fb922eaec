"""How often the test against chance cries wolf, and how often it finds an edge that is there.

python -m benchmarks.calibration [MARKETS]
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from barb.tools import ToolContext, run_tool
from benchmarks.markets import as_market, bars_of

DAILY_MOVE = 0.01
PLANTED_TRADES = 100

Rng = np.random.Generator


def daily_bars(rng: Rng, returns: np.ndarray, volatility: np.ndarray | float) -> pd.DataFrame:
    """Each day's high and low are drawn as those of a Brownian bridge."""
    reach = np.sqrt(returns**2 - 2 * volatility**2 * np.log(rng.random((2, len(returns)))))
    days = pd.date_range("2000-01-01", periods=len(returns))
    return bars_of(days, returns, (reach - np.abs(returns)) / 2)


def plain(rng: Rng, days: int, drift: float = 0) -> pd.DataFrame:
    return daily_bars(rng, rng.normal(drift, DAILY_MOVE, days), DAILY_MOVE)


def clustered_volatility(rng: Rng, days: int) -> pd.DataFrame:
    """GARCH(1, 1) returns."""
    returns, volatility, variance = np.empty(days), np.empty(days), DAILY_MOVE**2
    for day, shock in enumerate(rng.normal(size=days)):
        volatility[day] = np.sqrt(variance)
        returns[day] = shock * volatility[day]
        variance = 0.03 * DAILY_MOVE**2 + 0.12 * returns[day] ** 2 + 0.85 * variance
    return daily_bars(rng, returns, volatility)


def planted(rng: Rng, days: int) -> pd.DataFrame:
    """The day after a volume spike gains a quarter of a standard deviation."""
    spikes = rng.choice(days - 1, PLANTED_TRADES, replace=False)
    returns = rng.normal(0, DAILY_MOVE, days)
    returns[spikes + 1] += DAILY_MOVE / 4
    return daily_bars(rng, returns, DAILY_MOVE).assign(volume=np.isin(range(days), spikes) * 1.0)


@dataclass(frozen=True)
class Case:
    market: Callable[[Rng], pd.DataFrame]
    strategy: dict[str, Any]
    params: dict[str, list[float]] | None = None

    def p_value(self, seed: int) -> float | None:
        context = ToolContext(as_market(self.market(np.random.default_rng(seed))))
        request = {"strategy": {"direction": "long", **self.strategy}, "params": self.params}
        if self.params is None:
            del request["params"]
        result = run_tool("sweep_backtest" if self.params else "stress_backtest", request, context)
        p_value: float | None = result.details()["p_value"]
        return p_value


EDGELESS = {
    "A plain signal": Case(partial(plain, days=750), {"entry": "streak(red) >= 2", "exit_bars": 1}),
    "Clustered signals, long holds, drift": Case(
        partial(plain, days=1_000, drift=0.0006),
        {"entry": "close > sma(close, 50)", "exit_bars": 10},
    ),
    "After volatile days, clustered volatility": Case(
        partial(clustered_volatility, days=750),
        {"entry": "range_pct > 2.2", "exit_bars": 3},
    ),
    "Dips sold on strength, drift": Case(
        partial(plain, days=750, drift=0.0006),
        {"entry": "rsi(close, 2) < 10", "exit_when": "close > sma(close, 5)"},
    ),
    "A sweep's winner": Case(
        partial(plain, days=1_000),
        {"entry": "rsi(close, {n}) < {level}", "exit_bars": "{hold}"},
        {"n": [2, 3, 4], "level": [30, 35, 40, 45], "hold": [1, 2, 3]},
    ),
}
PLANTED = Case(partial(planted, days=1_000), {"entry": "volume > 0", "exit_bars": 1})


def shares(p_values: list[float | None]) -> tuple[float, float]:
    """The share of markets with p < 0.05, and the share with no p-value."""
    significant = sum(p is not None and p < 0.05 for p in p_values)
    return significant / len(p_values), p_values.count(None) / len(p_values)


def main() -> None:
    markets = int(sys.argv[1]) if sys.argv[1:] else 1_000
    print(f"{markets:,} synthetic markets each{'p < 0.05':>32}{'no p-value':>12}")
    with ProcessPoolExecutor() as pool:
        for name, case in {**EDGELESS, "A planted edge": PLANTED}.items():
            significant, untested = shares(list(pool.map(case.p_value, range(markets))))
            print(f"{name:<48}{significant:>12.1%}{untested:>12.1%}", flush=True)


if __name__ == "__main__":
    main()
