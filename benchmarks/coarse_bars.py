"""Does a card on daily bars warn when the minutes inside them would tell another story?

python -m benchmarks.coarse_bars [STRATEGIES]
"""

import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from barb.market import Instrument, Market
from barb.tools import ToolContext, run_tool

DAYS, MINUTES = 120, 390
DAILY_MOVE = 100  # points
MUCH = 0.5  # of the daily total
NOISE = DAILY_MOVE  # a difference under one day's move is none


class Trial(NamedTuple):
    differs: bool
    warned: bool


def markets(rng: np.random.Generator) -> tuple[Market, Market]:
    """A random walk as minutes, and as the daily bars that they make."""
    steps = rng.normal(0, DAILY_MOVE / np.sqrt(4 * MINUTES), (DAYS * MINUTES, 4))
    path = np.round(4 * (10_000 + steps.cumsum().reshape(-1, 4))) / 4
    opens = pd.bdate_range("2024-01-01 09:30", periods=DAYS, normalize=False).to_numpy()
    stamps = (opens[:, None] + np.arange(MINUTES).astype("m8[m]")).ravel()
    prices = {"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, -1]}
    minutes = pd.DataFrame(prices, index=pd.DatetimeIndex(stamps))
    how = {"open": "first", "high": "max", "low": "min", "close": "last"}
    daily = minutes.resample("D").agg(how).dropna()
    instrument = Instrument("WALK", tick=0.25, point_value=1, synthetic=True)
    return Market.from_frame(minutes, instrument), Market.from_frame(daily, instrument)


def strategy(rng: np.random.Generator) -> dict[str, Any]:
    sign = int(rng.choice([1, -1]))

    def distance() -> int:
        return int(rng.choice([15, 30, 50, 100, 200]))

    entries = [
        {},
        {"entry_stop": f"open + {sign * distance()}"},
        {"entry_limit": f"open - {sign * distance()}"},
    ]
    exits = ["stop_loss", "take_profit", "trailing_stop", "breakeven_after"]
    return {
        "entry": str(rng.choice(["true", "prev(red)", "prev(green)"])),
        "direction": "long" if sign > 0 else "short",
        "exit_bars": int(rng.choice([1, 3])),
        "max_trades_per_day": 1,
        "commission": 0.01,  # or a warning of missing costs would count
        **entries[rng.integers(3)],
        **{str(name): distance() for name in rng.choice(exits, rng.integers(1, 4), replace=False)},
    }


def trial(seed: int) -> Trial:
    rng = np.random.default_rng(seed)
    request = {"strategy": strategy(rng)}
    fine, coarse = (run_tool("run_backtest", request, ToolContext(m)) for m in markets(rng))
    true, shown = (result.details()["metrics"]["total_pnl"] for result in (fine, coarse))
    few_trades = coarse.details()["metrics"]["total_trades"] < 30  # which has its own warning
    warned = (coarse.card.note_kinds or []).count("warning") > few_trades
    return Trial(abs(true - shown) > max(MUCH * abs(shown), NOISE), warned)


def main() -> None:
    trials = [trial(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 1_000)]
    for differs, words in ((True, "differ by much"), (False, "agree")):
        warned = [t.warned for t in trials if t.differs == differs]
        print(f"Totals that {words}: {len(warned):,}, of which {sum(warned):,} were warned of")


if __name__ == "__main__":
    main()
