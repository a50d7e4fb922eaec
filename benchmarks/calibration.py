"""How often a stress test cries wolf, and how often it finds an edge that is there.

python -m benchmarks.calibration [MARKETS] [CASE ...] [--first-seed N] [--jobs N]
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from barb.market import Market
from barb.studies.grid import fill
from barb.tools import ToolContext, run_tool
from benchmarks.known_markets import (
    Rng,
    clustered_volatility,
    good_mondays,
    intraday,
    plain,
    planted,
    with_rolls_and_dividends,
)
from benchmarks.markets import as_market

FAIR, POWERFUL = (0.02, 0.075), (0.7, 1.0)
SELDOM = (0.0, 0.075)  # a fair 95% range is all above zero 2.5% of the time, if it is given

Fields = dict[str, Any]


@dataclass(frozen=True)
class Case:
    market: Callable[[Rng], pd.DataFrame | Market]
    strategy: Fields | list[Fields]
    shared: Fields = field(default_factory=dict)
    bounds: tuple[float, float] = FAIR

    def passes(self, seed: int) -> bool | None:
        """Whether the tool finds an edge in this market; None if it gives no answer."""
        bars = self.market(np.random.default_rng(seed))
        market = bars if isinstance(bars, Market) else as_market(bars)
        return self.judge({"strategy": self.strategy, **self.shared}, ToolContext(market))

    def judge(self, request: Fields, context: ToolContext) -> bool | None:
        tool = "sweep_backtest" if "params" in request else "stress_backtest"
        p_value = run_tool(tool, request, context).details()["p_value"]
        return None if p_value is None else bool(p_value < 0.05)


class RangeCase(Case):
    def judge(self, request: Fields, context: ToolContext) -> bool | None:
        doubt = run_tool("stress_backtest", request, context).details()["bootstrap"]
        return None if doubt is None else bool(doubt["expectancy_low"] > 0)


class WinnerCase(Case):
    """Sweeps, and then stresses the winner on the whole period in the same conversation."""

    def judge(self, request: Fields, context: ToolContext) -> bool | None:
        swept = run_tool("sweep_backtest", request, context)
        winner = fill({"strategy": self.strategy}, swept.details()["best"]["params"])
        return super().judge(winner, ToolContext(context.market, tried=swept.tried))


class ChallengeCase(Case):
    def judge(self, request: Fields, context: ToolContext) -> bool | None:
        result = run_tool("challenge_backtest", request, context)
        return None if result.details()["chance_pct"] is None else "beats" in result.summary


def long(entry: str, **fields: Any) -> Fields:
    return {"entry": entry, "direction": "long", **fields}


def short(entry: str, **fields: Any) -> Fields:
    return {"entry": entry, "direction": "short", **fields}


def breakout(**fields: Any) -> list[Fields]:
    """Of the first half hour, either way, once a day, at 2R."""
    high, low = "during('09:30-10:00', max(high))", "during('09:30-10:00', min(low))"
    fields = {"take_profit": "2R", "flat_at": "close", "max_trades_per_day": 1, **fields}
    return [
        long("time() >= '10:00'", entry_stop=high, stop_price=low, **fields),
        short("time() >= '10:00'", entry_stop=low, stop_price=high, **fields),
    ]


DRIFT = 0.0006  # a day: 15% a year
FIVES, HALF_HOURS = {"timeframe": "5m"}, {"timeframe": "30m"}
fives, half_hours = partial(intraday, days=60, minutes=5), partial(intraday, days=250, minutes=30)
moody = partial(fives, moods=0.5)

LIVELY, QUIET = "atr(14) > 22", "atr(14) < 12"
COSTS: Fields = {"exit_bars": 1, "slippage": 1, "commission": 1}
BRACKET: Fields = {"stop_loss": 12, "take_profit": 12, "exit_bars": 6}
SCALED: Fields = {
    "stop_loss": "atr(5)",
    "scale_out": [{"percent": 50, "take_profit": "1R"}],
    "breakeven_after": "1.5R",
    "risk_per_trade": "1%",
    "exit_at": "close",
    "commission": "0.01%",
}
DIP = long("rsi(close, 2) < 10", exit_bars=1)
TEMPLATE = long("rsi(close, {n}) < {level}", exit_bars="{hold}")
GRID = {"params": {"n": [2, 3, 4], "level": [30, 35, 40, 45], "hold": [1, 2, 3]}}

CASES = {
    "plain": Case(partial(plain, days=750), long("streak(red) >= 2", exit_bars=1)),
    "trend-drift": Case(
        partial(plain, days=1_000, drift=DRIFT), long("close > sma(close, 50)", exit_bars=10)
    ),
    "garch": Case(partial(clustered_volatility, days=750), long("range_pct > 2.2", exit_bars=3)),
    "dips-drift": Case(
        partial(plain, days=750, drift=DRIFT),
        long("rsi(close, 2) < 10", exit_when="close > sma(close, 5)"),
    ),
    "slow-dips": Case(
        partial(plain, days=450),
        long("close < sma(close, 200)", exit_bars=1),
        {"period": "last_250"},
    ),
    "rolls-dividends": Case(
        partial(with_rolls_and_dividends, days=1_000),
        [long("day_of_month() == 14", exit_bars=3), short("day_of_month() == 28", exit_bars=6)],
    ),
    "costs-long": Case(moody, long(LIVELY, **COSTS), FIVES),
    "costs-short": Case(moody, short(LIVELY, **COSTS), FIVES),
    "bracket-long": Case(moody, long(QUIET, **BRACKET), FIVES),
    "bracket-short": Case(moody, short(QUIET, **BRACKET), FIVES),
    "most-days": Case(fives, DIP, FIVES),
    "breakout": Case(half_hours, breakout(), HALF_HOURS),
    "breakout-drift": Case(partial(half_hours, drift=2 * DRIFT), breakout()[0], HALF_HOURS),
    "blind-on-trend-days": Case(
        partial(half_hours, trend=0.2),
        long("time() == '09:30' and volume > 0", flat_at="close"),
        HALF_HOURS,
    ),
    "many-fields": Case(
        partial(half_hours, drift=DRIFT),
        [
            long("rsi(close, 2) < 10", exit_when="close > sma(close, 5)", **SCALED),
            short("rsi(close, 2) > 95", exit_when="close < sma(close, 5)", **SCALED),
        ],
        HALF_HOURS | {"capital": 100_000, "daily_loss_limit": 1_500},
    ),
    "adds": Case(
        half_hours,
        long(
            "rsi(close, 2) < 20",
            stop_price="last_fill - 3 * atr(10)",
            add=[{"entry_stop": "last_fill + atr(10)", "times": 2}, {"when": "red"}],
            flat_at="close",
        ),
        HALF_HOURS,
    ),
    "daily-stop": Case(
        fives,
        long("green and losses_today < 2", stop_loss=40, take_profit=40, flat_at="close"),
        FIVES,
    ),
    "far-stop": Case(
        partial(half_hours, days=120),
        long("volume > 0", take_profit=10, stop_loss=150, max_trades_per_day=1),
        HALF_HOURS,
    ),
    "sweep": Case(partial(plain, days=1_000), TEMPLATE, GRID),
    "sweep-then-stress": WinnerCase(partial(plain, days=1_000), TEMPLATE, GRID),
    "walk-forward-drift": Case(
        partial(plain, days=1_000, drift=DRIFT), TEMPLATE, GRID | {"walk_forward": 4}
    ),
    "challenge": ChallengeCase(
        half_hours,
        breakout(risk_per_trade=500),
        HALF_HOURS | {"rules": {"target": 3_000, "drawdown": 2_000, "locks_at": 0}},
        SELDOM,
    ),
    "range-far-stop": RangeCase(
        partial(plain, days=1_500), long("red", take_profit="0.4%", stop_loss="3%"), bounds=SELDOM
    ),
    "range-no-stop": RangeCase(
        partial(plain, days=750), long("streak(red) >= 3", take_profit="0.2%"), bounds=SELDOM
    ),
    "edge-daily": Case(
        partial(planted, days=1_000), long("volume > 0", exit_bars=1), bounds=POWERFUL
    ),
    "edge-weekday": Case(
        partial(good_mondays, days=500), long("dayofweek() == 0", exit_bars=1), bounds=POWERFUL
    ),
    "edge-intraday": Case(partial(fives, reversal=0.13), DIP, FIVES, POWERFUL),
    "edge-breakout": Case(partial(half_hours, trend=0.25), breakout(), HALF_HOURS, POWERFUL),
}


def main() -> None:
    parser = argparse.ArgumentParser(epilog=f"Cases: {', '.join(CASES)}.")
    parser.add_argument("cases", nargs="*", help="how many markets (500), and which cases (all)")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="how many processes (one a core)")
    given = parser.parse_args()
    markets = int(given.cases.pop(0)) if given.cases and given.cases[0].isdigit() else 500
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    seeds = range(given.first_seed, given.first_seed + markets)
    print(f"{f'{markets:,} synthetic markets':<26}{'pass':>7}{'no answer':>11}{'of answers':>12}")
    with ProcessPoolExecutor(given.jobs) as pool:
        for name in given.cases or CASES:
            found = list(pool.map(CASES[name].passes, seeds, chunksize=10))
            passed, silent = found.count(True) / markets, found.count(None) / markets
            low, high = CASES[name].bounds
            print(
                f"{name:<26}{passed:>7.1%}{silent:>11.1%}{passed / (1 - silent or 1):>12.1%}"
                f"   {low:.1%} to {high:.1%}{'' if low <= passed <= high else ': MISSED'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
